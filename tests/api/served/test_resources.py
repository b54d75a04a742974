"""Supplied passages, conversations, feedback and documents."""

from urllib.parse import quote

import pytest

from tests.api.served.conftest import PAY, QUESTION, events_in, text_of
from tests.support.server import fault

pytestmark = pytest.mark.slow

PASSAGES = [
    {"text": "Clay is stored in the cellar."},
    {"text": "The kiln master earns 90 ducats a week. He starts at dawn.", "title": "Wages", "id": "w-7"},
]
CITED = {"n": 2, "index": 1, "id": "w-7", "title": "Wages", "quote": "The kiln master earns 90 ducats a week."}


def test_an_answer_from_supplied_passages_reads_and_keeps_nothing_else(install, ann, model):
    body = QUESTION | {"passages": PASSAGES}
    model.reply("The kiln master earns 90 ducats a week [2]. He owns 12 horses [2].")
    reply = ann.data("POST", "answer", body)
    assert (reply["status"], reply["citations"], len(reply["unsupported"])) == ("answered", [CITED], 1)
    model.reply(["The kiln master earns ", "90 ducats a week [2]."])
    events = events_in(ann.post("answer", json=body | {"stream": True}))
    assert text_of(events) == events[-1][2]["answer"] != ""
    assert [data for _, name, data in events if name == "citation"] == [CITED]
    assert "4217" not in str(model.requests)
    assert ann.data("GET", "conversations")["conversations"] == []
    metered = "SELECT count(*) FROM model_calls JOIN users u ON u.id = user_id WHERE u.name = %s"
    assert install.sql(metered, ann.name) == [(2,)]
    for passages in ([], [{"text": " "}], [{"text": "x" * 8001}]):
        assert fault(ann.post("answer", json=QUESTION | {"passages": passages})) == (422, "invalid_input")


async def test_without_a_model_supplied_passages_are_quoted_or_refused(product):
    client = await product.client()

    async def answer(question):
        return (await client.post("/api/v1/answer", json={"question": question, "passages": PASSAGES})).json()

    assert (await answer(QUESTION["question"]))["citations"][0] == CITED | {"n": 1}
    refused = await answer("火星有几颗卫星？")
    assert (refused["status"], refused["answer"]) == ("no_evidence", "所提供的段落中没有相关内容。")


def test_conversations_are_paged_read_renamed_rated_and_deleted(install, ann, model):
    model.reply(f"{PAY} [1]")
    asked = ann.data("POST", "ask", QUESTION)
    later = [ann.data("POST", "ask", {"question": "Hello"})["conversation_id"] for _ in range(2)]
    page = ann.data("GET", "conversations?limit=2")
    assert [each["id"] for each in page["conversations"]] == later[::-1]
    ann.data("DELETE", f"conversations/{later[0]}")
    rest = ann.data("GET", f"conversations?limit=2&after={page['next']}")
    assert ([each["id"] for each in rest["conversations"]], rest["next"]) == ([asked["conversation_id"]], None)
    assert ann.data("GET", "conversations?containing=KILN")["conversations"] == rest["conversations"]
    assert fault(ann.get("conversations?after=1")) == (422, "invalid_input")

    path, feedback = f"conversations/{asked['conversation_id']}", f"messages/{asked['message_id']}/feedback"
    rating = {"liked": False, "comment": "太简短"}
    assert ann.data("PATCH", path, {"title": "工资"})["title"] == "工资"
    assert fault(ann.patch(path, json={"title": " "})) == (422, "invalid_input")
    assert ann.data("PUT", feedback, rating) == rating
    attempts = [("GET", path, None), ("PATCH", path, {"title": "x"}), ("DELETE", path, None)]
    for method, target, body in [*attempts, ("PUT", feedback, rating), ("DELETE", feedback, None)]:
        assert fault(install.admin.request(method, target, json=body)) == (404, "not_found")
    question, answer = ann.data("GET", path)["messages"]
    assert (question["text"], answer["reply_to"]) == (QUESTION["question"], question["id"])
    assert (answer["text"], answer["citations"], answer["feedback"]) == (asked["answer"], asked["citations"], rating)
    ann.data("DELETE", feedback)
    install.run(f"doc restrict {ann.name} pay.md --user admin")
    answer = ann.data("GET", path)["messages"][1]
    assert (answer["feedback"], answer["citations"], answer["lost_sources"]) == (None, [], 1)
    ann.data("DELETE", path)
    assert fault(ann.get(path)) == (404, "not_found")


def test_documents_are_listed_read_and_deleted_under_the_callers_rights(install, ann):
    admin, base = install.admin, f"kbs/{ann.name}"
    name, row = '--yes 釉料/100% "a"?.md', '{"_id": "--yes 釉料/100% \\"a\\"?.md", "text": "Glaze twice."}'
    admin.data("POST", f"{base}/documents?wait=true&records=true", files={"file": ("rows.jsonl", row)})
    assert [(each["name"], each["role"], each["documents"]) for each in ann.data("GET", "kbs")["kbs"]] == [
        (ann.name, "reader", 2)
    ]
    listed = ann.data("GET", f"{base}/documents?limit=1")
    assert (listed["total"], listed["documents"]) == (2, [ann.data("GET", f"{base}/documents/{quote(name)}")])
    assert [listed["documents"][0][field] for field in ("document", "status", "chunks")] == [name, "ready", 1]
    assert PAY in ann.data("GET", f"{base}/texts/pay.md")["text"]
    original = ann.get(f"{base}/originals/pay.md")
    assert (original.text, original.headers["content-disposition"][:10]) == (f"# Pay\n\n{PAY}", "attachment")
    assert fault(ann.delete(f"{base}/documents/pay.md")) == (403, "forbidden")
    assert fault(ann.post(f"{base}/documents", files={"file": ("a.md", "x")})) == (403, "forbidden")
    install.run(f"doc restrict {ann.name} pay.md --user admin")
    for kind in ("documents", "texts", "originals"):
        assert fault(ann.get(f"{base}/{kind}/pay.md")) == (404, "not_found")
    admin.data("DELETE", f"{base}/documents/{quote(name)}")
    assert ann.data("GET", f"{base}/documents") == {"documents": [], "total": 0}
    assert ann.data("POST", "search", {"query": "glaze kiln"})["results"] == []
