"""Greetings, thanks and goodbyes, answered by rule. Only a message that is nothing else counts as one."""

import re
import unicodedata

from sparkx.core.text import Text

_PHRASES = {
    "goodbye": (
        r"(?:good ?)?bye(?: ?bye)?(?: for now)?|see (?:you|ya)(?: later| soon| tomorrow)?|good ?night|take care"
        r"|that'?s all(?: for now| for today)?|have a (?:good|nice|great) (?:day|one|weekend)",
        "再见|再見|再会|拜拜|回见|回头见|下次见|明天见|晚安|先这样|就这样|没有问题了|没问题了",
    ),
    "thanks": (
        r"(?:many |big )?(?:thank (?:you|u)|thanks?|thx|ty|cheers)(?: (?:so|very) much| a lot| again)?"
        r"(?: for (?:your|the) (?:help|answer|info))?|(?:much |i )?appreciated?(?: it)?",
        "(?:非常|十分|太|真的?)?(?:谢谢|謝謝|感谢|感謝|多谢|多謝|谢)(?:你|您)?(?:的(?:帮助|解答|回答))?|辛苦(?:你|您)?",
    ),
    "greeting": (
        r"hi+|hel+o+|hey+|hiya|howdy|greetings|(?:good )?morning|good (?:afternoon|evening|day)"
        r"|how are you(?: doing| today)?|are you there",
        "(?:你|您|你们|大家|早上|上午|中午|下午|晚上)好|早安?|嗨|哈[喽啰囉罗]|在[吗么嘛嗎]|在不在",
    ),
    # These go with the others, as in "ok, thanks", and alone may be the answer to a question.
    "filler": (
        r"ok(?:ay)?|great|cool|perfect|nice|awesome|got it|all right|alright|there|everyone|all|sparkx|and",
        "好的?|嗯+|明白|知道|懂|收到|[啊呀哈啦了哦噢咯吗吧]",
    ),
}
_PIECE = re.compile(
    "|".join(rf"(?P<{kind}>(?:{english})(?![a-z])|{chinese})" for kind, (english, chinese) in _PHRASES.items())
)
_NOT_WORDS = re.compile(r"[^\w']+|_")
_LONGEST = 80

_REPLIES = {
    "goodbye": Text("Goodbye.", "再见。"),
    "thanks": Text("You're welcome.", "不客气。"),
    "greeting": Text("Hello. What would you like to know?", "您好，请问想了解什么？"),
}


def small_talk_reply(message: str) -> Text | None:
    if len(message) > _LONGEST:
        return None
    rest = _NOT_WORDS.sub(" ", unicodedata.normalize("NFKC", message).casefold().replace("’", "'")).strip()
    kinds = set()
    while piece := _PIECE.match(rest):
        kinds.add(piece.lastgroup)
        rest = rest[piece.end() :].lstrip()
    return None if rest else next((reply for kind, reply in _REPLIES.items() if kind in kinds), None)
