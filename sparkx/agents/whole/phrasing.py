"""Telling, from its words alone, whether a question may be about whole documents.

Each pattern spans the whole question, so one that merely holds such a word does not match.
"""

import re
import unicodedata
from dataclasses import dataclass
from typing import Literal

Kind = Literal["summary", "comparison", "catalogue"]

_LONGEST_QUESTION = 400

_NOUN = (
    r"(?:doc(?:ument)?|file|pdf|attachment|upload|paper|article|report|contract|agreement|manual|handbook|guide"
    r"|presentation|deck|slide|spreadsheet|proposal|memo|book|text|version|spec(?:ification)?)s?|polic(?:y|ies)"
)
_NOUN_ZH = "文档|文件|附件|资料|材料|文章|论文|报告|合同|协议|手册|指南|方案|制度|说明书|表格|版本|书|pdf|ppt"
_ANY_NOUN = re.compile(rf"(?:\b(?:{_NOUN})|{_NOUN_ZH})$", re.IGNORECASE)

# The repeats before `$` are possessive, or a long run of such words would take exponential time.
_COURTESY = re.compile(
    r"^(?:(?:hi|hello|ok(?:ay)?|now|so|then|also|please|kindly|just|briefly|quickly|(?:can|could|would|will) you"
    r"|i(?: want| need| would like|'d like)(?: you)? to|help me(?: to)?|tell me)\b[ ,]*"
    r"|(?:你好|您好|请问|请你?|麻烦你?|能不能|能否|可以|你能|能|帮我|帮忙|给我|为我|我想知道|告诉我|那么|再|简单地?|简要地?|详细地?"
    r"|大致|分别|用[^ ,]{1,6}?(?:句话|段话|字|文)|用一句话|一句话)[ ,]*)+"
    r"|(?:[ ,]+(?:please|for me|thanks|thank you)|[ ,]*(?:谢谢|好吗|可以吗|吗|呢|吧|啊|呀)|[ .?!。…:])++$",
    re.IGNORECASE,
)
# How the answer should look, or what it should dwell on. The model is given the whole question.
_MANNER = re.compile(
    r"(?:,? (?:briefly|for me|side by side|in (?:brief|short|detail|full|english|chinese|plain \w+|simple \w+)"
    r"|(?:in|as|into|with|using) (?:[\w-]+ ){0,3}(?:words?|sentences?|lines?|paragraphs?|bullets?|points?|table|list)"
    r"|(?:in terms of|with respect to|focusing on|with a focus on) .+"
    r"|and (?:list|tell me|show|highlight|give me) .+)"
    r"|,(?:用|不超过|控制在|重点|列出|并|以|分|\d+ ?字).*)++$",
    re.IGNORECASE,
)

_PAPERS = r"(?:documents|docs|files)"
_HERE = r"(?:here|there|available|indexed|uploaded|stored|loaded)"
_PLACE = r"(?: (?:in|inside|under) (?P<subject>.+))?"
_PAPERS_ZH = "(?:文档|文件|资料)"
_PLACE_ZH = (
    "(?:现在|目前|当前)?(?:你们?|我们?|这里|这儿|(?P<subject>.+?))??(?:里面?|中|下)? ?"
    "(?:现在|目前|一共|总共|共|都|已经)*"
)
_GIST = r"(?:summary|overview|outline|abstract|synopsis|gist|recap|tl;?dr|(?:main|key) (?:points|ideas|takeaways))"
_GIST_ZH = "(?:主要内容|核心内容|大致内容|内容|主要观点|核心观点|要点|重点|大意|摘要|概要|大纲|提纲|主旨)"
_SUM_UP_ZH = "(?:总结|概括|概述|归纳|综述|提炼|梳理|简述)"
_CONTRAST_ZH = "(?:区别|差别|差异|不同点|不同之处|不同|异同点?|不一样|变化)"
_ASPECT_ZH = "(?:之间)?(?:在.{1,20}(?:方面|上))?"

_FORMS: dict[Kind, tuple[str, ...]] = {
    "catalogue": (
        rf"(?:what|which|how many) {_PAPERS}(?: (?:are|exist|have been)(?: {_HERE})*"
        rf"| (?:do|can) (?:you|i|we) (?:have access to|have|see|read|search|access|know about|know|ask about)(?: here)?"
        rf"| (?:have|did) (?:i|we) (?:upload|add)(?:ed)?)?{_PLACE}",
        rf"(?:list|show)(?: me)?(?: (?:a list of|all|of|the|my|your|our|{_HERE}))* {_PAPERS}"
        rf"(?: {_HERE}| (?:you|i|we) have)?{_PLACE}",
        rf"(?:what|which|how many) {_PAPERS} does (?P<subject>.+) (?:have|hold|contain)",
        r"what(?:'s| is) in (?P<subject>(?:.+ )?(?:knowledge ?base|kb|library)s?)",
        rf"{_PLACE_ZH}(?:有|包含|收录了?|上传[了过]|存了|(?:能|可以)(?:查看|看到|看|访问|检索))"
        rf"(?:哪些|什么|些什么|啥|多少[个份篇]?|几[个份篇]){_PAPERS_ZH}",
        rf"(?:列出|列一下|显示|查看)(?:一下)? ?{_PLACE_ZH}的?(?:所有|全部)?的?{_PAPERS_ZH}(?:列表|清单)?",
        rf"{_PAPERS_ZH}(?:列表|清单|都?有哪些)",
        r"(?P<subject>.*知识库)(?:里面?|中)?都?有(?:什么|些什么|啥|哪些内容|什么内容)",
    ),
    "comparison": (
        r"(?:compare and contrast|compare|contrast|diff)(?::? (?P<subject>.+))?",
        r"(?:(?:give me|make|write|do) )?(?:a )?comparison (?:of|between) (?P<subject>.+)",
        r"(?:what(?:'s| is| are) |(?:list|show|show me|explain|summari[sz]e) )?(?:the )?(?:main |key )?"
        r"(?:similarities and )?(?:differences?|different|similarities)(?: (?:between|in) (?P<subject>.+))?",
        r"what(?: has|'s)? changed (?:between|from) (?P<subject>.+)",
        r"how (?:do|are) (?P<subject>.+) (?:differ|different|compare)",
        r"how (?:does|is) (?P<subject>.+) (?:differ from|different from|compare (?:to|with)) (?P<other>.+)",
        r"(?P<subject>.+) (?:vs\.?|versus) (?P<other>.+)",
        rf"(?:对比|比较)(?:分析)?(?:一?下)?:? ?(?P<subject>.*?){_ASPECT_ZH}(?:的?(?:主要)?{_CONTRAST_ZH}|的内容)?",
        r"[把将](?P<subject>.+?)(?:做个|做一下|进行)?(?:对比|比较)(?:一?下)?",
        rf"(?P<subject>.*?){_ASPECT_ZH}(?:相比)?,?(?:有(?:什么|哪些|何|啥)|的)(?:主要)?{_CONTRAST_ZH}"
        r"(?:是什么|在哪里?|有哪些)?",
    ),
    "summary": (
        rf"(?:summari[sz]e|sum up|outline|recap|list(?= (?:the )?{_GIST}))"
        rf"(?: (?:the )?(?:{_GIST}|contents?)(?: of| in| from)?)?(?::? (?P<subject>.+))?",
        rf"(?:describe|explain|about|what(?:'s| is)) (?P<subject>(?:this|that) (?:{_NOUN}))",
        r"sum (?P<subject>.+) up",
        r"(?:(?:give|write|make|provide|create|show)(?: me)? |i (?:need|want) |what(?:'s| is| are) )?(?:an? |the )?"
        rf"(?:(?:short|brief|quick|detailed|executive|\w+-\w+) )*{_GIST}(?: (?:of|for|in|from) (?P<subject>.+))?",
        r"what(?:'s| is| are) (?P<subject>.+?) (?:all |mainly )?about",
        r"what (?P<subject>.+) (?:is|are) about",
        r"what do(?:es)? (?P<subject>.+) (?:say|cover|contain|talk about|discuss)",
        r"what(?:'s| is) in (?P<subject>.+)",
        rf"{_SUM_UP_ZH}+(?:一?下)?:? ?(?P<subject>.*?)(?:的?{_GIST_ZH})?",
        rf"[把将对给]?(?P<subject>.+?),?(?:帮我|请)?(?:(?:做|写)一?[个份下]?(?:总结|{_GIST_ZH})|{_SUM_UP_ZH}一?下)",
        rf"(?:写|做|来|生成)?一?[个份](?:总结|{_GIST_ZH})",
        rf"介绍一?下(?P<subject>[这那].{{1,2}}(?:{_NOUN_ZH}))",
        rf"(?:列出|写出|给出|生成|介绍)(?:一?下)?(?P<subject>.+?)的{_GIST_ZH}",
        r"(?P<subject>.*?)(?:里面?|中)?(?:主要|大概|大致|都|分别)*(?:是|在)?(?:讲|说|写|介绍|讲述|关于)(?:了|的是?)?些?"
        r"(?:什么|啥|哪些内容)(?:内容|的)?",
        rf"(?P<subject>.*?)的?{_GIST_ZH}(?:是什么|有哪些|是啥)",
    ),
}
_PATTERNS = [(kind, re.compile(form, re.IGNORECASE)) for kind, forms in _FORMS.items() for form in forms]

_COUNTS = {
    "two": 2,
    "both": 2,
    "three": 3,
    "four": 4,
    "两": 2,
    "俩": 2,
    "二": 2,
    "三": 3,
    "四": 4,
    "2": 2,
    "3": 3,
    "4": 4,
}
_COUNT = re.compile("|".join(_COUNTS), re.IGNORECASE)
_POINTER = re.compile(
    r"(?:(?:all|both|each)(?: of)?(?: |$))?(?:(?:it|them|they|this|that|these|those|the|my)(?: |$))?"
    r"(?:(?:two|three|four|[2-4]|whole|entire|attached|uploaded|last|latest)(?: |$))*"
    rf"(?:one|{_NOUN})?(?: (?:that )?i (?:just )?(?:uploaded|attached|sent|dropped|added))?"
    r"|(?:我?(?:刚刚|刚才|刚)?(?:上传|发)的)?(?:全文|本文|它们?|[两二]者|(?:所有|全部)的?|[这那该此本整])?"
    rf"(?: ?[两俩三四几些2-4] ?)?[个份篇本]? ?(?:{_NOUN_ZH})?",
    re.IGNORECASE,
)
_SEVERAL = re.compile(r"\b(?:all|each|them|they|these|those)\b|(?<!thi)s\b|[们几些]|所有|全部", re.IGNORECASE)
_MARKED_AS_A_NAME = re.compile(r"[《“\"「`]|\.[a-z]{2,4}\b", re.IGNORECASE)
_ASKS_FURTHER = re.compile(r"^(?:how|why|what|when|who|which)\b|什么|怎么|如何|多少|哪|谁|需要", re.IGNORECASE)
BETWEEN_NAMES = re.compile(
    r", (?:and )?| (?:and|with|to|against|vs\.?|versus|&) |以及|[,、;和与跟及]|(?<=》)(?=《)", re.IGNORECASE
)
_VAGUE = re.compile(r"|(?:both of )?them|they|both|the two|它们|[这那]?[两二]者", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class Request:
    """`subject` is the words that say which documents, or which base. It may yet turn out to be a mere topic."""

    kind: Kind
    subject: str


@dataclass(frozen=True, slots=True)
class Pointer:
    """Words such as "these two". `count` is None for several. `is_vague` ones may mean things just discussed."""

    count: int | None
    is_vague: bool


def request_in(question: str) -> Request | None:
    if len(question) > _LONGEST_QUESTION:
        return None
    words = _MANNER.sub("", bare(question))
    for kind, pattern in _PATTERNS:
        if match := pattern.fullmatch(words):
            subject = " and ".join(part.strip() for part in match.groupdict().values() if part)
            return Request(kind, subject) if _may_be_documents(kind, subject) else None
    return None


def bare(message: str) -> str:
    """Without greetings, thanks and closing punctuation."""
    return _COURTESY.sub("", " ".join(unicodedata.normalize("NFKC", message).replace("’", "'").split()))


def pointer_in(subject: str) -> Pointer | None:
    if not _POINTER.fullmatch(subject):
        return None
    stated = _COUNT.search(subject)
    count = _COUNTS[stated[0].lower()] if stated else None if _SEVERAL.search(subject) else 1
    return Pointer(count, bool(_VAGUE.fullmatch(subject)))


def _may_be_documents(kind: Kind, subject: str) -> bool:
    """Spares a look-up of names where the words cannot be any."""
    if pointer_in(subject) or _MARKED_AS_A_NAME.search(subject):
        return True
    return not _ASKS_FURTHER.search(subject) and (kind != "comparison" or bool(BETWEEN_NAMES.search(subject)))


def ends_like_a_document(words: str) -> bool:
    """As "the staff handbook" does, and "annual leave" does not."""
    return bool(_ANY_NOUN.search(words))
