"""The replies that an intent gives in place of a search."""

import re
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from dataclasses import replace

from sparkx.agents.acting.answering import call_directly
from sparkx.agents.generating import stream_answer
from sparkx.agents.intents import arguments, choosing
from sparkx.agents.intents.tree import Argument, Intent
from sparkx.agents.intents.wording import units
from sparkx.agents.memory.briefing import Briefing
from sparkx.agents.notices import NOTHING_FOR_A_GUEST
from sparkx.agents.prompts import own_knowledge_prompt, prompt_room
from sparkx.agents.turn_state import Checked, Events, Turn
from sparkx.core.errors import Unavailable
from sparkx.core.events import Notice, QuickReply, Route, Status, Token
from sparkx.core.text import Text, joined, say

CHOICE = "intent_choice"
ARGUMENT = "intent_argument"
NEITHER = Text("Neither: search everything", "都不是，搜索全部")

_WHICH = Text("Which do you mean?", "您问的是哪一项？")
_CANCEL = Text("Cancel", "取消")
_CANCELLED = Text("All right, I have dropped that request.", "好的，已取消该请求。")
_WAY_OUT = Text("Say “cancel” to drop this, or ask something else.", "回复“取消”可放弃，也可以直接问别的问题。")
_NEEDS_MODEL = Text(
    "A chat model has to write this reply, and none is available. An admin can add or check one with /model.",
    "这条回复需要对话模型来生成，但目前没有可用的模型。管理员可用 /model 添加或检查。",
)
_REPLY_INSTRUCTIONS = "Reply in the language of the person's message. No documents were searched, so cite none."
_CANCELS = re.compile(
    r"(?:please )?(?:cancel|stop|quit|skip|no|never ?mind|forget)(?: (?:it|that|this|please|thanks))*"
    r"|(?:取 消|算 了|不 用|不 要|不 查|退 出|放 弃)(?: [了吧])*"
)
_ASKS = re.compile(
    r"(?i)[?？吗呢]\s*$|怎么|如何|什么|多少|哪|请问|帮我"
    r"|^(?:what|how|why|who|where|when|which|can|could|do|does|is|are|tell|show|summari[sz]e)\b"
)
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|~$&]")
_LONGEST_TYPED_VALUE = 12
_MOST_BUTTONS = 6


async def ask_which(turn: Turn, question: str, readings: Sequence[Intent]) -> Events:
    labels = [intent.title for intent in readings]
    turn.awaiting = {CHOICE: {"question": question, "intents": [each.name for each in readings], "labels": labels}}
    turn.replies += [QuickReply(label, label) for label in (*labels, say(NEITHER, turn.language))]
    lines = (
        f"{number}. {_literal(say(_described(intent), turn.language))}" for number, intent in enumerate(readings, 1)
    )
    yield _whole(turn, "\n".join([say(_WHICH, turn.language), "", *lines]), "knowledge", "needs_input")


async def system_reply(turn: Turn, intent: Intent, question: str) -> Events:
    """With both a prompt and a reply, the reply stands in when there is no model."""
    turn.route = "system"
    try:
        model = await turn.models.chats.get(turn.agent.model, meter=turn.calls.append) if intent.prompt else None
        if model:
            prompt = own_knowledge_prompt(question, turn.history, model.context_tokens)
            briefing = replace(Briefing.of(turn), template="")
            system = briefing.around(f"{intent.prompt}\n\n{_REPLY_INSTRUCTIONS}", prompt_room(model.context_tokens))
            prompt = replace(prompt, messages=[("system", system), *prompt.messages[1:]])
            async with aclosing(stream_answer(turn, model, prompt)) as events:
                async for event in events:
                    yield event
            turn.checked = Checked("".join(turn.pieces))
            return
    except Unavailable as error:
        yield turn.note(Notice.of(error))
        if turn.pieces and not turn.resettable:
            turn.status = "stopped"
            return
        if turn.resettable and (turn.pieces or turn.thoughts):
            yield turn.start_over()
    text = intent.reply or say(NOTHING_FOR_A_GUEST if turn.scope.principal.is_guest else _NEEDS_MODEL, turn.language)
    yield _whole(turn, text, "system", "answered" if intent.reply else "no_evidence")


async def tool_reply(turn: Turn, intent: Intent, question: str) -> Events:
    said = [*(exchange.question for exchange in turn.history), question]
    values = await arguments.gathered(turn, intent.arguments, said)
    async for event in _go_on(turn, intent, question, values):
        yield event


async def after_asking(turn: Turn, intent: Intent, question: str, values: Mapping[str, str]) -> Events | None:
    """Takes the message as the value that was asked for. None if it is a new question instead."""
    message, missing = turn.question, [each for each in intent.arguments if each.name not in values]
    if not (asked := _first_missing(intent, values)):
        return None
    if message not in asked.choices and _CANCELS.fullmatch(" ".join(units(message))):
        return _cancelled(turn)
    given = arguments.by_rules(missing, message) | arguments.by_rules([asked], message)
    if asked.choices and (index := choosing.chosen(message, asked.choices)) is not None:
        return _go_on(turn, intent, question, {**values, **given, asked.name: asked.choices[index]})
    is_short = len(units(message)) <= _LONGEST_TYPED_VALUE
    if _ASKS.search(message) or not (given or is_short):
        return None
    if not given:
        given = await arguments.gathered(turn, missing, [question, message])
    if not given and asked.type == "text" and not asked.choices:
        given = {asked.name: message.strip(" .。")}
    return _go_on(turn, intent, question, {**values, **given}, is_repeat=not given)


def _go_on(turn: Turn, intent: Intent, question: str, values: Mapping[str, str], is_repeat: bool = False) -> Events:
    if not (missing := _first_missing(intent, values)):
        return call_directly(turn, intent.tool, question, values)
    turn.awaiting = {ARGUMENT: {"question": question, "intent": intent.name, "values": dict(values)}}
    return _ask_for(turn, missing, is_repeat)


def _first_missing(intent: Intent, values: Mapping[str, str]) -> Argument | None:
    return next((each for each in intent.arguments if each.required and each.name not in values), None)


async def _ask_for(turn: Turn, argument: Argument, is_repeat: bool) -> Events:
    label, choices = _literal(argument.label), joined(map(_literal, argument.choices), ", ", "、")
    parts = [Text("I could not use that.", "没能识别这个值。")] * is_repeat
    parts += [Text(f"Please give me this first: {label}.", f"请先告诉我：{label}。")]
    parts += [Text(f"Choose from {choices.en}.", f"可选：{choices.zh}。")] * bool(argument.choices)
    offered = (*argument.choices[:_MOST_BUTTONS], say(_CANCEL, turn.language))
    turn.replies += [QuickReply(each, each) for each in offered]
    yield _whole(turn, say(joined([*parts, _WAY_OUT]), turn.language), "tool", "needs_input")


async def _cancelled(turn: Turn) -> Events:
    yield _whole(turn, say(_CANCELLED, turn.language), "tool", "answered")


def _whole(turn: Turn, text: str, route: Route, status: Status) -> Token:
    """Such a reply has no sources to be checked against, whether or not a model helped to choose it."""
    token = turn.write(text)
    turn.route, turn.status, turn.checked = route, status, Checked(token.text)
    return token


def _described(intent: Intent) -> Text:
    return joined(filter(None, [intent.title, intent.description]), ": ", "：")


def _literal(text: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", text)
