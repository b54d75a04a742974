"""The figures of runs and comparisons, as people read them."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

from sparkx.commands.agent_settings import spelled
from sparkx.commands.events import Bar, Chart, Row, Table, Tone, Words
from sparkx.core.text import Text, counted, joined, money
from sparkx.core.tracing import duration
from sparkx.evaluation.figures import Comparison, Figures
from sparkx.evaluation.metrics import FEWEST_DIFFERING, Difference

MEASURE = Text("Measure", "指标")

_ANSWER_MEASURES = {
    "task_success": Text("Task success", "任务成功"),
    "answer_match": Text("Answer match", "答案匹配"),
    "right_tool": Text("Right tool", "工具正确"),
    "right_arguments": Text("Right arguments", "参数正确"),
    "citation_support": Text("Citation support", "引用有据"),
    "refused_unanswerable": Text("Rightly refused", "正确拒答"),
    "refused_answerable": Text("Wrongly refused", "误拒答"),
}
_RANKING_MEASURES = {
    "hit": Text("Hit", "命中率"),
    "recall": Text("Recall", "召回率"),
    "mrr": Text("MRR", "平均倒数排名"),
    "ndcg": Text("nDCG", "排序质量"),
}
_MEANINGS = {
    "hit": Text("A right document was found", "找到了至少一个正确文档"),
    "recall": Text("Share of the right documents found", "找到的正确文档所占比例"),
    "mrr": Text("How early the first right one stands", "首个正确文档有多靠前"),
    "ndcg": Text("How well all the right ones are ranked", "全部正确文档的排序质量"),
    "answer_match": Text("The answer contains the right one", "回答包含正确答案"),
    "task_success": Text("All that the case expects was met", "满足了用例的全部要求"),
    "right_tool": Text("The expected tool was called", "调用了预期的工具"),
    "right_arguments": Text("It was given the expected arguments", "传入了预期的参数"),
    "citation_support": Text("Sentences that their sources bear out", "有来源支持的句子所占比例"),
    "refused_unanswerable": Text("Of the unanswerable questions", "在不可回答的问题中"),
    "refused_answerable": Text("Of the answerable ones; lower is better", "在可回答的问题中，越低越好"),
}
_VERDICTS = {
    "better": Text("Better", "更好"),
    "worse": Text("Worse", "更差"),
    "unclear": Text("Within noise", "误差范围内"),
}
_TOO_FEW = Text("Too few cases differ", "有差异的用例太少")
_TONES: dict[str, Tone] = {"better": "success", "worse": "warning", "unclear": "plain"}


def measure_name(measure: str, k: int) -> Words:
    return _ANSWER_MEASURES.get(measure) or joined([_RANKING_MEASURES[measure], f"@{k}"], "")


def assignments(changes: Mapping[str, Any]) -> list[str]:
    return [f"{name}={spelled(value) or 'none'}" for name, value in changes.items()]


def configuration_name(agent: str, changes: Mapping[str, Any]) -> str:
    return " ".join([agent, *assignments(changes)])


def cost_question(calls: Mapping[str, int]) -> Text:
    parts = (Text(f"{counted(n, 'call')} to {model}", f" {model} 约 {n} 次") for model, n in calls.items())
    listed = joined(parts, " and ", "、")
    return Text(
        f"This makes about {listed.en}, which may cost money. Go ahead?", f"将调用{listed.zh}，可能产生费用。继续吗？"
    )


def figures_table(figures: Figures, k: int) -> Table:
    rows = [
        Row([measure_name(name, k), f"{mean:.3f}", f"{figures.counts[name]:,}", _MEANINGS[name]])
        for name, mean in figures.means.items()
    ]
    return Table([MEASURE, Text("Value", "数值"), Text("Cases", "用例数"), Text("Meaning", "含义")], rows)


def effort_rows(sides: Sequence[Figures], latency: Text) -> list[Row]:
    """Time and money, with a cell for each side."""
    times = [" / ".join("—" if ms is None else duration(ms) for ms in (side.p50, side.p95)) for side in sides]
    rows = [
        Row([latency, *times]),
        Row([Text("Model calls", "模型调用"), *(f"{s.usage.model_calls:,}" for s in sides)]),
    ]
    if any(side.usage.model_calls for side in sides):
        tokens = (f"{side.usage.input_tokens:,} / {side.usage.output_tokens:,}" for side in sides)
        rows.append(Row([Text("Tokens in / out", "输入 / 输出词元"), *tokens]))
        rows.append(Row([Text("Cost", "费用"), *(money(side.usage.cost) for side in sides)]))
    return rows


def errors_note(count: int) -> list[Text]:
    note = Text(f"Left out of the figures after an error: {count:,}.", f"有 {count} 次因出错未计入指标。")
    return [note] * bool(count)


def comparison_tables(comparison: Comparison, k: int, sides: Sequence[Words]) -> list[Table]:
    rows = []
    for name, found in comparison.differences.items():
        verdict = comparison.verdict_on(name)
        cells: list[Words] = [f"{found.before:.3f}", f"{found.after:.3f}", f"{found.change:+.3f}", _interval(found)]
        said = _TOO_FEW if 0 < found.differing < FEWEST_DIFFERING else _VERDICTS[verdict]
        rows.append(Row([measure_name(name, k), *cells, said], tone=_TONES[verdict]))
    columns: list[Words] = [
        MEASURE,
        *sides,
        Text("Change", "变化"),
        Text("95% interval", "95% 置信区间"),
        Text("Verdict", "结论"),
    ]
    latency = Text("Latency p50 / p95, less embedding", "耗时中位数 / 95 分位（不含向量化）")
    effort = Table([Text("Effort", "开销"), *sides], effort_rows([comparison.before, comparison.after], latency))
    return [Table(columns, rows), effort] if rows else [effort]


def comparison_chart(comparison: Comparison, k: int, series: Sequence[Words]) -> Chart | None:
    bars = [
        Bar(measure_name(name, k), (found.before, found.after), f"{found.before:.2f} → {found.after:.2f}")
        for name, found in comparison.differences.items()
    ]
    return Chart(series, bars, grouped=True) if bars else None


def comparison_data(comparison: Comparison) -> dict[str, Any]:
    differences = {
        name: asdict(found) | {"change": found.change, "verdict": comparison.verdict_on(name)}
        for name, found in comparison.differences.items()
    }
    sides = {"before": asdict(comparison.before), "after": asdict(comparison.after)}
    return {"verdict": comparison.verdict, "differences": differences, **sides}


def verdict_of(comparison: Comparison, k: int, subject: Text) -> Text:
    """A sentence about `subject`, which is the side that comes after."""
    better, worse = (
        joined((measure_name(name, k) for name in comparison.deciding(way)), ", ", "、") for way in ("better", "worse")
    )
    if comparison.verdict == "mixed":
        return Text(
            f"{subject.en} is better on {better.en}, but worse on {worse.en}.",
            f"{subject.zh}在 {better.zh} 上更好，但在 {worse.zh} 上更差。",
        )
    if comparison.verdict != "unclear":
        way, where = _VERDICTS[comparison.verdict], better if better.en else worse
        return Text(
            f"{subject.en} is {way.en.lower()} on {where.en}, by more than noise.",
            f"{subject.zh}在 {where.zh} 上{way.zh}，差距超出了随机误差。",
        )
    if not comparison.differences:
        return Text("No case could be scored on both sides.", "没有两边都能评分的用例。")
    differing = max(found.differing for found in comparison.differences.values())
    if not differing:
        return Text("Both score the same on every case.", "两者在每个用例上的得分都相同。")
    few = Text(f"Only {counted(differing, 'case')} differed.", f"只有 {differing} 个用例的得分不同。")
    noise = Text(
        "The difference is within noise: this set cannot tell them apart.",
        "差距在随机误差范围内，此测试集无法区分两者。",
    )
    return joined([noise, few]) if differing < FEWEST_DIFFERING else noise


def _interval(found: Difference) -> Text:
    return Text(f"{found.low:+.3f} to {found.high:+.3f}", f"{found.low:+.3f} 至 {found.high:+.3f}")
