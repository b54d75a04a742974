"""The reply to one message or one filled-in card: a command's card, an answer, or both."""

import asyncio
import logging
from collections.abc import Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from uuid import UUID, uuid4

from sparkx.access.principal import Principal
from sparkx.agents import flows, turn
from sparkx.agents.settings import DEFAULT_AGENT
from sparkx.agents.turn_state import Events
from sparkx.chat import history
from sparkx.chat.agent_access import AgentGone, is_gone, may_edit
from sparkx.chat.cards import Props, outcome_card, progress_bar, shown_once
from sparkx.chat.guest_views import guest_answer_view, told_to_guest
from sparkx.chat.pictures import pictures_among
from sparkx.chat.screen import Screen
from sparkx.chat.uploads import Upload, Uploads
from sparkx.chat.views import Draft, View, answer_view, card_view, makes_a_sample, user_view
from sparkx.commands.call import Attachment, Call
from sparkx.commands.events import Asks, Outcome, Progress, Result
from sparkx.commands.line import is_command
from sparkx.commands.registry import Registry
from sparkx.conversations import store
from sparkx.core.errors import UNEXPECTED, Conflict, DiskFull, SparkXError, is_disk_full
from sparkx.core.events import Answer, Notice, Started
from sparkx.core.text import Language, Text, say
from sparkx.runs import calls
from sparkx.runs import store as runs
from sparkx.runs.decisions import Decision
from sparkx.runs.store import NotWaiting, Run
from sparkx.services import Services

logger = logging.getLogger(__name__)

ATTACH = "/doc attach"

_FOLLOWING_SECONDS = 0.5
_WORKING = Progress(Text("Working…", "正在处理…"))
_DESCRIBE = Text("What does this picture show?", "这张图片里有什么？")
_CANCELLED = Result(Text("Cancelled. Nothing was changed.", "已取消，未做任何更改。"))
_STOPPED = Result(
    Text(
        "Stopped. What was done so far stays, and files already added are still indexed.",
        "已停止。已完成的部分会保留，已添加的文件仍会继续建立索引。",
    ),
    tone="warning",
)
_INTERRUPTED = Result(
    Text("This command has not finished. Check its effect, or run it again.", "此命令尚未完成。请检查结果或重新运行。"),
    tone="warning",
)
_NOT_BEGUN = Result(
    Text(
        "Stopped before the answer began. Send the question again to get one.",
        "回答开始前已停止。如需回答，请重新发送问题。",
    ),
    tone="warning",
)
_ANSWERED_ALREADY = Text("This card was answered already. Reload the page.", "这张卡片已处理过，请刷新页面。")


def explain(error: Exception) -> Text:
    """The last place where a failure can be recorded."""
    if isinstance(error, SparkXError):
        return error.message
    logger.error("A reply in the chat failed", exc_info=error)
    return DiskFull().message if is_disk_full(error) else UNEXPECTED


def error_view(error: Exception, language: Language, *, is_guest: bool = False) -> View:
    message = told_to_guest(error, explain(error)) if is_guest else explain(error)
    view = card_view(uuid4(), outcome_card(Result(message, tone="error"), language))
    if isinstance(error, AgentGone) and not is_guest:
        view.refresh_agents()
    return view


@dataclass(frozen=True)
class Reply:
    services: Services
    registry: Registry
    uploads: Uploads
    screen: Screen
    principal: Principal
    conversation_id: UUID
    language: Language
    agent: str

    async def to_message(self, message_id: UUID, text: str, file_ids: Sequence[str]) -> None:
        files = self.uploads.get(self.principal, file_ids)
        if is_command(text):
            await self._keep_message(message_id, self.registry.redact(text), files)
            if asks := await self._run(uuid4(), text, files):
                await self._answer(message_id, asks.question, (), asks.agent)
            return
        if self.agent != DEFAULT_AGENT and await is_gone(self.services.db, self.principal, self.agent):
            raise AgentGone(self.agent)
        pictures = await pictures_among(self.services, files)
        text = text or (say(_DESCRIBE, self.language) if pictures else "")
        if files:
            await self._keep_message(message_id, text, files)
        if documents := [file for file in files if file.id not in pictures]:
            await self._run(uuid4(), ATTACH, documents)
        self.uploads.discard([file for file in files if file.id in pictures])
        if text:
            await self._answer(message_id, text, list(pictures.values()), self.agent)

    async def to_card(self, card_id: UUID, values: Mapping[str, str] | None, file_ids: Sequence[str]) -> None:
        """The line comes from the stored card. `values` go to the command and nowhere else."""
        card = await self._waiting_card(card_id)
        files = self.uploads.get(self.principal, [*card["uploads"], *file_ids])
        if asks := await self._run(card_id, card["line"], files, values, card if card["kind"] == "form" else None):
            await self._keep_message(message_id := uuid4(), asks.question, ())
            await self._answer(message_id, asks.question, (), asks.agent)

    async def cancel_card(self, card_id: UUID) -> None:
        await self._waiting_card(card_id)
        await self._finish(card_id, outcome_card(_CANCELLED, self.language))

    async def to_decision(self, decision: Decision) -> None:
        call = await calls.get(self.services.db, self.principal, decision.call_id)
        if (waiting := await self._stored(call.message_id)) is None:
            raise NotWaiting
        try:
            await self._stream(turn.decide(self.services, self.principal, decision), waiting)
        except NotWaiting:
            # It was answered elsewhere, so the card gives way to what has happened since.
            await self.screen.remove(View(elements={f"{waiting.message_id}-text-Acts": {}}))
            await self.screen.show(self._view(waiting))
            raise

    async def follow(self, run: Run) -> None:
        """Shows a run that another process is working on, or that waits for one to take it up after a crash."""
        db, before = self.services.db, await self._stored(run.message_id)
        if run.kind == runs.FLOW:
            await self._stream(flows.followed(db, self.principal, run), before)
            return
        if before:
            await self.screen.take_over(self._view(before))
        try:
            while run.status == "running":
                await asyncio.sleep(_FOLLOWING_SECONDS)
                run = await runs.get(db, self.principal, run.id)
                if draft := await self._stored(run.message_id):
                    await self.screen.show(self._view(draft.as_followed()))
        except asyncio.CancelledError:
            if not db.peers.is_leaving:
                await runs.ask_to_stop(db, run.id)
            raise

    async def _keep_message(self, message_id: UUID, text: str, files: Sequence[Upload]) -> None:
        db, names = self.services.db, [file.name for file in files]
        await self.screen.show(user_view(message_id, text, names))
        await store.ensure(db, self.principal, self.conversation_id)
        # Under an id of its own, because the turn stores a question under the browser's.
        details = {"files": names, "agent": self.agent}
        await store.save_message(
            db, self.principal, self.conversation_id, "command", text, details=details, reply_to=message_id
        )
        await self._refresh_sidebar()

    async def _waiting_card(self, card_id: UUID) -> Props:
        for message in await store.messages(self.services.db, self.principal, self.conversation_id):
            if message.id == card_id and message.kind == "card" and "line" in message.details:
                return message.details
        raise Conflict(_ANSWERED_ALREADY)

    async def _run(
        self,
        card_id: UUID,
        line: str,
        files: Sequence[Upload],
        values: Mapping[str, str] | None = None,
        form: Props | None = None,
    ) -> Asks | None:
        """A `form` stays open while its command runs, and after a failure, so that one field can be corrected."""
        # Stored first, so that a card is there even if the server is killed.
        await self._store(card_id, form or outcome_card(_INTERRUPTED, self.language))
        try:
            outcome = await self._follow(card_id, line, files, values, form)
        except asyncio.CancelledError:
            await self._finish(card_id, form or outcome_card(_STOPPED, self.language))
            raise
        except Exception as error:  # noqa: BLE001
            if form:
                await self.screen.show(card_view(card_id, form | {"error": say(explain(error), self.language)}))
                return None
            outcome = Result(explain(error), tone="error")
        card = outcome_card(outcome, self.language)
        if isinstance(outcome, Result):
            self.uploads.discard(files)
            # A command may change what there is to ask about, and /agent may list one that was made elsewhere.
            is_news = outcome.tone == "success" or line.lstrip("/／").startswith(("agent", "flow"))
            await self._finish(card_id, card, shown_once(outcome), is_news=is_news)
            return outcome.asks
        await self._finish(card_id, card | {"uploads": [file.id for file in files]})
        return None

    async def _follow(
        self, card_id: UUID, line: str, files: Sequence[Upload], values: Mapping[str, str] | None, form: Props | None
    ) -> Outcome:
        attachments = tuple(Attachment(file.name, file.path) for file in files)
        call = Call(
            self.services, self.principal, "chat", self.language, self.conversation_id, attachments, agent=self.agent
        )
        progress = _WORKING

        def draw() -> View:
            return card_view(card_id, (form or {}) | {"progress": progress_bar(progress, self.language)})

        async with self.screen.following(draw) as changed, aclosing(self.registry.run(call, line, values)) as events:
            changed.set()
            async for event in events:
                if isinstance(event, Progress):
                    progress = event
                    changed.set()
                else:
                    outcome = event
        return outcome

    async def _finish(
        self, card_id: UUID, card: Props, unstored: Props | None = None, *, is_news: bool = False
    ) -> None:
        # Shown first: a secret that exists by now must not be lost with a failed write.
        view = card_view(card_id, card | (unstored or {}))
        if is_news:
            view.refresh_agents()
        await self.screen.show(view)
        await self._store(card_id, card)
        await self._refresh_sidebar()

    async def _store(self, card_id: UUID, card: Props) -> None:
        db, text = self.services.db, card["text"]
        await store.save_message(
            db, self.principal, self.conversation_id, "card", text, message_id=card_id, details=card
        )

    async def _answer(self, message_id: UUID, text: str, pictures: Sequence[bytes], agent: str) -> None:
        await self.screen.show(user_view(message_id, text))
        question = turn.Question(text, self.conversation_id, self.language, message_id, agent, pictures=pictures)
        await self._stream(turn.answer(self.services, self.principal, question))

    async def _stream(self, turn_events: Events, replacing: Draft | None = None) -> None:
        async with aclosing(turn_events) as events:
            draft = Draft((await self._begin(events)).message_id)
            if replacing:
                draft.calls, draft.restarted = dict(replacing.calls), True
                await self.screen.take_over(self._view(replacing))
            try:
                async with self.screen.following(lambda: self._view(draft)) as changed:
                    await self._refresh_sidebar()
                    async for event in events:
                        if isinstance(event, Answer) and await self._may_save(event):
                            draft.sample_for = event.agent
                        draft.take(event)
                        changed.set()
            except asyncio.CancelledError:
                # Closing makes the turn store what it has, with the sources cited so far.
                await events.aclose()
                draft.stop()
                with suppress(SparkXError):
                    draft = await self._stored(draft.message_id) or draft
                raise
            except Exception as error:  # noqa: BLE001
                draft.notices.append(Notice("failed", explain(error), is_error=True))
            finally:
                draft.finished = True
                await self.screen.show(self._view(draft))

    def _view(self, draft: Draft) -> View:
        return (guest_answer_view if self.principal.is_guest else answer_view)(draft, self.language)

    async def _stored(self, message_id: UUID | None) -> Draft | None:
        db = self.services.db
        return await history.stored_answer(db, self.principal, self.conversation_id, message_id) if message_id else None

    async def _begin(self, events: Events) -> Started:
        """This waits while another server answers in the same conversation."""
        try:
            started = await anext(events)
        except asyncio.CancelledError:
            await self.screen.show(card_view(uuid4(), outcome_card(_NOT_BEGUN, self.language)))
            raise
        assert isinstance(started, Started)
        return started

    async def _may_save(self, answer: Answer) -> bool:
        return makes_a_sample(answer) and await may_edit(self.services.db, self.principal, answer.agent)

    async def _refresh_sidebar(self) -> None:
        """Whenever `interaction` changes, the page fetches the titles again and moves to the conversation's address."""
        await self.screen.emit(
            "first_interaction", {"interaction": str(uuid4()), "thread_id": str(self.conversation_id)}
        )
