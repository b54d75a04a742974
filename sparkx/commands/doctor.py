"""/doctor: check every dependency and the stored data, and mend the indexes."""

import asyncio
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Annotated

from sparkx.access import audit
from sparkx.commands.call import Call
from sparkx.commands.events import Button, CommandEvent, Progress, Result, Row, Table, Tone
from sparkx.commands.parameters import Ask
from sparkx.commands.registry import Noun
from sparkx.commands.stand_in import StandIn
from sparkx.core.errors import SparkXError
from sparkx.core.settings import Settings
from sparkx.core.text import Language, Text, counted, joined, say
from sparkx.monitoring.doctor import dependencies, indexes, machine, stored_data
from sparkx.monitoring.doctor.findings import LABELS, Finding, State

commands = Noun("doctor", Text("Check the install and name each fix", "检查安装并给出修复方法"), "stethoscope")

_STATES: dict[State, tuple[Text, Tone]] = {
    "broken": (Text("Broken", "故障"), "error"),
    "warning": (Text("Warning", "警告"), "warning"),
    "ok": (Text("OK", "正常"), "plain"),
    "off": (Text("Off", "未启用"), "plain"),
}
_COLUMNS = [Text("Check", "检查项"), Text("State", "状态"), Text("Detail", "详情")]
_POLL_SECONDS = 0.3

Repair = Annotated[bool, Ask(Text("Rebuild the indexes that differ", "重建不一致的索引"))]


@commands.verb("", commands.summary, role="admin", changes=False)
async def doctor(call: Call, *, repair: Repair = False) -> AsyncGenerator[CommandEvent, None]:
    services = call.services
    if repair:
        async with aclosing(_repair(call)) as steps:
            async for progress in steps:
                yield progress
    yield Progress(Text("Trying each dependency", "正在检查各项依赖"))
    parts = await asyncio.gather(
        dependencies.examine_core(services), dependencies.examine_services(services), machine.examine(services.settings)
    )
    yield Progress(Text("Comparing the indexes and the files", "正在核对索引与文件"))
    data = [*await stored_data.examine_indexes(call.db), *await stored_data.examine_blobs(call.db, services.blobs)]
    yield _report([*parts[0], *parts[1], *parts[2], *data], call.language)


async def without_database(settings: Settings, error: SparkXError, language: Language) -> Result:
    """For the shell, when SparkX cannot start."""
    rest = Text("Models, tools and data are checked once this is mended.", "修复后才能检查模型、工具和数据。")
    return _report(
        [Finding("startup", "broken", joined([error.message, rest])), *await machine.examine(settings)], language
    )


async def _repair(call: Call) -> AsyncGenerator[Progress, None]:
    db, queued = call.db, []
    # The command only reads without --repair, and has to work on a full disk, so the registry does not record it.
    arguments = {"line": stored_data.REPAIR, "key": call.key and call.key.name}
    await audit.record(db, call.principal, door=call.door, action="doctor", arguments=arguments, outcome="ok")
    for base_id, name in await stored_data.indexed_bases(db):
        found = await indexes.compare(db, base_id)
        if found.has_wrong_postings or found.without_links:
            yield Progress(Text(f"Rebuilding the keyword index of {name}", f"正在重建 {name} 的关键词索引"))
            await indexes.rebuild_keywords(db, base_id)
        if found.wrong_vectors or found.awaiting_vectors:
            queued += await indexes.mend_vectors(db, base_id)
    async with StandIn(call) as stand_in:
        if queued and not await stand_in.find_worker():
            return
        while left := await indexes.still_embedding(db, queued):
            yield Progress(Text("Making the missing vectors", "正在补齐向量"), len(queued) - left, len(queued))
            await asyncio.sleep(_POLL_SECONDS)


def _report(findings: Sequence[Finding], language: Language) -> Result:
    findings = sorted(findings, key=lambda each: (list(_STATES).index(each.state), list(LABELS).index(each.check)))
    broken = sum(each.state == "broken" for each in findings)
    verdict = Text(f"Found {counted(broken, 'fault')}.", f"发现 {broken} 处故障。")
    checks = [
        {"check": each.check, "name": each.name, "status": each.state, "detail": say(each.detail, language)}
        | {"command": each.command or None}
        for each in findings
    ]
    repairs = any(each.command for each in findings)
    return Result(
        verdict if broken else Text("Nothing is broken.", "未发现故障。"),
        {"ok": not broken, "checks": checks},
        title=Text("Doctor", "诊断"),
        tone="error" if broken else "success",
        tables=[Table(_COLUMNS, [*map(_row, findings)])],
        buttons=[Button(Text("Repair the indexes", "修复索引"), stored_data.REPAIR, "primary")] * repairs,
    )


def _row(finding: Finding) -> Row:
    state, tone = _STATES[finding.state]
    label = joined(filter(None, [LABELS[finding.check], finding.name]), " · ", " · ")
    return Row([label, state, finding.detail], tone=tone)
