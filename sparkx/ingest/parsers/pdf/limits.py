"""What is said of pages that are too many or were not read."""

from collections.abc import Sequence
from itertools import groupby

from sparkx.core.errors import TooLarge
from sparkx.core.text import Text, joined


def check_page_count(count: int, most: int) -> None:
    if count > most:
        raise TooLarge(
            Text(
                f"The file has {count:,} pages and the limit is {most:,}. Split it, or raise SPARKX_MAX_PAGES.",
                f"文件有 {count:,} 页，超过了 {most:,} 页的上限。请拆分文件，或调高 SPARKX_MAX_PAGES。",
            )
        )


def unread_warning(pages: Sequence[int], reason: Text) -> Text:
    runs = [[page for _, page in run] for _, run in groupby(enumerate(pages), lambda pair: pair[1] - pair[0])]
    ranges = [f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs]
    which = f"Pages {', '.join(ranges)}" if len(pages) > 1 else f"Page {ranges[0]}"
    return joined([Text(f"{which} could not be read.", f"第 {'、'.join(ranges)} 页未能读取。"), reason])
