"""/eval run, runs and report."""

import re
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing
from dataclasses import asdict
from typing import Annotated

from sparkx.agents.settings import DEFAULT_AGENT
from sparkx.agents.store import usable
from sparkx.commands.agent_labels import SETTINGS
from sparkx.commands.agent_settings import changes_from
from sparkx.commands.call import Call
from sparkx.commands.common import Page, PageNumber, one_line
from sparkx.commands.eval import (
    CASES,
    EDIT,
    QUESTION,
    RIGHT_DOCUMENTS,
    RUN,
    SetName,
    commands,
    documents_of,
    model_labelled,
    question_of,
)
from sparkx.commands.eval_figures import (
    assignments,
    configuration_name,
    cost_question,
    effort_rows,
    errors_note,
    figures_table,
    measure_name,
)
from sparkx.commands.events import Button, CommandEvent, Progress, Result, Row, Table, Words
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.core.errors import InvalidInput, NotFound
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, counted, joined
from sparkx.evaluation import cases, runs, sets
from sparkx.evaluation.cases import Case
from sparkx.evaluation.figures import Failure, Figures, failure_of, figures_of
from sparkx.evaluation.labels import DocumentNames
from sparkx.evaluation.measuring import Configuration, Outcome
from sparkx.evaluation.runs import Run, Runner
from sparkx.evaluation.sets import EvalSet
from sparkx.knowledge import documents

SETTINGS_HINT = Text(
    "An agent, a flow or research; settings such as mode=keyword; or both",
    "智能体、流程或 research，mode=keyword 这样的设置，或两者都写",
)
Answers = Annotated[bool, Ask(Text("Judge the answers too, not only the search", "同时评估回答，而不只是检索"))]
Limit = Annotated[int, Ask(Text("At most this many cases", "最多运行的用例数"))]

_BEFORE_A_SETTING = re.compile(r"(?:^|[\s,，]+)(?=[A-Za-z][\w-]*=)")
_FOUND_SHOWN = 3
_FAILURES: dict[Failure, Text] = {
    "error": Text("Error", "出错"),
    "not found": Text("No right document found", "未找到正确文档"),
    "not refused": Text("Answered, but should be refused", "应当拒答却作了回答"),
    "refused": Text("Refused, but has an answer", "有答案却拒答"),
    "wrong call": Text("The expected call was not made", "未发出预期的调用"),
    "wrong answer": Text("The answer lacks the right one", "回答不含正确答案"),
    "unsupported": Text("A sentence has no support", "有句子缺少来源支持"),
    "partly found": Text("Some right documents missed", "部分正确文档未找到"),
}


@commands.verb("run", Text("Run a test set and score it", "运行测试集并评分"), role="editor")
async def run(
    call: Call,
    name: SetName,
    settings: Annotated[Sequence[str], Ask(Text("Settings", "设置"), SETTINGS_HINT)] = (),
    *,
    answers: Answers = False,
    limit: Limit | None = None,
    yes: Yes = False,
) -> AsyncGenerator[CommandEvent, None]:
    scope = await call.scope()
    chosen = await sets.get(call.db, scope, name)
    configuration = await configuration_from(call, chosen, " ".join(settings))
    runner = await Runner.of(call.services, scope, chosen, [configuration], judges_answers=answers, limit=limit)
    if not yes and (calls := await runner.paid_calls()):
        yield call.confirm(cost_question(calls))
        return
    async with aclosing(runner.steps()) as steps:
        async for done in steps:
            yield progress_of(done, len(runner.cases))
    yield await report(call, chosen.name, runner.runs[0].id)


@commands.verb("runs", Text("List a test set's runs", "列出测试集的运行记录"), role="editor", changes=False)
async def list_runs(call: Call, name: SetName, *, page: PageNumber | None = None) -> Result:
    scope = await call.scope()
    chosen = await sets.get(call.db, scope, name)
    held, stored = await cases.of_set(call.db, scope, chosen), await runs.of_set(call.db, chosen)
    paged = Page.of(call, page, len(stored), command_line("eval runs", chosen.name))
    listed = [
        (each, figures_of([outcome for _, outcome in await runs.results(call.db, each, held)]))
        for each in stored[paged.rows]
    ]
    columns: list[Words] = ["#", Text("Time", "时间"), Text("Settings", "设置"), CASES, Text("Result", "结果")]
    return Result(
        joined(model_labelled(held)) if stored else Text("It has not been run yet.", "还没有运行过。"),
        {"name": chosen.name, "runs": [_run_data(*each) for each in listed]},
        Text(f"Runs of “{chosen.name}”", f"“{chosen.name}”的运行记录"),
        tables=[Table(columns, [_run_row(chosen, *each) for each in listed])] if listed else [],
        buttons=[*paged.buttons, Button(RUN, command_line("eval run", chosen.name), "primary")],
    )


@commands.verb(
    "report", Text("Show a run's figures and failures", "查看某次运行的指标和失败用例"), role="editor", changes=False
)
async def report(
    call: Call,
    name: SetName,
    run: Annotated[
        int | None, Ask(Text("Run number", "运行编号"), Text("Empty for the latest", "留空为最近一次"))
    ] = None,
    *,
    page: PageNumber | None = None,
) -> Result:
    scope = await call.scope()
    chosen = await sets.get(call.db, scope, name)
    stored = next((each for each in await runs.of_set(call.db, chosen) if run in (None, each.id)), None)
    if stored is None:
        raise NotFound(Text("There is no such run. /eval runs lists them.", "没有这次运行。可用 /eval runs 查看。"))
    held = await cases.of_set(call.db, scope, chosen)
    results = await runs.results(call.db, stored, held)
    figures = figures_of([outcome for _, outcome in results])
    failed = [(case, outcome, failure) for case, outcome in results if (failure := failure_of(outcome))]
    paged = Page.of(call, page, len(failed), command_line("eval report", chosen.name, stored.id))
    found_ids = {each for _, outcome, _ in failed[paged.rows] for each in outcome.found}
    names = {each.id: each.name for each in await documents.by_ids(call.db, scope, list(found_ids))}
    shown = [(c, o, failure, [names[n] for n in o.found if n in names]) for c, o, failure in failed[paged.rows]]
    known = await DocumentNames.within(call.db, chosen.searched(scope))
    failures = [
        case.as_data() | {"failure": failure, "found": found, "error": outcome.error and outcome.error.en}
        for case, outcome, failure, found in shown
    ]
    return Result(
        _summary(stored, held, [case for case, _ in results], figures, known),
        {"name": chosen.name, **_run_data(stored, figures), "failures": failures},
        Text(f"“{chosen.name}”, run {stored.id}", f"“{chosen.name}”· 运行 {stored.id}"),
        "error" if figures.errors == figures.cases > 0 else "warning" if figures.errors else "plain",
        [
            *[figures_table(figures, stored.k)] * bool(figures.means),
            Table([], effort_rows([figures], Text("Latency p50 / p95", "耗时中位数 / 95 分位"))),
            *[_failure_table(chosen, stored, len(failed), shown)] * bool(shown),
        ],
        buttons=[*paged.buttons, *_next_steps(chosen, stored)],
    )


async def configuration_from(call: Call, chosen: EvalSet, text: str) -> Configuration:
    """An agent's name, settings as key=value, or the name and then settings. Without a name, the set's agent."""
    agent, *pairs = _BEFORE_A_SETTING.split(text.replace("＝", "=").strip())
    typed = {key.lower().replace("-", "_"): value for key, _, value in (pair.partition("=") for pair in pairs)}
    if unknown := next((key for key in typed if key not in SETTINGS), None):
        missing = Text(f"There is no setting “{unknown}”.", f"没有“{unknown}”这项设置。")
        listing = Text("/agent show lists the settings.", "可用 /agent show 查看设置。")
        raise InvalidInput(joined([missing, did_you_mean(unknown, SETTINGS, listing)]))
    chat_models = [record.name for record in await call.services.models.store.all() if record.kind == "chat"]
    found = await usable(call.db, call.principal, agent or chosen.agent_name)
    return Configuration(found.name, found.settings, is_flow=found.is_flow).changed(changes_from(typed, chat_models))


def progress_of(done: int, total: int) -> Progress:
    return Progress(Text(f"Case {done + 1:,} of {total:,}", f"正在运行第 {done + 1}/{total} 个用例"), done, total)


def _summary(stored: Run, held: Sequence[Case], ran: Sequence[Case], figures: Figures, known: DocumentNames) -> Text:
    what = Text("Judged the answers to", "评估") if stored.judges_answers else Text("Searched", "检索")
    by = configuration_name(stored.agent, stored.changes)
    sentences = [
        Text(
            f"{what.en} {len(ran):,} of {counted(len(held), 'case')} with “{by}”.",
            f"用“{by}”{what.zh}了 {len(held)} 个用例中的 {len(ran)} 个。",
        )
    ]
    if not stored.finished:
        sentences.append(Text("The run was stopped, or is still going.", "本次运行已中止，或仍在进行。"))
    if not stored.judges_answers and any(not case.grades for case in held):
        sentences.append(
            Text(
                "Cases with no right document need --answers.",
                "没有正确文档的用例只在“同时评估回答”（--answers）时运行。",
            )
        )
    if lost := len({name for case in ran for name in case.grades} - known.names):
        sentences.append(
            Text(f"Right documents that do not exist here: {lost:,}.", f"有 {lost} 个正确文档在这里不存在。")
        )
    return joined([*sentences, *errors_note(figures.errors), *model_labelled(ran)])


def _failure_table(
    chosen: EvalSet, stored: Run, total: int, shown: Sequence[tuple[Case, Outcome, Failure, Sequence[str]]]
) -> Table:
    rows = []
    for case, outcome, failure, found in shown:
        buttons = [
            Button(Text("Search", "检索"), _search_line(chosen, stored, case)),
            Button(EDIT, command_line("eval edit", chosen.name, case.id)),
        ]
        first = one_line(", ".join(found[:_FOUND_SHOWN]))
        cells = [question_of(case), documents_of(case), first, outcome.error or _FAILURES[failure]]
        rows.append(Row(cells, buttons, "error" if outcome.error else "plain"))
    columns = [QUESTION, RIGHT_DOCUMENTS, Text("Found first", "排在最前"), Text("What went wrong", "问题所在")]
    return Table(columns, rows, Text(counted(total, "failure"), f"{total} 个失败用例"), listed=True)


def _search_line(chosen: EvalSet, stored: Run, case: Case) -> str:
    options = {name: stored.settings[name] for name in ("mode", "top_k", "rerank") if name in stored.changes}
    agent = None if stored.agent == DEFAULT_AGENT else stored.agent
    return command_line("search", case.question, kb=chosen.kbs, agent=agent, **options)


def _next_steps(chosen: EvalSet, stored: Run) -> list[Button]:
    again = command_line("eval run", chosen.name, stored.agent, *assignments(stored.changes), answers=True)
    return [
        *[Button(Text("Judge the answers too", "同时评估回答"), again)] * (not stored.judges_answers),
        Button(Text("Compare", "对比"), command_line("eval compare", chosen.name)),
        Button(Text("Tune", "调优"), command_line("eval tune", chosen.name)),
        Button(Text("Past runs", "运行记录"), command_line("eval runs", chosen.name)),
    ]


def _run_data(stored: Run, figures: Figures) -> Mapping[str, object]:
    about = {
        name: getattr(stored, name) for name in ("agent", "changes", "settings", "judges_answers", "k", "finished")
    }
    return {"run": stored.id, "at": stored.created_at.isoformat(), **about, **asdict(figures)}


def _run_row(chosen: EvalSet, stored: Run, figures: Figures) -> Row:
    means = [(name, figures.means[name]) for name in ("ndcg", "answer_match") if name in figures.means]
    result = joined((joined([measure_name(name, stored.k), f"{mean:.3f}"], zh=" ") for name, mean in means), ", ", "，")
    size: Words = f"{figures.cases:,}"
    if not stored.finished:
        size = Text(f"{size} (unfinished)", f"{size}（未完成）")
    when, by = f"{stored.created_at.astimezone():%m-%d %H:%M}", configuration_name(stored.agent, stored.changes)
    report_line = command_line("eval report", chosen.name, stored.id)
    return Row([str(stored.id), when, by, size, result], [Button(Text("Report", "报告"), report_line)])
