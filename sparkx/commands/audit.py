"""/audit: the log of administrative acts, approvals and exports."""

import asyncio
import json
from collections.abc import Mapping
from dataclasses import replace
from datetime import datetime, time
from typing import Annotated, Any, Literal

from sparkx.access import audit
from sparkx.access.audit import Act, Filter
from sparkx.commands.call import Call
from sparkx.commands.common import USER, Page, PageNumber, moment
from sparkx.commands.events import Button, Form, Result, Row, Table, Words
from sparkx.commands.files_on_disk import absolute
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask
from sparkx.commands.registry import Noun
from sparkx.commands.saving import Overwrite, new_file
from sparkx.commands.search_filters import first_day
from sparkx.commands.server_paths import require_shell_for
from sparkx.commands.table_files import CSV_ENCODING, File, in_reply
from sparkx.core.csv_cells import as_csv
from sparkx.core.errors import TooLarge
from sparkx.core.text import Text, counted, joined

commands = Noun("audit", Text("Who changed, approved or exported what", "谁更改、批准或导出了什么"), "scroll-text")

MOST_IN_A_REPLY = 20_000

_BATCH = 5000
_HEADER = ("id", "at", "user", "door", "action", "line", "details", "outcome")
_OUTCOME = Text("Outcome", "结果")
_DONE = Text("Done", "成功")
_OUTCOMES = {
    "ok": _DONE,
    "failed": Text("Failed", "失败"),
    "error": Text("Crashed", "出错"),
    "stopped": Text("Stopped", "已停止"),
    "forbidden": Text("Refused", "被拒绝"),
    "not_found": Text("Not found", "未找到"),
    "invalid_input": Text("Bad input", "输入有误"),
    "unreadable_file": Text("Bad file", "文件有误"),
    "conflict": Text("Conflict", "冲突"),
}
_DOORS = {
    "chat": Text("Chat", "聊天"),
    "shell": Text("Shell", "终端"),
    "api": Text("API", "API"),
    "sso": Text("Single sign-on", "单点登录"),
}
_DETAILS = {
    "files": Text("files", "文件"),
    "withheld": Text("also given", "另外提供了"),
    "groups": Text("groups", "用户组"),
    "key": Text("key", "密钥"),
    "tool": Text("tool", "工具"),
    "edited": Text("arguments edited", "参数已修改"),
}

Actor = Annotated[str, Ask(USER)]
Action = Annotated[
    str, Ask(Text("Action", "操作"), Text("Such as kb, kb share or export", "如 kb、kb share 或 export"))
]
Containing = Annotated[str, Ask(Text("Containing", "包含文字"))]
Outcome = Annotated[
    Literal["ok", "failed"], Ask(_OUTCOME, labels={"ok": _DONE, "failed": Text("Anything else", "未成功")})
]
After = Annotated[str, Ask(Text("From the day", "起始日期"), "2025-03-01")]
Before = Annotated[str, Ask(Text("Before the day", "早于此日期"), "2025-04-01")]


@commands.verb("list", Text("List the acts, newest first", "列出操作记录（最新在前）"), role="admin", changes=False)
async def list_acts(
    call: Call,
    *,
    user: Actor | None = None,
    action: Action | None = None,
    containing: Containing | None = None,
    outcome: Outcome | None = None,
    after: After | None = None,
    before: Before | None = None,
    page: PageNumber | None = None,
) -> Result:
    given = dict(user=user, action=action, containing=containing, outcome=outcome, after=after, before=before)  # noqa: C408
    wanted = _filter(given)
    total = await audit.count(call.db, wanted)
    shown = Page.of(call, page, total, command_line("audit list", **given))
    acts = await audit.newest(call.db, wanted, min(shown.size, MOST_IN_A_REPLY), offset=shown.rows.start)
    columns = [Text("When", "时间"), USER, Text("From", "入口"), Text("Act", "操作"), _OUTCOME]
    options = command_line("", **given)
    return Result(
        Text(counted(total, "act") + options, f"{total} 条记录{options}"),
        {"total": total, "acts": [_data(act) for act in acts]},
        Text("Audit log", "审计日志"),
        tables=[Table(columns, [_row(act) for act in acts])] if acts else [],
        buttons=[
            *shown.buttons,
            Button(Text("Filter", "筛选"), "audit filter"),
            *[Button(Text("Export as CSV", "导出为 CSV"), command_line("audit export", **given))] * bool(total),
        ],
    )


@commands.verb(
    "filter", Text("Choose which acts to list", "筛选操作记录"), role="admin", changes=False, doors=("chat",)
)
async def choose(call: Call) -> Form:
    return replace(await commands.verbs["list"].form(call, {}), title=commands.verbs["filter"].summary)


@commands.verb(
    "export",
    Text("Export the acts as CSV", "把操作记录导出为 CSV"),
    role="admin",
    changes=False,
    options=[each for each in commands.verbs["list"].parameters if each.name != "page"],
)
async def export(call: Call, file: File | None = None, *, yes: Overwrite = False, **given: str) -> Result:
    require_shell_for(call, file)
    wanted = _filter(given)
    if file:
        total, path = await _write(call, wanted, file, yes), str(absolute(file))
        done = Text(f"Wrote {counted(total, 'act')} to {path}.", f"已把 {total} 条记录写入 {path}。")
        return Result(done, {"total": total, "file": path}, tone="success")
    acts = await audit.newest(call.db, wanted, MOST_IN_A_REPLY + 1)
    if len(acts) > MOST_IN_A_REPLY:
        raise TooLarge(
            Text(
                f"That is over {MOST_IN_A_REPLY:,} acts. Narrow it with --after and --before, or run"
                " “sparkx audit export FILE” on the server.",
                f"记录超过 {MOST_IN_A_REPLY} 条。请用 --after 和 --before 缩小范围，或在服务器上运行"
                "“sparkx audit export FILE”。",
            )
        )
    return in_reply("audit.csv", as_csv([_HEADER, *map(_cells, acts)]), {"total": len(acts)})


async def _write(call: Call, wanted: Filter, location: str, overwrite: bool) -> int:
    total, last = 0, None
    with new_file(location, overwrite=overwrite) as file:
        file.write(as_csv([_HEADER]).encode(CSV_ENCODING))
        while acts := await audit.newest(call.db, wanted, _BATCH, below=last):
            await asyncio.to_thread(file.write, as_csv(map(_cells, acts)).encode())
            total, last = total + len(acts), acts[-1].id
    return total


def _filter(given: Mapping[str, str | None]) -> Filter:
    days, outcome = (given.get("after"), given.get("before")), given.get("outcome")
    after, before = (datetime.combine(first_day(day), time()).astimezone() if day else None for day in days)
    action = " ".join((given.get("action") or "").lstrip("/").split()) or None
    is_ok = outcome == "ok" if outcome else None
    return Filter(given.get("user"), action, given.get("containing"), is_ok, after, before)


def _data(act: Act) -> dict[str, Any]:
    at = act.at.astimezone().isoformat(timespec="seconds")
    values = (act.id, at, act.actor, act.door, act.action, act.line, act.details, act.outcome)
    return dict(zip(_HEADER, values, strict=True))


def _cells(act: Act) -> list[str]:
    details = json.dumps(act.details, ensure_ascii=False) if act.details else ""
    return [str(value) for value in (_data(act) | {"details": details}).values()]


def _row(act: Act) -> Row:
    details = [_detail(name, value) for name, value in act.details.items() if value is not False]
    when, what = moment(act.at), joined([act.line, *details], " · ", " · ")
    return Row(
        [when, act.actor, _DOORS.get(act.door, act.door), what, _OUTCOMES.get(act.outcome, act.outcome)],
        tone="plain" if act.outcome == "ok" else "warning",
    )


def _detail(name: str, value: object) -> Words:
    label, values = _DETAILS.get(name, name), value if isinstance(value, list) else [value]
    return label if value is True else joined([label, joined(map(str, values), ", ", "、")], ": ", "：")
