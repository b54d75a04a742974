"""Prepare an answer for Chainlit's Markdown, which drops some text and fetches every image.

An answer is always prepared whole, also while it streams, so no rule depends on where a token ends.
"""

import re
import unicodedata
from collections.abc import Collection, Iterator, Sequence
from itertools import groupby

from markdown_it import MarkdownIt

_CODE_SPAN = r"(?<!`)(?P<ticks>`+)(?!`)(?:(?!\n\s*\n).)+?(?<!`)(?P=ticks)(?!`)"
_URL_CHARACTER = r"[\w\-.~:/?#@$&+,;=%]"
_INLINE = re.compile(
    rf"""
    (?=[\\`<\]\[h!:~*])                # spares most characters all that follows
    (?:
    (?P<kept> \\[!-/:-@\[-`{{-~] | {_CODE_SPAN} | <https?://[^\s<>]+> | \]\([^\s()]*\) | \[https?://[^\s\[\]]+(?=\]\() )
    | (?P<url> https?://(?:{_URL_CHARACTER}|\({_URL_CHARACTER}*\))+(?<![.,:;?]) )
    | \[(?P<marker>\d{{1,3}})\](?!\(https?:)
    | (?P<escaped>
        !(?=\[)                         # an image, which the browser would fetch
        | :(?![\s|-]|$) | (?<=\]):      # a directive or a link definition, whose text would vanish
        | (?<!~)~(?!~)                  # 3~5 days and 8~9 hours would be struck through
        | (?<=\d)\*(?=\d)               # 2*3*4 would lose its signs
    ))
    """,
    re.VERBOSE | re.DOTALL | re.ASCII,
)
_BOLD = re.compile(
    rf"(?s:{_CODE_SPAN})|(?P<before>[^\W_])?\*\*(?P<bold>[^\s*](?:[^*\n]*[^\s*])?)\*\*(?P<after>[^\W_](?!\*\*))?"
)
_MAY_HOLD_CODE_BLOCK = re.compile(r"```|~~~|    |\t")
_PUNCTUATION = re.compile(r"[!-/:-@\[-`{-~]")
_WORD_JOINER = "\u2060"


def escape_markdown(text: str, markers: Collection[int] = ()) -> str:
    """Keep the formatting, lose no text and load no image. Each `[n]` in `markers` becomes a link to its source."""
    # Chainlit trims the text before it parses, and draws a zero-width space as its cursor.
    text = re.sub("[\u200b\ufeff]", "", re.sub("\r\n?", "\n", text)).strip()
    escaped = "\n".join(part if is_code else _escape_prose(part, markers) for is_code, part in _parts(text))
    if "![" in escaped and _holds_image(escaped):
        # The patterns above mistook something for code. No parser reads this form as an image, wherever it stands.
        return escaped.replace("![", f"!{_WORD_JOINER}[")
    return escaped


def with_flags(text: str, sentences: Sequence[str], flag: str) -> str:
    """Puts `flag` after each of the sentences, which stand in the text in this order. A table row gets it inside."""
    pieces, position = [], 0
    for sentence in sentences:
        # The same words may also end a longer sentence, or go on to a marker.
        alone = re.compile(rf"(?<![\w,，])(?<![a-z,] ){re.escape(sentence)}(?! ?\[\d)").search(text, position)
        start = alone.start() if alone else text.find(sentence, position)
        if start >= 0:
            end = start + len(sentence.rstrip("| "))
            pieces += [text[position:end], f" `{flag}` "]
            position = end
    return "".join([*pieces, text[position:]])


def literal(text: str) -> str:
    """Markdown that shows `text` as it is."""
    return _PUNCTUATION.sub(r"\\\g<0>", text)


def _parts(text: str) -> Iterator[tuple[bool, str]]:
    """Runs of lines, and whether each is a code block."""
    code_lines: set[int] = set()
    if _MAY_HOLD_CODE_BLOCK.search(text):
        for token in MarkdownIt("js-default").disable("inline").parse(text):
            if token.type in ("fence", "code_block") and token.map:
                code_lines.update(range(*token.map))
    for is_code, lines in groupby(enumerate(text.split("\n")), lambda line: line[0] in code_lines):
        yield is_code, "\n".join(line for _, line in lines)


def _escape_prose(text: str, markers: Collection[int]) -> str:
    def replace(match: re.Match[str]) -> str:
        if match["url"]:
            # Unmarked, a link would swallow the Chinese sentence that follows it.
            return f"<{match[0]}>"
        if match["marker"] and int(match["marker"]) in markers:
            return f"[{match['marker']}](#cite-{match['marker']})"
        return f"\\{match[0]}" if match["escaped"] else match[0]

    escaped = _INLINE.sub(replace, text)
    return _BOLD.sub(_free_bold, escaped) if "**" in escaped else escaped


def _free_bold(match: re.Match[str]) -> str:
    """CommonMark ignores `**` between punctuation and a letter (**注意：**中文), unless the letter is an entity."""
    bold = match["bold"]
    if bold is None:
        return match[0]
    return f"{_neighbour(match['before'], bold[0])}**{bold}**{_neighbour(match['after'], bold[-1])}"


def _neighbour(outer: str | None, inner: str) -> str:
    return f"&#{ord(outer)};" if outer and unicodedata.category(inner)[0] in "PS" else outer or ""


def _holds_image(markdown: str) -> bool:
    # Chainlit's parser recognises HTML, though it shows it as text, and that changes where a code span ends.
    tokens = [token for html in (False, True) for token in MarkdownIt("js-default", {"html": html}).parse(markdown)]
    return any(child.type == "image" for token in tokens for child in token.children or ())
