"""backup: the whole install as one file."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

from sparkx.commands.call import Call
from sparkx.commands.events import CommandEvent, Result
from sparkx.commands.files_on_disk import absolute
from sparkx.commands.maintenance import LongWork, conninfo_of
from sparkx.commands.parameters import Ask
from sparkx.commands.project import size_label
from sparkx.commands.registry import Noun
from sparkx.commands.saving import Overwrite, place_for
from sparkx.core.errors import cannot_write
from sparkx.core.text import Text, counted, joined
from sparkx.storage.backup.taking import Taken, back_up

commands = Noun("backup", Text("Copy the whole install into one file", "将整个安装备份为一个文件"), "archive")

_WITH_KEY = Text(
    "It holds every document and conversation, and the secret key that opens the stored keys of models and services, "
    "so keep it private. --without-key leaves that key out.",
    "其中含有全部文档和对话，以及可解开模型与服务密钥的加密密钥，请妥善保管。加上 --without-key 可不包含该密钥。",
)
_WITHOUT_KEY = Text(
    "It holds every document and conversation, so keep it private. The secret key is left out: "
    "keep a copy elsewhere, since a restore asks for it.",
    "其中含有全部文档和对话，请妥善保管。加密密钥未包含在内：恢复时需要它，请另行保存。",
)


@commands.verb("", commands.summary, role="admin", doors=("shell",))
async def backup(
    call: Call,
    file: Annotated[str, Ask(Text("File", "文件"))],
    *,
    without_key: Annotated[bool, Ask(Text("Leave the secret key out", "不包含加密密钥"))] = False,
    yes: Overwrite = False,
) -> AsyncGenerator[CommandEvent, None]:
    services, path = call.services, place_for(file, overwrite=yes)
    try:
        work = LongWork(
            lambda advance: back_up(
                conninfo_of(call), path, services.blobs, services.secrets, with_key=not without_key, advance=advance
            )
        )
        async with aclosing(work.progress(Text("Backing up", "正在备份"))) as steps:
            async for step in steps:
                yield step
    except OSError as error:
        raise cannot_write(file, error) from None
    yield _report(str(absolute(file)), path.stat().st_size, work.result)


def _report(file: str, size: int, taken: Taken) -> Result:
    wrote = Text(
        f"Wrote {file} ({size_label(size)}): the database and {counted(taken.originals, 'original file')}.",
        f"已写入 {file}（{size_label(size)}）：数据库和 {taken.originals} 个原始文件。",
    )
    lost = Text(
        f"It lacks {counted(len(taken.lost), 'original file')} that this install has lost. Run `sparkx doctor`.",
        f"此安装中有 {len(taken.lost)} 个原始文件已丢失或损坏，未能备份。请运行 `sparkx doctor`。",
    )
    return Result(
        joined([wrote, _WITH_KEY if taken.has_key else _WITHOUT_KEY, *[lost] * bool(taken.lost)]),
        {"file": file, "bytes": size, **vars(taken)},
        tone="warning" if taken.lost else "success",
    )
