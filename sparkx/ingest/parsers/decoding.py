"""The one place where bytes become text."""

import codecs
import re

from sparkx.core.errors import UnreadableFile
from sparkx.core.text import Text

# UTF-32 comes first because its little-endian mark begins with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)
_SUPERSETS = {"gb2312": "gb18030", "gbk": "gb18030", "big5": "cp950", "shift_jis": "cp932", "euc_kr": "cp949"}
_SAMPLE = 65536
_CONTROL = re.compile("[\x00-\x08\x0e-\x19\x1c-\x1f\ufffd]")
_FENCED = re.compile(r"\s*```\w*\n(.*\n)```\s*", re.S)
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_NOT_TEXT = Text(
    "The file is not text in any known encoding. Save it as UTF-8 text, or give it the right extension.",
    "文件不是任何已知编码的文本。请另存为 UTF-8 文本，或改为正确的扩展名。",
)


def decode_text(data: bytes, declared: str | None = None) -> str:
    """Lines end in "\\n". Detection comes last, because it takes short Chinese files for Korean.

    The encoding that a page or message `declared` yields to plain evidence, since labels go stale.
    """
    text = (
        _marked(data) or _utf16(data) or _declared(data, declared) or _utf8(data) or _chinese(data) or _detected(data)
    )
    sample = text[:_SAMPLE].rstrip("\x00")
    if len(_CONTROL.findall(sample)) > max(4, len(sample) // 20):
        raise UnreadableFile(_NOT_TEXT)
    return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff")


def unfenced(text: str) -> str:
    """Data copied from a chat or a web page often keeps its Markdown fence."""
    fenced = _FENCED.fullmatch(text)
    return fenced[1] if fenced else text


def _marked(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return data.decode(encoding, errors="replace") or "\ufeff"
    return ""


def _utf16(data: bytes) -> str:
    """Without a mark, UTF-16 shows by zero bytes that stand on one side of each pair."""
    sample = data[:_SAMPLE]
    even, odd = sample[0::2].count(0), sample[1::2].count(0)
    if not even + odd:
        return ""
    if max(even, odd) > len(sample) / 8 and min(even, odd) < max(even, odd) / 4:
        return data.decode("utf-16-le" if odd > even else "utf-16-be", errors="replace")
    candidates = (data.decode(encoding, errors="replace") for encoding in ("utf-16-le", "utf-16-be"))
    return next((text for text in candidates if _share_within(text, "gb2312") > 0.9), "")


def _declared(data: bytes, label: str | None) -> str:
    """Unicode and Western labels are the ones most often wrong, and those encodings are found without one."""
    try:
        encoding = codecs.lookup(label or "ascii").name
        if encoding.startswith("utf") or encoding in ("ascii", "iso8859-1", "cp1252"):
            return ""
        if not data.isascii() and _utf8(data):
            return ""
        return data.decode(_SUPERSETS.get(encoding, encoding))
    except (LookupError, ValueError):
        return ""


def _utf8(data: bytes) -> str:
    """A few broken bytes, as in a file that was cut short, do not make it another encoding."""
    text = data.decode("utf-8", errors="replace")
    broken = text.count("\ufffd") - data.count("\ufffd".encode())
    return text if not broken or broken * 10 <= len(_NOT_ASCII.findall(text)) else ""


def _chinese(data: bytes) -> str:
    """Big5 and Western text are often valid GB18030 too, but then come out as rare characters."""
    for encoding, everyday in (("gb18030", "gb2312"), ("cp950", "big5"), ("gb18030", "big5")):
        try:
            text = codecs.getincrementaldecoder(encoding)().decode(data)
        except UnicodeDecodeError:
            continue
        if _share_within(text, everyday) > 0.8 and re.search(r"[^\x00-\x7f]{2}", text):
            return text
    return ""


def _share_within(text: str, charset: str) -> float:
    """Kana are left out: GB2312 has them just where Big5 has its commonest characters."""
    foreign = "".join(_NOT_ASCII.findall(text[:_SAMPLE]))
    kept = re.sub("[\u3040-\u30ff]", "", foreign).encode(charset, errors="ignore")
    return len(kept) / 2 / max(len(foreign), 1)


def _detected(data: bytes) -> str:
    from charset_normalizer import from_bytes

    if not data:
        return ""
    # Detection cannot tell Western code pages apart by a few accents, and this one is by far the commonest.
    western = data.decode("cp1252", errors="replace")
    if "\ufffd" not in western and not re.search(r"[^\x00-\x7f]{4}", western):
        return western
    best = from_bytes(data).best()
    if best is None:
        raise UnreadableFile(_NOT_TEXT)
    return str(best)
