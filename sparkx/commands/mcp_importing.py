"""/mcp import: the servers of an mcpServers file."""

import asyncio
from collections.abc import AsyncGenerator
from pathlib import Path
from typing import Annotated, Any

from sparkx.commands.call import Call
from sparkx.commands.common import NAME, STATUS
from sparkx.commands.events import CommandEvent, Field, Form, Result, Row, Table, Tone
from sparkx.commands.mcp import commands, open_button, server_data, status_of, tone_of
from sparkx.commands.mcp_changing import CONNECTING
from sparkx.commands.parameters import Ask
from sparkx.commands.server_paths import require_shell_for
from sparkx.core.errors import InvalidInput, SparkXError
from sparkx.core.text import Text, counted, joined
from sparkx.ingest.fetch.limits import file_too_large
from sparkx.ingest.parsers.decoding import decode_text
from sparkx.tools.mcp import importing, store

_LARGEST_MB = 5
_JSON = Text("mcpServers JSON", "mcpServers JSON")
_PASTE = Text(
    "Paste the JSON of Claude Desktop, Cursor or VS Code, or send /mcp import with the file attached.",
    "请粘贴 Claude Desktop、Cursor 或 VS Code 的 JSON 配置，或在发送 /mcp import 时附上文件。",
)
_USE_THE_FORM = Text(
    "Send /mcp import alone, and paste the JSON into its form. That keeps its keys out of the history.",
    "请单独发送 /mcp import，再把 JSON 粘贴到表单中，这样密钥不会留在历史记录里。",
)
_PRESENT = Text("Left as it is: there is one of this name already.", "已有同名服务，保持不变。")


@commands.verb("import", Text("Add the servers of an mcpServers file", "从 mcpServers 文件导入服务"), role="admin")
async def import_servers(
    call: Call,
    file: Annotated[str | None, Ask(Text("File", "文件"), rest=True, in_form=False)] = None,
    *,
    text: Annotated[str, Ask(_JSON, secret=True)] = "",
) -> AsyncGenerator[CommandEvent, None]:
    paths = [each.path for each in call.attachments]
    if file and "{" in file and call.door != "shell":
        raise InvalidInput(_USE_THE_FORM)
    if file and not any(file == each.name for each in call.attachments):
        require_shell_for(call, file)
        paths = [Path(file)]
    if not (paths or text):
        if call.door == "shell":
            raise InvalidInput(Text("Name the file: mcp import FILE.", "请给出文件：mcp import FILE。"))
        yield Form(commands.verbs["import"].summary, "mcp import", [Field("text", _JSON, "lines", True)], _PASTE)
        return
    entries = await asyncio.to_thread(_entries, paths, text)
    yield CONNECTING
    outcomes = await asyncio.gather(*(_take(call, name, entry) for name, entry in entries.items()))
    rows, servers = [row for row, _ in outcomes], [data for _, data in outcomes]
    added, tones = sum(each["outcome"] == "added" for each in servers), {row.tone for row in rows}
    tone: Tone = "error" if "error" in tones else "warning" if "warning" in tones else "success"
    yield Result(
        Text(f"Added {added} of {counted(len(rows), 'server')}.", f"共 {len(rows)} 个服务，已添加 {added} 个。"),
        {"servers": servers},
        tone=tone,
        tables=[Table([NAME, STATUS], rows)],
    )


def _entries(paths: list[Path], text: str) -> dict[str, Any]:
    if len(paths) > 1:
        raise InvalidInput(Text("Attach one file at a time.", "每次请只上传一个文件。"))
    if not paths:
        return importing.entries_in(text)
    try:
        with paths[0].expanduser().open("rb") as file:
            data = file.read(_LARGEST_MB * 2**20 + 1)
    except OSError as error:
        raise InvalidInput(
            Text(
                f"{paths[0]}: {error.strerror}. Check the path.", f"无法访问 {paths[0]}：{error.strerror}。请检查路径。"
            )
        ) from None
    if len(data) > _LARGEST_MB * 2**20:
        raise file_too_large(_LARGEST_MB)
    return importing.entries_in(decode_text(data))


async def _take(call: Call, name: str, entry: object) -> tuple[Row, dict[str, Any]]:
    if present := await store.named(call.db, name):
        return Row([name, _PRESENT], [open_button(present)]), {"name": name, "outcome": "present"}
    try:
        draft, unset = importing.draft_of(name, entry, call.services.secrets, by_operator=call.door == "shell")
        server = await draft.save(call.db)
    except SparkXError as error:
        refusal = joined([Text("Not added.", "未添加。"), error.message])
        return Row([name, refusal], tone="error"), {"name": name, "outcome": "refused", "problem": str(error)}
    health = await call.services.tools.mcp.check(server, is_patient=True)
    status, names = status_of(server, health), ", ".join(unset)
    if unset:
        missing = Text(f"No value for {names}: give it with /mcp set.", f"{names} 没有取值，请用 /mcp set 补充。")
        status = joined([missing, status])
    row = Row([name, status], [open_button(server)], "warning" if unset else tone_of(server, health))
    return row, server_data(call, server, health) | {"outcome": "added", "unset": unset}
