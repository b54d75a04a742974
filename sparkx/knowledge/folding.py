"""One form for the many ways to write the same thing: case, width, and Traditional or Simplified Chinese."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from functools import cache

from sparkx.core.text import HAN, storable

UNSPACED = "\u3040-\u30ff\uac00-\ud7af\u0e00-\u0e7f"  # kana, hangul and Thai

# Forms of Hong Kong and Taiwan. OpenCC's regional tables have them, but spoil Simplified text (什么 becomes 什幺).
_REGIONAL = str.maketrans("衞敍粧糭枱衹簷痺", "卫叙妆粽台只檐痹")
# OpenCC decides 乾 by its neighbours and leaves 著, so a few quoted characters could disagree with their passage.
_ALIKE = {"著": "着", "乾": "干", "’": "'", "‘": "'", "“": '"', "”": '"', "‐": "-", "–": "-", "—": "-", "−": "-"}
_ALIKE_CHARACTER = re.compile(f"[{''.join(_ALIKE)}]")
# The marks of Markdown emphasis and tables count as spacing.
_UNIT = re.compile(rf"[^\W\d_{HAN}{UNSPACED}]+|\d+|[^\s*`|]")


def folded(text: str) -> str:
    text = unicodedata.normalize("NFKC", text).casefold()
    if text.isascii():
        return text
    traditional, simplify = _converter()
    return simplify(storable(text).translate(_REGIONAL)) if traditional.search(text) else text


def spelled(text: str) -> str:
    """Folded words, numbers and single characters between bars: `|a|100|显|卡|`.

    A text holds a phrase, whatever the spacing, when its spelling contains the phrase's.
    """
    alike = _ALIKE_CHARACTER.sub(lambda found: _ALIKE[found[0]], folded(storable(text)))
    return f"|{'|'.join(_UNIT.findall(alike))}|"


@cache
def forms_by_character() -> dict[str, str]:
    """For a character of a spelling, the others that fold to it."""
    characters = [chr(code) for code in range(0x21, 0x10000) if chr(code).isprintable()]
    forms: dict[str, str] = defaultdict(str)
    for character, form in zip(characters, folded("\n".join(characters)).split("\n"), strict=True):
        if (plain := _ALIKE.get(form, form)) != character:
            forms[plain] += character
    return dict(forms)


@cache
def _converter() -> tuple[re.Pattern[str], Callable[[str], str]]:
    """A pattern for the characters that conversion changes, so that Simplified text is passed over."""
    from opencc import OpenCC

    convert = OpenCC("t2s", include_tofu_risk_dictionaries=False).convert
    characters = [chr(code) for code in range(0x3400, 0xA000)]
    simplified = convert("\n".join(characters).translate(_REGIONAL)).split("\n")
    changed = "".join(old for old, new in zip(characters, simplified, strict=True) if old != new)
    return re.compile(f"[{changed}]"), convert
