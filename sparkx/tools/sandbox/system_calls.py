"""A seccomp filter. It refuses what namespaces do not confine, and what would hold memory where no cap sees it."""

import errno
import socket
import struct

# A processor's value in linux/audit.h, and its column in the tables below.
MACHINES = {"x86_64": (0xC000003E, 0), "aarch64": (0xC00000B7, 1)}

_REFUSED = {
    # The kernel's key rings are inherited from SparkX.
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    # Memory that belongs to no process.
    "shmget": (29, 194),
    "semget": (64, 190),
    "msgget": (68, 186),
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    # These could slow the supervisor down.
    "setpriority": (141, 140),
    "sched_setscheduler": (144, 119),
    "sched_setattr": (314, 274),
    # Wide doors into the kernel. io_uring also opens sockets past this filter.
    "perf_event_open": (298, 241),
    "bpf": (321, 280),
    "userfaultfd": (323, 282),
    "io_uring_setup": (425, 425),
}
_MMAP, _SOCKET = (9, 222), (41, 198)
_SHARED_ANONYMOUS = 0x21
_X32_CALLS = 0x40000000

# From linux/filter.h and linux/seccomp.h.
_LOAD, _AND, _IF_EQUAL, _IF_AT_LEAST, _RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_NUMBER, _MACHINE, _FIRST_ARGUMENT, _FOURTH_ARGUMENT = 0, 4, 16, 40


def _step(code: int, value: int, skip_if_so: int = 0, skip_if_not: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_so, skip_if_not, value)


_ALLOW, _REFUSE = _step(_RETURN, 0x7FFF0000), _step(_RETURN, 0x50000 | errno.EPERM)


def _when(test: int, value: int, *steps: bytes) -> list[bytes]:
    return [_step(test, value, skip_if_not=len(steps)), *steps]


def filter_for(machine: str) -> bytes:
    audit_value, column = MACHINES[machine]
    # Other families, such as a virtual machine's line to its host, pass by the network namespace.
    families = [
        step for each in (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6) for step in _when(_IF_EQUAL, each, _ALLOW)
    ]
    flags = [_step(_LOAD, _FOURTH_ARGUMENT), _step(_AND, _SHARED_ANONYMOUS)]
    return b"".join(
        [
            *(_step(_LOAD, _MACHINE), _step(_IF_EQUAL, audit_value, skip_if_so=1), _REFUSE),
            _step(_LOAD, _NUMBER),
            *_when(_IF_AT_LEAST, _X32_CALLS, _REFUSE),
            *(step for numbers in _REFUSED.values() for step in _when(_IF_EQUAL, numbers[column], _REFUSE)),
            *_when(_IF_EQUAL, _SOCKET[column], _step(_LOAD, _FIRST_ARGUMENT), *families, _REFUSE),
            *_when(_IF_EQUAL, _MMAP[column], *flags, *_when(_IF_EQUAL, _SHARED_ANONYMOUS, _REFUSE)),
            _ALLOW,
        ]
    )
