"""Beginning a run, and answering it, for those who do not follow it."""

from uuid import NAMESPACE_URL, UUID, uuid4, uuid5

from sparkx.access.principal import Principal
from sparkx.agents import flows
from sparkx.agents.acting import runs
from sparkx.agents.acting.endings import AWAITED_RUN
from sparkx.agents.flows import Version
from sparkx.agents.turn import Question, prepare, store_question
from sparkx.agents.turn_state import Runtime
from sparkx.core.text import Language
from sparkx.runs import calls
from sparkx.runs import store as run_store
from sparkx.runs.store import OPEN, NotWaiting, Run
from sparkx.workflows import definition, store
from sparkx.workflows.references import Author


async def begin(runtime: Runtime, principal: Principal, name: str, text: str) -> Run:
    """In a conversation of its own."""
    turn = await prepare(runtime, principal, question := Question(text, agent=name), uuid4())
    async with runtime.db.transaction() as tx:
        turn.question_id = await store_question(tx, turn, question)
        return await flows.hand_in(tx, turn)


async def begin_test(author: Author, text: str, question: str) -> Run:
    """Of a draft. A person's tests of one flow share a conversation, and each ends the one before."""
    db, flow, principal = author.runtime.db, author.flow, author.principal
    assert flow
    if faults := await author.faults(text):
        raise store.Faulty(faults)
    conversation_id = uuid5(NAMESPACE_URL, f"{principal.id} tests {flow.id}")
    turn = await prepare(author.runtime, principal, asked := Question(question, agent=flow.name), conversation_id)
    turn.agent = turn.agent.model_copy(update=definition.read(text).heading.model_dump(include={*runs.LIMITS.values()}))
    await _stop_all(author, conversation_id)
    async with db.transaction() as tx:
        turn.question_id = await store_question(tx, turn, asked)
        draft = Version(flow_id=flow.id, number=None, text=text, is_trusted=True)
        return await flows.hand_in(tx, turn, history=(), draft=draft)


async def reply(runtime: Runtime, principal: Principal, run: Run, text: str, language: Language) -> Run:
    """To what this very run has asked, whatever else was said in its conversation since."""
    asks = any(call.status == "asking" for call in await calls.of_run(runtime.db, run.id))
    if not (asks and run.status == "needs_input" and run.conversation_id):
        raise NotWaiting
    question = Question(text, language=language, agent=run.agent)
    turn = await prepare(runtime, principal, question, run.conversation_id)
    turn.awaited = {AWAITED_RUN: str(run.id)}
    async with runtime.db.transaction() as tx:
        turn.question_id = await store_question(tx, turn, question)
        if not (answered := await flows.answered(tx, turn)):
            raise NotWaiting
    return answered


async def _stop_all(author: Author, conversation_id: UUID) -> None:
    db, query = author.runtime.db, "SELECT id FROM runs WHERE conversation_id = %s AND status = ANY(%s)"
    for run_id in await db.column(query, [conversation_id, list(OPEN)]):
        await runs.stop(db, await run_store.get(db, author.principal, run_id))
