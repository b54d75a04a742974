"""The report. It is put together by rule, so that it can be given whatever has failed or run out."""

from collections.abc import Iterator, Sequence

from sparkx.agents.markup import as_block, as_text, shortened
from sparkx.core.text import Language, Text, counted, joined, say
from sparkx.workflows.research.researcher import Finding

DISAGREEING = Text("Where sources disagree", "来源不一致之处")
_PARTIAL = Text("**This report is partial.** Its last section says why.", "**本报告不完整。** 原因见最后一节。")
_QUOTED = Text("The closest sentences, which may not answer it:", "以下是最接近的原文，未必能回答此问题：")
_DISPUTED = Text("(Sources disagree. See below.)", "（来源不一致，见下文。）")
_NOTHING = Text("The sources have nothing on this.", "来源中没有找到相关内容。")


def written(
    question: str, summary: Sequence[str], findings: Sequence[Finding], problems: Sequence[str], language: Language
) -> str:
    """`problems` are those of the whole, beside each finding's own."""
    limits = [*(f"{as_text(each.question)} — {as_text(one)}" for each in findings for one in each.problems)]
    limits += map(as_text, problems)
    is_found = not all(each.is_empty for each in findings)
    sections = [
        (Text("Summary", "摘要"), [" ".join(summary)] * bool(summary)),
        (Text("Findings", "研究发现"), list(_findings(findings, language))),
        (DISAGREEING, list(_disagreements(findings))),
        (
            Text("What could not be found", "未能找到的内容"),
            _listed([as_text(e.question) for e in findings if e.is_empty]),
        ),
        (Text("Limits of this report", "本报告的局限"), [*_listed(limits), *_left_out(findings, language)]),
    ]
    parts = [f"## {as_text(shortened(question, 200))}", *[say(_PARTIAL, language)] * bool(limits)]
    parts += [say(_NOTHING, language)] * (not is_found and not limits)
    for title, blocks in sections:
        parts += [f"### {say(title, language)}", *blocks] if blocks else []
    return "\n\n".join(parts)


def _findings(findings: Sequence[Finding], language: Language) -> Iterator[str]:
    said: set[str] = set()
    for each in findings:
        if new := [claim for claim in each.claims if claim not in said]:
            remarks = [*[_DISPUTED] * bool(each.disagreements), *[_QUOTED] * each.is_quoted]
            yield from [say(joined([as_text(each.question), *remarks]), language), *_listed(new)]
        said.update(new)
        if each.code:
            yield say(Text("Computed in the sandbox, by this code:", "由以下代码在沙箱中计算："), language)
            yield from (as_block(each.code), as_block(each.printed))


def _disagreements(findings: Sequence[Finding]) -> Iterator[str]:
    by_sides = {frozenset(sides): (each, sides) for each in findings[::-1] for sides in each.disagreements}
    for finding, sides in reversed(by_sides.values()):
        yield from [as_text(finding.question), *_listed(sides)]


def _left_out(findings: Sequence[Finding], language: Language) -> list[str]:
    count = sum(each.dropped for each in findings)
    note = Text(
        f"Left out because no source bore them out: {counted(count, 'sentence')} by the model.",
        f"模型写的 {count} 句话因没有来源支持而被略去。",
    )
    return [say(note, language)] * bool(count)


def _listed(items: Sequence[str]) -> list[str]:
    return ["\n".join(f"- {each}" for each in items)] * bool(items)
