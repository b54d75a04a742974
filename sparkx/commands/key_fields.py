"""A key's scopes, expiry and rate limit as people type and read them."""

import re
import unicodedata
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, get_args

from sparkx.access.keys import USUAL_PER_MINUTE, KeyScope, Limits
from sparkx.commands.common import clears
from sparkx.commands.events import Field, Row
from sparkx.commands.parameters import Ask
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text

SCOPES = Text("Scopes", "权限范围")
EXPIRES = Text("Expires", "到期时间")
PER_MINUTE = Text("Requests a minute", "每分钟请求数")

_EVERY_SCOPE: tuple[KeyScope, ...] = get_args(KeyScope)
_LISTED = ", ".join(_EVERY_SCOPE)
_SCOPES_HINT = Text(f"Any of {_LISTED}", f"可选：{_LISTED}")
_NEW_SCOPES_HINT = Text(f"{_SCOPES_HINT.en}. Default: the first four", f"{_SCOPES_HINT.zh}。默认为前四项")
_EXPIRY_HINT = Text(
    "A date, or a time from now such as 90d or 12h. Empty for never", "日期，或 90d、12h 这样的时长。留空表示永不过期"
)
_FROM_NOW = re.compile(r"(\d{1,5}) ?(?:(d|days?|天)|(h|hours?|小时))")
_DAY = re.compile(r"(\d{4})[-/.年](\d{1,2})[-/.月](\d{1,2})日?")

Scopes = Annotated[str, Ask(SCOPES, _NEW_SCOPES_HINT)]
Expiry = Annotated[str, Ask(EXPIRES, _EXPIRY_HINT)]
ChangedExpiry = Annotated[str, Ask(EXPIRES, _EXPIRY_HINT, in_form=False, clears=True)]
PerMinute = Annotated[int, Ask(PER_MINUTE, Text(f"Default: {USUAL_PER_MINUTE:,}", f"默认 {USUAL_PER_MINUTE:,}"))]


def typed_limits(scopes: str | None, expires: str | None, per_minute: int | None) -> dict[str, Any]:
    """Those that were given, as fields of `Limits`."""
    given: dict[str, Any] = {} if per_minute is None else {"per_minute": per_minute}
    if scopes is not None:
        given["scopes"] = _scopes(scopes)
    if expires is not None:
        given["expires_at"] = _expiry(expires)
    return given


def limits_fields(limits: Limits) -> list[Field]:
    return [
        Field("scopes", SCOPES, required=True, value=", ".join(_in_order(limits)), hint=_SCOPES_HINT),
        Field("expires", EXPIRES, value=moment_text(limits.expires_at), hint=_EXPIRY_HINT),
        Field("per_minute", PER_MINUTE, "number", required=True, value=str(limits.per_minute)),
    ]


def limits_rows(limits: Limits) -> list[Row]:
    moment = moment_text(limits.expires_at)
    expiry = Text(f"{moment} (expired)", f"{moment}（已过期）") if has_passed(limits.expires_at) else moment
    return [
        Row([SCOPES, ", ".join(_in_order(limits))]),
        Row([EXPIRES, expiry or Text("Never", "永不过期")]),
        Row([PER_MINUTE, f"{limits.per_minute:,}"]),
    ]


def limits_data(limits: Limits) -> dict[str, Any]:
    expires_at = limits.expires_at and limits.expires_at.astimezone(UTC).isoformat()
    return {"scopes": _in_order(limits), "expires_at": expires_at, "per_minute": limits.per_minute}


def moment_text(moment: datetime | None) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}" if moment else ""


def has_passed(moment: datetime | None) -> bool:
    return moment is not None and moment <= datetime.now(UTC)


def _in_order(limits: Limits) -> list[str]:
    return [scope for scope in _EVERY_SCOPE if scope in limits.scopes]


def _scopes(text: str) -> frozenset[KeyScope]:
    words = set(re.findall(r"[^\s,;、]+", unicodedata.normalize("NFKC", text).lower().replace("_", "-")))
    if not words or not words <= set(_EVERY_SCOPE):
        raise InvalidInput(
            Text(
                f"Scopes are one or more of {_LISTED}, with commas between them, not “{text}”.",
                f"权限范围应为 {_LISTED} 中的一项或多项，以逗号分隔，而不是“{text}”。",
            )
        )
    return frozenset(scope for scope in _EVERY_SCOPE if scope in words)


def _expiry(text: str) -> datetime | None:
    """A day lasts to its end. Without a zone, a time is the server's."""
    plain = unicodedata.normalize("NFKC", text).strip().lower()
    if clears(plain) or plain == "never":
        return None
    try:
        if span := _FROM_NOW.fullmatch(plain):
            moment = datetime.now(UTC) + timedelta(hours=int(span[1]) * (24 if span[2] else 1))
        elif day := _DAY.fullmatch(plain):
            moment = datetime(int(day[1]), int(day[2]), int(day[3]), 23, 59, 59).astimezone()
        else:
            moment = datetime.fromisoformat(plain.upper()).astimezone()
    except (ValueError, OverflowError):
        moment = None
    if moment is None or has_passed(moment) or moment.year > 9000:
        raise InvalidInput(
            Text(
                f"An expiry is a future date as YYYY-MM-DD, a length such as 90d or 12h, or never, not “{text}”.",
                f"到期时间应为将来的日期（YYYY-MM-DD）、90d 或 12h 这样的时长，或 never，而不是“{text}”。",
            )
        )
    return moment
