"""Check what an admin gives for a model, try it, and save it. `by_operator` is true at the shell alone."""

import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import urlsplit

from sparkx.core.errors import Conflict, Forbidden, InvalidInput, ModelFailure
from sparkx.core.text import Text
from sparkx.models.addresses import checked_base_url, checked_source
from sparkx.models.gateway import Models
from sparkx.models.local.loading import LOCAL
from sparkx.models.options import OPTIONS, TALKING, read_option
from sparkx.models.remote.failures import CallFailed
from sparkx.models.store import ModelRecord

_NAME = re.compile(r"\w[\w.:/-]{0,63}")
_VARIABLE = re.compile(r"[A-Z_][A-Z0-9_]*", re.ASCII | re.IGNORECASE)
_LEARNT_OF_MODEL = ("context_tokens", "starts_thinking")


@dataclass(frozen=True)
class NewModel:
    """`options` are as typed, by their names in `OPTIONS`."""

    name: str
    base_url: str
    model: str
    kind: str = "chat"
    key: str | None = field(default=None, repr=False)
    key_env: str | None = None
    options: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Trial:
    """What a test call showed. `learnt` are options to store with the model."""

    seconds: float
    learnt: dict[str, Any]


async def register(models: Models, new: NewModel, *, by_operator: bool, check: bool = True) -> ModelRecord:
    """Nothing is saved when the test call fails."""
    _check_name(new.name)
    record = await drafted(models, new, by_operator=by_operator)
    record = replace(record, model=_model_id(new.model, record.base_url, by_operator))
    await models.store.ensure_free(new.name)
    if check:
        record = replace(record, options=(await _try(models, record, is_saved=False)).learnt | record.options)
    await models.store.add(record)
    await models.health.forget(record.name)
    return record


async def drafted(models: Models, new: NewModel, *, by_operator: bool) -> ModelRecord:
    """A record with a checked address, key and options, which is enough to ask the server for its models."""
    _check_key_source(new.key, new.key_env, by_operator)
    options = {name: read_option(name, text, new.kind) for name, text in new.options.items()}
    return ModelRecord(
        new.name,
        new.kind,
        checked_base_url(new.base_url, new.kind),
        new.model,
        int(options.pop("priority", 0)) or await models.store.next_priority(new.kind),
        key_encrypted=models.store.encrypt(new.key) if new.key else None,
        key_env=new.key_env or None,
        options=options,
    )


async def change(
    models: Models, before: ModelRecord, typed: Mapping[str, str | None], *, by_operator: bool, check: bool = True
) -> ModelRecord:
    """`typed` holds options, base_url, model, key and key_env. None puts one back to its default.

    A change to how the model is reached is tried first, and nothing is saved when that fails.
    """
    after = _with_options(before, {name: text for name, text in typed.items() if name in OPTIONS})
    if (base_url := typed.get("base_url")) and base_url != before.base_url:
        after = replace(after, base_url=checked_base_url(base_url, before.kind))
    if (model := typed.get("model")) and model != before.model:
        kept = {
            name: value
            for name, value in after.options.items()
            if name not in _LEARNT_OF_MODEL or value != before.options.get(name)
        }
        after = replace(after, model=_model_id(model, after.base_url, by_operator), options=kept)
    _check_same_model(before, after)
    after = _with_key(models, before, after, typed, by_operator)
    if check and _route(after) != _route(before):
        after = replace(after, options=(await _try(models, after)).learnt | after.options)
    await models.store.update(after)
    if _route(after) != _route(before):
        await models.health.forget(after.name)
    return after


def declared(before: ModelRecord | None, new: NewModel, *, by_operator: bool) -> ModelRecord:
    """The checked record for an entry of a configuration file, which has a priority and no key. Nothing is called."""
    _check_name(new.name)
    base_url = checked_base_url(new.base_url, new.kind)
    options: dict[str, Any] = {name: read_option(name, text, new.kind) for name, text in new.options.items()}
    same_model = before is not None and before.model == new.model
    model = new.model if same_model else _model_id(new.model, base_url, by_operator)
    after = ModelRecord(new.name, new.kind, base_url, model, options.pop("priority"), None, new.key_env, options)
    if before is None or (before.base_url, before.key_env) != (base_url, new.key_env):
        _check_key_source(None, new.key_env, by_operator)
    if before is None:
        return after
    if before.kind != new.kind:
        raise Conflict(
            Text("A model cannot change its kind. Give it another name.", "模型不能更改类型。请换一个名称。")
        )
    key = None if new.key_env else before.key_encrypted
    if key and base_url != before.base_url:
        raise InvalidInput(
            Text(
                "A stored key is not sent to another address. Give key_env, or change the address in /model set.",
                "已保存的密钥不会发往其他地址。请填写 key_env，或用 /model set 更改地址。",
            )
        )
    learnt = {n: v for n, v in before.options.items() if n not in OPTIONS or n in (*_LEARNT_OF_MODEL, "dimensions")}
    after = replace(after, key_encrypted=key, options=(learnt if same_model else {}) | options)
    _check_same_model(before, after)
    return after


async def examine(models: Models, record: ModelRecord) -> Trial:
    """A test call whose verdict goes to the breaker, so a model that works again is used again."""
    if record.base_url == LOCAL:
        # The time may be that of a download, which says nothing about the model's latency.
        trial = await _try(models, record)
        await models.health.forget(record.name)
        return trial
    with models.health.breaker(models.store.endpoint(record)).insist() as permit:
        try:
            trial = await _try(models, record)
        except ModelFailure as failure:
            permit.failed(failure.message, needs_admin=_needs_admin(failure))
            raise
        permit.succeeded(trial.seconds)
    return trial


async def _try(models: Models, record: ModelRecord, *, is_saved: bool = True) -> Trial:
    endpoint, started = models.store.endpoint(record, is_saved=is_saved), time.monotonic()
    if record.kind in TALKING:
        checked = await models.chats.check(endpoint)
        return Trial(checked.seconds, dict(checked.options))
    learnt = await (models.embedders if record.kind == "embedding" else models.rerankers).check(endpoint)
    return Trial(time.monotonic() - started, learnt)


def _needs_admin(failure: ModelFailure) -> bool:
    if isinstance(failure, CallFailed):
        return failure.needs_admin
    from sparkx.models.chat.failures import CallFailure, Fault

    return isinstance(failure, CallFailure) and failure.fault is Fault.SETUP


def _route(record: ModelRecord) -> tuple[Any, ...]:
    return record.base_url, record.model, record.key_encrypted, record.key_env, record.options.get("dialect")


def _with_options(record: ModelRecord, typed: Mapping[str, str | None]) -> ModelRecord:
    read = {name: None if text is None else read_option(name, text, record.kind) for name, text in typed.items()}
    priority = int(read.pop("priority", None) or record.priority)
    options = {name: value for name, value in (record.options | read).items() if value is not None}
    return replace(record, priority=priority, options=options)


def _with_key(
    models: Models, before: ModelRecord, after: ModelRecord, typed: Mapping[str, str | None], by_operator: bool
) -> ModelRecord:
    key, variable = typed.get("key"), typed.get("key_env")
    if key or variable:
        _check_key_source(key, variable, by_operator)
        return replace(after, key_encrypted=models.store.encrypt(key) if key else None, key_env=variable)
    if "key_env" in typed:
        after = replace(after, key_env=None)
    # Otherwise any admin could read a stored key, by pointing its model at a server of their own.
    if not by_operator and urlsplit(after.base_url)[:2] != urlsplit(before.base_url)[:2]:
        _check_key_source(None, after.key_env, by_operator)
        if after.key_encrypted:
            raise InvalidInput(
                Text(
                    "A stored key is not sent to another server. Enter the key again in the form of /model set.",
                    "已保存的密钥不会发往其他服务器。请在 /model set 的表单中重新输入密钥。",
                )
            )
    return after


def _check_same_model(before: ModelRecord, after: ModelRecord) -> None:
    if (before.base_url == LOCAL) != (after.base_url == LOCAL):
        raise Conflict(
            Text(
                "A model cannot move between SparkX and a server. Add it as another model.",
                "模型不能在 SparkX 内置和外部服务之间切换。请另行添加。",
            )
        )
    same_width = before.options.get("dimensions") == after.options.get("dimensions")
    if before.kind == "embedding" and not (same_width and before.model == after.model):
        raise Conflict(
            Text(
                "Stored vectors depend on an embedding model's id and dimensions. Add another, then use /kb reindex.",
                "已有向量依赖于向量模型的 ID 和维度。请另行添加模型，再用 /kb reindex 切换。",
            )
        )


def _check_name(name: str) -> None:
    if not _NAME.fullmatch(name):
        raise InvalidInput(
            Text(
                "Give the model a name of up to 64 letters, digits, dots or dashes, without spaces.",
                "模型名称最多 64 个字符，可用文字、数字、点或短横线，不能含空格。",
            )
        )


def _model_id(given: str, base_url: str, by_operator: bool) -> str:
    if not (model := given.strip()):
        raise InvalidInput(Text("Give the model's id with --model.", "请用 --model 指定模型 ID。"))
    return checked_source(model, by_operator=by_operator) if base_url == LOCAL else model


def _check_key_source(key: str | None, variable: str | None, by_operator: bool) -> None:
    if not variable:
        return
    if key:
        raise InvalidInput(Text("Give either a key or a variable, not both.", "密钥和环境变量只能提供其中一个。"))
    # The value is not repeated: it may be the key itself, pasted in the wrong place.
    if not _VARIABLE.fullmatch(variable):
        raise InvalidInput(
            Text(
                "--key-env takes the name of a variable, such as DEEPSEEK_API_KEY, not the key.",
                "--key-env 需要的是环境变量名（如 DEEPSEEK_API_KEY），而不是密钥本身。",
            )
        )
    # The variable's value goes to an address of the admin's choosing, and the server's secrets are the operator's.
    if not by_operator and (variable.upper().startswith("SPARKX_") or not variable.upper().endswith("API_KEY")):
        raise Forbidden(
            Text(
                "Outside the shell, --key-env must end in API_KEY and must not start with SPARKX_. "
                "Name such a variable, or enter the key in the form of /model add.",
                "在命令行之外，--key-env 必须以 API_KEY 结尾，且不能以 SPARKX_ 开头。"
                "请改用这样的变量，或在 /model add 的表单中输入密钥。",
            )
        )
