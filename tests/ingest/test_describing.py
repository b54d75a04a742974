import base64
import io

import docx
import pytest
from PIL import Image

from sparkx.core.errors import Conflict
from sparkx.ingest import describing
from sparkx.models.store import ModelRecord
from tests.support import office
from tests.support.documents import draw_pdf, flow
from tests.support.figures import bar_chart, colour_of, photo
from tests.support.mineru_server import MinerUServer
from tests.support.scans import saved

pytestmark = pytest.mark.slow


@pytest.fixture
def seeing(new_product, chat_server):
    async def create(**settings):
        product = await new_product(**settings)
        store = product.services.models.store
        key = store.encrypt(chat_server.api_key)
        await store.add(ModelRecord("eyes", "vision", chat_server.base_url, chat_server.model, 1, key))
        await product.run("kb create kb")
        await product.run("kb set kb pictures=on --yes")
        return product

    return create


def pictures_sent(server):
    pictures = []
    for request in server.requests:
        [url] = [part["image_url"]["url"] for part in request["messages"][-1]["content"] if "image_url" in part]
        head, _, data = url.partition(",")
        assert head == "data:image/jpeg;base64"
        pictures.append(Image.open(io.BytesIO(base64.b64decode(data, validate=True)), formats=["JPEG"]))
    return pictures


def album(*colours):
    document = docx.Document()
    document.add_paragraph("Pictures of the harbour.")
    for colour in colours:
        document.add_picture(io.BytesIO(saved(photo(colour))))
    return office.saved(document)


def report():
    return draw_pdf(lambda canvas: flow(canvas, "A year in review."), bar_chart)


async def parse_step(product, name):
    return (await product.run(f"doc show kb {name}")).data["steps"][1]


async def test_it_is_off_until_a_model_is_there_and_the_cost_is_accepted(product, seeing, chat_server):
    await product.run("kb create plain")
    with pytest.raises(Conflict, match="No vision model"):
        await product.run("kb set plain pictures=on --yes")
    await seeing(worker=False)
    question = await product.run("kb set plain pictures=on")
    assert "sent to eyes" in question.text.en
    assert "at most 100" in question.text.en
    await product.add("plain", {"a.docx": album("red")})
    assert not chat_server.requests
    assert (await product.run(question.line)).data["settings"]["pictures"]


async def test_a_photograph_becomes_a_document_and_its_call_is_counted(seeing, chat_server):
    product = await seeing()
    chat_server.reply("A red **buoy**\n\nin fog.")
    [added] = (await product.add("kb", {"a.png": saved(photo("red", (2000, 1000)))})).data["documents"]
    assert (added["status"], added["warnings"]) == ("ready", [])
    assert [(picture.size, colour_of(picture)) for picture in pictures_sent(chat_server)] == [((1280, 640), "red")]
    [found] = (await product.run("search buoy")).data["results"]
    assert found["text"] == "[Picture, described by a model] A red buoy in fog."
    assert await product.db.rows("SELECT model, input_tokens FROM model_calls") == [
        {"model": "eyes", "input_tokens": 120}
    ]


@pytest.mark.parametrize("parser", ["builtin", "mineru"])
async def test_a_chart_is_found_with_its_page(seeing, chat_server, parser):
    mineru = MinerUServer("3", [[{"type": "text", "text": "A year in review.", "page_idx": 0}]])
    try:
        product = await seeing(mineru_url=mineru.url)
        await product.run(f"kb set kb ocr=off pdf_parser={parser}")
        chat_server.reply("A bar chart: umbrella sales peak in Q4.")
        await product.add("kb", {"a.pdf": report()})
    finally:
        mineru.close()
    found = (await product.run("search umbrella sales")).data["results"][0]
    assert found["page"] == 2
    assert "umbrella" in found["text"]


async def test_no_picture_is_paid_for_twice_and_the_cap_is_named(seeing, chat_server, monkeypatch):
    monkeypatch.setattr(describing, "MOST_PICTURES", 2)
    product = await seeing()
    for text in ("A buoy.", "A gull.", "A crane."):
        chat_server.reply(text)
    [added] = (await product.add("kb", {"a.docx": album("red", "red", "lime", "blue")})).data["documents"]
    assert added["warnings"][0].startswith("1 picture could not be described. At most")
    assert (await product.run("doc text kb a.docx")).data["text"].count("A buoy.") == 1
    await product.run("doc retry kb a.docx")
    step = await parse_step(product, "a.docx")
    assert (step["counts"]["pictures"], step["counts"]["calls"], step["warnings"]) == (3, 1, [])
    await product.add("kb", {"b.docx": album("blue")})
    assert "A crane." in (await product.run("doc text kb b.docx")).data["text"]
    assert list(map(colour_of, pictures_sent(chat_server))) == ["red", "lime", "blue"]
    await product.run("doc delete kb a.docx --yes")
    assert await product.db.column("SELECT text FROM picture_descriptions") == ["A crane."]


async def test_a_failing_model_costs_only_the_descriptions(seeing, chat_server):
    product = await seeing()
    for _ in range(3):
        chat_server.fail(400, "This model takes no images.")
    [added] = (await product.add("kb", {"a.docx": album("red", "lime", "blue", "black", "teal")})).data["documents"]
    [warning] = (await parse_step(product, "a.docx"))["warnings"]
    assert warning.startswith("5 pictures could not be described.")
    assert "takes no images" in warning
    assert (added["status"], added["warnings"]) == ("ready", [warning])
    assert await product.search("harbour") == ["a.docx"]


async def test_a_picture_that_stays_unread_says_why(seeing, chat_server):
    product = await seeing()
    await product.run("kb set kb ocr=off")
    await product.services.models.store.delete("eyes")
    [added] = (await product.add("kb", {"a.png": saved(photo("red"))})).data["documents"]
    assert "No vision model" in added["error"]
