"""The reply to one message or one filled-in card: a command's card, an answer, or both."""

from collections.abc import Mapping, Sequence
from uuid import UUID, uuid4

from sparkx.agents.settings import DEFAULT_AGENT
from sparkx.chat import answering, command_cards
from sparkx.chat.agent_access import AgentGone, is_gone
from sparkx.chat.pictures import pictures_among
from sparkx.chat.replying import Replying
from sparkx.chat.uploads import Upload
from sparkx.chat.views import user_view
from sparkx.commands.line import is_command
from sparkx.commands.redacting import redacted
from sparkx.conversations import store
from sparkx.core.text import Text, say

_ATTACH = "/doc attach"
_DESCRIBE = Text("What does this picture show?", "这张图片里有什么？")


async def to_message(to: Replying, message_id: UUID, text: str, file_ids: Sequence[str]) -> None:
    files = to.uploads.get(to.principal, file_ids)
    if is_command(text):
        await _keep_message(to, message_id, redacted(text), files)
        if asks := await command_cards.run(to, uuid4(), text, files):
            await answering.answer(to, message_id, asks.question, (), asks.agent)
        return
    if to.agent != DEFAULT_AGENT and await is_gone(to.services.db, to.principal, to.agent):
        raise AgentGone(to.agent)
    pictures = await pictures_among(to.services, files)
    text = text or (say(_DESCRIBE, to.language) if pictures else "")
    if files:
        await _keep_message(to, message_id, text, files)
    if documents := [file for file in files if file.id not in pictures]:
        await command_cards.run(to, uuid4(), _ATTACH, documents)
    to.uploads.discard([file for file in files if file.id in pictures])
    if text:
        await answering.answer(to, message_id, text, list(pictures.values()), to.agent)


async def to_card(to: Replying, card_id: UUID, values: Mapping[str, str] | None, file_ids: Sequence[str]) -> None:
    """The line comes from the stored card. `values` go to the command and nowhere else."""
    card = await command_cards.waiting(to, card_id)
    files = to.uploads.get(to.principal, [*card["uploads"], *file_ids])
    form = card if card["kind"] == "form" else None
    if asks := await command_cards.run(to, card_id, card["line"], files, values, form):
        await _keep_message(to, message_id := uuid4(), asks.question, ())
        await answering.answer(to, message_id, asks.question, (), asks.agent)


async def _keep_message(to: Replying, message_id: UUID, text: str, files: Sequence[Upload]) -> None:
    db, names = to.services.db, [file.name for file in files]
    await to.screen.show(user_view(message_id, text, names))
    await store.ensure(db, to.principal, to.conversation_id)
    # Under an id of its own, because the turn stores a question under the browser's.
    details = {"files": names, "agent": to.agent}
    await store.save_message(
        db, to.principal, to.conversation_id, "command", text, details=details, reply_to=message_id
    )
    await to.refresh_sidebar()
