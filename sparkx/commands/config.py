"""/config: agents, models, MCP servers and connectors as one YAML file."""

import asyncio
from typing import Annotated

from sparkx.commands.call import Call
from sparkx.commands.common import NAME
from sparkx.commands.events import AskFiles, Button, Result, Row, Table
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask
from sparkx.commands.registry import Noun
from sparkx.commands.saving import Overwrite, save, wrote
from sparkx.commands.server_paths import one_file, require_shell_for
from sparkx.core.text import Text, counted, joined
from sparkx.operations import config, config_file
from sparkx.operations.config import SECTIONS, Change
from sparkx.operations.config_section import Work

commands = Noun("config", Text("Move the configuration as YAML", "以 YAML 迁移配置"), "file-cog")

File = Annotated[str | None, Ask(Text("File", "文件"), in_form=False)]

_APPLY = Text("Apply a file", "应用文件")
_NO_KEYS = Text("Stored keys are left out.", "已保存的密钥不会导出。")
_NEW_MODELS = Text(
    "New models were not tried. Enter any key with /model set, then use /model test.",
    "新模型尚未测试。如需密钥请用 /model set 输入，再用 /model test 测试。",
)
_UNTRIED = Text(
    "A service that is new or points elsewhere is not searched until you enter its key and test it with /kb reconnect.",
    "新增或指向有变的外部服务暂不参与检索，请用 /kb reconnect 输入密钥并测试。",
)


@commands.verb("list", Text("Count what an export holds", "查看可导出的内容"), role="admin", changes=False)
async def list_sections(call: Call) -> Result:
    data = await config.exported(await _work(call))
    counts = {key: len(data[key]) for key in SECTIONS}
    return Result(
        "",
        counts,
        commands.summary,
        tables=[Table([], [Row([SECTIONS[key].label, str(count)]) for key, count in counts.items()])],
        buttons=[Button(Text("Export", "导出"), "config export", "primary"), Button(_APPLY, "config apply")],
    )


@commands.verb(
    "export", Text("Export the configuration, without secrets", "导出配置（不含密钥）"), role="admin", changes=False
)
async def export(call: Call, file: File = None, *, yes: Overwrite = False) -> Result:
    require_shell_for(call, file)
    text = await asyncio.to_thread(config_file.as_text, await config.exported(await _work(call)))
    if not file:
        # The shell's output is the file alone, so that it can be redirected.
        return Result("", {"yaml": text}, "" if call.door == "shell" else "sparkx.yaml", body=text)
    path = await save(file, text.encode(), overwrite=yes)
    return Result(joined([wrote(path), _NO_KEYS]), {"file": path}, tone="success")


@commands.verb("apply", Text("Apply a configuration file", "应用配置文件"), role="admin")
async def apply(
    call: Call,
    file: File = None,
    *,
    dry_run: Annotated[bool, Ask(Text("Only say what would change", "只列出将发生的改动"))] = False,
) -> Result | AskFiles:
    if (path := one_file(call, file)) is None:
        return AskFiles(
            Text("Choose a YAML file made by /config export.", "请选择 /config export 导出的 YAML 文件。"), call.line
        )
    data = await asyncio.to_thread(config_file.read, path)
    changes = await config.apply(await _work(call), data, dry_run=dry_run)
    listed = [
        {"section": each.section, "name": each.name, "new": each.applied.is_new, "changed": list(each.applied.changed)}
        for each in changes
    ]
    columns = [Text("Kind", "类型"), NAME, Text("Changes", "改动")]
    return Result(
        _summary(changes, dry_run),
        {"dry_run": dry_run, "changes": listed},
        tone="plain" if dry_run else "success",
        tables=[Table(columns, [_row(each, dry_run) for each in changes])] if changes else [],
    )


async def _work(call: Call) -> Work:
    return Work(call.services, call.db, await call.scope(), by_operator=call.door == "shell")


def _summary(changes: list[Change], dry_run: bool) -> Text:
    count = len(changes)
    if not changes:
        return Text("Everything is already as the file says.", "当前配置已与文件一致。")
    if dry_run:
        return Text(f"Nothing was saved. It would make {counted(count, 'change')}.", f"尚未保存。将有 {count} 项改动。")
    adds_models = any(each.section == "models" and each.applied.is_new for each in changes)
    advice = [*[_NEW_MODELS] * adds_models, *[_UNTRIED] * any(each.applied.awaits_trial for each in changes)]
    return joined([Text(f"Made {counted(count, 'change')}.", f"已完成 {count} 项改动。"), *advice])


def _row(change: Change, dry_run: bool) -> Row:
    parts: list[Text | str] = [*[Text("New", "新建")] * change.applied.is_new, *change.applied.changed]
    trial = Button(Text("Connect", "连接"), command_line("kb reconnect", change.name))
    cells: list[Text | str] = [SECTIONS[change.section].label, change.name, joined(parts, ", ", "、")]
    return Row(cells, [trial] * (change.applied.awaits_trial and not dry_run))
