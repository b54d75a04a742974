import asyncio
import signal
import time

import pytest

from benchmarks.corpus import write_documents
from benchmarks.kill_load import load
from sparkx.ingest import queues
from sparkx.storage import jobs
from tests.support.postgres import run_sql


def database_of(server):
    return server.environment["SPARKX_DATABASE_URL"]


def wait_for(server, query):
    deadline = time.monotonic() + 120
    while not run_sql(database_of(server), query)[0][0]:
        assert time.monotonic() < deadline, server.log
        time.sleep(0.01)


@pytest.mark.slow
def test_b18_a_load_that_is_killed_ends_with_the_chunks_of_a_calm_one(new_server, tmp_path):
    folder, calm, killed = write_documents(tmp_path / "documents", count=24, sections=1), new_server(), new_server()
    chunks, postings = load(calm, database_of(calm), folder, kills=0)
    assert len(chunks) >= 24
    assert all(len(vectors) == 1 for *_, vectors in chunks)
    assert load(killed, database_of(killed), folder, kills=3) == (chunks, postings)


@pytest.mark.slow
def test_a_worker_frozen_inside_its_transaction_is_succeeded_once(new_server, tmp_path):
    server = new_server(SPARKX_EMBEDDER="none")
    server.run("kb", "create", "kb")
    server.run("doc", "add", "kb", write_documents(tmp_path / "documents", count=1, sections=1500))
    workers = [server.spawn("worker")]
    try:
        wait_for(
            server, "SELECT count(*) FROM pg_locks WHERE relation = 'chunks'::regclass AND mode = 'RowExclusiveLock'"
        )
        workers[0].send_signal(signal.SIGSTOP)
        workers.append(server.spawn("worker"))
        wait_for(server, "SELECT status = 'ready' FROM versions")
        workers[0].send_signal(signal.SIGCONT)
        workers[1].terminate()
        workers[1].wait()
        (tmp_path / "later.md").write_text("The woken worker goes on working.")
        server.run("doc", "add", "kb", tmp_path / "later.md")
        wait_for(server, "SELECT bool_and(status = 'ready') FROM versions")
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()
    counts = (
        "(SELECT sum(chunk_count) FROM versions), (SELECT count(*) FROM chunks), (SELECT count(*) FROM keyword_entries)"
    )
    assert len(set(run_sql(database_of(server), f"SELECT {counts}")[0])) == 1


async def test_retries_are_capped_and_a_lost_job_is_queued_again(new_product):
    product = await new_product(worker=False, embedder="none")
    await product.run("kb create kb")
    await product.run(
        "doc add kb", files={"poison.md": "It kills every worker.", "lost.md": "Its job is lost."}, door="api"
    )
    await product.db.execute("DELETE FROM procrastinate_jobs WHERE id = (SELECT max(id) FROM procrastinate_jobs)")
    await product.db.execute(
        "UPDATE procrastinate_jobs SET attempts = %s WHERE task_name = %s", [jobs.MAX_ATTEMPTS, queues.READ_TEXT]
    )
    async with product.services.worker.running(), asyncio.timeout(60):
        await product.until("SELECT bool_and(status IN ('ready', 'failed')) FROM versions")
    lost, poison = (await product.run("doc list kb")).data["documents"]
    assert (lost["status"], poison["status"]) == ("ready", "failed")
    assert "failed 5 times" in poison["error"]
