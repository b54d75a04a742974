"""Check what an admin gives for a new model, try it, and save it."""

import re
from dataclasses import dataclass, field, replace
from urllib.parse import urlsplit

from sparkx.core.errors import Forbidden, InvalidInput
from sparkx.core.text import Text
from sparkx.models.gateway import Models
from sparkx.models.store import ModelRecord

_NAME = re.compile(r"\w[\w.:/-]{0,63}")
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*", re.ASCII | re.IGNORECASE)
_RANGES = {"priority": range(1, 1_000_001), "context_tokens": range(1024, 100_000_001)}


@dataclass(frozen=True)
class NewModel:
    name: str
    base_url: str
    model: str
    kind: str = "chat"
    priority: int | None = None
    context_tokens: int | None = None
    key: str | None = field(default=None, repr=False)
    key_env: str | None = None


async def register(models: Models, new: NewModel, *, by_operator: bool, check: bool = True) -> ModelRecord:
    """`by_operator` is true at the shell alone. Nothing is saved when the test call fails."""
    _check_fields(new)
    _check_key_source(new, by_operator)
    store = models.store
    await store.ensure_free(new.name)
    record = ModelRecord(
        new.name,
        new.kind,
        _base_url(new.base_url),
        new.model.strip(),
        new.priority or await store.next_priority(new.kind),
        key_encrypted=store.encrypt(new.key) if new.key else None,
        key_env=new.key_env or None,
    )
    options = (await models.chats.check(store.endpoint(record))).options if check else {}
    if new.context_tokens:
        options["context_tokens"] = new.context_tokens
    record = replace(record, options=options)
    await store.add(record)
    return record


def _check_fields(new: NewModel) -> None:
    if new.kind != "chat":
        raise InvalidInput(
            Text(
                "Only chat models can be added: use --kind chat. The embedding model is set with SPARKX_EMBEDDER.",
                "只能添加对话模型：请使用 --kind chat。向量模型通过 SPARKX_EMBEDDER 设置。",
            )
        )
    if not _NAME.fullmatch(new.name):
        raise InvalidInput(
            Text(
                "Give the model a name of up to 64 letters, digits, dots or dashes, without spaces.",
                "模型名称最多 64 个字符，可用文字、数字、点或短横线，不能含空格。",
            )
        )
    if not new.model.strip():
        raise InvalidInput(Text("Give the model's id with --model.", "请用 --model 指定模型 ID。"))
    for name, allowed in _RANGES.items():
        if (number := getattr(new, name)) is not None and number not in allowed:
            option, low, high = f"--{name.replace('_', '-')}", allowed[0], allowed[-1]
            raise InvalidInput(
                Text(f"{option} must be from {low:,} to {high:,}.", f"{option} 必须在 {low:,} 到 {high:,} 之间。")
            )


def _check_key_source(new: NewModel, by_operator: bool) -> None:
    if not new.key_env:
        return
    if new.key:
        raise InvalidInput(Text("Give either a key or a variable, not both.", "密钥和环境变量只能提供其中一个。"))
    # The value is not repeated: it may be the key itself, pasted in the wrong place.
    if not _VARIABLE.fullmatch(new.key_env):
        raise InvalidInput(
            Text(
                "--key-env takes the name of a variable, such as DEEPSEEK_API_KEY, not the key.",
                "--key-env 需要的是环境变量名（如 DEEPSEEK_API_KEY），而不是密钥本身。",
            )
        )
    # The variable's value goes to an address of the admin's choosing, and the server's secrets are the operator's.
    variable = new.key_env.upper()
    if not by_operator and (variable.startswith("SPARKX_") or not variable.endswith("API_KEY")):
        raise Forbidden(
            Text(
                "Outside the shell, --key-env must end in API_KEY and must not start with SPARKX_. "
                "Name such a variable, or enter the key in the form of /model add.",
                "在命令行之外，--key-env 必须以 API_KEY 结尾，且不能以 SPARKX_ 开头。"
                "请改用这样的变量，或在 /model add 的表单中输入密钥。",
            )
        )


def _base_url(given: str) -> str:
    """Providers' pages often show the whole address of a call, so that is accepted too."""
    url = given.strip().rstrip("/").removesuffix("/chat/completions")
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        plain = not (parts.username or parts.password or parts.query or parts.fragment or " " in url)
    except ValueError:
        usable = plain = False
    if not (usable and plain):
        raise InvalidInput(
            Text(
                "The base URL must look like https://api.example.com/v1, with no password or query in it.",
                "接口地址的格式应为 https://api.example.com/v1，且不能包含密码或查询参数。",
            )
        )
    return url
