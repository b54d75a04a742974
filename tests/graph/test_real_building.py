"""Extraction with real processes: a worker that is killed, and llama.cpp."""

import asyncio
from collections import Counter

import pytest

from sparkx.graph.extract_job import CALLS_AT_ONCE
from sparkx.knowledge.names import key_of
from tests.graph.extractor import extractor, sections  # noqa: F401
from tests.support.server import Server

pytestmark = pytest.mark.slow


async def test_a_killed_worker_is_succeeded_and_only_its_unanswered_calls_are_made_again(
    new_product,
    database_url,
    chat_server,
    extractor,  # noqa: F811
    tmp_path,
):
    model = {"llm_base_url": chat_server.base_url, "llm_model": chat_server.model, "llm_api_key": chat_server.api_key}
    product = await new_product(worker=False, embedder="none", **model)
    parts = [f"Ada runs Atlas {'early' if n < 5 else 'late'}, says note {n}." for n in range(12)]
    async with product.services.worker.running():
        await product.add("kb", {"a.md": sections(*parts)})
    extractor.special["late"] = lambda call: call.pause(3600)
    await product.run("graph build kb --yes", door="api")
    server = Server(tmp_path, SPARKX_DATABASE_URL=database_url, SPARKX_EMBEDDER="none", **chat_server.environment)
    worker = server.spawn("worker")
    try:
        await product.until("SELECT count(*) = 5 FROM graph_extracted")
        await wait_until(lambda: len(extractor.passages) == 5 + CALLS_AT_ONCE)
    finally:
        worker.kill()
        worker.wait()
    extractor.special.clear()
    async with product.services.worker.running():
        await product.until("SELECT count(*) = 12 FROM graph_extracted")
    repeated = [passage for passage, times in Counter(extractor.passages).items() if times > 1]
    assert len(extractor.passages) == 12 + CALLS_AT_ONCE
    assert all("late" in passage for passage in repeated)
    built = (await product.run("graph status kb")).data
    assert (built["status"], built["entities"], built["facts"]) == ("ready", 2, 12)
    assert built["spent"]["calls"] >= 12 + CALLS_AT_ONCE


async def wait_until(is_so):
    async with asyncio.timeout(120):
        while not is_so():
            await asyncio.sleep(0.05)


async def test_llama_cpp_extracts_names_that_are_in_their_chunks(new_product, llama_server):
    product = await new_product(embedder="none", llm_base_url=llama_server.base_url, llm_model=llama_server.model)
    await product.add("kb", {"a.md": "Maria Lopez works for Globex.", "b.md": "张伟负责结算系统。"})
    built = (await product.run("graph build kb --max-calls 2 --yes")).data
    assert (built["status"], built["failed"], built["spent"]["calls"]) == ("ready", 0, 2)
    found = await product.db.tuples("SELECT key, text FROM graph_mentions JOIN chunks c ON c.id = chunk_id")
    print(await product.db.column("SELECT reply FROM graph_replies"), built)
    assert "maria lopez" in dict(found)
    assert all(key in key_of(text) for key, text in found)
    assert built["facts"]
