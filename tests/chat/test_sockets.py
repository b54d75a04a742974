"""Messages, cards, sources and history through the chat's own protocol."""

import asyncio
from uuid import uuid4

import psycopg
import pytest

from tests.support.documents import make_pdf

pytestmark = pytest.mark.slow

THREADS = {"pagination": {"first": 10}, "filter": {}}


async def ask_about_a_shared_file(admin, reader, user, model):
    """Returns the name of the base, and the address of the source that the reader's answer cites."""
    kb = f"kb-{uuid4().hex[:8]}"
    await admin.send(f"/kb create {kb}")
    await admin.send(f"/doc add {kb}", await admin.upload("pay.pdf", make_pdf(["The bonus is 4200 crowns."])))
    await admin.send(f"/kb share {kb} --user {user.name} --role reader")
    model.reply("It is paid in crowns [1].")
    await reader.send("What is the bonus?")
    return kb, f"/chat/sources/{reader.citations[0]['chunkId']}"


async def source_statuses(client, address, **query):
    replies = [
        await client.http.post(address, params=query, json={}),
        await client.http.get(f"{address}/pages/1", params=query),
        await client.http.get(f"{address}/original", params=query),
    ]
    return {reply.status_code for reply in replies}


async def test_a_question_sent_with_a_file_comes_back_the_same_after_a_reload(admin, open_client, model):
    model.reply(["Room ", "b", ":", "seven [", "1]."], delay=0.06)
    await admin.send("Where is the kiln?", await admin.upload("kiln.txt", b"The kiln is in room seven."))
    assert admin.answer["output"] == r"Room b\:seven [1](#cite-1)."
    reloaded = await open_client(threadId=admin.thread_id)
    assert list(reloaded.steps.items()) == list(admin.steps.items())
    assert (reloaded.props("Files"), reloaded.citations) == ([{"names": ["kiln.txt"]}], admin.citations)


async def test_a_dropped_file_opens_only_in_its_conversation_and_downloads_as_bytes(admin, model):
    original = make_pdf(["The vault code is on page one."])
    model.reply("On page one [1].")
    await admin.send("Where is the vault code?", await admin.upload("保险库 a.pdf", original, "text/html"))
    address = f"/chat/sources/{admin.citations[0]['chunkId']}"
    assert await source_statuses(admin, address, conversation=admin.thread_id) == {200}
    assert await source_statuses(admin, address) == {404}
    download = await admin.http.get(f"{address}/original", params={"conversation": admin.thread_id})
    assert (download.content, download.headers["content-type"]) == (original, "application/octet-stream")
    assert download.headers["content-disposition"].startswith("attachment; filename*=utf-8''%E4%BF%9D")


async def test_unreadable_files_fail_alone_and_uploads_are_removed(admin, server):
    files = {"empty.txt": b"", "broken.pdf": b"%PDF-1.7 no", "good.txt": b"Fine words."}
    file_ids = [await admin.upload(name, content) for name, content in files.items()]
    waiting = [path for path in server.home.glob("chat/*/*/uploads/*") if path.name in file_ids]
    await admin.send("", *file_ids)
    tones = {row["cells"][0]: row["tone"] for row in admin.card["tables"][0]["rows"]}
    assert tones == {"empty.txt": "error", "broken.pdf": "error", "good.txt": "plain"}
    assert [path.exists() for path in waiting] == [False] * 3


async def test_tokens_are_batched_and_no_image_forms_across_them(admin, model):
    model.reply(["word "] * 300 + ["!", "[", "x](https://example.com", "/a.png)"], delay=0.002)
    await admin.send("Which wheel?", await admin.upload("wheel.txt", b"The wheel is blue."))
    assert 1 < sum(event == "stream_token" for event, _ in admin.events) < 150
    assert r"word \![x](https://example.com/a.png)" in admin.answer["output"]


async def test_a_tab_opened_in_mid_answer_follows_it_and_can_stop_it(admin, open_client, model):
    model.reply_endlessly(first=["Green [1]. "])
    await admin.send("Which glaze?", await admin.upload("glaze.txt", b"The glaze is green."), until="stream_start")
    await admin.close()
    second = await open_client(threadId=admin.thread_id)
    await second.wait(lambda: second.answer["output"].count("more") > 5)
    await second.emit("stop")
    await asyncio.to_thread(model.wait_for_disconnect)
    assert second.answer["output"].startswith("Green [1](#cite-1). more")
    assert [notice["text"] for notice in second.props("Sources")[0]["notices"]][-1] == "You stopped this answer."


async def test_a_failing_model_is_reported_under_the_answer(admin, model):
    model.fail(400, "This request is refused.")
    await admin.send("Which clay?", await admin.upload("clay.txt", b"The clay is red."))
    assert any(notice["isError"] for notice in admin.props("Sources")[0]["notices"])


async def test_a_typo_and_an_overlong_question_get_an_error_and_no_model_call(admin, model):
    await admin.send("／kbb list")
    assert (admin.card["tone"], "/kb?" in admin.card["text"]) == ("error", True)
    await admin.send("why " * 20_000)
    assert "characters" in admin.card["text"]


async def test_a_command_picked_from_the_popup_is_authorised_like_any_other(new_user, open_client):
    member = await open_client(await new_user())
    assert "user" not in [command["id"] for command in dict(member.events)["set_commands"]]
    await member.send("list", command="user")
    assert "needs the admin role" in member.card["text"]


async def test_a_form_keeps_its_files_and_is_answered_once(admin, open_client):
    await admin.send("/kb create forms")
    await admin.send("/doc add", await admin.upload("later.txt", b"Kept for later."))
    reloaded = await open_client(threadId=admin.thread_id)
    answer = {"card": reloaded.card["id"], "values": {"kb": "forms"}}
    await reloaded.emit("card_reply", answer)
    assert reloaded.card["tables"][0]["rows"][0]["cells"][:2] == ["later.txt", "Ready"]
    await reloaded.emit("card_reply", answer)
    assert "answered already" in reloaded.card["text"]


async def test_secrets_reach_neither_the_history_nor_the_log(admin, server):
    await admin.send("/user create")
    await admin.emit("card_reply", {"card": admin.card["id"], "values": {"name": "ida", "password": "typed-in-form"}})
    assert admin.card["tone"] == "success"
    await admin.emit("card_reply", {"card": "none", "values": {"password": "sent-malformed"}})
    await admin.send("/user create joe --password typed-in-line")
    await admin.send("/key create once")
    with psycopg.connect(server.environment["SPARKX_DATABASE_URL"]) as db:
        kept = [db.execute(f"SELECT t::text FROM {table} t").fetchall() for table in ("messages", "audit_log")]
    assert "--password ***" in str(kept)
    for secret in ("typed-in-form", "sent-malformed", "typed-in-line", admin.card["secret"]):
        assert secret not in f"{kept} {server.log}"


async def test_a_new_role_applies_to_the_next_message(admin, new_user, open_client):
    user = await new_user("editor")
    editor = await open_client(user)
    await admin.send(f"/user set {user.name} role=member")
    await editor.send("/kb create too-late")
    assert "needs the editor role" in editor.card["text"]


@pytest.mark.parametrize(
    ("command", "cause"), [("/user disable {}", "was disabled"), ("/user reset-password {} --yes", "Log in again")]
)
async def test_a_login_ends_at_once(admin, new_user, open_client, command, cause):
    user = await new_user()
    member = await open_client(user)
    await admin.send(command.format(user.name))
    await member.wait(lambda: "reload" in dict(member.events))
    assert cause in member.card["text"]
    assert (await member.http.get("/user")).status_code == 401


async def test_another_users_conversation_cannot_be_read_changed_or_rated(admin, new_user, open_client, model):
    owner = await open_client(await new_user())
    model.reply("Blue [1].")
    await owner.send("Which door?", await owner.upload("door.txt", b"The door is blue."))
    await owner.send("/key create")
    thread_id, answer_id = owner.thread_id, owner.answer["parentId"]
    rating = {"feedback": {"forId": answer_id, "value": 1}, "sessionId": ""}
    (await owner.http.put("/feedback", json=rating)).raise_for_status()
    before = (await owner.http.get(f"/project/thread/{thread_id}")).json()

    for method, path, body in [
        ("GET", f"/project/thread/{thread_id}", None),
        ("PUT", "/project/thread", {"threadId": thread_id, "name": "Mine"}),
        ("DELETE", "/project/thread", {"threadId": thread_id}),
        ("PUT", "/feedback", rating | {"feedback": {"forId": answer_id, "value": 0}}),
        ("DELETE", "/feedback", {"feedbackId": answer_id}),
    ]:
        assert (await admin.http.request(method, path, json=body)).status_code == 404
    address = f"/chat/sources/{owner.citations[0]['chunkId']}"
    assert await source_statuses(admin, address, conversation=thread_id) == {404}
    assert thread_id not in (await admin.http.post("/project/threads", json=THREADS)).text
    other = await open_client(threadId=thread_id)
    assert (other.steps, "resume_thread_error" in dict(other.events)) == ({}, True)
    await other.emit("card_reply", {"card": owner.card["id"], "cancel": True})
    await other.send("Overwritten?", id=answer_id)
    assert (await owner.http.get(f"/project/thread/{thread_id}")).json() == before


async def test_sources_and_stored_passages_go_with_the_grant(admin, new_user, open_client, model):
    user = await new_user()
    member = await open_client(user)
    kb, address = await ask_about_a_shared_file(admin, member, user, model)
    await member.send("/search bonus")
    await member.send(f"/doc text {kb} pay.pdf")
    assert all(" 4200" in str(card) for card in member.props("Card"))
    assert await source_statuses(member, address) == {200}

    await admin.send(f"/kb unshare {kb} --user {user.name}")
    assert await source_statuses(member, address) == {404}
    reloaded = await open_client(user, threadId=member.thread_id)
    # With its space, since random ids and times can hold the same digits.
    assert " 4200" not in str(reloaded.events)
    assert "no longer shared" in reloaded.props("Sources")[0]["notices"][-1]["text"]


async def test_conversations_are_titled_paged_searched_renamed_and_deleted(new_user, open_client):
    user = await new_user()
    for text in ("/key list", "When do we open?"):
        client = await open_client(user)
        await client.send(text)

    async def listed(search=None, **page):
        body = {"pagination": {"first": 5} | page, "filter": {"search": search}}
        reply = (await client.http.post("/project/threads", json=body)).json()
        return [thread["name"] for thread in reply["data"]], reply["pageInfo"]

    names, page = await listed(first=1)
    assert (names, page["hasNextPage"]) == (["When do we open?"], True)
    assert (await listed(cursor=page["endCursor"]))[0] == ["API keys"]
    await client.http.put("/project/thread", json={"threadId": client.thread_id, "name": "Hours"})
    assert (await listed("we open"))[0] == ["Hours"]
    await client.http.request("DELETE", "/project/thread", json={"threadId": client.thread_id})
    assert (await listed())[0] == ["API keys"]
