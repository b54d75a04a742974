"""Runs a command in the chat, and keeps its card shown and stored from progress to outcome."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from uuid import UUID

from sparkx.chat.cards import Props, outcome_card, progress_bar, shown_once
from sparkx.chat.replying import Replying
from sparkx.chat.uploads import Upload
from sparkx.chat.views import View, card_view
from sparkx.commands.call import Attachment, Call
from sparkx.commands.events import Asks, Outcome, Progress, Result
from sparkx.conversations import store
from sparkx.core.errors import Conflict, explained
from sparkx.core.text import Text, say

_WORKING = Progress(Text("Working…", "正在处理…"))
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
_ANSWERED_ALREADY = Text("This card was answered already. Reload the page.", "这张卡片已处理过，请刷新页面。")


async def run(
    to: Replying,
    card_id: UUID,
    line: str,
    files: Sequence[Upload],
    values: Mapping[str, str] | None = None,
    form: Props | None = None,
) -> Asks | None:
    """A `form` stays open while its command runs, and after a failure, so that one field can be corrected."""
    # Stored first, so that a card is there even if the server is killed.
    await _store(to, card_id, form or outcome_card(_INTERRUPTED, to.language))
    try:
        outcome = await _follow(to, card_id, line, files, values, form)
    except asyncio.CancelledError:
        await _finish(to, card_id, form or outcome_card(_STOPPED, to.language))
        raise
    except Exception as error:  # noqa: BLE001
        if form:
            await to.screen.show(card_view(card_id, form | {"error": say(explained(error).message, to.language)}))
            return None
        outcome = Result(explained(error).message, tone="error")
    card = outcome_card(outcome, to.language)
    if isinstance(outcome, Result):
        to.uploads.discard(files)
        # A command may change what there is to ask about, and /agent may list one that was made elsewhere.
        is_news = outcome.tone == "success" or line.lstrip("/／").startswith(("agent", "flow"))
        await _finish(to, card_id, card, shown_once(outcome), is_news=is_news)
        return outcome.asks
    await _finish(to, card_id, card | {"uploads": [file.id for file in files]})
    return None


async def waiting(to: Replying, card_id: UUID) -> Props:
    for message in await store.messages(to.services.db, to.principal, to.conversation_id):
        if message.id == card_id and message.kind == "card" and "line" in message.details:
            return message.details
    raise Conflict(_ANSWERED_ALREADY)


async def cancel(to: Replying, card_id: UUID) -> None:
    await waiting(to, card_id)
    await _finish(to, card_id, outcome_card(_CANCELLED, to.language))


async def _follow(
    to: Replying,
    card_id: UUID,
    line: str,
    files: Sequence[Upload],
    values: Mapping[str, str] | None,
    form: Props | None,
) -> Outcome:
    attachments = tuple(Attachment(file.name, file.path) for file in files)
    call = Call(to.services, to.principal, "chat", to.language, to.conversation_id, attachments, agent=to.agent)
    progress = _WORKING

    def draw() -> View:
        return card_view(card_id, (form or {}) | {"progress": progress_bar(progress, to.language)})

    async with to.screen.following(draw) as changed, aclosing(to.registry.run(call, line, values)) as events:
        changed.set()
        async for event in events:
            if isinstance(event, Progress):
                progress = event
                changed.set()
            else:
                outcome = event
    return outcome


async def _finish(
    to: Replying, card_id: UUID, card: Props, unstored: Props | None = None, *, is_news: bool = False
) -> None:
    # Shown first: a secret that exists by now must not be lost with a failed write.
    view = card_view(card_id, card | (unstored or {}))
    if is_news:
        view.refresh_agents()
    await to.screen.show(view)
    await _store(to, card_id, card)
    await to.refresh_sidebar()


async def _store(to: Replying, card_id: UUID, card: Props) -> None:
    db, text = to.services.db, card["text"]
    await store.save_message(db, to.principal, to.conversation_id, "card", text, message_id=card_id, details=card)
