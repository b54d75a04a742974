from dataclasses import replace

import pytest

from sparkx.core.errors import Conflict, Forbidden, InvalidInput, ModelFailure
from sparkx.models.registration import NewModel, register


@pytest.fixture
def models(open_models):
    return open_models()


@pytest.fixture
def new(chat_server):
    return NewModel("主模型", chat_server.base_url, chat_server.model, key=chat_server.api_key)


async def test_a_model_is_tried_then_saved_with_its_key_encrypted(models, new, chat_server):
    chat_server.context_tokens = 32768
    chat_server.reply("ready")
    pasted = replace(new, base_url=f" {new.base_url}/chat/completions/", key=f"{new.key}\n")
    await register(models, pasted, by_operator=False)
    (saved,) = await models.store.all()
    assert (saved.base_url, saved.priority) == (new.base_url, 1)
    assert new.key not in str(vars(saved))
    assert (await models.chats.get()).context_tokens == 32768


async def test_a_failed_test_call_saves_nothing(models, new):
    with pytest.raises(ModelFailure, match="refused the API key"):
        await register(models, replace(new, key="sk-wrong"), by_operator=False)
    assert not await models.store.all()


async def test_later_models_come_after_earlier_ones_and_names_are_unique(models, new):
    await register(models, new, by_operator=False, check=False)
    second = await register(models, replace(new, name="b", context_tokens=8000), by_operator=False, check=False)
    assert (second.priority, second.options) == (2, {"context_tokens": 8000})
    with pytest.raises(Conflict):
        await register(models, new, by_operator=False)


@pytest.mark.parametrize(
    "variable", ["SPARKX_DATABASE_URL", "sparkx_llm_api_key", "AWS_SECRET_ACCESS_KEY", "PGPASSWORD"]
)
async def test_only_the_operator_may_name_the_servers_other_variables(models, new, chat_server, variable):
    new = replace(new, key=None, key_env=variable)
    with pytest.raises(Forbidden):
        await register(models, new, by_operator=False)
    assert not chat_server.headers
    assert (await register(models, new, by_operator=True, check=False)).key_env == variable


async def test_an_admin_may_name_a_key_variable(models, new, chat_server, monkeypatch):
    monkeypatch.setenv("TEAM_API_KEY", new.key)
    chat_server.reply("ready")
    saved = await register(models, replace(new, key=None, key_env="TEAM_API_KEY"), by_operator=False)
    assert (saved.key_env, saved.key_encrypted) == ("TEAM_API_KEY", None)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"kind": "rerank"}, "Only chat"),
        ({"name": "two words"}, "without spaces"),
        ({"model": " "}, "--model"),
        ({"priority": 0}, "--priority"),
        ({"priority": 2**31}, "--priority"),
        ({"context_tokens": 8}, "--context-tokens"),
        ({"base_url": "localhost:8000/v1"}, "base URL"),
        ({"base_url": "http://127.0.0.1:port/v1"}, "base URL"),
        ({"base_url": "http://me:secret@127.0.0.1/v1"}, "base URL"),
        ({"key_env": "TEAM_API_KEY"}, "not both"),
        ({"key": None, "key_env": "sk-pasted-key"}, "not the key"),
    ],
)
async def test_bad_input_gives_the_fix(models, new, changes, expected):
    with pytest.raises(InvalidInput, match=expected):
        await register(models, replace(new, **changes), by_operator=True, check=False)
