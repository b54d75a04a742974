"""The operator's caps on one run, and how a run ended."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from sparkx.core.settings import Settings

Cap = Literal["time", "memory", "processes", "disk", "files", "output"]

MOST_NEW_FILES = 10_000

# The kernel refuses some requests outright, and the program fails before any cap is passed.
_REFUSALS: dict[Cap, re.Pattern[str]] = {
    "memory": re.compile(r"MemoryError|Cannot allocate memory|bad_alloc|memory exhausted"),
    "disk": re.compile(r"No space left on device"),
    "processes": re.compile(r"can't start new thread|BlockingIOError: \[Errno 11\]|fork: Resource temporarily"),
}


@dataclass(frozen=True)
class Ended:
    """`status` is None if the program was stopped. After a `cap`, the workspace is left as it was."""

    output: str
    status: int | None
    cap: Cap | None
    files: Sequence[str] = ()

    @property
    def is_success(self) -> bool:
        return self.status == 0 and self.cap is None


def cap_behind(failure: str) -> Cap | None:
    last_lines = "\n".join(failure[-2000:].splitlines()[-3:])
    return next((cap for cap, refusal in _REFUSALS.items() if refusal.search(last_lines)), None)


def described(cap: Cap, settings: Settings) -> str:
    return {
        "time": f"time limit of {settings.sandbox_seconds} s",
        "memory": f"memory limit of {settings.sandbox_memory_mb} MB",
        "processes": f"limit of {settings.sandbox_processes} processes and threads",
        "disk": f"disk limit of {settings.sandbox_disk_mb} MB",
        "files": f"disk limit of {MOST_NEW_FILES:,} new files",
        "output": f"output limit of {settings.sandbox_output_kb} KB",
    }[cap]
