"""A case put to a flow, or to research. Its run needs a conversation, which is deleted afterwards."""

from contextlib import AsyncExitStack, aclosing
from dataclasses import replace
from uuid import uuid4

from sparkx.access.principal import Principal
from sparkx.agents import flows
from sparkx.agents.turn import Question, prepare, store_question
from sparkx.conversations import store as conversations
from sparkx.core.events import Answer
from sparkx.services import Services
from sparkx.storage import jobs
from sparkx.workflows import steps


async def tried(services: Services, principal: Principal, question: Question) -> tuple[Answer, int]:
    """Also how many sentences research left out for want of support, which would otherwise flatter its score."""
    db, conversation_id = services.db, uuid4()
    turn = await prepare(services, principal, replace(question, conversation_id=None), conversation_id)
    async with AsyncExitStack() as stack:
        if not await jobs.worker_is_alive(db):
            await stack.enter_async_context(services.worker.running())
        async with db.transaction() as tx:
            turn.question_id = await store_question(tx, turn, question)
            run = await flows.hand_in(tx, turn, history=turn.history)
        stack.push_async_callback(conversations.delete, db, principal, conversation_id)
        async with aclosing(flows.followed(db, principal, run)) as events:
            [answer] = [event async for event in events if isinstance(event, Answer)]
        reports = [step.output for step in await steps.of_run(db, run.id) if step.kind == "research" and step.output]
    return answer, sum(each.get("unsupported", 0) for each in reports)
