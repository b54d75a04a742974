"""/eval compare and tune."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from typing import Annotated

from sparkx.access.grants import Level
from sparkx.agents.store import usable
from sparkx.commands.call import Call
from sparkx.commands.eval import AgentName, SetName, commands, model_labelled
from sparkx.commands.eval_figures import (
    assignments,
    comparison_chart,
    comparison_data,
    comparison_tables,
    configuration_name,
    cost_question,
    errors_note,
    verdict_of,
)
from sparkx.commands.eval_running import SETTINGS_HINT, Answers, Limit, configuration_from, progress_of
from sparkx.commands.events import Button, CommandEvent, Progress, Result, Words
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.core.text import Text, counted, joined
from sparkx.evaluation import sets
from sparkx.evaluation.figures import Comparison
from sparkx.evaluation.runs import Runner
from sparkx.evaluation.tuning import Tuner

_TUNING_SIDES = (Text("Now", "当前"), Text("Tuned", "调优后"))
_SECOND_HINT = Text("Empty to compare the first with the set's agent", "留空则将前者与测试集的智能体对比")


@commands.verb("compare", Text("Compare two configurations on a test set", "在测试集上对比两种配置"), role="editor")
async def compare(
    call: Call,
    name: SetName,
    first: Annotated[str, Ask(Text("A configuration", "配置"), SETTINGS_HINT)],
    second: Annotated[str | None, Ask(Text("Another", "另一种配置"), _SECOND_HINT)] = None,
    *,
    answers: Answers = False,
    limit: Limit | None = None,
    yes: Yes = False,
) -> AsyncGenerator[CommandEvent, None]:
    scope = await call.scope()
    chosen = await sets.get(call.db, scope, name)
    sides = [await configuration_from(call, chosen, text) for text in ((first, second) if second else ("", first))]
    runner = await Runner.of(call.services, scope, chosen, sides, judges_answers=answers, limit=limit)
    if not yes and (calls := await runner.paid_calls()):
        yield call.confirm(cost_question(calls))
        return
    async with aclosing(runner.steps()) as steps:
        async for done in steps:
            yield progress_of(done, len(runner.cases))
    a, b = (configuration_name(side.agent, side.changes) for side in sides)
    count, comparison = len(runner.cases), await runner.comparison()
    what = Text(
        f"A is “{a}” and B is “{b}”, on {counted(count, 'case')}.", f"A 为“{a}”，B 为“{b}”，共 {count} 个用例。"
    )
    sentences = [what, verdict_of(comparison, runner.bench.k, Text("B", "B "))]
    title = Text(f"Comparison on “{chosen.name}”", f"“{chosen.name}”上的对比")
    yield _comparison_card(runner, comparison, title, sentences, ("A", "B"))


@commands.verb("tune", Text("Search for better fusion settings", "寻找更好的融合设置"), role="editor")
async def tune(
    call: Call,
    name: SetName,
    *,
    agent: AgentName | None = None,
    seed: Annotated[int, Ask(Text("Seed of the split", "划分用的随机种子"), least=0, in_form=False)] = 0,
    yes: Yes = False,
) -> AsyncGenerator[CommandEvent, None]:
    scope = await call.scope()
    chosen = await sets.get(call.db, scope, name)
    present = await configuration_from(call, replace(chosen, agent=agent or chosen.agent), "")
    whole = await Runner.of(call.services, scope, chosen, [present], judges_answers=False)
    tuner = Tuner(whole.bench, whole.cases, present, seed)
    if not yes and (calls := await tuner.paid_calls()):
        yield call.confirm(cost_question(calls))
        return
    async with aclosing(tuner.steps()) as steps:
        async for done in steps:
            yield Progress(Text("Trying settings", "正在尝试不同设置"), done, tuner.total)
    yield await _tuning_card(call, tuner, chosen.name, present.agent)


async def _tuning_card(call: Call, tuner: Tuner, name: str, agent: str) -> Result:
    title, tuned, held = Text(f"Tuning on “{name}”", f"“{name}”上的调优"), len(tuner.tuning), len(tuner.held_out)
    data = {"name": name, "agent": agent, "changes": tuner.best, "tuning_cases": tuned, "held_out_cases": held}
    tried = Text(
        f"Tried {tuner.tried} settings on {tuned:,} cases.", f"在 {tuned} 个用例上尝试了 {tuner.tried} 组设置。"
    )
    if tuner.check is None:
        keep = Text("None beat the present ones, so keep those.", "没有一组胜过当前设置，保持不变即可。")
        return Result(joined([tried, keep, *model_labelled(tuner.tuning)]), data | {"verdict": "unchanged"}, title)
    comparison, best = await tuner.check.comparison(), assignments(tuner.best)
    found = Text(
        f"The best was {' '.join(best)}. The figures are from the other {held:,} cases.",
        f"最好的是 {' '.join(best)}。以下指标来自其余 {held} 个用例。",
    )
    verdict = verdict_of(comparison, tuner.check.bench.k, Text("It", "它"))
    is_gain, line = comparison.verdict == "better", command_line("agent set", agent, *best, yes=True)
    may_edit = (await usable(call.db, call.principal, agent)).level >= Level.EDITOR
    advice = Text("There is no good reason to change.", "没有充分理由更改设置。")
    if is_gain:
        advice = Text(f"Whoever edits the agent can apply it with /{line}", f"可编辑该智能体的人可用 /{line} 应用。")
    said = [tried, found, verdict, *[advice] * (not is_gain or call.door != "chat" or not may_edit)]
    card = _comparison_card(tuner.check, comparison, title, said, _TUNING_SIDES)
    label = Text(f"Apply to “{agent}”", f"应用到“{agent}”") if is_gain else Text("Apply anyway", "仍然应用")
    offered = may_edit and comparison.verdict != "worse"
    buttons = [*[Button(label, line, "primary" if is_gain else "plain")] * offered, *card.buttons]
    return replace(card, data={**card.data, **data, "apply": line}, buttons=buttons)


def _comparison_card(
    runner: Runner, comparison: Comparison, title: Text, sentences: Sequence[Text], sides: Sequence[Words]
) -> Result:
    name, k, errors = runner.bench.set.name, runner.bench.k, comparison.before.errors + comparison.after.errors
    reports = [
        Button(joined([Text("Failures", "失败用例"), side], ": ", "："), command_line("eval report", name, run.id))
        for side, run in zip(sides, runner.runs, strict=True)
    ]
    return Result(
        joined([*sentences, *errors_note(errors), *model_labelled(runner.cases)]),
        {"name": name, "k": k, "runs": [{"run": run.id} for run in runner.runs], **comparison_data(comparison)},
        title,
        "error" if not comparison.differences else "warning" if errors else "plain",
        comparison_tables(comparison, k, sides),
        buttons=reports,
        chart=comparison_chart(comparison, k, sides),
    )
