import shutil
from contextlib import AsyncExitStack
from pathlib import Path

import pytest

from sparkx.commands.line import command_line
from sparkx.core.errors import Conflict, Forbidden, InvalidInput, NotFound, Unavailable
from sparkx.core.settings import Settings
from sparkx.models.local.loading import LocalModels
from sparkx.models.remote.embedder import REMOTE_PREFIX
from sparkx.operations.archive import exporting, queries, records
from sparkx.operations.archive.records import Of
from sparkx.services import open_services
from tests.support.archives import exported, furnish, idle, packed, refresh, unpacked
from tests.support.neo4j import caught_up, forbid_fallback
from tests.support.product import Product
from tests.support.server import free_port

QUERIES = (
    *("parking permits", "vacation", "星火平台 年假", "Who waters the plants?", "What does a permit cost?"),
    *(
        "Where does the person who runs Atlas work?",
        "How are MC and Borealis Ltd related?",
        "What are the main themes?",
    ),
)
# Written by the first release of the format. Never make it again.
FORMAT_1 = Path(__file__).with_name("format-1.sparkx-kb")


@pytest.fixture
async def new_install(new_database_url, embedder, tmp_path):
    """Each call makes another install, with a database and a home of its own."""
    async with AsyncExitStack() as stack:

        async def create(**settings):
            (home := tmp_path / f"other-{len(list(tmp_path.glob('other-*')))}").mkdir()
            chosen = Settings(home=home, **{"llm_base_url": None, "llm_model": None} | settings)
            shared = None if "embedder" in settings else embedder
            services = await stack.enter_async_context(open_services(chosen, new_database_url(), shared))
            await stack.enter_async_context(services.worker.running())
            return Product(services, home, stack)

        yield create


async def load(product, archive, options="", **how):
    return await product.run(f"kb import {options}", files={"a.sparkx-kb": archive}, **how)


async def results(product, kb):
    found = {}
    for query in QUERIES:
        for mode in ("hybrid", "keyword", "vector"):
            hits = (await product.run(command_line("search", query, kb=kb, mode=mode, top_k=20))).data["results"]
            found[query, mode] = [{k: v for k, v in hit.items() if k not in ("kb", "chunk_id")} for hit in hits]
    return found


def without_ids(archive):
    """Ids become places in their part, which two exports of the same content share."""
    parts = unpacked(archive)
    del parts["manifest.json"]["members"], parts["manifest.json"]["name"]
    places = {
        kind.part: {row.get("id"): n for n, row in enumerate(parts[f"{kind.part}.jsonl"])} for kind in records.KINDS
    }
    for kind in records.KINDS:
        parts_by_field = {"id": kind.part} | {
            name: of.part for name, field in kind.model_fields.items() for of in field.metadata if isinstance(of, Of)
        }
        for row in parts[f"{kind.part}.jsonl"]:
            for name, part in parts_by_field.items():
                if value := row.get(name):
                    row[name] = [*map(places[part].get, value)] if isinstance(value, list) else places[part][value]
    return parts


@pytest.mark.slow
async def test_an_imported_base_is_the_same_and_calls_no_model(
    product, new_install, embedder, chat_server, monkeypatch
):
    await furnish(product)
    archive, before = await exported(product), await results(product, "hr")
    assert [name for name, held in unpacked(archive).items() if not held] == []
    twins = [hit["document"] for hit in before["parking permits", "keyword"]]
    assert "old.md" not in twins
    assert twins[0].startswith("twin")

    elsewhere = await new_install(llm_base_url=chat_server.base_url, llm_model=chat_server.model)
    await elsewhere.add("first", {"a.md": "This takes the first ids."})
    with monkeypatch.context() as patch:
        embedded = []
        patch.setattr(type(embedder), "embed_passages", lambda _, texts: embedded.append(texts))
        assert (await load(elsewhere, archive)).data["vectors"] == "kept"
        await load(product, archive, "--name copy")
        await refresh(elsewhere, await elsewhere.db.value("SELECT id FROM knowledge_bases WHERE name = 'hr'"))
        assert (embedded, chat_server.requests) == ([], [])

    assert await results(elsewhere, "hr") == before
    assert await results(product, "copy") == before
    assert await results(product, "hr") == before
    assert without_ids(await exported(elsewhere)) == without_ids(archive)
    assert await product.db.column("SELECT name FROM eval_sets ORDER BY id") == ["checks", "checks-2"]

    await product.run("kb delete hr --yes")
    assert await results(product, "copy") == before
    assert unpacked(await exported(product, "copy"))["originals.bin"] == unpacked(archive)["originals.bin"]


async def test_an_import_puts_its_originals_in_the_bucket_and_a_bucket_that_is_down_changes_nothing(
    new_product, s3_url
):
    down = await new_product(embedder="none", worker=False, s3_url=f"http://key:secret@127.0.0.1:{free_port()}/files")
    with pytest.raises(Unavailable, match="SPARKX_S3_URL"):
        await load(down, FORMAT_1.read_bytes())
    assert await down.db.column("SELECT name FROM knowledge_bases") == []

    product = await new_product(embedder="none", s3_url=s3_url)
    await load(product, FORMAT_1.read_bytes())
    shutil.rmtree(product.services.settings.home / "blob-cache")
    assert unpacked(await exported(product))["originals.bin"] == unpacked(FORMAT_1.read_bytes())["originals.bin"]


async def test_format_1_opens_and_keeps_restricted_documents_shut(new_product):
    product = await new_product(embedder="none")
    for line in ("user create eve --role editor", "user create mia --role member"):
        await product.run(line)
    with pytest.raises(Forbidden):
        await load(product, FORMAT_1.read_bytes(), user="mia")
    imported = await load(product, FORMAT_1.read_bytes(), user="eve")
    assert (imported.data["documents"], imported.data["vectors"]) == (10, "none")
    assert await product.search("marzipan", "eve") == ["merger.md"]
    assert (await product.search("vacation", "eve"))[0] == "leave.md"
    with pytest.raises(NotFound):
        await product.run("kb export hr", user="mia")

    await product.run("kb share hr --user mia --role editor", user="eve")
    assert await product.search("marzipan", "mia") == []
    with pytest.raises(Forbidden, match="owner"):
        await product.run("kb export hr", user="mia")
    await product.run("doc rollback hr leave.md --to 1", user="eve")
    assert "10 days" in (await product.run("doc text hr leave.md", user="mia")).data["text"]


async def test_another_embedder_embeds_again_and_the_archive_names_no_model_to_load(new_product, monkeypatch):
    product, members = await new_product(worker=False), unpacked(FORMAT_1.read_bytes())
    loaded = []
    monkeypatch.setattr(LocalModels, "get", lambda _, source, **__: loaded.append(source))
    for name, identity in (("local", "onnx-other"), ("hosted", f"{REMOTE_PREFIX}somebody/model")):
        members["manifest.json"]["embedder"] |= {"identity": identity, "model": "somebody/model"}
        assert (await load(product, packed(members), f"--name {name}")).data["vectors"] == "queued"
    assert await product.search("marzipan", kb="local") == ["merger.md"]
    assert await product.db.value("SELECT count(*) FROM vectors") == 0

    async with product.services.worker.running():
        await idle(product)
    assert (await product.search("days off work", kb="local", mode="vector"))[0] in ("leave.md", "年假.md")
    assert loaded == []
    assert await product.db.value("SELECT count(*) FROM vector_spaces") == 1


async def test_the_graph_store_picks_up_an_imported_graph(new_product, graph_settings, monkeypatch):
    product = await new_product(embedder="none", worker=False, **graph_settings)
    await caught_up(product)
    await load(product, FORMAT_1.read_bytes())
    await caught_up(product)
    if graph_settings:
        forbid_fallback(monkeypatch)
    assert "works in" in str((await product.run("graph show MC", door="api")).data)


async def test_the_shell_writes_whole_files_and_only_the_shell_names_them(new_product, tmp_path):
    product, target = await new_product(embedder="none"), tmp_path / "out" / "hr.kb"
    await product.add("hr", {"a.md": "Ten days of leave."})
    for door in ("chat", "api"):
        for line in (f"kb export hr {target}", f"kb import {FORMAT_1}"):
            with pytest.raises(Forbidden, match="only from its shell"):
                await product.run(line, door=door)
    for line, said in ((f"kb export hr {target}", "Cannot write"), (f"kb import {target}", "no file")):
        with pytest.raises(InvalidInput, match=said):
            await product.run(line, door="shell")

    target.parent.mkdir()
    await product.run(f"kb export hr {target}", door="shell")
    assert target.stat().st_mode & 0o077 == 0
    for line, said in ((f"kb export hr {target}", "exists"), (f"kb import {target}", "--name")):
        with pytest.raises(Conflict, match=said):
            await product.run(line, door="shell")

    product.services.blobs.delete(await product.db.value("SELECT blob FROM versions"))
    with pytest.raises(Conflict, match="is missing or damaged"):
        await product.run(f"kb export hr {target}2", door="shell")
    assert list(target.parent.iterdir()) == [target]

    await product.db.execute("UPDATE knowledge_bases SET connector = 'dify'")
    with pytest.raises(Conflict, match="another service"):
        await product.run("kb export hr")


async def test_an_export_is_one_snapshot_and_unread_documents_arrive_cancelled(new_product, monkeypatch):
    product = await new_product(embedder="none", worker=False)
    await load(product, FORMAT_1.read_bytes())
    await product.run("doc add hr", files={"new.md": "Not read yet."}, door="api")
    of_base = exporting.corrections.of_base

    async def deleting_meanwhile(tx, base_id):
        await product.run("doc delete hr merger.md --yes")
        return await of_base(tx, base_id)

    monkeypatch.setattr(exporting.corrections, "of_base", deleting_meanwhile)
    await load(product, await exported(product), "--name copy")
    assert await product.search("marzipan", kb="hr") == []
    assert await product.search("marzipan", kb="copy") == ["merger.md"]
    assert (await product.run("doc show copy new.md")).data["status"] == "cancelled"


async def test_the_api_exports_and_imports(new_product):
    product = await new_product(embedder="none")
    await product.add("人事 #1", {"a.md": "Ten days of leave.", "noise.txt": "x"})
    await product.run("kb create empty")
    client = await product.client()
    for kb, name, documents in (("人事 #1", "copy", 2), ("empty", "void", 0)):
        address = (await product.run(command_line("kb export", kb), door="api")).data["address"]
        archive = (await client.get(address)).content
        # More than a plain request may hold.
        files = {"file": ("a", bytes(2_000_000) + archive)}
        assert (await client.post("/api/v1/kbs/import", files=files)).status_code == 409
        reply = await client.post(f"/api/v1/kbs/import?name={name}", files={"file": ("a", archive)})
        assert (reply.json()["kb"], reply.json()["documents"]) == (name, documents)
    assert await product.search("leave", kb="copy") == ["a.md"]
    assert await product.db.value("SELECT count(*) FROM audit_log WHERE arguments ? 'download'") == 2


async def test_each_table_that_hangs_on_a_base_is_exported_or_left_out_by_name(new_product):
    product = await new_product(embedder="none", worker=False)
    hanging = await product.db.column(
        """
        WITH RECURSIVE hanging (oid) AS (
            SELECT 'knowledge_bases'::regclass::oid
            UNION SELECT attrelid FROM pg_attribute JOIN pg_class c ON c.oid = attrelid
            WHERE relkind = 'r' AND attname IN ('kb_id', 'document_id', 'version_id', 'chunk_id')
            UNION SELECT conrelid FROM pg_constraint JOIN hanging ON confrelid = hanging.oid
        ) SELECT oid::regclass::text FROM hanging
        """
    )
    assert set(hanging) == queries.EXPORTED.union(*queries.LEFT_OUT.values())
