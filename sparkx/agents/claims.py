"""The sentences of a written answer, their markers, and which of them claim something."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from sparkx.agents.markers import WRITTEN_MARKER
from sparkx.core.sentences import sentence_spans

Kind = Literal["claim", "aside", "refusal"]

_CODE = re.compile(r"^[ \t]*(?P<fence>```|~~~).*?(?:^[ \t]*(?P=fence)|\Z)", re.MULTILINE | re.DOTALL)
_MARKER_OR_CODE = re.compile(rf"(?P<ticks>`+)[^`\n]+(?P=ticks)|(?P<marker>{WRITTEN_MARKER.pattern})(?!\(https?:)")
_LINE = re.compile(r"^[ \t>]*(?:(?:[-*+•]|\d{1,3}[.)])[ \t]+|\d{1,2}、|[(（]\d{1,2}[)）])?(?P<body>.*\S)", re.MULTILINE)
_TRAILING_MARKERS = re.compile(rf"[*_]*(?:{WRITTEN_MARKER.pattern})*")
_TABLE_RULE = re.compile(r"\s*\|?(?:\s*:?-+:?\s*\|)+")
_ENDING = re.compile(r"[\s|]*\Z|[.。!！;；]+[\s|]*\Z")
_LINK_TARGET = re.compile(r"\]\([^\s()]*\)")

_SOURCES = r"(?:sources?|documents?|documentation|context|passages?|materials?|texts?|excerpts?|information)"
_TELL = (
    r"(?:say|said|mention|cover|contain|specif|provid|stat|includ|address|indicat|giv|answer|discuss|describ|offer|list"
    r"|explain|tell|found|available|ha[sv]e? (?:any|enough|information|details))"
)
_CHINESE_SOURCES = r"(?:资料|来源|文档|材料|文件|上下文|文本|原文|文中|信息|内容|知识库)"
_REFUSAL = re.compile(
    rf"""
    \b{_SOURCES}(?:\ (?:provided|given|available|above|here|I\ have|you\ \w+))?
        \ (?:(?:do|does|did)(?:\ not|n['’]t)\ (?:\w+ly\ |(?:seem|appear)\ to\ )?{_TELL}
        | (?:says?|contains?|gives?|makes?|provides?|ha[sv]e?)\ no(?:thing)?\b | (?:is|are)\ silent)
    | \b(?:none\ of|nothing\ in)\ (?:\w+\ ){{1,2}}{_SOURCES}
    | (?:\bnot|n['’]t)\ (?:be\ )?(?:\w+ly\ )?(?:{_TELL}|determined)\w*\ (?:in|by|from)\ (?:\w+\ ){{1,4}}?{_SOURCES}
    | \bI(?:\ am|['’]m)?\ (?:do\ not|don['’]t|cannot|can\ not|can['’]t|could\ not|couldn['’]t|did\ not|didn['’]t
        |(?:was\ )?(?:unable|not\ able)\ to)\ (?:know|find|answer|see|have|tell|say|determine|provide|locate|help)
    | \bI\ (?:found|have|see)\ no(?:thing)?\b
    | \b(?:no|not\ enough|insufficient)\ (?:\w+\ )?(?:information|mention|details)
        \ (?:about|on|of|in|to|regarding|is|was)\b
    | {_CHINESE_SOURCES}[中里内]?[，,]?[并均都也还尚]*(?:没有?|未能?|不)(?:明确|直接|具体|详细)?
        (?:提及|提到|涉及|涵盖|覆盖|说明|给出|找到|记载|(?:包含|提供|关于|有关)[^，。]*(?:信息|内容|答案|说明|数据)|相关)
    | (?:无法|不能|不足以)(?:(?:从|根据|在)[^，。]{{0,12}})?(?:回答|作答|得知) | 我(?:不知道|不清楚|无法|没有?找到)
    | (?:根据|从)[^，。]{{0,8}}{_CHINESE_SOURCES}[中里]?[，,]?无法
    | (?:没有?|未能?)(?:找到|查到)[^，。]*(?:相关|信息|资料|答案)
    | (?:没有|暂无)(?:相关|足够的?)(?:信息|资料|内容)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_CONTRAST = re.compile(
    r"[,;]\s*(?:but|however|though|although|only that)\b|[，；]\s*(?:但是?|不过|然而|[只仅]提到)", re.I
)
_ASIDE = re.compile(
    r"""
    \#{1,6}\ .* | .*[:：?？][*_"”)）]* | (?:\*\*|__)[^*\d.。]+(?:\*\*|__) | `[^`]+`
    | (?:(?:I\ )?hope\ th|let\ me\ know|feel\ free|if\ you\ (?:have|need)\ (?:any|more|further|other)|(?:I['’]m\ )?sorry
        |thank|you['’]re\ welcome|here\ (?:is|are)\ (?:a|the|what)|I\ (?:can|could|would|recommend|suggest|apologi)
        |(?:please|you\ (?:may|might|could)(?:\ want\ to)?)\ (?:ask|check|consult|contact|provide|refer|rephrase|try)
        |for\ (?:more|further)\ (?:details|information)|希望|如[有需][^，]{0,8}(?:问题|疑问|帮助|信息)|如果您|很?抱歉
        |对不起|谢谢|不客气|以下是|建议您?(?:咨询|联系|查阅|参考|提供)|请(?:提供|咨询|联系|补充|告诉))\D*
    | (?:yes|no|sure|certainly|of\ course|ok(?:ay)?|hello|hi|是的?|不是|对|好的|当然|可以|不可以|不行|[你您]好)\W*
    | (?:sources?|references?|来源|参考资料)[:：\W]*
    """,
    re.VERBOSE | re.IGNORECASE,
)
_ATTRIBUTION = re.compile(
    rf"\b(?:according to|based on|as (?:stated|described) in) (?:\w+ ){{0,3}}?{_SOURCES}\b(?: \d+| provided)?"
    rf"|\b(?:the )?sources?(?: \d+)? (?:says?|states?)\b|(?:根据|依据|据)[^，。]{{0,6}}{_CHINESE_SOURCES}\d*(?:显示)?",
    re.I,
)


@dataclass(frozen=True, slots=True)
class Statement:
    """`written` stands at `start` in the answer. `said` is what it asserts, without markers and markup."""

    start: int
    written: str
    said: str
    cited: tuple[int, ...]
    kind: Kind

    def citing(self, sources: Sequence[int]) -> str:
        """As written, with just these markers. Right ones stay in place, and new ones replace the last wrong one."""
        added = "".join(f"[{n}]" for n in sources if n not in self.cited)
        markers = _markers(self.written)
        text = self.written
        for marker in reversed(markers):
            if _number(marker) not in sources:
                space = marker[0].partition("[")[0]
                is_followed = text.startswith("[", marker.end())
                text = text[: marker.start()] + (space + added if added or is_followed else "") + text[marker.end() :]
                added = ""
        if not added:
            return text
        end = next(_ENDING.finditer(text)).start()
        space = " " if text[end - 1 : end].isascii() and not text[:end].endswith("]") else ""
        return f"{text[:end]}{space}{added}{text[end:]}"


def statements_of(answer: str) -> list[Statement]:
    """In order. Code blocks and the heads of tables are left out."""
    prose = _CODE.sub(lambda code: re.sub(".", " ", code[0]), answer)
    return [_statement(start, answer[start:end]) for start, end in _spans(prose)]


def _spans(prose: str) -> Iterator[tuple[int, int]]:
    for line in _LINE.finditer(prose):
        body, start = line["body"], line.start("body")
        if body.startswith(("|", "#")):
            if not _TABLE_RULE.match(body) and not _TABLE_RULE.match(prose, line.end()):
                yield start, line.end()
            continue
        # Blanked, so that a marker after the full stop neither hides the stop nor opens the next sentence.
        blanked = _MARKER_OR_CODE.sub(lambda each: (" " if each["marker"] else "X") * len(each[0]), body)
        ends = [_past_markers(body, end) for _, end in sentence_spans(blanked)][:-1]
        for begin, end in zip([0, *ends], [*ends, len(body)], strict=True):
            if sentence := body[begin:end].lstrip():
                yield start + end - len(sentence), start + end


def _past_markers(line: str, position: int) -> int:
    trailing = _TRAILING_MARKERS.match(line, position)
    return trailing.end() if trailing and "[" in trailing[0] else position


def _statement(start: int, written: str) -> Statement:
    cited = tuple(dict.fromkeys(map(_number, _markers(written))))
    bare = _MARKER_OR_CODE.sub(lambda each: "" if each["marker"] else each[0], written).strip()
    kind: Kind = "aside" if _ASIDE.fullmatch(bare) else "claim"
    if _REFUSAL.search(bare):
        # "The sources name no date, but the fee is 20" still claims the fee.
        bare = " ".join(part for part in _CONTRAST.split(bare) if not _REFUSAL.search(part)).strip()
        kind = "claim" if bare and not _ASIDE.fullmatch(bare) else "refusal"
    said = re.sub(r"[*`]", "", _ATTRIBUTION.sub("", _LINK_TARGET.sub("]", bare)))
    return Statement(start, written, said, cited, kind)


def _markers(text: str) -> list[re.Match[str]]:
    return [each for each in _MARKER_OR_CODE.finditer(text) if each["marker"]]


def _number(marker: re.Match[str]) -> int:
    return int(marker[0].strip(" \t[]"))
