"""Functions that misbehave in a parser process, as a parser might on a bad file."""

import ctypes
import os
import subprocess
import sys
import time


def echo(ask, text):
    print("Libraries print things.")
    return text, os.getpid(), os.environ.get("SPARKX_ADMIN_PASSWORD")


def crash(ask):
    ctypes.string_at(0)


def fail(ask):
    raise KeyError("a bug")


def hang(ask):
    helper = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
    ask("started", helper.pid)
    time.sleep(60)


def hog(ask):
    held = b"x" * 300_000_000
    time.sleep(60)
    return len(held)


def wait_for_parent(ask):
    return ask("slow")


def plod(ask):
    for _ in range(8):
        time.sleep(0.5)
        ask("started", 0)
    return "finished"
