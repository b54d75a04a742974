import json

import pytest

from sparkx.commands.events import Progress
from tests.support.documents import make_docx, make_encrypted_pdf, make_pdf

DERIVED = ("versions", "parents", "chunks", "vectors", "staged_vectors", "postings", "keyword_entries", "citations")


async def test_each_format_becomes_searchable_with_progress(product):
    files = {
        "a.PDF": make_pdf(["Cover page.", "The canteen opens at seven."]),
        "b.docx": make_docx("# Parking\nBicycles go in the basement."),
        "c.md": "# Pets\n\nDogs are welcome on Fridays.",
        "d.txt": "访客须在前台登记。".encode("gbk"),
    }
    await product.run("kb create kb")
    events = await product.events("doc add kb", files=files)
    assert any(isinstance(event, Progress) and "Indexing" in event.text.en for event in events)
    assert [each["status"] for each in events[-1].data["documents"]] == ["ready"] * 4
    for query, name in zip(["canteen", "bicycles", "dogs", "访客登记"], files, strict=True):
        assert (await product.search(query))[0] == name
    assert "# Parking" in (await product.run("doc text kb b.docx")).data["text"]
    assert (
        product.services.blobs.path(await product.db.value("SELECT blob FROM versions ORDER BY id")).read_bytes()
        == files["a.PDF"]
    )


async def test_bad_files_fail_alone_with_name_and_reason(new_product):
    product = await new_product(max_file_mb=1)
    bad = {
        "empty.pdf": (b"", "empty"),
        "corrupt.pdf": (make_pdf(["Text."])[:300], "damaged"),
        "locked.pdf": (make_encrypted_pdf(), "password"),
        "program.exe": (b"MZ", "cannot read .exe"),
        "huge.txt": (b"word " * 300_000, "limit of 1 MB"),
    }
    result = await product.add("kb", {name: content for name, (content, _) in bad.items()} | {"good.md": "Fine text."})
    reasons = {each["document"]: each["error"] for each in result.data["documents"]}
    assert result.tone == "error"
    assert reasons.pop("good.md") is None
    assert all(reason in reasons[name] for name, (_, reason) in bad.items()), reasons
    assert await product.search("fine text") == ["good.md"]


async def test_records_become_documents_and_a_bad_row_adds_nothing(product):
    rows = [
        json.dumps({"_id": f"r{n}", "title": f"Title {n}", "text": text}) for n, text in enumerate(["Owls", "Bees"])
    ]
    await product.run("kb create kb")
    failed = await product.run("doc add kb --records", files={"set.jsonl": "\n".join([*rows, "{broken"])})
    assert "3" in failed.data["documents"][0]["error"]
    assert (await product.run("doc list kb")).data["total"] == 0
    await product.run("doc add kb --records", files={"set.jsonl": "\n".join(rows)})
    assert (await product.search("bees"))[0] == "r1"


async def test_the_same_bytes_change_nothing_and_new_ones_replace_the_old(product):
    for text, version in (("Leave is ten days.", 1), ("Leave is ten days.", 1), ("Leave is twelve days.", 2)):
        assert (await product.add("kb", {"leave.md": text})).data["documents"][0]["version"] == version
    assert [hit["text"] for hit in (await product.run("search leave ten")).data["results"]] == ["Leave is twelve days."]


async def test_a_replacement_that_fails_leaves_the_old_version_answering(product):
    await product.add("kb", {"a.pdf": make_pdf(["Leave is ten days."])})
    assert (await product.add("kb", {"a.pdf": b"%PDF-1.7 nothing"})).tone == "error"
    assert "ten days" in (await product.ask("How long is leave?")).text


@pytest.mark.parametrize("line", ["doc delete kb leave.md --yes", "kb delete kb --yes"])
async def test_a_delete_leaves_nothing_behind(product, line):
    await product.add("kb", {"leave.md": "Leave is ten days."})
    await product.ask("How long is leave?")
    await product.add("kb", {"leave.md": "Leave is twelve days."})
    await product.run(line)
    assert {table: await product.db.value(f"SELECT count(*) FROM {table}") for table in DERIVED} == dict.fromkeys(
        DERIVED, 0
    )
    assert [path for path in (product.services.settings.home / "blobs").rglob("*") if path.is_file()] == []


async def test_an_original_that_another_document_shares_is_kept(product):
    await product.add("kb", {"a.md": "Same words.", "b.md": "Same words."})
    await product.run("doc delete kb a.md --yes")
    assert product.services.blobs.path(await product.db.value("SELECT blob FROM versions")).read_text() == "Same words."


async def test_files_wait_for_a_worker_and_a_folder_names_them_by_path(new_product, tmp_path):
    product = await new_product(worker=False)
    (tmp_path / "papers/2024").mkdir(parents=True)
    for name in ("2024/a.md", ".DS_Store", "~$draft.docx"):
        (tmp_path / "papers" / name).write_text("Owls hunt at night.")
    await product.run("kb create kb")
    queued = await product.run(f"doc add kb {tmp_path}/papers", door="shell")
    assert "No worker is running" in queued.text.en
    assert await product.search("owls") == []
    await product.run(f"doc add kb {tmp_path}/papers --wait", door="shell")
    assert await product.search("owls") == ["2024/a.md"]
