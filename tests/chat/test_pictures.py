import base64
import io

import pytest
from PIL import Image

from tests.chat.client import ChatClient

pytestmark = pytest.mark.slow


def pictures_in(request):
    parts = request["messages"][-1]["content"]
    urls = [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]
    return [Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))) for url in urls]


async def test_a_pasted_picture_and_its_follow_up_go_to_the_vision_model(new_server, chat_server):
    server = new_server(SPARKX_EMBEDDER="none", VISION_KEY=chat_server.api_key).start()
    address = ("--base-url", chat_server.base_url, "--model", chat_server.model)
    server.run("model", "add", "eyes", "--kind", "vision", *address, "--key-env", "VISION_KEY", "--no-check")
    png = io.BytesIO()
    Image.new("RGBA", (3136, 100), "red").save(png, "PNG")
    chat = ChatClient(server.url)
    try:
        await chat.log_in("admin", server.admin_password)
        await chat.connect()
        chat_server.reply("It is red.")
        await chat.send("What colour is this?", await chat.upload("image.png", png.getvalue(), "image/png"))
        assert (chat.answer["output"], chat.props("Card")) == ("It is red.", [])
        chat_server.reply("It is wide.")
        await chat.send("And its shape?")
    finally:
        await chat.close()
    for request in chat_server.requests:
        (picture,) = pictures_in(request)
        assert (picture.size, picture.getpixel((9, 9))) == ((1568, 50), pytest.approx((255, 0, 0), abs=3))
