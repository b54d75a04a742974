"""/intent import, export and test."""

import asyncio
import os
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypeVar

from sparkx.agents import store as agents
from sparkx.agents.intents import files, fitting, portable, reach, store
from sparkx.agents.intents.classifier import Reading
from sparkx.agents.intents.tree import LONGEST_EXAMPLE, Intent
from sparkx.commands import intent_cards
from sparkx.commands.agent import AgentName, EditableAgent
from sparkx.commands.call import Call
from sparkx.commands.common import one_line
from sparkx.commands.events import AskFiles, CommandEvent, Field, Form, Result, Row, Table
from sparkx.commands.intent import LEARNING, commands, fitted_for, listed
from sparkx.commands.parameters import Ask
from sparkx.commands.saving import Overwrite, save, wrote
from sparkx.commands.server_paths import require_shell_for
from sparkx.core.errors import InvalidInput, Unavailable, naming_file
from sparkx.core.text import Text, counted, joined

Read = TypeVar("Read")
FileName = Annotated[str | None, Ask(Text("File", "文件"), in_form=False)]

_ROWS_SHOWN = 50
_QUESTION = Text("Question", "问题")
_CHOOSE_FILE = Text(
    "Choose a YAML tree of intents, or JSON Lines in which each row has a text and a label.",
    "请选择 YAML 格式的意图树，或每行含 text 和 label 的 JSON Lines 文件。",
)
_NOTHING_TO_READ = Text("Give a file, or a question to test.", "请提供文件，或要测试的问题。")
_BY_WORDING = Text(
    "No embedding model is available, so questions are matched by their wording alone.",
    "没有可用的向量模型，因此只按字面匹配问题。",
)
_ACTS = Text("Goes there at once", "直接采用")
_UNSURE = Text("Unsure: a model or the person decides", "不确定：交给模型或用户判断")
_NO_FIT = Text("Searches everything", "搜索全部内容")


@commands.verb(
    "import", Text("Import a YAML tree, or labelled questions", "导入 YAML 意图树或带标签的问题"), role="member"
)
async def import_intents(call: Call, agent: EditableAgent, file: FileName = None) -> AsyncGenerator[CommandEvent, None]:
    chosen, scope = await agents.editable(call.db, call.principal, agent), await call.scope()
    if not (found := await read_given(call, file, files.intents_in)):
        if call.door == "shell":
            raise InvalidInput(_CHOOSE_FILE)
        yield AskFiles(_CHOOSE_FILE, call.line)
        return
    await reach.require(call.db, scope, found.intents)
    async with call.db.transaction() as tx:
        held = {intent.key: intent for intent in await store.locked(tx, chosen.id)}
        intents = [_merged(held.get(each.key), each) if found.only_examples else each for each in found.intents]
        await store.save(tx, chosen.id, intents)
    yield LEARNING
    examples = sum(len(intent.examples) for intent in found.intents)
    done = Text(
        f"Imported {counted(len(intents), 'intent')} with {counted(examples, 'example')}.",
        f"已导入 {len(intents)} 个意图，共 {examples} 条示例。",
    )
    yield await _after_learning(
        call, chosen, done, {"agent": chosen.name, "intents": len(intents), "examples": examples}
    )


@commands.verb("export", Text("Export the intents as YAML", "把意图导出为 YAML"), role="member", changes=False)
async def export(call: Call, agent: EditableAgent, file: FileName = None, *, yes: Overwrite = False) -> Result:
    require_shell_for(call, file)
    chosen = await agents.editable(call.db, call.principal, agent)
    text = await asyncio.to_thread(files.as_yaml, await portable.exported(call.db, await call.scope(), chosen.id))
    if not file:
        return Result("", {"agent": chosen.name, "yaml": text}, f"{chosen.name}.yaml", body=text)
    path = await save(file, text.encode(), overwrite=yes)
    return Result(wrote(path), {"agent": chosen.name, "file": path}, tone="success")


@commands.verb("test", Text("See where questions would go", "查看问题会被分到哪里"), role="member", changes=False)
async def try_questions(
    call: Call,
    agent: AgentName,
    text: Annotated[str | None, Ask(_QUESTION, rest=True)] = None,
    *,
    file: FileName = None,
) -> AsyncGenerator[CommandEvent, None]:
    chosen = await agents.usable(call.db, call.principal, agent)
    rows = await read_given(call, file, partial(files.questions_in, needs_label=False))
    if not (texts := [row.text for row in rows or ()] + ([text[:LONGEST_EXAMPLE]] if text else [])):
        if call.door != "chat":
            raise InvalidInput(_NOTHING_TO_READ)
        yield Form(intent_cards.TRY, call.line, [Field("text", _QUESTION, required=True)])
        return
    yield LEARNING
    fitted = await fitted_for(call, chosen)
    scope = await agents.scope_of(call.db, await call.scope(), chosen.settings)
    in_reach = await reach.Reach.of(call.db, scope, fitted.intents)
    seen = [in_reach.seen(intent) for intent in fitted.intents]
    tested = [_tested(each, reading, seen) for each, reading in zip(texts, await fitted.read(texts), strict=True)]
    sure = sum(data["confident"] for data, _ in tested)
    notes = [Text(f"Confident on {sure:,} of {len(texts):,}.", f"{len(texts)} 个问题中有 {sure} 个可直接判断。")]
    notes += [Text(f"These are the first {_ROWS_SHOWN}.", f"以下是前 {_ROWS_SHOWN} 个。")] * (len(texts) > _ROWS_SHOWN)
    columns = [_QUESTION, Text("Best guess", "最可能的意图"), Text("The turn", "处理方式")]
    yield Result(
        joined(notes + [_BY_WORDING] * (fitted.embedder is None)),
        {"results": [data for data, _ in tested]},
        tables=[Table(columns, [row for _, row in tested[:_ROWS_SHOWN]])],
    )


async def read_given(call: Call, file: str | None, read: Callable[[Path], Read]) -> Read | None:
    """Reads the attached file or the one named in the shell, if there is one. An error gets the file's name."""
    require_shell_for(call, file)
    given = [(each.name, each.path) for each in call.attachments] + ([(file, _path(file))] if file else [])
    if len(given) > 1:
        raise InvalidInput(Text("Give one file at a time.", "请一次只提供一个文件。"))
    if not given:
        return None
    [(name, path)] = given
    with naming_file(name):
        return await asyncio.to_thread(read, path)


def _merged(held: Intent | None, new: Intent) -> Intent:
    return held.changed({"examples": [*held.examples, *new.examples]}) if held else new


async def _after_learning(call: Call, agent: agents.Agent, done: Text, data: dict[str, Any]) -> Result:
    """Fitting now spares the first question the wait. The intents are stored whether or not it works."""
    card = replace(intent_cards.tree(call, agent, await listed(call, agent)), title="", data=data)
    try:
        fitted = await fitting.current(call.db, call.services.models, agent.id)
    except Unavailable as error:
        return replace(card, text=joined([done, error.message]), tone="warning")
    return replace(card, text=done if fitted and fitted.embedder else joined([done, _BY_WORDING]), tone="success")


def _tested(text: str, reading: Reading, seen: Sequence[Intent | None]) -> tuple[dict[str, Any], Row]:
    best = seen[reading.labels[0]]
    confident = bool(best) and reading.confident
    data = {"text": text, "intent": best.name if best else None, "confident": confident}
    is_open = not reading.confident and any(seen[label] for label in reading.plausible)
    outcome = _ACTS if confident else _UNSURE if is_open else _NO_FIT
    return data, Row([one_line(text), best.name if best else "–", outcome], tone="success" if confident else "plain")


def _path(file: str) -> Path:
    return Path(os.path.expanduser(file))
