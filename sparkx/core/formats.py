"""The number by which a file says which format it has."""

import re

from sparkx.core.errors import UnreadableFile
from sparkx.core.text import Text

_NUMBER = re.compile(r"[1-9][0-9]{0,8}")


def require_readable(given: object, newest: int) -> None:
    """Call it before reading the rest, which a newer format may lay out otherwise. A file that gives none has 1."""
    if given in (None, ""):
        return
    if not _NUMBER.fullmatch(str(given)):
        raise UnreadableFile(
            Text(
                f"“format” must be a whole number from 1. Write “format: {newest}”.",
                f"format 须为从 1 开始的整数。请写成“format: {newest}”。",
            )
        )
    if int(str(given)) > newest:
        raise UnreadableFile(
            Text(
                f"The file was made by a newer SparkX: it has format {given}, and this one reads up to {newest}. "
                "Upgrade SparkX, then try again.",
                f"该文件由更新版本的 SparkX 生成：其格式版本为 {given}，而当前最高支持 {newest}。"
                "请先升级 SparkX 再重试。",
            )
        )
