"""The sandbox's first process. It starts the program, holds it to the caps, and prints a report as JSON.

The program can neither signal nor trace it, and if it ends for any reason the kernel ends all the others. Standard
input is a socket to SparkX: the workspace is handed back over it, and its closing ends the sandbox.
"""

import contextlib
import ctypes
import json
import os
import resource
import select
import shutil
import signal
import socket
import struct
import sys
import time
from typing import Any

JOB = "/opt/job"
WORKSPACE = "/workspace"
WRITABLE = (WORKSPACE, "/tmp", "/dev/shm")
MOST_OPEN_FILES = 256
SECONDS_BETWEEN_LOOKS = 0.02

# From linux/prctl.h and linux/seccomp.h.
PR_SET_DUMPABLE, PR_SET_SECCOMP, SECCOMP_MODE_FILTER = 4, 22, 2


def _prctl(option: int, first: int, second: bytes | None = None) -> None:
    if ctypes.CDLL(None, use_errno=True).prctl(option, ctypes.c_ulong(first), second, None, None) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def _confine(job: dict[str, Any]) -> None:
    """The kernel's limits lie just past the caps, so that going over a cap is seen and named."""
    limits = {
        resource.RLIMIT_NPROC: job["processes"] + 2,
        resource.RLIMIT_DATA: job["memory"] * 2,
        resource.RLIMIT_NOFILE: MOST_OPEN_FILES,
        resource.RLIMIT_MSGQUEUE: 0,
        resource.RLIMIT_CORE: 0,
    }
    for kind, wanted in limits.items():
        held = resource.getrlimit(kind)[1]
        limit = wanted if held == resource.RLIM_INFINITY else min(wanted, held)
        resource.setrlimit(kind, (limit, limit))
    os.nice(10)
    _prctl(PR_SET_DUMPABLE, 1)
    with open("/proc/self/oom_score_adj", "w") as first_to_go:
        first_to_go.write("1000")
    rules = ctypes.create_string_buffer(bytes.fromhex(job["filter"]))
    _prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, struct.pack("HP", len(rules) // 8, ctypes.addressof(rules)))


def _start(job: dict[str, Any]) -> tuple[int, int]:
    """The program's id, and the pipe that it prints to."""
    printed, printing = os.pipe()
    if program := os.fork():
        return program, printed
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(printing, 1)
        os.dup2(printing, 2)
        for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT):
            signal.signal(ignored_by_python, signal.SIG_DFL)
        _confine(job)
        os.execvpe(job["command"][0], job["command"], job["environment"])
    except (OSError, ValueError) as error:
        print(f"{job['command'][0]} cannot be started: {error}", flush=True)
    finally:
        os._exit(127)


def _kilobytes(path: str, *fields: bytes) -> int:
    with open(path, "rb") as lines:
        return sum(int(line.split()[1]) for line in lines if line.startswith(fields))


def _memory_of(threads: list[str], exact: bool) -> int:
    """Any thread that is still alive tells. The exact figure counts what processes share only once, and is slow."""
    for thread in threads:
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):
            if used := _kilobytes(f"{thread}/status", b"RssAnon:", b"RssShmem:", b"VmSwap:"):
                with contextlib.suppress(PermissionError):
                    if exact:
                        used = _kilobytes(f"{thread}/smaps_rollup", b"Pss_Anon:", b"Pss_Shmem:", b"SwapPss:") or used
                return (used + _kilobytes(f"{thread}/status", b"VmPTE:")) * 1024
    return 0


def _threads_by_process() -> list[list[str]]:
    found = []
    for process in os.listdir("/proc"):
        if process.isdigit() and process != "1":
            with contextlib.suppress(FileNotFoundError, ProcessLookupError):
                found.append([f"/proc/{process}/task/{thread}" for thread in os.listdir(f"/proc/{process}/task")])
    return found


def _cap_passed(job: dict[str, Any]) -> str | None:
    running = _threads_by_process()
    if sum(map(len, running)) > job["processes"]:
        return "processes"
    if all(sum(_memory_of(threads, exact) for threads in running) > job["memory"] for exact in (False, True)):
        return "memory"
    disks = [os.statvfs(folder) for folder in WRITABLE]
    if any(disk.f_bavail == 0 for disk in disks):
        return "disk"
    return "files" if sum(disk.f_files - disk.f_ffree for disk in disks) > job["files"] else None


def _status_of(program: int) -> int | None:
    """As a shell would give it, once the program has ended. Orphans are collected on the way."""
    while (ended := os.waitpid(-1, os.WNOHANG))[0]:
        if ended[0] == program:
            status = os.waitstatus_to_exitcode(ended[1])
            return status if status >= 0 else 128 - status
    return None


def _watch(job: dict[str, Any], program: int, printed: int, output: bytearray) -> tuple[int | None, str | None]:
    deadline, next_look = time.monotonic() + job["seconds"], 0.0
    while len(output) <= job["output"]:
        ready = select.select([0, printed], [], [], SECONDS_BETWEEN_LOOKS)[0]
        if 0 in ready:
            sys.exit("SparkX no longer waits for this sandbox.")
        if ready:
            output += os.read(printed, 65536)
        status, now = _status_of(program), time.monotonic()
        if status is not None or now >= next_look:
            if (cap := _cap_passed(job)) or status is not None:
                return status, cap
            if now > deadline:
                return None, "time"
            next_look = now + SECONDS_BETWEEN_LOOKS
    return None, "output"


def _end_the_others() -> None:
    with contextlib.suppress(ProcessLookupError, ChildProcessError):
        os.kill(-1, signal.SIGKILL)
        while True:
            os.wait()


def _main() -> None:
    if os.getpid() != 1:
        sys.exit("This runs only as the first process of a sandbox.")
    _prctl(PR_SET_DUMPABLE, 0)
    # uvloop passes on copies of the socket and the pipes, and whatever else the server has left inheritable.
    for descriptor in map(int, os.listdir("/proc/self/fd")):
        if descriptor > 2:
            with contextlib.suppress(OSError):
                os.close(descriptor)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with open(f"{JOB}/job.json", "rb") as file:
        job = json.load(file)
    shutil.copytree(f"{JOB}/workspace", WORKSPACE, dirs_exist_ok=True)
    if os.path.isdir("/opt/matplotlib"):
        shutil.copytree("/opt/matplotlib", job["environment"]["MPLCONFIGDIR"])
    output, workspace = bytearray(), os.open(WORKSPACE, os.O_RDONLY)
    program, printed = _start(job)
    status, cap = _watch(job, program, printed, output)
    _end_the_others()
    while select.select([printed], [], [], 0)[0]:
        output += os.read(printed, 65536)
    cap = cap or ("output" if len(output) > job["output"] else None)
    socket.send_fds(socket.socket(fileno=0), [b"."], [workspace])
    json.dump({"output": output[: job["output"]].decode(errors="replace"), "status": status, "cap": cap}, sys.stdout)


if __name__ == "__main__":
    _main()
