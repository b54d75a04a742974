"""/sample import and export."""

import asyncio
from collections.abc import AsyncGenerator

from sparkx.agents import store as agents
from sparkx.agents.samples import portable, store
from sparkx.commands.agent import EditableAgent
from sparkx.commands.call import Call
from sparkx.commands.events import AskFiles, Button, CommandEvent, Progress, Result
from sparkx.commands.line import command_line
from sparkx.commands.sample import commands, embedding, switched_off
from sparkx.commands.saving import Overwrite, save
from sparkx.commands.server_paths import require_shell_for
from sparkx.commands.table_files import CSV_ENCODING, File, given_table, in_reply
from sparkx.core.text import Text, counted, joined

_CHOOSE_FILE = Text(
    "Choose one CSV, xlsx or JSON Lines file with the columns question and answer.",
    "请选择一个含“问题”和“答案”列的 CSV、xlsx 或 JSON Lines 文件。",
)


@commands.verb("import", Text("Import samples from a table", "从表格导入样例"), role="member")
async def import_samples(
    call: Call, agent: EditableAgent, file: File | None = None
) -> AsyncGenerator[CommandEvent, None]:
    chosen = await agents.editable(call.db, call.principal, agent)
    if not call.attachments and not file:
        yield AskFiles(_CHOOSE_FILE, call.line)
        return
    yield Progress(Text("Reading the samples", "正在读取样例"))
    rows = await given_table(call, file, portable.COLUMNS, _CHOOSE_FILE)
    checked, scope = await asyncio.to_thread(portable.checked_rows, rows), await call.scope()
    async with call.db.transaction() as tx:
        added = await portable.merge(tx, scope, chosen.id, checked)
    async for progress in embedding(call, chosen):
        yield progress
    updated = len(checked) - added
    done = [Text(f"Imported {counted(added, 'new sample')}.", f"已导入 {added} 个新样例。")]
    done += [Text(f"Updated {updated:,} that the agent had.", f"已更新 {updated} 个已有样例。")] * bool(updated)
    yield Result(
        joined([*done, *switched_off(chosen)]),
        {"added": added, "updated": updated},
        tone="success",
        buttons=[Button(Text("List the samples", "查看样例"), command_line("sample list", chosen.name))],
    )


@commands.verb("export", Text("Export samples as CSV", "把样例导出为 CSV"), role="member", changes=False)
async def export(call: Call, agent: EditableAgent, file: File | None = None, *, yes: Overwrite = False) -> Result:
    require_shell_for(call, file)
    chosen = await agents.editable(call.db, call.principal, agent)
    held = await store.readable(call.db, await call.scope(), chosen.id)
    text = portable.as_table(held)
    if not file:
        return in_reply(f"{chosen.name}-samples.csv", text, {"total": len(held)})
    path = await save(file, text.encode(CSV_ENCODING), overwrite=yes)
    done = Text(f"Wrote {counted(len(held), 'sample')} to {path}.", f"已把 {len(held)} 个样例写入 {path}。")
    return Result(done, {"total": len(held), "file": path}, tone="success")
