import asyncio
import subprocess
import sys

import pytest

from sparkx.core.errors import ModelFailure, Unavailable
from sparkx.models.store import ModelRecord


def record_for(server, name, priority, **fields):
    return ModelRecord(name, "chat", server.base_url, server.model, priority, **fields)


async def test_without_a_chat_model_there_is_none(open_models):
    models = open_models()
    assert await models.chats.get() is None
    assert await models.chats.describe() is None


async def test_the_settings_give_a_model_whose_client_is_reused(open_models, chat_server):
    models = open_models(
        llm_base_url=chat_server.base_url, llm_model=chat_server.model, llm_api_key=chat_server.api_key
    )
    first, second = await asyncio.gather(models.chats.get(), models.chats.get())
    assert first.llm.candidates == second.llm.candidates
    assert (first.name, first.context_tokens) == (chat_server.model, 4096)
    chat_server.reply("Hello")
    assert (await first.llm.ainvoke("Hi")).content == "Hello"


async def test_a_change_made_elsewhere_applies_to_the_next_call(open_models, chat_server):
    models, elsewhere = open_models(llm_base_url=chat_server.base_url, llm_model="from-settings"), open_models().store
    await elsewhere.add(record_for(chat_server, "backup", 2))
    assert (await models.chats.get()).name == "from-settings"
    key = elsewhere.encrypt(chat_server.api_key)
    await elsewhere.add(record_for(chat_server, "main", 1, key_encrypted=key, options={"context_tokens": 9000}))
    chat = await models.chats.get()
    assert (chat.name, chat.context_tokens) == ("main", 9000)
    chat_server.reply("Hello")
    assert (await chat.llm.ainvoke("Hi")).content == "Hello"
    await elsewhere.delete("main")
    assert await models.chats.describe() == "from-settings"


async def test_a_key_variable_that_is_unset_or_mistyped_gives_the_fix(open_models, chat_server, monkeypatch):
    models = open_models()
    await models.store.add(record_for(chat_server, "main", 1, key_env="TEAM_API_KEY"))
    with pytest.raises(ModelFailure, match="TEAM_API_KEY, which is not set"):
        await models.chats.get()
    monkeypatch.setenv("TEAM_API_KEY", "“sk-quoted”")
    with pytest.raises(ModelFailure, match="Copy it again"):
        await models.chats.get()


async def test_the_test_call_learns_about_the_model(open_models, chat_server):
    models = open_models()
    chat_server.context_tokens = 32768
    chat_server.reply(["They want one word.</th", "ink>ready"])
    record = record_for(chat_server, "main", 1, key_encrypted=models.store.encrypt(chat_server.api_key))
    check = await models.chats.check(models.store.endpoint(record))
    assert check.options == {"context_tokens": 32768, "starts_thinking": True}


async def test_the_embedder_loads_once_even_if_a_caller_gives_up(open_models, embedder):
    models = open_models()
    impatient = asyncio.create_task(models.embedders.default())
    await asyncio.sleep(0)
    impatient.cancel()
    first, second = await asyncio.gather(models.embedders.default(), models.embedders.default())
    assert first is second
    assert first.identity == embedder.identity
    assert models.embedders.problem is None


async def test_an_embedder_switched_off_is_no_problem(open_models):
    models = open_models(embedder="none")
    assert await models.embedders.default() is None
    assert models.embedders.problem is None


async def test_a_failed_load_is_explained_and_not_retried(open_models, tmp_path):
    models = open_models(embedder=str(tmp_path / "model"), model_cache=tmp_path / "cache")
    assert await models.embedders.default() is None
    problem = models.embedders.problem
    assert "SPARKX_EMBEDDER" in problem.en
    (tmp_path / "model").mkdir()
    assert await models.embedders.default() is None
    assert models.embedders.problem is problem


def test_importing_the_gateway_loads_no_heavy_library():
    program = "import sys, sparkx.models.gateway; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True).split())
    assert "sparkx.models.gateway" in loaded
    assert not loaded & {"langchain_core", "openai", "onnx", "onnxruntime", "tokenizers", "huggingface_hub"}


async def test_a_given_embedder_replaces_the_configured_one(open_models, embedder):
    assert await open_models(given=embedder, embedder="none").embedders.default() is embedder


async def test_preparing_connects_without_a_call_and_bears_an_unusable_model(open_models, chat_server, monkeypatch):
    models = open_models(llm_base_url=chat_server.base_url, llm_model=chat_server.model)
    await models.chats.prepare()
    with monkeypatch.context() as patch:
        patch.delattr("sparkx.models.chats._connect")
        assert (await models.chats.get()).name == chat_server.model
    assert not chat_server.headers
    unusable = open_models()
    await unusable.store.add(record_for(chat_server, "main", 1, key_env="NO_SUCH_VARIABLE"))
    await unusable.chats.prepare()
    with pytest.raises(Unavailable):
        await unusable.chats.get()
