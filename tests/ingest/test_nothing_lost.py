"""What is not read, or not kept, is said."""

import io

import pytest

from sparkx.commands.progress import Pace
from tests.support import office, scans
from tests.support.documents import draw_pdf, flow

pytestmark = pytest.mark.slow


def sign_page(canvas):
    scans.paste(canvas, scans.sign("Gate code 4471"))


async def test_b5_unread_pages_make_a_document_partial_until_it_is_read_again(product):
    await product.run("kb create kb")
    await product.run("kb set kb ocr=off")
    pdf = draw_pdf(lambda canvas: flow(canvas, "The canteen opens at seven."), sign_page)
    result = await product.add("kb", {"a.pdf": pdf})
    [added] = result.data["documents"]
    assert (added["status"], added["unread_pages"], result.tone) == ("partial", [2], "warning")
    assert added["warnings"][0].startswith("Page 2 could not be read.")
    assert "/doc retry" in added["warnings"][0]
    assert (await product.run("doc list kb --only partial")).data["total"] == 1
    assert await product.search("canteen") == ["a.pdf"]
    await product.run("kb set kb ocr=on")
    [again] = (await product.run("doc retry kb a.pdf")).data["documents"]
    assert (again["status"], again["warnings"]) == ("ready", [])


async def test_b6_what_ocr_read_beside_text_reaches_the_model(product_with_model, chat_server):
    def page(canvas):
        flow(canvas, "# Entrance\nVisitors use the side gate, and the sign on it is shown below for those on duty.")
        scans.paste(canvas, scans.sign("Gate code 4471"), 60, 200, 320, 100)

    await product_with_model.add("kb", {"a.pdf": draw_pdf(page)})
    chat_server.reply("See the sign [1].")
    await product_with_model.ask("What is the gate code?")
    assert "4471" in str(chat_server.requests[0]["messages"])


async def test_b5_a_slide_of_pictures_alone_makes_a_deck_partial(product):
    deck = office.make_deck({"Plan": "Ship in May."})
    deck.slides.add_slide(deck.slide_layouts[6]).shapes.add_picture(io.BytesIO(scans.saved(scans.sign("Gate"))), 0, 0)
    [added] = (await product.add("kb", {"a.pptx": office.saved(deck)})).data["documents"]
    assert (added["status"], added["unread_pages"]) == ("partial", [2])


async def test_the_end_of_a_long_question_is_kept(product):
    await product.run("kb create kb")
    question = "When a visitor from another office arrives after the reception has closed for the evening, who holds"
    await product.run("qa add kb", values={"question": f"{question} the zeppelin key?", "answer": "Mira does."})
    [found] = (await product.run("search zeppelin")).data["results"]
    assert "zeppelin key?\n\nMira does." in found["text"]


async def test_a_new_version_says_that_changes_by_hand_stay_behind(product):
    await product.add("kb", {"a.md": "The ferry leaves at dawn."})
    await product.run("chunk edit kb a.md 1", values={"text": "The ferry leaves at nine."})
    [again] = (await product.run("doc retry kb a.md")).data["documents"]
    assert "1 chunk stay with the earlier version" in again["warnings"][0]


def test_a_time_left_that_has_run_out_is_withdrawn():
    pace = Pace()
    pace.seconds_left(0, 0, 6)
    assert pace.seconds_left(5, 5, 6) == pace.seconds_left(6, 5, 6) == 1
    assert pace.seconds_left(10, 5, 6) is None
