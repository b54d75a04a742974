"""Refusals of files that are past a limit. Each names the setting that raises it."""

from sparkx.core.errors import TooLarge
from sparkx.core.text import Text
from sparkx.ingest.parsers.options import ParseOptions

ROWS_BETWEEN_REPORTS = 2000


def check_slides(count: int, options: ParseOptions) -> None:
    if count > options.max_pages:
        raise _too_large(f"has more than {options.max_pages:,} slides", f"超过 {options.max_pages:,} 张幻灯片", "PAGES")


def check_rows(count: int, options: ParseOptions, *, headers: int = 1) -> None:
    if count - headers > options.max_rows:
        raise _too_large(f"has more than {options.max_rows:,} rows", f"超过 {options.max_rows:,} 行", "ROWS")


def check_unpacked(size: int, options: ParseOptions) -> None:
    if size > options.max_unpacked_bytes:
        limit = f"{options.max_unpacked_bytes / 2**20:,g} MB"
        raise _too_large(f"unpacks to more than {limit}", f"解压后超过 {limit}", "UNPACKED_MB")


def _too_large(en: str, zh: str, setting: str) -> TooLarge:
    return TooLarge(
        Text(
            f"The file {en}. Split it, or raise SPARKX_MAX_{setting}.",
            f"文件{zh}。请拆分文件，或调高 SPARKX_MAX_{setting}。",
        )
    )
