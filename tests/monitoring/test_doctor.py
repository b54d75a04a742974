import asyncio
import json

import pytest

from sparkx.commands.events import Result
from sparkx.monitoring.doctor import stored_data
from tests.support.neo4j import caught_up
from tests.support.server import free_port

FILES = {
    "leave.md": "# Annual Leave\n\nStaff of Harbour Works get ten days. Ask Mary Stone about ERR_1042.",
    "差旅.md": "# 差旅制度\n\n出差住宿标准见《财务手册》，每晚五百元。",
}
DAMAGE = [
    ("postings", "DELETE FROM postings WHERE term = 'staff'"),
    ("postings", "UPDATE postings SET records = set_byte(records, 1, 9) WHERE term = 'staff'"),
    ("postings", "DELETE FROM keyword_entries WHERE chunk_id = (SELECT min(chunk_id) FROM keyword_entries)"),
    ("postings", "UPDATE keyword_segments SET total_length = 1"),
    ("links", "DELETE FROM link_mentions"),
    ("vectors", "DELETE FROM vectors"),
    ("vectors", "UPDATE vectors SET document_id = 999"),
]


def faults(report, state="broken"):
    return {each["check"]: each for each in report.data["checks"] if each["status"] == state}


async def data_faults(product):
    found = await stored_data.examine_indexes(product.db)
    found += await stored_data.examine_blobs(product.db, product.services.blobs)
    return [each for each in found if each.state == "broken"]


async def test_each_damage_to_an_index_is_found_and_its_fix_works(product):
    await product.add("hr", FILES)
    assert (await product.run("doctor")).tone == "success"
    for check, damage in DAMAGE:
        assert await product.db.execute(damage), damage
        report = await product.run("doctor")
        assert report.tone == "error", damage
        assert faults(report)[check]["name"] == "hr"
        mended = await product.run(faults(report)[check]["command"])
        assert (faults(mended), faults(mended, "warning").get("vectors")) == ({}, None), damage
        assert await product.db.value("SELECT count(*) FROM vectors") == 2
        assert await product.db.value("SELECT count(*) FROM link_mentions")
        assert (await product.search("staff"))[0] == "leave.md"
    assert (await product.run("audit --action doctor")).data["total"] == len(DAMAGE)


async def test_ingestion_and_editing_raise_no_alarm(product):
    async def work():
        await product.add("hr", FILES | {f"{n}.txt": f"Rule {n} of North Dock. " * 200 for n in range(10)})
        await product.add("hr", {"leave.md": "# Annual Leave\n\nNow twelve days, says Mary Stone."})
        for line in (
            "kb add-words hr 住宿标准 --wait",
            "kb remove-words hr 住宿标准",
            "doc disable hr 1.txt",
            "doc delete hr 2.txt --yes",
            'chunk edit hr 3.txt 1 --text "Ask South Dock."',
            "chunk disable hr 4.txt 1",
            "doc rollback hr leave.md --to 1",
            'qa add hr --question "Who pays?" --answer "Finance does."',
        ):
            assert isinstance(await product.run(line), Result), line

    working, rounds = asyncio.create_task(work()), 0
    while not working.done():
        assert await data_faults(product) == []
        rounds += 1
    await working
    await product.until("SELECT NOT EXISTS (SELECT FROM procrastinate_jobs WHERE task_name LIKE 'ingest%%')")
    assert rounds > 3
    assert await data_faults(product) == []


@pytest.mark.parametrize("in_bucket", [False, True])
async def test_a_lost_original_comes_back_with_the_same_file(new_product, request, in_bucket):
    product = await new_product(embedder="none", s3_url=request.getfixturevalue("s3_url") if in_bucket else None)
    await product.add("hr", FILES)
    blobs = product.services.blobs
    lost, cut = await product.db.column("SELECT blob FROM versions ORDER BY id")
    blobs.delete(lost)
    blobs.path(cut).write_bytes(b"half")
    if blobs.bucket:
        blobs.bucket.upload(cut, blobs.path(cut))
    assert [each.detail.en.split("”")[0] for each in await data_faults(product)] == ["“leave.md", "“差旅.md"]
    await product.add("hr", FILES)
    assert faults(await product.run("doctor")) == {}


async def test_services_that_stop_are_named_and_their_fixes_work(new_product, chat_server, valkey, desk):
    product = await new_product(embedder="none", redis_url=valkey.url)
    chat_server.responder = lambda *_: "ready"
    adding = f"model add main --base-url {chat_server.base_url} --model {chat_server.model}"
    await product.run(adding, values={"key": chat_server.api_key})
    assert {"model", "redis", "secrets", "workers"} <= set(faults(await product.run("doctor"), "ok"))

    await product.run(f"mcp add desk --url {desk.url}", door="shell")
    assert "mcp" in faults(await product.run("doctor"), "ok")
    await product.db.execute("UPDATE mcp_servers SET url = %s", [f"http://127.0.0.1:{free_port()}/mcp"])
    await product.db.execute("UPDATE models SET key_encrypted = 'damaged'")
    valkey.kill()
    broken = faults(await product.run("doctor"))
    assert set(broken) == {"mcp", "model", "redis", "secrets"}
    assert "/model set" in broken["secrets"]["detail"]
    assert "/mcp disable desk" in broken["mcp"]["detail"]

    assert (await product.run("status")).data["redis"] is False

    valkey.start()
    await product.run("model set main", values={"key": chat_server.api_key})
    await product.run("mcp disable desk")
    assert faults(await product.run("doctor")) == {}


async def test_jobs_that_no_worker_takes_are_a_fault_and_show_in_status(new_product):
    product = await new_product(embedder="none", worker=False)
    await product.run("kb create hr")
    await product.run(f"doc add hr {product.write('Ten days.').rename(product.folder / 'a.txt')}", door="shell")
    assert "workers" in faults(await product.run("doctor"), "warning")
    await product.db.execute("UPDATE procrastinate_events SET at = now() - interval '1 hour'")
    assert set(faults(await product.run("doctor"))) == {"workers"}
    queue = (await product.run("status")).data["queues"]["jobs"]
    assert (queue["waiting"], queue["oldest_seconds"] >= 3600) == (1, True)

    await new_product(embedder="none")
    await product.until("SELECT status = 'ready' FROM versions")
    assert faults(await product.run("doctor")) == {}


@pytest.mark.slow
def test_the_shell_reports_without_a_database(new_server):
    server = new_server(SPARKX_EMBEDDER="none")
    assert server.run("doctor")["ok"]
    nowhere = f"127.0.0.1:{free_port()}"
    down = {"SPARKX_DATABASE_URL": f"postgresql://me:hunter2@{nowhere}/db", "SPARKX_MINERU_URL": f"http://{nowhere}"}
    finished = server.shell("doctor", "--json", **down)
    states = {each["check"]: each["status"] for each in json.loads(finished.stdout)["checks"]}
    assert finished.returncode == 1
    assert (states["startup"], states["mineru"], states["redis"]) == ("broken", "broken", "off")
    assert "SPARKX_DATABASE_URL" in finished.stderr
    assert "hunter2" not in finished.stdout + finished.stderr


async def test_originals_from_before_a_bucket_was_set_are_not_called_lost(new_product, s3_url):
    await (await new_product(embedder="none")).add("hr", FILES)
    [fault] = await data_faults(await new_product(embedder="none", worker=False, s3_url=s3_url))
    assert "Unset SPARKX_S3_URL" in fault.detail.en


@pytest.mark.slow
async def test_neo4j_is_tried_and_a_wrong_address_is_named(new_product, neo4j_server):
    product = await new_product(embedder="none", worker=False, **neo4j_server.settings())
    await caught_up(product)
    assert "neo4j" in faults(await product.run("doctor"), "ok")
    astray = await new_product(embedder="none", worker=False, **neo4j_server.settings(free_port()))
    assert "SPARKX_NEO4J_URL" in faults(await astray.run("doctor"))["neo4j"]["detail"]
