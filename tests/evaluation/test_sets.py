import io
import json
import zipfile

import pytest

from sparkx.commands.events import Confirm, Form
from sparkx.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from sparkx.core.text import say

pytestmark = pytest.mark.slow

HISTORY = [{"role": "user", "content": "Tell me of otters"}, {"role": "assistant", "content": "They swim."}]
QUERIES = [
    {"_id": "q1", "text": "What do they eat?", "answers": ["fish", "a|b"], "history": HISTORY},
    {"_id": "q2", "text": "=Who built the moon?", "answerable": False},
    {"_id": "q3", "text": "From the training split"},
]
BEIR = {
    "queries.jsonl": "\n".join(map(json.dumps, QUERIES)),
    "qrels/test.tsv": "query-id\tcorpus-id\tscore\nq1\t7\t2\nq1\t8\t0\n",
    "qrels/train.tsv": "query-id\tcorpus-id\tscore\nq3\t8\t1\n",
    "corpus.jsonl": '{"_id": 7, "text": "Otters eat fish."}\n{"_id": 8, "text": "Owls fly."}',
}


def zipped(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(f"animals/{name}", text)
    return {"animals.zip": packed.getvalue()}


async def rows(product, name="basics", user="admin"):
    return (await product.run(f"eval show {name}", user=user)).data["rows"]


async def test_a_beir_zip_offers_its_corpus_and_survives_export_and_import(product):
    offer = await product.run("eval import animals", files=zipped(BEIR))
    assert isinstance(offer, Form)
    assert (await product.run("eval")).data["sets"] == []
    await product.run(offer.line, files=zipped(BEIR), values={field.name: field.value for field in offer.fields})
    first, second = before = await rows(product, "animals")
    assert (first["documents"], first["answers"], first["history"]) == ({"7": 2}, ["fish", "a|b"], HISTORY)
    assert not second["answerable"]
    assert await product.search("otters", kb="animals", top_k=1) == ["7"]

    exported = (await product.run("eval export animals")).body
    assert "\"'=Who built" in exported
    again = await product.run("eval import animals", files={"animals.csv": exported})
    assert (again.data["added"], await rows(product, "animals")) == (0, before)


async def test_server_paths_are_for_the_shell(product, tmp_path):
    for name, text in BEIR.items():
        (tmp_path / "beir" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "beir" / name).write_text(text)
    for line in (f"eval import animals {tmp_path}/beir", f"eval export animals {tmp_path}/out.csv"):
        for door in ("chat", "api"):
            with pytest.raises(Forbidden):
                await product.run(line, door=door)
        assert (await product.run(line, door="shell")).data["cases"] == 2
    assert (tmp_path / "out.csv").read_bytes().startswith(b'\xef\xbb\xbf"question"')


async def test_a_bad_file_is_named_with_its_row_and_changes_nothing(hr):
    before = await rows(hr)
    for files, message in [
        ({"a.csv": "问题,文档\n好的,leave.md\n坏的,laeve.md".encode("gbk")}, "a.csv: Row 3: .* mean “leave.md”"),
        ({"a.csv": "question,answer,answerable\nWhy?,So,no"}, "Row 2: A question that should be refused"),
        (zipped(BEIR | {"qrels/test.tsv": "q1\t7\t1\nq1\t8\thigh"}), "test.tsv: Row 2"),
        (zipped(BEIR | {"qrels/test.tsv": "q9\t7\t1"}), "lacks the query “q9”"),
        ({"queries.jsonl": BEIR["queries.jsonl"]}, "Give one table"),
    ]:
        for name in ("basics", "fresh"):
            with pytest.raises(InvalidInput, match=message):
                await hr.run(f"eval import {name}", files=files)
    assert await rows(hr) == before
    assert len((await hr.run("eval")).data["sets"]) == 1


async def test_a_case_is_added_edited_through_its_form_and_removed(hr):
    await hr.run('eval add basics --question "Where are trains booked?"')
    with pytest.raises(Conflict):
        await hr.run('eval add basics --question "where are  trains booked?"')
    number = (await rows(hr))[-1]["id"]
    form = await hr.run(f"eval edit basics {number}")
    entered = {field.name: field.value for field in form.fields} | {"documents": "Travel; leave", "answer": "desk"}
    await hr.run(form.line, values=entered)
    edited = (await rows(hr))[-1]
    assert (edited["documents"], edited["answers"]) == ({"travel.md": 1, "leave.md": 1}, ["desk"])
    await hr.run(f"eval remove basics {number} --yes")
    assert len(await rows(hr)) == 4
    await hr.run((await hr.run("eval delete basics")).line)
    assert not await hr.db.value("SELECT count(*) FROM eval_cases")


async def test_an_editor_sees_only_the_sets_cases_and_results_of_what_they_may_read(hr):
    await hr.run("user create eve --role editor")
    await hr.run("user create max --role member")
    await hr.run("eval run basics")
    with pytest.raises(Forbidden):
        await hr.run("eval", user="max")
    with pytest.raises(NotFound):
        await rows(hr, user="eve")
    await hr.run("kb share hr --user eve --role reader")
    assert len(await rows(hr, user="eve")) == 4
    await hr.run("doc restrict hr leave.md --user max")
    for line in ("eval show basics", "eval export basics", "eval report basics", "eval run basics mode=vector"):
        assert "leave" not in repr(await hr.run(line, user="eve"))
    assert (await hr.run("eval report basics 1", user="eve")).data["cases"] == 2
    for line in ("eval add basics --question Why?", "eval delete basics --yes", "eval set basics kb=none"):
        with pytest.raises(Forbidden):
            await hr.run(line, user="eve")


async def test_generated_cases_are_checked_marked_and_go_with_their_document(product_with_model, chat_server):
    product = product_with_model
    await product.add(
        "hr", {f"{n}.md": f"Branch {n} opens at dawn, and its staff get 17 days of leave." for n in range(5)}
    )
    asked = await product.run("eval generate made --kb hr")
    assert isinstance(asked, Confirm)
    assert "5 calls to scripted-model" in say(asked.text, "en")
    for question, answer in [
        ("How much leave is there?", "17 days"),
        ("How much leave is there?", "17 days"),
        ("How long is leave?", "18 days"),
        ("Is leave 17 days?", "17 days"),
        ("What does the passage say of leave?", "17 days"),
    ]:
        chat_server.reply(json.dumps({"question": question, "answer": answer}))
    made = await product.run(asked.line)
    assert made.data["discarded"] == {"repeated": 1, "invented": 1, "given away": 1, "needs the passage": 1}
    assert (made.data["added"], await product.db.value("SELECT count(*) FROM model_calls")) == (1, 5)
    for line in ("eval", "eval show made", "eval export made", "eval run made"):
        assert "model-labelled" in repr(await product.run(line)).lower()
    [document] = (await rows(product, "made"))[0]["documents"]
    await product.run(f"doc delete hr {document} --yes")
    assert await rows(product, "made") == []
