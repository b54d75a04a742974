"""/password: a user changes their own."""

from typing import Annotated

from sparkx.access import logins
from sparkx.access.users import SHORTEST_PASSWORD
from sparkx.commands.call import Call
from sparkx.commands.events import Field, Form, Result
from sparkx.commands.parameters import Ask
from sparkx.commands.registry import Noun
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text

commands = Noun("password", Text("Change your password", "修改密码"), "lock-keyhole")

_AT_LEAST = Text(f"At least {SHORTEST_PASSWORD} characters", f"至少 {SHORTEST_PASSWORD} 个字符")
_OLD = Ask(Text("Present password", "当前密码"), secret=True)
_NEW = Ask(Text("New password", "新密码"), _AT_LEAST, secret=True)
_AGAIN = Ask(Text("New password again", "再次输入新密码"), secret=True)
_NONE_HERE = Text(
    "You log in by single sign-on, and have no password here. Change it with your provider.",
    "您通过单点登录进入，在此没有密码。请在身份提供方处修改。",
)


@commands.verb("", commands.summary, role="member", doors=("chat",))
async def change_password(
    call: Call, *, old: Annotated[str, _OLD] = "", new: Annotated[str, _NEW] = "", again: Annotated[str, _AGAIN] = ""
) -> Result | Form:
    if not await logins.has_password(call.db, call.principal):
        return Result(_NONE_HERE, tone="error")
    if not (old or new):
        asked = {"old": _OLD, "new": _NEW, "again": _AGAIN}
        fields = [Field(name, ask.label, "secret", required=True, hint=ask.hint) for name, ask in asked.items()]
        return Form(commands.summary, call.line, fields)
    if new != again:
        raise InvalidInput(
            Text("The two new passwords differ. Type them again.", "两次输入的新密码不一致，请重新输入。")
        )
    await logins.change_password(call.db, call.principal, old, new)
    return Result(
        Text("Your password is changed, and your other logins have ended.", "密码已修改，您在其他地方的登录已退出。"),
        {"user": call.principal.name},
        tone="success",
    )
