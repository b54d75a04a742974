import io
import logging
from uuid import uuid4

import httpx
import pytest
from pydantic import TypeAdapter

from sparkx.core.errors import Unavailable
from sparkx.core.logs import SafeFormatter, under_trace
from sparkx.core.text import Text

PLANTED = uuid4().hex
_FIXED = Text("The disk is away.", "磁盘不可用。")


def _provider():
    raise Unavailable(Text(f"It said {PLANTED}", PLANTED))


def _grouped():
    raise ExceptionGroup(f"of {PLANTED}", [KeyError(PLANTED)])


def _fixed():
    raise Unavailable(_FIXED)


FAULTS = {
    "ValidationError": lambda: TypeAdapter(int).validate_python(PLANTED),
    "HTTPStatusError": httpx.Response(
        401, request=httpx.Request("GET", f"http://test/?key={PLANTED}")
    ).raise_for_status,
    "No such file": lambda: open(f"/{PLANTED}"),  # noqa: SIM115
    "_provider": _provider,
    "KeyError": _grouped,
    "The disk is away.": _fixed,
}


@pytest.mark.parametrize("as_json", [False, True])
def test_the_log_says_what_failed_and_quotes_nothing(as_json):
    written, trace_id = io.StringIO(), uuid4()
    handler = logging.StreamHandler(written)
    handler.setFormatter(SafeFormatter(as_json=as_json))
    own, library = logging.Logger("sparkx.jobs"), logging.Logger("procrastinate")
    own.addHandler(handler)
    library.addHandler(handler)
    for fault in FAULTS.values():
        try:
            fault()
        except Exception as error:  # noqa: BLE001
            own.exception("The job %s failed: %s", "embed", error)
    composed = f"Job ask(text={PLANTED}) failed"
    with under_trace(trace_id):
        library.error(composed)
        library.error("Gave up on %s after %d tries", PLANTED, 3)
        own.warning("Not updated for %s", {"text": PLANTED})
    log = written.getvalue()
    assert PLANTED not in log
    for kept in (*FAULTS, "The job embed failed", "Gave up on [withheld] after 3 tries", "(test_logs.py:"):
        assert kept in log
    assert log.count(str(trace_id)) == 3
