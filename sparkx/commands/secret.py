"""secret: the key that encrypts the stored keys of models and services."""

import asyncio
import os
from typing import Annotated

from sparkx.commands.call import Call
from sparkx.commands.events import Confirm, Result
from sparkx.commands.maintenance import conninfo_of, explaining_database_faults, require_alone
from sparkx.commands.parameters import Ask, Yes
from sparkx.commands.registry import Noun
from sparkx.core.errors import InvalidInput, Unavailable
from sparkx.core.settings import SHORTEST_SECRET_KEY
from sparkx.core.text import Text, counted, joined
from sparkx.storage import key_check, key_rotation
from sparkx.storage.secrets import KEY_FILE, new_key

commands = Noun("secret", Text("The key that encrypts stored secrets", "加密已存密钥的主密钥"), "key-square")

_NEEDS_NEW_KEY = Text(
    "The key comes from SPARKX_SECRET_KEY. Put the new one in another variable, and name that with --key-env.",
    "当前密钥来自 SPARKX_SECRET_KEY。请把新密钥放入另一个环境变量，并用 --key-env 指定该变量。",
)
_ROTATE = Text(
    "Everybody will have to log in again, and a widget's anonymous visitors start afresh. Change the key?",
    "所有人都需要重新登录，网站挂件的匿名访客将被视为新访客。是否更换密钥？",
)
_RESET = Text(
    "Without the old key, every stored key of a model or service must be entered again. Go on with a new key?",
    "没有原密钥，所有已保存的模型和服务密钥都需要重新输入。是否改用新密钥？",
)


@commands.verb(
    "list", Text("Say where the key is kept", "查看密钥的保存位置"), role="admin", changes=False, doors=("shell",)
)
async def show(call: Call) -> Result:
    source, mark = _source(call), call.services.secrets.fingerprint[:8]
    return Result(
        Text(f"The key is in {source}. Its fingerprint is {mark}.", f"密钥位于 {source}，指纹为 {mark}。"),
        {"source": source, "fingerprint": mark},
    )


@commands.verb(
    "rotate", Text("Encrypt every secret with a new key", "用新密钥重新加密"), role="admin", doors=("shell",)
)
async def rotate(
    call: Call,
    *,
    key_env: Annotated[str, Ask(Text("The variable that holds the new key", "保存新密钥的环境变量"))] = "",
    yes: Yes = False,
) -> Result | Confirm:
    settings = call.services.settings
    if settings.secret_key and not key_env:
        raise InvalidInput(_NEEDS_NEW_KEY)
    key = _key_in(key_env) if key_env else new_key()
    await require_alone(call)
    if not yes:
        return call.confirm(_ROTATE)
    with explaining_database_faults():
        rotated = await asyncio.to_thread(key_rotation.rotate, conninfo_of(call), settings, key)
    said = [
        Text(
            f"Encrypted {counted(rotated.secrets, 'secret')} with the new key.",
            f"已用新密钥加密 {rotated.secrets} 项内容。",
        ),
        Text("Set SPARKX_SECRET_KEY to it on every machine.", "请在每台机器上将 SPARKX_SECRET_KEY 设为新密钥。")
        if settings.secret_key
        else Text(f"It is in {_source(call)}.", f"新密钥位于 {_source(call)}。"),
    ]
    if count := rotated.unreadable:
        said.append(
            Text(f"{count} could not be read, and must be entered again.", f"另有 {count} 项无法解密，需重新输入。")
        )
    return Result(joined(said), vars(rotated), tone="warning" if count else "success")


@commands.verb("reset", Text("Go on after the key was lost", "密钥丢失后改用新密钥"), role="admin", doors=("shell",))
async def reset(call: Call, *, yes: Yes = False) -> Result | Confirm:
    if await _has_right_key(call):
        return Result(
            Text("The key is the right one. Nothing was changed.", "当前密钥正确，未做改动。"), {"reset": False}
        )
    await require_alone(call)
    if not yes:
        return call.confirm(_RESET)
    with explaining_database_faults():
        await asyncio.to_thread(key_rotation.adopt, conninfo_of(call), call.services.secrets)
    said = Text(
        f"The database now goes with the key in {_source(call)}. Enter the keys of models and services again.",
        f"数据库现已改用 {_source(call)} 中的密钥。请重新输入模型和服务的密钥。",
    )
    return Result(said, {"reset": True}, tone="success")


async def _has_right_key(call: Call) -> bool:
    try:
        await asyncio.to_thread(key_check.require_key, conninfo_of(call), call.services.settings)
    except Unavailable:
        return False
    return True


def _source(call: Call) -> str:
    settings = call.services.settings
    return "SPARKX_SECRET_KEY" if settings.secret_key else str(settings.home / KEY_FILE)


def _key_in(variable: str) -> bytes:
    key = os.environ.get(variable, "").strip()
    if len(key) < SHORTEST_SECRET_KEY:
        raise InvalidInput(
            Text(
                f"The variable must hold {SHORTEST_SECRET_KEY} characters or more, as from `openssl rand -hex 32`.",
                f"该环境变量须至少包含 {SHORTEST_SECRET_KEY} 个字符，可用 `openssl rand -hex 32` 生成。",
            )
        )
    return key.encode()
