"""How much one workspace may hold."""

from collections.abc import Collection
from dataclasses import dataclass

from sparkx.core.errors import TooLarge
from sparkx.core.settings import Settings
from sparkx.core.text import Text


@dataclass(frozen=True)
class Quota:
    megabytes: int = Settings.model_fields["workspace_mb"].default
    files: int = Settings.model_fields["workspace_files"].default

    @property
    def size(self) -> int:
        return self.megabytes * 1024 * 1024

    def check(self, after: Collection[int], before: Collection[int] = ()) -> None:
        """Takes the sizes of all the files. A workspace that is over a lowered quota may still shrink."""
        if len(after) > max(self.files, len(before)):
            raise TooLarge(
                Text(
                    f"A workspace holds at most {self.files:,} files, so nothing was saved. "
                    "Delete some, or have an admin raise SPARKX_WORKSPACE_FILES.",
                    f"工作区最多容纳 {self.files:,} 个文件，因此未保存。"
                    "请删除一些文件，或请管理员调高 SPARKX_WORKSPACE_FILES。",
                )
            )
        if sum(after) > max(self.size, sum(before)):
            raise TooLarge(
                Text(
                    f"A workspace holds at most {self.megabytes:,} MB, so nothing was saved. "
                    "Delete some files, or have an admin raise SPARKX_WORKSPACE_MB.",
                    f"工作区最多容纳 {self.megabytes:,} MB，因此未保存。"
                    "请删除一些文件，或请管理员调高 SPARKX_WORKSPACE_MB。",
                )
            )
