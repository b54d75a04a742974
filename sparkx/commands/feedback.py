"""/feedback: the questions that were disliked or found no answer, by topic."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from sparkx.commands.call import Call
from sparkx.commands.common import Page, PageNumber, one_line
from sparkx.commands.events import Button, Result, Row, Table
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask
from sparkx.commands.registry import Noun
from sparkx.conversations import feedback
from sparkx.conversations.feedback import MOST_MISSES, Miss, MissKind
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text, counted, joined
from sparkx.evaluation.topics import local_embedder, topics_of

commands = Noun("feedback", Text("Disliked and unanswered questions", "被点踩和未答出的问题"), "thumbs-down")

_MOST_DAYS = 3660
_SHOWN_IN_TOPIC = 5
_COMMENTS_SHOWN = 3
_DISLIKED, _UNANSWERED = Text("Disliked", "被点踩"), Text("Unanswered", "未答出")
_KINDS = {"all": Text("Both", "全部"), "disliked": _DISLIKED, "unanswered": _UNANSWERED}
_COLUMNS = (Text("Question", "问题"), _DISLIKED, _UNANSWERED, Text("Comments", "评论"))

Days = Annotated[int, Ask(Text("Days", "天数"))]
Kind = Annotated[MissKind, Ask(Text("Which questions", "问题类型"), labels=_KINDS)]


@dataclass(frozen=True)
class _Group:
    """Each of `questions` is all the times that one question was asked, and the commonest is first."""

    words: Sequence[str]
    questions: Sequence[Sequence[Miss]]

    @property
    def misses(self) -> list[Miss]:
        return [miss for asked in self.questions for miss in asked]


@commands.verb("", commands.summary, role="editor", changes=False)
async def show_feedback(
    call: Call,
    *,
    days: Days = 30,
    kind: Kind = "all",
    topic: Annotated[int | None, Ask(Text("Topic number", "主题编号"), in_form=False)] = None,
    page: PageNumber | None = None,
) -> Result:
    missed = await feedback.misses(call.db, await call.scope(), checked_days(days), kind)
    groups = list(enumerate(await _grouped(call, missed), 1))
    if topic is not None and topic > len(groups):
        raise InvalidInput(Text(f"There is no topic {topic}. See /feedback.", f"没有主题 {topic}。请查看 /feedback。"))
    paged = Page.of(call, page, len(groups), command_line("feedback", days=days, kind=kind))
    shown = [groups[topic - 1]] if topic else groups[paged.rows]
    buttons = [*(() if topic else paged.buttons), *_other_views(days, kind)]
    collect = command_line("eval collect", days=days, kind=kind)
    return Result(
        _summary(missed, len(groups)),
        {"days": days, **_counts(missed), "topics": [_as_data(number, group) for number, group in shown]},
        Text(f"Feedback, last {counted(days, 'day')}", f"最近 {days} 天的反馈"),
        tables=[
            _table(number, group, None if topic else command_line("feedback", days=days, kind=kind, topic=number))
            for number, group in shown
        ],
        buttons=[*[Button(Text("Make a test set", "生成测试集"), collect, "primary")] * bool(missed), *buttons],
    )


def checked_days(days: int) -> int:
    if days > _MOST_DAYS:
        raise InvalidInput(Text(f"--days can be {_MOST_DAYS} at most.", f"--days 最大为 {_MOST_DAYS}。"))
    return days


async def _grouped(call: Call, missed: Sequence[Miss]) -> list[_Group]:
    """The topic asked about most comes first. Questions that were asked once and are like no other come last."""
    repeats: dict[str, list[Miss]] = {}
    for miss in missed:
        repeats.setdefault(" ".join(miss.question.casefold().split()), []).append(miss)
    asked = sorted(repeats.values(), key=len, reverse=True)
    embedder = await local_embedder(call.services.models) if len(asked) > 1 else None
    topics = await topics_of([each[0].question for each in asked], embedder)
    groups = [_Group(topic.words, [asked[n] for n in topic.members]) for topic in topics]
    shared = sorted((group for group in groups if len(group.misses) > 1), key=lambda group: -len(group.misses))
    lone = [group.misses for group in groups if len(group.misses) == 1]
    return [*shared, _Group((), lone)] if lone else shared


def _counts(missed: Sequence[Miss]) -> dict[str, int]:
    disliked, unanswered = sum(miss.disliked for miss in missed), sum(miss.unanswered for miss in missed)
    return {"count": len(missed), "disliked": disliked, "unanswered": unanswered}


def _summary(missed: Sequence[Miss], topics: int) -> Text:
    if not missed:
        return Text("No such questions in this time.", "这段时间内没有这类问题。")
    count, disliked, unanswered = _counts(missed).values()
    summary = Text(
        f"{counted(count, 'question')} in {counted(topics, 'group')}: "
        f"{disliked:,} disliked, {unanswered:,} unanswered.",
        f"共 {count} 个问题，分为 {topics} 组：{disliked} 个被点踩，{unanswered} 个未答出。",
    )
    capped = Text("Only the latest are counted.", "只统计了最近的问题。")
    return joined([summary, capped]) if count == MOST_MISSES else summary


def _comments(asked: Sequence[Miss]) -> list[str]:
    return list(dict.fromkeys(miss.comment for miss in asked if miss.comment))


def _as_data(number: int, group: _Group) -> dict[str, Any]:
    questions = [{"question": q[0].question, **_counts(q), "comments": _comments(q)} for q in group.questions]
    return {"topic": number, "words": list(group.words), **_counts(group.misses), "questions": questions}


def _table(number: int, group: _Group, whole_line: str | None) -> Table:
    """With `whole_line`, a long topic is cut short and that line shows the rest."""
    rows = [_row(asked) for asked in group.questions[: _SHOWN_IN_TOPIC if whole_line else None]]
    if whole_line and (more := len(group.questions) - len(rows)):
        button = Button(Text("Show all", "显示全部"), whole_line)
        rows.append(Row([Text(f"And {more:,} more", f"还有 {more} 个"), "", "", ""], [button]))
    name, count = joined(group.words, ", ", "、") if group.words else Text("Other", "其他"), len(group.misses)
    return Table(
        _COLUMNS, rows, Text(f"{number}. {name.en} ({count:,})", f"{number}. {name.zh}（{count}）"), listed=True
    )


def _row(asked: Sequence[Miss]) -> Row:
    question, counts = asked[0].question, _counts(asked)
    buttons = [
        Button(Text("Search", "检索"), command_line("search", question)),
        Button(Text("Add an answer", "添加问答对"), command_line("qa add", question=question)),
    ]
    comments = " ".join(f"“{one_line(comment)}”" for comment in _comments(asked)[:_COMMENTS_SHOWN])
    times = [str(counts[kind] or "") for kind in ("disliked", "unanswered")]
    return Row([one_line(question), *times, comments], buttons)


def _other_views(days: int, kind: MissKind) -> list[Button]:
    kinds = [Button(_KINDS[each], command_line("feedback", days=days, kind=each)) for each in _KINDS if each != kind]
    periods = [
        Button(Text(f"Last {span} days", f"最近 {span} 天"), command_line("feedback", days=span, kind=kind))
        for span in (7, 30, 90)
        if span != days
    ]
    return [*kinds, *periods]
