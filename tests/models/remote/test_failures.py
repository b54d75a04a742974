import email.utils
import time

import pytest

from sparkx.models.endpoint import Endpoint
from sparkx.models.remote.failures import of_response


def wait_asked_by(header):
    return of_response(Endpoint("m", "https://example.com/v1", "m"), 429, {"retry-after": header}, "").retry_after


@pytest.mark.parametrize(("header", "seconds"), [("1.5", 1.5), ("", 2), ("soon", 2), ("nan", 2), ("86400", 600)])
def test_retry_after_is_bounded_and_has_a_default(header, seconds):
    assert wait_asked_by(header) == seconds


def test_retry_after_may_be_a_date():
    assert wait_asked_by(email.utils.formatdate(time.time() + 86_400, usegmt=True)) == 600
