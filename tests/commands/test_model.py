"""Every server here is one that the test starts: a preset gives its profile, and never its address."""

import asyncio
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from sparkx.chat.cards import outcome_card
from sparkx.commands.plain import as_text
from sparkx.commands.welcome import welcome_text
from sparkx.core.errors import Conflict, Forbidden, InvalidInput, ModelFailure
from sparkx.models.profiles import PROFILES


class _SearchModels(BaseHTTPRequestHandler):
    """Embeds and reranks, and has no list of models."""

    def log_message(self, *args):
        """Keeps the test output clean."""

    def do_GET(self):
        self.send_error(404)

    def do_POST(self):
        asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
        if self.path == "/v1/embeddings":
            reply = {"data": [{"index": n, "embedding": [1, len(text), 2]} for n, text in enumerate(asked["input"])]}
        else:
            reply = {"results": [{"index": n, "relevance_score": 0.5} for n in range(len(asked["documents"]))]}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())


@pytest.fixture
def search_url():
    with ThreadingHTTPServer(("127.0.0.1", 0), _SearchModels) as server:
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


async def submit(product, form, *, user="admin", **typed):
    """As a browser does: every field, as it was filled in unless typed over."""
    return await product.run(form.line, user=user, values={field.name: field.value for field in form.fields} | typed)


async def second_step(product, server, provider="compatible", **typed):
    entries = {"provider": provider, "base_url": server.base_url, "key": server.api_key} | typed
    return await submit(product, await product.run("/model add"), **entries)


@pytest.fixture
async def added(product, chat_server):
    chat_server.reply("OK")
    await submit(product, await second_step(product, chat_server), name="m", model=chat_server.model)
    return product


async def listed(product, name="m"):
    return next(each for each in (await product.run("model")).data["models"] if each["name"] == name)


async def test_a_model_added_in_the_form_writes_the_next_answer_and_its_key_is_stored_nowhere_plainly(
    product, chat_server
):
    await product.add("hr", {"leave.md": "Staff get ten days of leave."})
    form = await second_step(product, chat_server)
    assert [choice.value for choice in form.fields[0].choices] == [chat_server.model]
    chat_server.reply("OK")
    await submit(product, form, model=chat_server.model)

    chat_server.reply("Ten days [1].")
    assert (await product.ask("How much leave?")).text == "Ten days [1]."
    stored = await product.db.column("SELECT m::text FROM models m UNION ALL SELECT a::text FROM audit_log a")
    assert chat_server.api_key not in str([stored, outcome_card(form, "en"), await product.run("model")])
    assert form.fields[-1].value not in str(stored)
    health = await listed(product, "chat")
    assert (health["state"], health["calls"], health["latency_ms"] >= 0) == ("closed", 1, True)

    await product.run("model delete chat --yes")
    assert (await product.ask("How much leave?")).usage.model_calls == 0


async def test_each_preset_gives_its_profile_and_a_name_that_is_free(product, chat_server):
    for provider in [*PROFILES, "compatible"]:
        chat_server.reply("OK")
        await submit(product, await second_step(product, chat_server, provider), model=chat_server.model)
    store = product.services.models.store
    profiles = {record.name: store.endpoint(record).profile for record in await store.all()}
    assert profiles == {name: name for name in PROFILES if name != "compatible"} | dict.fromkeys(
        ["chat", "chat-2"], "compatible"
    )


async def test_a_refusal_names_only_commands_that_can_reach_the_model(added, chat_server):
    form = await second_step(added, chat_server)
    chat_server.api_key = "sk-rotated"
    with pytest.raises(ModelFailure, match="is not saved") as at_saving:
        await submit(added, form, name="new", model=chat_server.model)
    with pytest.raises(ModelFailure, match="is not saved") as at_listing:
        await second_step(added, chat_server, key="sk-mistyped")
    assert "/model" not in repr([at_saving.value.message, at_listing.value.message])
    with pytest.raises(ModelFailure, match="/model set"):
        await added.run("model test m")


async def test_a_wrong_key_gives_one_line_at_the_first_step_or_the_test_call_and_saves_nothing(product, chat_server):
    with pytest.raises(ModelFailure, match="key"):
        await second_step(product, chat_server, key="no")
    with pytest.raises(ModelFailure, match="key") as failure:
        await product.run(
            f"model add m --base-url {chat_server.base_url} --model {chat_server.model}", values={"key": "no"}
        )
    assert "\n" not in str(failure.value)
    assert (await product.run("model list")).data == {"models": []}


async def test_the_key_in_a_form_serves_one_person_and_one_address_for_a_short_time(
    product, chat_server, search_url, monkeypatch
):
    await product.run("user create ann --role admin")
    form = await second_step(product, chat_server)
    for changes in ({"user": "ann"}, {"base_url": search_url}):
        with pytest.raises(InvalidInput, match="expired"):
            await submit(product, form, model="m", **changes)
    monkeypatch.setattr("sparkx.commands.model_forms._TICKET_SECONDS", 1)
    await asyncio.sleep(2.1)
    with pytest.raises(InvalidInput, match="expired"):
        await submit(product, form, model="m")


@pytest.mark.parametrize(("kind", "learnt"), [("embedding", {"dimensions": 3}), ("rerank", {"dialect": "cohere"})])
async def test_a_server_without_a_list_takes_a_typed_id(product, search_url, kind, learnt):
    form = await submit(product, await product.run("model add"), provider="compatible", kind=kind, base_url=search_url)
    assert (form.fields[0].kind, "lists no models" in form.text.en) == ("text", True)
    assert (await submit(product, form, model="bge")).data["options"] == learnt
    assert (await product.run(f"model test {kind}")).data.items() >= learnt.items()


@pytest.mark.parametrize("door", ["chat", "shell", "api"])
async def test_the_whole_line_needs_no_form(product, chat_server, monkeypatch, door):
    monkeypatch.setenv("TEAM_API_KEY", chat_server.api_key)
    chat_server.reply("OK")
    where = f"--base-url {chat_server.base_url} --model {chat_server.model}"
    done = await product.run(f"model add eyes --kind vision {where} --priority 3 --key-env TEAM_API_KEY", door=door)
    assert (done.data["kind"], done.data["priority"]) == ("vision", 3)


async def test_the_local_presets_name_their_models_and_a_folder_is_for_the_shell(product, tmp_path, monkeypatch):
    first = await product.run("model add")
    preset = next(choice for choice in first.fields[0].choices if choice.value == "local-rerank")
    form = await submit(product, first, provider=preset.value, **preset.fills)
    assert form.fields[0].choices[0].value == "cross-encoder/mmarco-mMiniLMv2-L12-H384-v1"

    monkeypatch.chdir(tmp_path)
    (tmp_path / "my" / "model").mkdir(parents=True)
    for folder in (str(tmp_path), "my/model"):
        with pytest.raises(Forbidden, match="only from the shell"):
            await submit(product, form, model=folder)
    await product.run("model add m --kind rerank --base-url local --model my/model --no-check", door="shell")
    assert (await listed(product))["model"] == str((tmp_path / "my" / "model").resolve())


async def test_settings_are_set_on_the_line_and_cleared_in_the_form(added):
    await added.run("model set m priority=4 input_price=0.27 open_seconds=1.5 hedge=on queue=0", door="shell")
    store = added.services.models.store
    endpoint = store.endpoint(await store.named("m"))
    assert (endpoint.input_price, endpoint.open_seconds, endpoint.hedge, endpoint.queue) == (0.27, 1.5, True, 0)

    saved = await submit(added, await added.run("model set m"), input_price="", hedge="")
    assert (saved.data["priority"], saved.data["options"]) == (4, {"open_seconds": 1.5, "queue": 0})
    with pytest.raises(InvalidInput, match="concurrency must be a whole number"):
        await added.run("model set m priority=9 concurrency=0")
    assert (await listed(added))["priority"] == 4


async def test_a_stored_key_does_not_follow_a_new_address(added, search_url):
    with pytest.raises(InvalidInput, match="Enter the key again"):
        await added.run(f"model set m base_url={search_url} --no-check")


async def test_admins_hear_of_a_bad_key_until_a_new_one_passes(added, chat_server):
    await added.run("user create mia")
    chat_server.api_key = "sk-rotated"
    with pytest.raises(ModelFailure):
        await added.run("model test m")
    health = await listed(added)
    assert (health["state"], "refused the API key" in health["last_error"]) == ("open", True)
    for user, told in (("admin", True), ("mia", False)):
        assert ("refused the API key" in as_text(await added.run("status", user=user), "en")) is told
        assert ("need you: m" in await welcome_text(added.services, await added.principal(user), "en")) is told

    form = await added.run("model set m")
    with pytest.raises(ModelFailure):
        await submit(added, form, key="sk-mistyped", priority="7")
    assert (await listed(added))["priority"] == 1
    chat_server.reply("OK")
    await submit(added, form, key="sk-rotated")
    assert (await added.run("status")).data["models_needing_admin"] == []


async def test_a_passed_test_call_closes_the_breaker_after_a_bill_is_paid(added, chat_server):
    chat_server.fail(402)
    with pytest.raises(ModelFailure, match="credit"):
        await added.run("model test m")
    assert (await added.run("status")).data["models_needing_admin"] == ["m"]
    chat_server.reply("OK")
    await added.run("model test m")
    assert ((await listed(added))["state"], (await added.run("status")).data["models_needing_admin"]) == ("closed", [])


async def test_deleting_an_embedding_model_says_what_follows_for_its_bases(product, search_url):
    for name in ("one", "two"):
        await product.run(f"model add {name} --kind embedding --base-url {search_url} --model bge")
    await product.add("hr", {"leave.md": "Staff get ten days of leave."})
    with pytest.raises(Conflict, match="/kb reindex"):
        await product.run("model set one model=other")
    assert "go on with two: hr" in (await product.run("model delete one --yes")).text.en
    question = await product.run("model delete two")
    assert "keywords only" in question.text.en
    await product.run(question.line)
    assert await product.search("leave") == ["leave.md"]


async def test_the_local_embedder_is_added_and_tested(product):
    first = await product.run("model add")
    form = await submit(product, first, provider="local-embedding", kind="embedding", base_url="local")
    await submit(product, form, model=form.fields[0].choices[0].value)
    assert (await product.run("model test local-embedding")).data["dimensions"] == 384


async def test_status_names_a_model_whose_key_variable_is_not_set(product):
    await product.run("model add m --base-url http://127.0.0.1:1/v1 --model m --key-env UNSET_API_KEY --no-check")
    assert "UNSET_API_KEY, which is not set" in as_text(await product.run("status"), "en")
