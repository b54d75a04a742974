from dataclasses import fields, replace

import pytest

from sparkx.core.errors import Conflict, Forbidden, InvalidInput, ModelFailure
from sparkx.models.addresses import guess_profile
from sparkx.models.endpoint import Endpoint
from sparkx.models.options import OPTIONS
from sparkx.models.profiles import PROFILES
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
    second = await register(
        models, replace(new, name="b", options={"context_tokens": "8,000"}), by_operator=False, check=False
    )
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
        ({"base_url": "local"}, "Only embedding and rerank"),
        ({"options": {"dimensions": "8"}}, "does not apply to chat"),
        ({"name": "two words"}, "without spaces"),
        ({"model": " "}, "--model"),
        ({"options": {"priority": "0"}}, "priority must be"),
        ({"options": {"priority": str(2**31)}}, "priority must be"),
        ({"options": {"context_tokens": "8"}}, "from 1,024"),
        ({"options": {"input_price": "nan"}}, "a number from 0"),
        ({"options": {"hedge": "maybe"}}, "on or off"),
        ({"options": {"profile": "acme"}}, "openai or deepseek"),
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


@pytest.mark.parametrize(
    ("base_url", "profile"),
    [
        *((PROFILES[name].base_url, name) for name in ("openai", "deepseek", "dashscope", "ollama")),
        ("https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "dashscope"),
        ("https://API.deepseek.com:443", "deepseek"),
        ("https://proxy.example/api.openai.com/v1", "compatible"),
        ("http://127.0.0.1:8080/v1", "compatible"),
    ],
)
def test_the_profile_is_guessed_from_the_address(base_url, profile):
    assert guess_profile(base_url) == profile


def test_every_option_of_an_endpoint_can_be_set():
    assert set(OPTIONS) - {"priority"} == {each.name for each in fields(Endpoint)} - {
        "name",
        "base_url",
        "model",
        "key",
        "is_saved",
    }
