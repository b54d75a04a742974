"""What goes wrong alike with every kind of model server. Each wording goes on from the model's name."""

import email.utils
import math
import re
import time

from sparkx.core.text import Text
from sparkx.models.endpoint import Endpoint

# The wordings of OpenAI and DashScope.
UNPAID = re.compile("insufficient_quota|arrearage", re.IGNORECASE)
NO_CREDIT = Text("has no credit left. Top up the account with its provider.", "的账户余额不足。请到服务商处充值。")

_USUAL_WAIT_SECONDS = 2


def said_of(endpoint: Endpoint, what: Text) -> Text:
    return Text(f"The model {endpoint.name} {what.en}", f"模型 {endpoint.name} {what.zh}")


def out_of_reach(endpoint: Endpoint) -> Text:
    return Text(
        f"cannot be reached at {endpoint.host}. Check that its server is running and that the base URL is right.",
        f"无法连接（{endpoint.host}）。请确认其服务已启动，且接口地址正确。",
    )


def seconds_to_wait(retry_after: str, longest: float) -> float:
    """The header holds seconds or a date."""
    try:
        seconds = float(retry_after)
    except ValueError:
        date = email.utils.parsedate_tz(retry_after)
        seconds = email.utils.mktime_tz(date) - time.time() if date else math.nan
    return _USUAL_WAIT_SECONDS if math.isnan(seconds) else min(max(seconds, 0), longest)
