import asyncio
import time
from contextlib import aclosing

import pytest

from sparkx.access import keys, standing, users, visitors
from sparkx.core.errors import Unauthenticated
from sparkx.core.events import Token


async def ann_in_the_chat(product):
    return await users.current(product.db, (await product.principal("ann")).id, time.time())


async def ann_by_key(product):
    return (await keys.admitted(product.db, (await product.run("key create app --user ann")).secret)).holder


async def end_user_of_ann(product):
    return await visitors.end_user(product.db, await ann_by_key(product), visitors.realm_of_key("ann", "app"), "7")


@pytest.fixture
async def shared(product_with_model):
    await product_with_model.add("hr", {"leave.md": "Staff get ten days of leave."})
    await product_with_model.run("user create ann")
    await product_with_model.run("kb share hr --user ann --role reader")
    return product_with_model


@pytest.mark.parametrize(
    ("who", "act", "cause"),
    [
        (ann_in_the_chat, "user disable ann", "disabled"),
        (ann_in_the_chat, "user reset-password ann --yes", "Log in again"),
        (ann_by_key, "key revoke app --user ann --yes", "revoked"),
        (ann_by_key, "UPDATE api_keys SET expires_at = now()", "expired"),
        (end_user_of_ann, "user disable ann", "disabled"),
        (end_user_of_ann, "key revoke app --user ann --yes", "revoked"),
        (end_user_of_ann, "DELETE FROM users WHERE realm IS NOT NULL", "removed"),
    ],
)
async def test_a_streaming_answer_ends_when_another_process_shuts_its_asker_out(
    shared, new_product, chat_server, who, act, cause
):
    other, asker = await new_product(worker=False), await who(shared)
    chat_server.reply_endlessly()
    async with asyncio.timeout(30), aclosing(await shared.turn("How much leave?", asker)) as events:
        await anext(event async for event in events if isinstance(event, Token))
        await (other.db.execute(act) if act[0].isupper() else other.run(act))
        with pytest.raises(Unauthenticated, match=cause):
            async for _ in events:
                pass
    await asyncio.to_thread(chat_server.wait_for_disconnect)
    with pytest.raises(Unauthenticated, match=cause):
        await shared.ask("How much leave?", asker)
    assert len(chat_server.requests) == 1


async def test_a_silent_model_is_left_too_and_the_answer_is_stored_as_stopped(shared, chat_server):
    chat_server.hang()
    asking = asyncio.create_task(shared.ask("How much leave?", await ann_by_key(shared)))
    async with asyncio.timeout(30):
        while not chat_server.requests:
            await asyncio.sleep(0.02)
        await shared.run("user disable ann")
        with pytest.raises(Unauthenticated):
            await asking
    await asyncio.to_thread(chat_server.wait_for_disconnect)
    assert await shared.db.column("SELECT details->>'status' FROM messages WHERE kind = 'answer'") == ["stopped"]
    assert await shared.db.value("SELECT count(*) FROM turn_tickets") == 0


async def test_the_shell_outlasts_its_account_and_each_principal_is_judged_alone(product):
    await product.run("user create ann --role admin")
    await product.run("user disable admin", user="ann")
    asked = [await product.principal(), await users.operator(product.db), await product.principal("ann")]
    assert [bool(lapse) for lapse in await standing.lapses(product.db, asked)] == [True, False, False]
