"""The verbs of /kb for a base's dictionary and synonyms."""

import asyncio
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

from sparkx.access.grants import Level
from sparkx.commands.call import Call
from sparkx.commands.common import EditableBase, Page, PageNumber, Wait
from sparkx.commands.events import AskFiles, Button, Result, Row, Table
from sparkx.commands.kb import WORDS, commands
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask
from sparkx.core.errors import InvalidInput, TooLarge, UnreadableFile
from sparkx.core.text import Text, joined
from sparkx.ingest import keyword_job, word_lists
from sparkx.ingest.parsers.decoding import decode_text
from sparkx.knowledge import bases, keyword_upkeep, lexicon
from sparkx.knowledge.bases import Base

_LARGEST_FILE_MB = 4

_WORD = Text("Word", "词语")
_SYNONYMS = Text("Synonyms", "同义词")
_LABEL = Text("Words", "词语")
_PURPOSE = Text(
    "A word is searched for as a whole, such as a product's name. Synonyms find one another.",
    "词语（如产品名）会作为整体参与搜索；同义词之间可以互相找到。",
)
_APPLYING = Text(
    "Documents already here are being updated in the background; search goes on meanwhile.",
    "正在后台更新已有文档，期间可照常搜索。",
)

NewWords = Annotated[str, Ask(_LABEL, Text("With commas between them", "多个词语用逗号分隔"), rest=True)]
Group = Annotated[str, Ask(_SYNONYMS, Text("Such as: PTO, annual leave, 年假", "例如：年假，年休假，休假"), rest=True)]


@commands.verb(
    "words", Text("List a knowledge base's dictionary and synonyms", "列出词典与同义词"), role="member", changes=False
)
async def list_words(call: Call, kb: EditableBase, *, page: PageNumber | None = None) -> Result:
    base = await _editable(call, kb)
    entries = list((await lexicon.entries(call.db, base.id)).values())
    shown = Page.of(call, page, len(entries), command_line("kb words", base.name))
    rows = [
        Row(
            [joined(words, ", ", "、"), _SYNONYMS if len(words) > 1 else _WORD],
            [Button(Text("Remove", "移除"), command_line("kb remove-words", base.name, ", ".join(words)))],
        )
        for words in entries[shown.rows]
    ]
    applying = base.id in await keyword_upkeep.bases_behind(call.db)
    return Result(
        _APPLYING if applying else _PURPOSE,
        {
            "kb": base.name,
            "words": [words[0] for words in entries[shown.rows] if len(words) == 1],
            "synonyms": [list(words) for words in entries[shown.rows] if len(words) > 1],
            "total": len(entries),
            "applying": applying,
        },
        title=joined([base.name, WORDS], " · ", " · "),
        tables=[Table([Text("Entry", "词条"), Text("Kind", "类型")], rows)] if rows else [],
        buttons=[
            *shown.buttons,
            Button(Text("Add words", "添加词语"), command_line("kb add-words", base.name), "primary"),
            Button(Text("Add synonyms", "添加同义词"), command_line("kb add-synonyms", base.name)),
            Button(Text("Import a file", "从文件导入"), command_line("kb import-words", base.name)),
        ],
    )


@commands.verb("add-words", Text("Add words to a knowledge base's dictionary", "向词典添加词语"), role="member")
async def add_words(call: Call, kb: EditableBase, words: NewWords, *, wait: Wait = False) -> Result:
    base = await _editable(call, kb)
    return await _add(call, base, [lexicon.checked([word]) for word in word_lists.split(words) or [words]], wait)


@commands.verb("add-synonyms", Text("Add a group of words that mean the same", "添加一组同义词"), role="member")
async def add_synonyms(call: Call, kb: EditableBase, words: Group, *, wait: Wait = False) -> Result:
    base = await _editable(call, kb)
    group = lexicon.checked(word_lists.split(words))
    if len(group) < 2:
        raise InvalidInput(
            Text("Give at least two different words, with commas between them.", "请至少填写两个不同的词，用逗号分隔。")
        )
    return await _add(call, base, [group], wait)


@commands.verb("remove-words", Text("Remove a word or a group of synonyms", "移除一个词语或一组同义词"), role="member")
async def remove_words(call: Call, kb: EditableBase, words: Annotated[str, Ask(_LABEL, rest=True)]) -> Result:
    base = await _editable(call, kb)
    async with call.db.transaction() as tx:
        await bases.lock(tx, base.id)
        await lexicon.remove(tx, base.id, word_lists.split(words))
    return Result(
        Text(f"Removed “{words}”.", f"已移除“{words}”。"), {"kb": base.name}, tone="success", buttons=[_listing(base)]
    )


@commands.verb(
    "import-words", Text("Add words and synonyms from a text or CSV file", "从文本或 CSV 文件导入词条"), role="member"
)
async def import_words(
    call: Call,
    kb: EditableBase,
    path: Annotated[str, Ask(Text("File", "文件"), in_form=False)] = "",
    *,
    text: Annotated[str, Ask(Text("The list itself", "列表内容"), long=True, in_form=False)] = "",
    wait: Wait = False,
) -> Result | AskFiles:
    base = await _editable(call, kb)
    if path and call.door != "shell":
        raise InvalidInput(
            Text(
                "A path works only in the shell. Attach the file, or give its lines with --text.",
                "路径只能在终端中使用。请上传文件，或用 --text 提供内容。",
            )
        )
    files = [Path(path)] if path else [attachment.path for attachment in call.attachments]
    if not files and not text and call.door == "chat":
        prompt = Text(
            "Choose a text or CSV file. Each line is one word, or several synonyms with commas between them.",
            "请选择文本或 CSV 文件。每行写一个词语，或几个用逗号分隔的同义词。",
        )
        return AskFiles(prompt, call.line)
    return await _add(call, base, await asyncio.to_thread(_entries_in, files, text), wait)


def _entries_in(files: Sequence[Path], text: str) -> list[lexicon.Words]:
    lists = [*map(_text_of, files), *([text] if text or not files else [])]
    return [entry for each in lists for entry in word_lists.read(each)]


def _text_of(path: Path) -> str:
    try:
        with path.expanduser().open("rb") as file:
            data = file.read((_LARGEST_FILE_MB << 20) + 1)
    except (OSError, RuntimeError) as error:
        raise UnreadableFile(
            Text(f"“{path}” is not a file that can be read. Check the path.", f"无法读取文件“{path}”，请检查路径。")
        ) from error
    if len(data) > _LARGEST_FILE_MB << 20:
        raise TooLarge(
            Text(
                f"A word list may have at most {_LARGEST_FILE_MB} MB. Split it.",
                f"词表最大 {_LARGEST_FILE_MB} MB，请拆分后再导入。",
            )
        )
    return decode_text(data)


async def _add(call: Call, base: Base, entries: Sequence[lexicon.Words], wait: bool) -> Result:
    async with call.db.transaction() as tx:
        await bases.lock(tx, base.id)
        added = await lexicon.add(tx, base.id, entries)
        await keyword_job.queue(tx, base.id)
    # Whoever waits lends a hand, so that it also ends where no worker is running.
    while wait and await keyword_upkeep.advance(call.db, base.id):
        pass
    known = len(entries) - added
    said = [Text(f"Added {added:,} {'entry' if added == 1 else 'entries'}.", f"已添加 {added:,} 个词条。")]
    if known:
        said.append(Text(f"Already there: {known:,}.", f"已有 {known:,} 个。"))
    if base.id in await keyword_upkeep.bases_behind(call.db):
        said.append(_APPLYING)
    data = {"kb": base.name, "added": added, "already_there": known}
    return Result(joined(said), data, tone="success", buttons=[_listing(base)])


async def _editable(call: Call, kb: str) -> Base:
    return await bases.get(call.db, await call.scope(), kb, Level.EDITOR)


def _listing(base: Base) -> Button:
    return Button(WORDS, command_line("kb words", base.name))
