"""A script for root: `leave_root.py UID BWRAP [ARGS]` runs bubblewrap as that user, with no capability.

The kernel's limit on processes does not bind root, and root's files would be open to it. But Python often lies under a
folder that only root may enter, so whatever bubblewrap is to mount is first made reachable, in a private /tmp.
"""

import ctypes
import os
import stat
import sys

# From linux/sched.h and linux/mount.h.
CLONE_NEWNS = 0x20000
MS_BIND, MS_REC, MS_PRIVATE = 0x1000, 0x4000, 0x40000


def _call(function: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments) != 0:
        sys.exit(f"{function} as root: {os.strerror(ctypes.get_errno())}")


def _mount(source: str, target: str, kind: bytes | None, flags: int) -> None:
    _call("mount", os.fsencode(source), os.fsencode(target), kind, ctypes.c_ulong(flags), None)


def _reachable(command: list[str]) -> list[str]:
    _call("unshare", CLONE_NEWNS)
    _mount("none", "/", None, MS_REC | MS_PRIVATE)
    options = command[: command.index("--")]
    sources = {at + 1: os.open(command[at + 1], os.O_PATH) for at, word in enumerate(options) if word == "--ro-bind"}
    _mount("tmpfs", "/tmp", b"tmpfs", 0)
    for at, source in sources.items():
        make = os.mkdir if stat.S_ISDIR(os.fstat(source).st_mode) else os.mknod
        make(f"/tmp/{at}")
        _mount(f"/proc/self/fd/{source}", f"/tmp/{at}", None, MS_BIND | MS_REC)
    return [f"/tmp/{at}" if at in sources else word for at, word in enumerate(command)]


def _main(user: str, *command: str) -> None:
    changed = _reachable(list(command))
    os.setgroups([])
    os.setgid(int(user))
    os.setuid(int(user))
    os.execve(changed[0], changed, {})


if __name__ == "__main__":
    _main(*sys.argv[1:])
