"""A token count that needs no tokenizer, for sizing chunks and prompts."""

import re

from sparkx.core.text import HAN

# Hundredths of a token for each character, fitted to XLM-R's tokenizer on Chinese and English prose and tables.
_WEIGHTS = (
    (re.compile(f"[{HAN}\u3040-\u30ff\uac00-\ud7af]+"), 76),
    (re.compile(r"[^\W\d_]+"), 26),
    (re.compile(r"\d+"), 42),
    (re.compile(r"\|+"), 180),
    (re.compile(r"\s+"), 0),
)
_SYMBOL_WEIGHT = 85


def estimate_tokens(text: str) -> int:
    """Never more than the sum of the estimates of the text's parts, so parts can be counted once and added up."""
    hundredths = 0
    for pattern, weight in _WEIGHTS:
        rest = pattern.sub("", text)
        hundredths += weight * (len(text) - len(rest))
        text = rest
    return -(-(hundredths + _SYMBOL_WEIGHT * len(text)) // 100)
