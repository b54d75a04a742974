"""/eval intent."""

import asyncio
from collections import Counter
from collections.abc import AsyncGenerator, Sequence
from dataclasses import asdict
from functools import partial

from sparkx.agents import store as agents
from sparkx.agents.intents import files, reach
from sparkx.agents.intents.fitting import Fitted
from sparkx.commands.agent import AgentName
from sparkx.commands.call import Call
from sparkx.commands.eval import commands
from sparkx.commands.events import Bar, Chart, CommandEvent, Matrix, Result, Row, Table, Words
from sparkx.commands.intent import INTENT, LEARNING, fitted_for
from sparkx.commands.intent_files import FileName, read_given
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text, counted, joined
from sparkx.evaluation import intents as evaluation
from sparkx.evaluation.intents import Judged, Report

_CHARTED = 12
_MIX_UPS_LISTED = 20
_QUESTIONS = Text("Questions", "问题数")
_RIGHT_INTENT = Text("Right intent", "正确意图")
_TAKEN_FOR = Text("Taken for", "判断为")
_STATED = Text("Stated probability", "给出的概率")
_RIGHT = Text("Share that was right", "实际正确率")
_NO_EXAMPLES = Text(
    "The intents have no examples to test on. Add some with /intent add, or give a file.",
    "这些意图还没有可供测试的示例。请用 /intent add 添加，或提供文件。",
)
_NO_KNOWN_LABEL = Text(
    "No label in the file is one of the agent's intents. /intent lists their names.",
    "文件中没有任何 label 是该智能体的意图。可用 /intent 查看意图名称。",
)


@commands.verb("intent", Text("Measure an agent's intents", "评估智能体的意图识别"), role="member", changes=False)
async def measure(call: Call, agent: AgentName, *, file: FileName = None) -> AsyncGenerator[CommandEvent, None]:
    chosen = await agents.editable(call.db, call.principal, agent)
    rows = await read_given(call, file, partial(files.questions_in, needs_label=True))
    yield LEARNING
    fitted = await fitted_for(call, chosen)
    if rows:
        judged = await _judged(fitted, rows)
    else:
        judged = await asyncio.to_thread(evaluation.cross_validated, fitted.examples, fitted.intents)
    shown = {None, *(each.name for each in await reach.listed_for(call.db, await call.scope(), fitted.intents))}
    judged = [each for each in judged if each.truth in shown and each.guesses[0] in shown]
    if not any(each.truth for each in judged):
        raise InvalidInput(_NO_KNOWN_LABEL if rows else _NO_EXAMPLES)
    yield await asyncio.to_thread(_card, chosen.name, judged, from_file=bool(rows))


async def _judged(fitted: Fitted, rows: Sequence[files.Labelled]) -> list[Judged]:
    names = {intent.key: intent.name for intent in fitted.intents}
    pairs = zip(rows, await fitted.read([row.text for row in rows]), strict=True)
    return [Judged.of(names.get(row.label.casefold()), reading, fitted.intents) for row, reading in pairs]


def _card(agent: str, judged: Sequence[Judged], *, from_file: bool) -> Result:
    report, counts = evaluation.report(judged), evaluation.confusion(judged)
    source = (
        Text(f"On {counted(len(judged), 'question')} from the file.", f"基于文件中的 {len(judged)} 个问题。")
        if from_file
        else Text(f"Cross-validated on {counted(len(judged), 'example')}.", f"基于 {len(judged)} 条示例的交叉验证。")
    )
    top = Text(
        f"Top-1 is {report.top_1:.1%} and top-3 {report.top_3:.1%}.",
        f"首选准确率 {report.top_1:.1%}，前三准确率 {report.top_3:.1%}。",
    )
    cells = [{"intent": truth, "taken_for": best, "questions": count} for (truth, best), count in counts.most_common()]
    bars = [
        Bar(f"{band.low:.0%}–{band.high:.0%}", [band.stated, band.right], f"{band.stated:.0%} / {band.right:.0%}")
        for band in report.calibration
    ]
    return Result(
        joined([source, top]),
        {"agent": agent, "cross_validated": not from_file, **asdict(report), "confusion": cells},
        Text(f"Intents of “{agent}”, measured", f"“{agent}”的意图评估"),
        tables=[table for table in (_summary(report), *_details(report, counts)) if table.rows],
        chart=Chart([_STATED, _RIGHT], bars, grouped=True),
        matrix=_matrix(counts),
    )


def _summary(report: Report) -> Table:
    pairs: list[tuple[Words, float | None]] = [
        (Text("Decided without a model", "无需模型即可判断"), report.confident),
        (Text("Right, of those", "其中判断正确"), report.confident_right),
        (Text("Calibration error", "校准误差"), report.calibration_error),
    ]
    if outside := report.outside:
        label = Text(f"Wrongly decided, of {outside:,} with no intent", f"{outside} 个无对应意图的问题中被误判")
        pairs.append((label, report.outside_confident))
    return Table([], [Row([label, _percent(share)]) for label, share in pairs])


def _details(report: Report, counts: Counter[tuple[str, str]]) -> list[Table]:
    nodes = [Row([n.name, f"{n.questions:,}", _percent(n.precision), _percent(n.recall)]) for n in report.nodes]
    mix_ups = [Row([truth, best, f"{count:,}"]) for (truth, best), count in counts.most_common() if truth != best]
    bands = [
        Row([f"{band.low:.0%}–{band.high:.0%}", f"{band.questions:,}", _percent(band.stated), _percent(band.right)])
        for band in report.calibration
    ]
    columns = [INTENT, _QUESTIONS, Text("Precision", "精确率"), Text("Recall", "召回率")]
    commonest = Text("Commonest mix-ups", "最常见的混淆")
    return [
        Table(columns, nodes, Text("Each node", "各节点"), folded=len(nodes) > _CHARTED),
        Table([_RIGHT_INTENT, _TAKEN_FOR, _QUESTIONS], mix_ups[:_MIX_UPS_LISTED], commonest, folded=True),
        Table([Text("Range", "区间"), _QUESTIONS, _STATED, _RIGHT], bands, Text("Calibration", "校准"), folded=True),
    ]


def _matrix(counts: Counter[tuple[str, str]]) -> Matrix:
    """Where there are too many intents to draw, those of the commonest mix-ups."""
    pairs = sorted(counts, key=lambda pair: (pair[0] == pair[1], -counts[pair], pair))
    names = list(dict.fromkeys(name for pair in pairs for name in pair))
    drawn = names[:_CHARTED] if len(names) > _CHARTED else sorted(names)
    caption = [Text("Each row is the right intent, and each column the guess.", "每行是正确意图，每列是判断结果。")]
    if len(names) > _CHARTED:
        caption.append(
            Text(
                f"These are the {_CHARTED} most confused of {len(names)}.",
                f"共 {len(names)} 个意图，这里是最易混淆的 {_CHARTED} 个。",
            )
        )
    return Matrix(drawn, [[counts[truth, best] for best in drawn] for truth in drawn], joined(caption))


def _percent(share: float | None) -> str:
    return "–" if share is None else f"{share:.1%}"
