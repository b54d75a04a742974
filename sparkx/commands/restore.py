"""restore: fill an empty install from a backup."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

from sparkx.commands.call import Call
from sparkx.commands.events import CommandEvent, Progress, Result
from sparkx.commands.maintenance import LongWork, conninfo_of, require_alone
from sparkx.commands.parameters import Ask
from sparkx.commands.registry import Noun
from sparkx.commands.server_paths import path_on_server
from sparkx.core.errors import DiskFull, InvalidInput
from sparkx.core.text import Text, counted, joined
from sparkx.knowledge import spaces
from sparkx.storage.backup import restoring

commands = Noun("restore", Text("Fill an empty install from a backup", "从备份恢复到空的安装"), "archive-restore")

_SHARED_BUCKET = Text(
    "The bucket held files already. If another install still uses it, do not start this one, since each would delete "
    "files that the other needs: restore again with a bucket or prefix of its own in SPARKX_S3_URL.",
    "存储桶中原本已有文件。若另一个安装仍在使用它，请勿启动此安装，否则双方会删除对方所需的文件："
    "请在 SPARKX_S3_URL 中改用独立的存储桶或前缀，重新恢复。",
)
_NO_ROOM_FOR_INDEX = Text(
    "The database's disk has no room for the vector index. Search is slower until you make room, and it is built.",
    "数据库的磁盘空间不足，无法建立向量索引。释放空间后会自动建立，在此之前检索较慢。",
)


@commands.verb("", commands.summary, role="admin", doors=("shell",))
async def restore(
    call: Call,
    file: Annotated[str, Ask(Text("File", "文件"))],
    *,
    lost_key: Annotated[bool, Ask(Text("Go on without the backup's secret key", "在没有加密密钥时继续"))] = False,
) -> AsyncGenerator[CommandEvent, None]:
    services, path = call.services, path_on_server(call, file)
    await require_alone(call)
    try:
        if not (path and path.is_file()):
            raise InvalidInput(Text(f"There is no file {file}. Check the path.", f"文件 {file} 不存在，请检查路径。"))
        work = LongWork(
            lambda advance: restoring.restore(
                conninfo_of(call), path, services.settings, services.blobs, lost_key=lost_key, advance=advance
            )
        )
        async with aclosing(work.progress(Text("Restoring", "正在恢复"), 2 * path.stat().st_size)) as steps:
            async for step in steps:
                yield step
    except OSError as error:
        place = error.filename or file
        raise InvalidInput(
            Text(
                f"Cannot use {place}: {error.strerror}. Check it, then restore again.",
                f"无法使用 {place}：{error.strerror}。请检查后重新恢复。",
            )
        ) from None
    yield Progress(Text("Building the vector index", "正在建立向量索引"))
    warnings = _warnings(work.result)
    try:
        await spaces.build_graphs(call.db)
    except DiskFull:
        warnings.append(_NO_ROOM_FOR_INDEX)
    yield _report(work.result, warnings)


def _warnings(restored: restoring.Restored) -> list[Text]:
    count, tables = restored.missing_originals, ", ".join(restored.passed_over)
    missing = Text(
        f"It lacks {counted(count, 'original file')}; their documents are still searched. Run `sparkx doctor`.",
        f"缺少 {count} 个原始文件，相应文档仍可检索。请运行 `sparkx doctor`。",
    )
    foreign = Text(f"Tables that are not SparkX's were left out: {tables}.", f"已跳过不属于 SparkX 的表：{tables}。")
    return [*[missing] * bool(count), *[foreign] * bool(tables), *[_SHARED_BUCKET] * restored.bucket_was_used]


def _report(restored: restoring.Restored, warnings: list[Text]) -> Result:
    moment = f"{restored.manifest.made_at:%Y-%m-%d %H:%M %Z}"
    done = Text(
        f"Restored the backup of {moment}: the database and {counted(restored.originals, 'original file')}. "
        "Start SparkX, and log in as before.",
        f"已恢复 {moment} 的备份：数据库和 {restored.originals} 个原始文件。启动 SparkX 后即可照常登录。",
    )
    data = {name: value for name, value in vars(restored).items() if name != "manifest"}
    return Result(
        joined([done, *warnings]),
        {"made_at": restored.manifest.made_at.isoformat(), **data},
        tone="warning" if warnings else "success",
    )
