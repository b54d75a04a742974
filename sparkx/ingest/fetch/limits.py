"""The limit on size that files from every place share."""

from sparkx.core.errors import TooLarge
from sparkx.core.text import Text

MEGABYTE = 1024 * 1024


def file_too_large(limit_mb: int) -> TooLarge:
    return TooLarge(
        Text(
            f"The file is over the limit of {limit_mb} MB. Split it, or have the operator raise SPARKX_MAX_FILE_MB.",
            f"文件超过 {limit_mb} MB 的上限。请拆分文件，或请运维人员调高 SPARKX_MAX_FILE_MB。",
        )
    )
