"""Who a widget's guest is, and how often they may come and ask.

An anonymous guest keeps a sealed random id, and a known one brings a token that the host site signed. Either buys a
session. Each of these is sealed for one purpose and one widget, so none can stand in for another, or for a login.
"""

import hashlib
import json
import secrets as random
import time
from dataclasses import dataclass

import jwt

from sparkx.access import rates, users, visitors, widgets
from sparkx.access.principal import Principal
from sparkx.access.widgets import Widget
from sparkx.core.errors import Forbidden, NotFound, Unauthenticated
from sparkx.core.text import Text, joined
from sparkx.storage.database import Database
from sparkx.storage.secrets import Secrets

SESSION_SECONDS = 8 * 3600
LONGEST_TOKEN_SECONDS = 3600
LONGEST_SUBJECT = 128
REQUESTS_PER_MINUTE = 120

_REMEMBERED_SECONDS = 365 * 24 * 3600
_CLOCK_DRIFT_SECONDS = 30
_SESSION = "widget session"

_ENDED = Text("This session has ended. Reload the page.", "会话已结束，请刷新页面。")
_SIGN_IN = Text("Sign in on the website to use this chat.", "请先在网站上登录，再使用此对话。")
_WRONG_SITE = Text("This chat is not set up for this website.", "此对话未对该网站开放。")
_BUSY = Text("This chat is busy.", "当前咨询人数较多。")
_TOO_FAST = Text("That was too fast.", "操作过于频繁。")


@dataclass(frozen=True, slots=True)
class Arrival:
    """`origin` is the host page's, and None on the full page. `visitor` is what the browser kept from last time."""

    origin: str | None
    address: str
    token: str | None = None
    visitor: str | None = None


@dataclass(frozen=True, slots=True)
class Admission:
    """The browser keeps `visitor` for next time. A known guest gets none."""

    guest: Principal
    session: str
    visitor: str | None


async def admit(db: Database, secrets: Secrets, widget: Widget, arrival: Arrival) -> Admission:
    if arrival.origin not in (None, *widget.settings.origins):
        raise Forbidden(_WRONG_SITE)
    if arrival.token:
        external_id, visitor, signer = f"user:{_subject(secrets, widget, arrival.token)}", None, _signer(widget)
    else:
        purpose = f"visitor of widget {widget.id}"
        if not widget.settings.anonymous:
            raise Unauthenticated(_SIGN_IN)
        known = arrival.visitor and _unsealed(secrets, arrival.visitor, purpose, _REMEMBERED_SECONDS)
        external_id = known or await _new_id(db, widget, arrival.address)
        visitor, signer = secrets.seal(external_id, purpose), None
    guest = await visitors.guest(db, widget.realm, external_id, widget.agent_id)
    await count_request(db, guest)
    claims = [widget.id, guest.id, time.time(), arrival.origin, signer]
    return Admission(guest, secrets.seal(json.dumps(claims), _SESSION), visitor)


async def of_session(db: Database, secrets: Secrets, session: str) -> tuple[Widget, Principal]:
    """A session holds only while the widget, as it is now, would still let its guest in."""
    if not (claims := _unsealed(secrets, session, _SESSION, SESSION_SECONDS)):
        raise Unauthenticated(_ENDED)
    widget_id, guest_id, began, origin, signer = json.loads(claims)
    try:
        widget = await widgets.by_id(db, widget_id)
        guest = await users.current(db, guest_id, began)
    except (NotFound, Unauthenticated):
        raise Unauthenticated(_ENDED) from None
    is_vouched_for = signer == _signer(widget) if signer else widget.settings.anonymous
    if not is_vouched_for or origin not in (None, *widget.settings.origins):
        raise Unauthenticated(_ENDED)
    return widget, guest


async def count_request(db: Database, guest: Principal) -> None:
    await rates.admit(db, f"guest requests {guest.id}", REQUESTS_PER_MINUTE, 60, _TOO_FAST)


async def count_question(db: Database, widget: Widget, guest: Principal) -> None:
    """The guest's own limit comes first, so that one guest cannot use up everyone's."""
    await rates.admit(db, f"guest questions {guest.id}", widget.settings.visitor_per_minute, 60, _TOO_FAST)
    await rates.admit(db, f"widget questions {widget.id}", widget.settings.per_minute, 60, _BUSY)


async def _new_id(db: Database, widget: Widget, address: str) -> str:
    bucket, settings = f"widget visitors {widget.id}", widget.settings
    await rates.admit(db, f"{bucket} {rates.network_of(address)}", settings.new_visitors_per_address, 3600, _BUSY)
    await rates.admit(db, bucket, settings.new_visitors, 3600, _BUSY)
    return f"anonymous:{random.token_hex(16)}"


def _subject(secrets: Secrets, widget: Widget, token: str) -> str:
    if widget.secret is None:
        raise _refused(Text("The widget has no signing secret yet.", "挂件还没有签名密钥。"))
    try:
        claims = jwt.decode(
            token.encode(errors="replace"),
            secrets.decrypt(widget.secret),
            ["HS256"],
            options={"require": ["exp"], "verify_aud": False, "verify_sub": False},
            leeway=_CLOCK_DRIFT_SECONDS,
        )
    except jwt.ExpiredSignatureError:
        raise _refused(Text("It has expired. Reload the page.", "令牌已过期，请刷新页面。")) from None
    except jwt.InvalidTokenError:
        form = Text(
            "It must be a JWT with sub and exp, signed by HS256 with the widget's secret.",
            "它须为含 sub 和 exp 的 JWT，并用挂件的密钥按 HS256 签名。",
        )
        raise _refused(form) from None
    if int(claims["exp"]) > time.time() + LONGEST_TOKEN_SECONDS + _CLOCK_DRIFT_SECONDS:
        raise _refused(Text("Its exp must be in seconds, and at most an hour away.", "exp 须以秒计，且不超过一小时。"))
    subject = claims.get("sub")
    if type(subject) not in (str, int) or not 0 < len(str(subject)) <= LONGEST_SUBJECT:
        raise _refused(
            Text(f"Its sub must have 1 to {LONGEST_SUBJECT} characters.", f"sub 须为 1 到 {LONGEST_SUBJECT} 个字符。")
        )
    return str(subject)


def _refused(cause: Text) -> Unauthenticated:
    return Unauthenticated(joined([Text("The website's token was refused.", "网站提供的令牌未被接受。"), cause]))


def _signer(widget: Widget) -> str:
    return hashlib.sha256((widget.secret or "").encode()).hexdigest()[:16]


def _unsealed(secrets: Secrets, sealed: str, purpose: str, seconds: int) -> str | None:
    return secrets.unseal(sealed, purpose, seconds) if sealed.isascii() else None
