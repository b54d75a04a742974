"""The forms of /model add, in two steps, and of /model set."""

import asyncio
import importlib
import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any
from urllib.parse import urlsplit

from sparkx.commands.call import Call
from sparkx.commands.common import NAME
from sparkx.commands.events import Choice, Field, Form
from sparkx.commands.line import command_line
from sparkx.core.errors import InvalidInput
from sparkx.core.settings import DEFAULT_EMBEDDER, DEFAULT_RERANKER
from sparkx.core.text import Text, counted
from sparkx.models import registration
from sparkx.models.addresses import checked_base_url
from sparkx.models.endpoint import Endpoint
from sparkx.models.local.loading import LOCAL
from sparkx.models.options import KINDS, OPTIONS, spelled
from sparkx.models.profiles import PROFILES
from sparkx.models.registration import NewModel
from sparkx.models.store import ModelRecord

ADDRESS = Text("Base URL", "接口地址")
MODEL_ID = Text("Model id", "模型 ID")
KIND = Text("Kind", "类型")
KEY = Text("API key", "API 密钥")
PROVIDER = Text("Provider", "服务商")

_TICKET_SECONDS = 15 * 60
_LOCAL_MODELS = {"embedding": DEFAULT_EMBEDDER, "rerank": DEFAULT_RERANKER}
_LOCAL_LABELS = {
    "embedding": Text("Inside SparkX: an embedding model", "在 SparkX 内运行：向量模型"),
    "rerank": Text("Inside SparkX: a rerank model", "在 SparkX 内运行：重排模型"),
}
# A server's list does not say what each model is for, so ids like these only move to the top.
_LIKELY_IDS = {
    "chat": re.compile(r"^(?!.*(embed|rerank|bge|tts|whisper|dall-e|moderation))", re.IGNORECASE),
    "embedding": re.compile(r"^(?!.*rerank).*(embed|bge|gte|e5|minilm)", re.IGNORECASE),
    "rerank": re.compile("rerank", re.IGNORECASE),
    "vision": re.compile(r"vision|vl\b|llava", re.IGNORECASE),
}
_UNFOLDED = ("priority", "context_tokens", "input_price", "output_price")
_SWITCH = (Choice("", Text("Off", "关")), Choice("on", Text("On", "开")))


@dataclass(frozen=True)
class _Step:
    """The arguments of /model add so far."""

    given: Mapping[str, Any]

    @property
    def kind(self) -> str:
        return str(self.given.get("kind", "chat"))

    def line_without(self, fields: Sequence[Field]) -> str:
        left_out = {"name", "key", "ticket", "provider", *(field.name for field in fields)}
        return command_line("model add", **{name: v for name, v in self.given.items() if name not in left_out})


async def guide_adding(call: Call, given: Mapping[str, Any]) -> Form:
    """First the server and its key, and once they are submitted, one of that server's models."""
    if "provider" in given and "base_url" in given:
        return await _model_form(call, _Step(given))
    return _server_form(_Step(given))


def new_model(call: Call, given: Mapping[str, Any]) -> NewModel:
    """`given` are the arguments of /model add, with what its forms add."""
    kind, key = given.get("kind", "chat"), given.get("key")
    options = {name: text for name, text in given.items() if name in OPTIONS}
    if (provider := given.get("provider")) in PROFILES and provider != "compatible":
        options.setdefault("profile", provider)
    if ticket := given.get("ticket"):
        purpose = _purpose(call, checked_base_url(given["base_url"], kind))
        if (key := call.services.models.store.secrets.unseal(ticket, purpose, _TICKET_SECONDS)) is None:
            raise InvalidInput(
                Text("This form has expired. Start again with /model add.", "此表单已过期。请重新发送 /model add。")
            )
    name, model = given.get("name", ""), given.get("model", "")
    return NewModel(name, given["base_url"], model, kind, key, given.get("key_env"), options)


def local_preset(kind: str) -> str:
    """The line that adds the local model of this kind, with no form."""
    return command_line("model add", f"{LOCAL}-{kind}", kind=kind, base_url=LOCAL, model=_LOCAL_MODELS[kind])


def settings_form(record: ModelRecord) -> Form:
    kept = Text("Leave empty to keep the present one", "留空则不更改")
    fields = [
        _option_field(record, name)
        for name, option in OPTIONS.items()
        if record.kind in option.kinds and name != "dimensions"
    ]
    if record.base_url == LOCAL:
        fields = [field for field in fields if field.name == "priority"]
    else:
        fields.append(Field("key", Text("New API key", "新的 API 密钥"), "secret", hint=kept))
        fields.append(Field("base_url", ADDRESS, required=True, value=record.base_url))
        if record.kind != "embedding":
            fields.append(Field("model", MODEL_ID, required=True, value=record.model, folded=True))
    title = Text(f"Settings of {record.name}", f"{record.name} 的设置")
    return Form(title, command_line("model set", record.name), fields, submit=Text("Save", "保存"))


def _server_form(step: _Step) -> Form:
    """After a line that gave the address, the model can be named at once too."""
    address = step.given.get("base_url", "")
    presets = [Choice(name, each.label, {"base_url": each.base_url}) for name, each in PROFILES.items()]
    presets += [
        Choice(f"local-{kind}", text, {"base_url": LOCAL, "kind": kind}) for kind, text in _LOCAL_LABELS.items()
    ]
    no_key = Text("Leave empty if the server needs none", "服务不需要时留空")
    fields = [
        Field("provider", PROVIDER, "choice", True, "compatible" if address else "", presets),
        Field("kind", KIND, "choice", True, step.kind, [Choice(*each) for each in KINDS.items()]),
        Field("base_url", ADDRESS, "text", True, address, hint=Text("Usually ends in /v1", "通常以 /v1 结尾")),
        Field("key", KEY, "secret", hint=no_key),
    ]
    if address:
        listed = Text("Leave empty to choose from the server's list", "留空则从服务的列表中选择")
        fields.append(Field("model", MODEL_ID, value=step.given.get("model", ""), hint=listed))
    if name := step.given.get("name"):
        fields.append(Field("name", NAME, "hidden", value=name))
    text = Text("Say where the model runs. You choose the model next.", "先指定模型所在的服务，下一步再选择模型。")
    submit = "" if address else Text("Next", "下一步")
    return Form(Text("Add a model", "添加模型"), step.line_without(fields), fields, text, submit)


async def _model_form(call: Call, step: _Step) -> Form:
    models, new = call.services.models, new_model(call, step.given)
    draft = await registration.drafted(models, new, by_operator=False)
    endpoint = models.store.endpoint(replace(draft, name=new.name or urlsplit(draft.base_url).netloc), is_saved=False)
    if draft.base_url == LOCAL:
        ids = [_LOCAL_MODELS[new.kind]]
        text = Text(
            "The model is downloaded from Hugging Face once, which can take a few minutes.",
            "模型只需从 Hugging Face 下载一次，可能需要几分钟。",
        )
    else:
        ids = sorted(await _listed(endpoint), key=lambda each: not _LIKELY_IDS[new.kind].search(each))
        text = _found(endpoint.host, len(ids))
    choices = [Choice(each, each) for each in dict.fromkeys(filter(None, [new.model, *ids]))]
    name = new.name or await _free_name(call, draft, endpoint.profile)
    fields = [
        Field("model", MODEL_ID, "open choice" if choices else "text", True, new.model, choices),
        Field("name", NAME, "text", True, name, hint=Text("What SparkX calls it", "在 SparkX 中使用的名称")),
        replace(_option_field(draft, "priority"), required=True),
    ]
    if new.key:
        # The card is stored, so the key travels sealed: for this person, this address and a few minutes.
        ticket = models.store.secrets.seal(new.key, _purpose(call, draft.base_url))
        fields.append(Field("ticket", KEY, "hidden", value=ticket))
    line = _Step({**step.given, **new.options, "base_url": draft.base_url}).line_without(fields)
    kind = KINDS[new.kind]
    title = Text(f"Choose the {kind.en.lower()} model", f"选择{kind.zh}模型")
    return Form(title, line, fields, text, submit=Text("Test and save", "测试并保存"))


async def _listed(endpoint: Endpoint) -> list[str]:
    await asyncio.to_thread(importlib.import_module, "sparkx.models.listing")
    from sparkx.models.listing import offered_models

    return await offered_models(endpoint)


def _found(host: str, count: int) -> Text:
    if not count:
        return Text(f"{host} lists no models. Type the model's id.", f"{host} 没有列出模型。请输入模型 ID。")
    return Text(f"{host} lists {counted(count, 'model')}.", f"{host} 列出了 {count} 个模型。")


async def _free_name(call: Call, draft: ModelRecord, profile: str) -> str:
    where = LOCAL if draft.base_url == LOCAL else "" if profile == "compatible" else profile
    stem = where if where and draft.kind == "chat" else f"{where}-{draft.kind}".lstrip("-")
    taken = {record.name for record in await call.services.models.store.all()}
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    return next(name for name in names if name not in taken)


def _purpose(call: Call, base_url: str) -> str:
    return f"model add by {call.principal.id} at {base_url}"


def _option_field(record: ModelRecord, name: str) -> Field:
    option = OPTIONS[name]
    value = spelled(record.priority if name == "priority" else record.options.get(name))
    field = Field(name, option.label, "number", value=value, hint=option.hint, folded=name not in _UNFOLDED)
    if option.type is bool:
        return replace(field, kind="choice", value="on" if value == "on" else "", choices=_SWITCH)
    if option.allowed:
        named = [Choice(each, PROFILES[each].label if name == "profile" else each) for each in option.allowed]
        return replace(field, kind="choice", choices=[Choice("", Text("Automatic", "自动")), *named])
    return replace(field, placeholder=spelled(getattr(Endpoint, name, None)))
