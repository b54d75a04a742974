"""/run export: a report as Markdown, HTML or docx."""

from pathlib import Path
from typing import Annotated, get_args

from sparkx.commands.call import Call
from sparkx.commands.events import Download, Result
from sparkx.commands.parameters import Ask
from sparkx.commands.run import RunId, commands
from sparkx.commands.saving import Overwrite, save, wrote
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text
from sparkx.runs import store
from sparkx.workflows.research.files import Format, report_of

_ONLY_IN_A_SHELL = Text("Only the shell writes files. Leave the file out.", "只有命令行可以写入文件。请去掉文件名。")
_NO_SUCH_FORMAT = Text(
    "End the file's name in .md, .html or .docx, or give --format.",
    "文件名须以 .md、.html 或 .docx 结尾，或用 --format 指定格式。",
)


@commands.verb(
    "export", Text("Save a run's report with its sources", "保存运行的报告及来源"), role="member", changes=False
)
async def export(
    call: Call,
    run_id: RunId,
    file: Annotated[str, Ask(Text("File", "文件"), in_form=False)] = "",
    *,
    format: Annotated[Format | None, Ask(Text("Format", "格式"))] = None,
    yes: Overwrite = False,
) -> Result:
    if file and call.door != "shell":
        raise InvalidInput(_ONLY_IN_A_SHELL)
    run, suffix = await store.get(call.db, call.principal, run_id), Path(file).suffix.lower()
    chosen: Format | None = format or next((each for each in get_args(Format) if (suffix or ".md") == f".{each}"), None)
    if not chosen:
        raise InvalidInput(_NO_SUCH_FORMAT)
    report = await report_of(call.db, call.principal, run, chosen)
    if call.door == "shell":
        path = await save(file or report.name, report.content, overwrite=yes)
        return Result(wrote(path), {"file": path}, tone="success")
    address = f"{'/chat' if call.door == 'chat' else '/api/v1'}/runs/{run.id}/report?format={chosen}"
    return Result(report.name, {"address": address}, download=Download(address))
