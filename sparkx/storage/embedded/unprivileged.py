"""A script for root: `unprivileged.py UID GID PROGRAM [ARGS]` runs PROGRAM as that user.

Postgres refuses to run as root, yet its programs and its data often lie under a folder that only root may enter. So the
user keeps one Linux capability that lets it pass through folders, and no folder's permissions change.
"""

import ctypes
import os
import sys

CANNOT_SWITCH_USER = 77

# From linux/capability.h, linux/prctl.h and linux/securebits.h.
CAP_DAC_OVERRIDE = 1
CAP_DAC_READ_SEARCH = 2
CAPABILITY_VERSION_3 = 0x20080522
PR_SET_SECUREBITS = 28
PR_SET_NO_NEW_PRIVS = 38
PR_CAP_AMBIENT = 47
PR_CAP_AMBIENT_RAISE = 2
SECBIT_NO_SETUID_FIXUP = 4


def _call(function: str, *arguments: object) -> None:
    if getattr(ctypes.CDLL(None, use_errno=True), function)(*arguments) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _prctl(option: int, first: int, second: int = 0) -> None:
    _call("prctl", option, *map(ctypes.c_ulong, (first, second, 0, 0)))


def _become(uid: int, gid: int) -> None:
    header = (ctypes.c_uint32 * 2)(CAPABILITY_VERSION_3, 0)
    # Effective, permitted and inheritable; first the low 32 bits of each, then the high.
    sets = (ctypes.c_uint32 * 6)()
    _call("capget", header, sets)
    # Docker withholds the read-only capability by default, and grants the wider one.
    kept = CAP_DAC_READ_SEARCH if sets[1] & (1 << CAP_DAC_READ_SEARCH) else CAP_DAC_OVERRIDE
    # Without this bit setuid() drops the capability, and access(), which Postgres calls, ignores it.
    _prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP)
    os.setgroups([])
    os.setgid(gid)
    os.setuid(uid)
    _call("capset", header, (ctypes.c_uint32 * 6)(1 << kept, 1 << kept, 1 << kept))
    _prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, kept)
    _prctl(PR_SET_NO_NEW_PRIVS, 1)


def _main(uid: str, gid: str, *command: str) -> None:
    if sys.platform != "linux":
        sys.exit(CANNOT_SWITCH_USER)
    try:
        _become(int(uid), int(gid))
    except OSError:
        sys.exit(CANNOT_SWITCH_USER)
    os.execv(command[0], command)


if __name__ == "__main__":
    _main(*sys.argv[1:])
