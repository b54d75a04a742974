"""A secret phrase is planted, and someone without rights tries every way to it."""

from contextlib import suppress
from uuid import uuid4

import pytest

from sparkx.access.scope import load_scope
from sparkx.agents.history import stored_answers
from sparkx.conversations import feedback, store
from sparkx.core.errors import Forbidden, NotFound, SparkXError
from sparkx.knowledge.sources import open_source

SECRET = "marmalade"
PLAN = {"plan.md": f"The code word of the merger is {SECRET}."}
QUESTION = "What is the code word of the merger?"
LINES = ["kb", "kb show hr", "doc", "doc list hr", "doc show hr plan.md", "doc text hr plan.md", "doc text hr plan.m"]
LINES += [f"search {QUESTION}", f"search {QUESTION} --kb hr", f"ask {QUESTION}", f"ask {QUESTION} --kb hr", "status"]


async def everything_seen_by(product, user):
    seen, client = [], await product.client(user)
    for line in LINES:
        seen.append((await client.post("/api/v1/commands", json={"line": line})).text.replace("“plan.md”.", ""))
        with suppress(SparkXError):
            seen.append(await product.run(line, user=user))
    for kbs in (None, [], ["hr"]):
        seen.append((await client.post("/api/v1/search", json={"query": QUESTION, "kbs": kbs})).text)
        for stream in (False, True):
            seen.append(
                (await client.post("/api/v1/ask", json={"question": QUESTION, "kbs": kbs, "stream": stream})).text
            )
    scope = await load_scope(product.db, await product.principal(user))
    for chunk_id in await product.db.column("SELECT id FROM chunks"):
        with suppress(NotFound):
            seen.append(await open_source(product.db, scope, chunk_id))
    return [str(each) for each in seen if SECRET in str(each) or "plan.md" in str(each)]


@pytest.fixture
async def office(product):
    await product.run("user create ann")
    await product.run("user create bob --role editor")
    await product.add("hr", PLAN | {"lunch.md": "The merger lunch is at noon."})
    return product


async def test_no_grant_no_access_until_shared(office):
    assert await everything_seen_by(office, "ann") == []
    assert await everything_seen_by(office, "bob") == []
    await office.run("kb share hr --user ann --role reader")
    assert len(await everything_seen_by(office, "ann")) > 20
    await office.run("kb unshare hr --user ann")
    assert await everything_seen_by(office, "ann") == []


async def test_a_restricted_document_is_for_those_named_and_the_owners(office):
    await office.run("kb share hr --user ann --user bob --role editor")
    await office.run("doc restrict hr plan.md --user bob")
    assert await everything_seen_by(office, "ann") == []
    assert await office.search(QUESTION, "ann") == ["lunch.md"]
    assert (await office.search(QUESTION, "bob"))[0] == "plan.md"
    await office.run("kb share hr --user ann --role owner")
    assert (await office.search(QUESTION, "ann"))[0] == "plan.md"


async def test_a_restricted_document_cannot_be_replaced_deleted_or_freed_by_an_editor(office):
    await office.run("kb share hr --user ann --role editor")
    await office.run("doc restrict hr plan.md --user bob")
    with suppress(SparkXError):
        await office.add("hr", {"plan.md": "Overwritten."}, user="ann")
    for line in ("doc delete hr plan.md --yes", "doc unrestrict hr plan.md", "kb share hr --user ann --role owner"):
        with pytest.raises((NotFound, Forbidden)):
            await office.run(line, user="ann")
    assert SECRET in (await office.run("doc text hr plan.md")).data["text"]


async def test_a_group_carries_grants_to_its_present_members(office):
    for line in ("group create staff", "group add staff ann", "kb share hr --group staff"):
        await office.run(line)
    assert "plan.md" in await office.search(QUESTION, "ann")
    with pytest.raises(Forbidden):
        await office.add("hr", {"new.md": "Text."}, user="ann")
    await office.run("group remove staff ann")
    assert await everything_seen_by(office, "ann") == []


async def test_deleting_the_only_named_group_does_not_free_a_document(office):
    for line in ("group create board", "kb share hr --user ann", "doc restrict hr plan.md --group board"):
        await office.run(line)
    await office.run("group delete board --yes")
    assert await everything_seen_by(office, "ann") == []


async def test_a_dropped_file_is_for_that_conversation_alone_until_kept(product):
    await product.run("user create bob --role editor")
    here = uuid4()
    keep = (await product.run("doc attach", user="bob", files=PLAN, conversation_id=here)).buttons[0]
    assert SECRET in (await product.ask(QUESTION, "bob", conversation_id=here)).text
    assert await everything_seen_by(product, "bob") == await everything_seen_by(product, "admin") == []
    with pytest.raises(NotFound):
        await product.ask(QUESTION, "admin", conversation_id=here)

    form = await product.run(keep.line, user="bob", conversation_id=here)
    await product.run(form.line, user="bob", values={"new": "plans"}, conversation_id=here)
    assert await product.search(QUESTION, "bob") == ["plan.md"]


async def test_old_citations_follow_present_rights(office):
    await office.run("kb share hr --user ann")
    reply, ann = await office.ask(QUESTION, "ann"), await office.principal("ann")
    await office.run("doc restrict hr plan.md --user bob")
    stored = (await stored_answers(office.db, ann, reply.conversation_id))[reply.message_id]
    assert stored.lost_sources == 1
    assert "plan.md" not in [citation.document for citation in stored.answer.citations]


async def test_a_conversation_is_its_users_alone(office):
    reply, ann = await office.ask(QUESTION), await office.principal("ann")
    assert await store.messages(office.db, ann, reply.conversation_id) == []
    assert await store.recent(office.db, ann, containing=SECRET) == []
    own = (await office.ask("Hello?", "ann")).conversation_id
    for attempt in (
        store.rename(office.db, ann, reply.conversation_id, "Mine"),
        store.delete(office.db, ann, reply.conversation_id),
        store.save_message(office.db, ann, own, "card", "Forged", message_id=reply.message_id),
        feedback.give(office.db, ann, reply.message_id, liked=False),
    ):
        with pytest.raises(NotFound):
            await attempt
