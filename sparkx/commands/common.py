"""Parameters and pieces of cards that several nouns share."""

import math
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Annotated, Any

from sparkx.access import grants, groups, users
from sparkx.access.grants import Level, Resource
from sparkx.commands.call import Call
from sparkx.commands.events import Button, Form
from sparkx.commands.parameters import Ask
from sparkx.commands.registry import Command
from sparkx.core.errors import Forbidden, InvalidInput, NotFound
from sparkx.core.text import Text, joined
from sparkx.knowledge import bases, documents
from sparkx.knowledge.documents import Document

PAGE_SIZE = 15
_EXCERPT_CHARACTERS = 160
_LONGEST_METADATA = 500


async def _readable_bases(call: Call) -> list[str]:
    return [base.name for base in await bases.readable(call.db, await call.scope())]


async def editable_bases(call: Call) -> list[str]:
    editable = await bases.readable(call.db, await call.scope(), Level.EDITOR)
    return [base.name for base in editable if not base.connector]


async def _user_names(call: Call) -> list[str]:
    """Members type a name: they may not list who has an account."""
    return [user.name for user in await users.everyone(call.db) if user.active] if _may_list(call) else []


async def _group_names(call: Call) -> list[str]:
    return [group.name for group in await groups.every_group(call.db)] if _may_list(call) else []


def _may_list(call: Call) -> bool:
    return call.principal.has_role("editor")


NAME = Text("Name", "名称")
BASE = Text("Knowledge base", "知识库")
DOCUMENT = Text("Document", "文档")
USER = Text("User", "用户")
GROUP = Text("Group", "用户组")
ROLE = Text("Role", "角色")
STATUS = Text("Status", "状态")
DETAILS = Text("Details", "详情")
DELETE = Text("Delete", "删除")
THIS_CONVERSATION = Text("This conversation", "本对话")
ADD_DOCUMENTS = Text("Add documents", "添加文档")

NewName = Annotated[str, Ask(NAME)]
BaseName = Annotated[str, Ask(BASE, choices=_readable_bases)]
EditableBase = Annotated[str, Ask(BASE, choices=editable_bases)]
BaseNames = Annotated[Sequence[str], Ask(BASE, choices=_readable_bases)]
DocumentName = Annotated[str, Ask(DOCUMENT, rest=True)]
UserName = Annotated[str, Ask(USER, choices=_user_names)]
UserNames = Annotated[Sequence[str], Ask(USER, choices=_user_names)]
GroupName = Annotated[str, Ask(GROUP, choices=_group_names)]
GroupNames = Annotated[Sequence[str], Ask(GROUP, choices=_group_names)]
Wait = Annotated[bool, Ask(Text("Wait until indexed", "等待索引完成"), in_form=False)]
PageNumber = Annotated[int, Ask(Text("Page", "页码"), in_form=False)]


def clears(value: str) -> bool:
    """Whether `name=value` takes the setting away."""
    return value.strip().lower() in ("", "none")


def one_line(text: str) -> str:
    """The start of a chunk, for a cell of a table."""
    line = " ".join(re.sub(r"(?m)^#{1,6} |^\|[-|]+$|^\| | \|$", "", text).replace(" | ", " · ").split())
    return line if len(line) <= _EXCERPT_CHARACTERS else line[:_EXCERPT_CHARACTERS] + "…"


def first_names(names: Sequence[str], most: int) -> Text:
    return joined([*names[:most], *["…"] * (len(names) > most)], ", ", "、")


def moment(at: datetime) -> str:
    """In the server's time zone."""
    return f"{at.astimezone():%Y-%m-%d %H:%M}"


def metadata_from(pairs: Sequence[str]) -> dict[str, str]:
    parts = [pair.replace("＝", "=").partition("=") for pair in pairs]
    if not all(key.strip() and equals and len(key + value) <= _LONGEST_METADATA for key, equals, value in parts):
        raise InvalidInput(
            Text(
                f"Write metadata as key=value, in up to {_LONGEST_METADATA} characters.",
                f"元数据请写成“键=值”，最多 {_LONGEST_METADATA} 个字符。",
            )
        )
    return {key.strip(): value.strip() for key, _, value in parts}


def key_from_environment(call: Call, variable: str) -> str:
    if call.door != "shell":
        raise Forbidden(
            Text(
                "--key-env works only in the shell. Enter the key in the form.",
                "--key-env 只能在终端中使用，请在表单中输入密钥。",
            )
        )
    if key := os.environ.get(variable, "").strip():
        return key
    raise InvalidInput(
        Text(
            "The variable that --key-env names is not set. Set it to the key.",
            "--key-env 指定的环境变量未设置，请将其设为密钥。",
        )
    )


async def named_document(call: Call, kb: str, name: str, needed: Level) -> Document:
    scope = await call.scope()
    return await documents.get(call.db, scope, await bases.get(call.db, scope, kb, needed), name)


async def ask_for_holders(call: Call, command: Command, given: Mapping[str, Any]) -> Form:
    """For a command that needs --user or --group and got neither."""
    if call.door != "chat":
        raise InvalidInput(Text("Say who, with --user NAME or --group NAME.", "请用 --user 或 --group 指定对象。"))
    return replace(await command.form(call, given), text=Text("Choose a user or a group.", "请选择用户或用户组。"))


async def shared(call: Call, resource: Resource, level: Level, user: Sequence[str], group: Sequence[str]) -> Text:
    """Gives all these grants or none, and names who has them."""
    holders = await grants.find_holders(call.db, user, group)
    async with call.db.transaction() as tx:
        for holder in holders:
            await grants.grant(tx, resource, holder, level)
    return joined((holder.name for holder in holders), ", ", "、")


async def unshared(call: Call, resource: Resource, name: str, user: Sequence[str], group: Sequence[str]) -> Text:
    """Takes back all these grants or none, and says so."""
    holders = await grants.find_holders(call.db, user, group)
    async with call.db.transaction() as tx:
        for holder in holders:
            if not await grants.revoke(tx, resource, holder):
                raise NotFound(
                    Text(
                        f"“{name}” is not shared with {holder.name} by name. /{resource.kind} show lists who has it.",
                        f"“{name}”并未直接共享给 {holder.name}。可用 /{resource.kind} show 查看共享对象。",
                    )
                )
    names = joined((holder.name for holder in holders), ", ", "、")
    return Text(f"“{name}” is no longer shared with {names.en}.", f"已取消 {names.zh} 对“{name}”的共享。")


@dataclass(frozen=True)
class Page:
    """The part of a long list to show. The chat pages; a program gets everything unless it names a page."""

    rows: slice
    buttons: Sequence[Button]

    @property
    def size(self) -> int:
        return int(self.rows.stop - self.rows.start)

    @classmethod
    def of(cls, call: Call, number: int | None, total: int, line: str) -> "Page":
        if number is None and call.door != "chat":
            return cls(slice(0, total), ())
        last = max(1, math.ceil(total / PAGE_SIZE))
        # An old card's button may name a page that has since gone. A program reads until a page is empty.
        number = min(number or 1, last) if call.door == "chat" else number or 1
        buttons = [
            Button(Text(f"Page {other} of {last}", f"第 {other} 页（共 {last} 页）"), f"{line} --page {other}")
            for other in (number - 1, number + 1)
            if 1 <= other <= last
        ]
        return cls(slice((number - 1) * PAGE_SIZE, number * PAGE_SIZE), buttons)
