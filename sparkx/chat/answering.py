"""Shows a turn as it is written: a new one, the rest of one after a decision, or another process's."""

import asyncio
from collections.abc import Sequence
from contextlib import aclosing, suppress
from uuid import UUID, uuid4

from sparkx.agents import flows, turn
from sparkx.agents.turn_state import Events
from sparkx.chat import history
from sparkx.chat.agent_access import may_edit
from sparkx.chat.cards import outcome_card
from sparkx.chat.guest_views import guest_answer_view
from sparkx.chat.replying import Replying
from sparkx.chat.views import Draft, View, answer_view, card_view, makes_a_sample, user_view
from sparkx.commands.events import Result
from sparkx.core.errors import SparkXError, explained
from sparkx.core.events import Answer, Notice, Started
from sparkx.core.text import Text
from sparkx.runs import calls
from sparkx.runs import store as runs
from sparkx.runs.decisions import Decision
from sparkx.runs.store import NotWaiting, Run

_FOLLOWING_SECONDS = 0.5
_NOT_BEGUN = Result(
    Text(
        "Stopped before the answer began. Send the question again to get one.",
        "回答开始前已停止。如需回答，请重新发送问题。",
    ),
    tone="warning",
)


async def answer(to: Replying, message_id: UUID, text: str, pictures: Sequence[bytes], agent: str) -> None:
    await to.screen.show(user_view(message_id, text))
    question = turn.Question(text, to.conversation_id, to.language, message_id, agent, pictures=pictures)
    await _stream(to, turn.answer(to.services, to.principal, question))


async def decide(to: Replying, decision: Decision) -> None:
    call = await calls.get(to.services.db, to.principal, decision.call_id)
    if (waiting := await _stored(to, call.message_id)) is None:
        raise NotWaiting
    try:
        await _stream(to, turn.decide(to.services, to.principal, decision), waiting)
    except NotWaiting:
        # It was answered elsewhere, so the card gives way to what has happened since.
        await to.screen.remove(View(elements={f"{waiting.message_id}-text-Acts": {}}))
        await to.screen.show(_view(to, waiting))
        raise


async def follow(to: Replying, run: Run) -> None:
    """Shows a run that another process is working on, or that waits for one to take it up after a crash."""
    db, before = to.services.db, await _stored(to, run.message_id)
    if run.kind == runs.FLOW:
        await _stream(to, flows.followed(db, to.principal, run), before)
        return
    if before:
        await to.screen.take_over(_view(to, before))
    try:
        while run.status == "running":
            await asyncio.sleep(_FOLLOWING_SECONDS)
            run = await runs.get(db, to.principal, run.id)
            if draft := await _stored(to, run.message_id):
                await to.screen.show(_view(to, draft.as_followed()))
    except asyncio.CancelledError:
        if not db.peers.is_leaving:
            await runs.ask_to_stop(db, run.id)
        raise


async def _stream(to: Replying, turn_events: Events, replacing: Draft | None = None) -> None:
    async with aclosing(turn_events) as events:
        draft = Draft((await _begin(to, events)).message_id)
        if replacing:
            draft.calls, draft.restarted = dict(replacing.calls), True
            await to.screen.take_over(_view(to, replacing))
        try:
            async with to.screen.following(lambda: _view(to, draft)) as changed:
                await to.refresh_sidebar()
                async for event in events:
                    if isinstance(event, Answer) and await _may_save(to, event):
                        draft.sample_for = event.agent
                    draft.take(event)
                    changed.set()
        except asyncio.CancelledError:
            # Closing makes the turn store what it has, with the sources cited so far.
            await events.aclose()
            draft.stop()
            with suppress(SparkXError):
                draft = await _stored(to, draft.message_id) or draft
            raise
        except Exception as error:  # noqa: BLE001
            draft.notices.append(Notice("failed", explained(error).message, is_error=True))
        finally:
            draft.finished = True
            await to.screen.show(_view(to, draft))


def _view(to: Replying, draft: Draft) -> View:
    return (guest_answer_view if to.principal.is_guest else answer_view)(draft, to.language)


async def _stored(to: Replying, message_id: UUID | None) -> Draft | None:
    db = to.services.db
    return await history.stored_answer(db, to.principal, to.conversation_id, message_id) if message_id else None


async def _begin(to: Replying, events: Events) -> Started:
    """This waits while another server answers in the same conversation."""
    try:
        started = await anext(events)
    except asyncio.CancelledError:
        await to.screen.show(card_view(uuid4(), outcome_card(_NOT_BEGUN, to.language)))
        raise
    assert isinstance(started, Started)
    return started


async def _may_save(to: Replying, answer: Answer) -> bool:
    return makes_a_sample(answer) and await may_edit(to.services.db, to.principal, answer.agent)
