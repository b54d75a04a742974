"""/model: the chat, embedding, rerank and vision models."""

from pathlib import PurePath
from typing import Annotated, Any

from sparkx.agents import revisions
from sparkx.commands import model_forms
from sparkx.commands.call import Call
from sparkx.commands.common import DELETE, NAME, NewName, Page, PageNumber, clears
from sparkx.commands.events import Button, Confirm, Form, Result, Row, Table, Tone
from sparkx.commands.line import command_line
from sparkx.commands.model_forms import ADDRESS, KEY, KIND, MODEL_ID, PROVIDER
from sparkx.commands.parameters import Ask, Yes, text_option
from sparkx.commands.registry import Noun
from sparkx.core.errors import Conflict
from sparkx.core.text import Text, joined, say
from sparkx.models import registration
from sparkx.models.health import HealthReport
from sparkx.models.local.loading import LOCAL
from sparkx.models.options import KINDS, OPTIONS, Kind, spelled
from sparkx.models.store import ModelRecord

commands = Noun("model", Text("Models and their health", "模型及其状态"), "cpu")

_VARIABLE = Text("Variable that holds the key", "保存密钥的环境变量")
_STATES: dict[str, Text] = {
    "closed": Text("Closed (OK)", "正常"),
    "open": Text("Open (down)", "已熔断"),
    "half-open": Text("Half-open", "待试探"),
}
_ADDING = [
    *(
        text_option(name, Ask(OPTIONS[name].label))
        for name in ("priority", "profile", "context_tokens", "dimensions", "dialect")
    ),
    text_option("key_env", Ask(_VARIABLE)),
    text_option("key", Ask(KEY, secret=True)),
    # Like the key, these two come from the forms alone.
    text_option("provider", Ask(PROVIDER, secret=True)),
    text_option("ticket", Ask(KEY, secret=True)),
]
_SETTING = [
    *(text_option(name, Ask(each.label, in_form=False, clears=True)) for name, each in OPTIONS.items()),
    text_option("base_url", Ask(ADDRESS, in_form=False)),
    text_option("model", Ask(MODEL_ID, in_form=False)),
    text_option("key_env", Ask(_VARIABLE, in_form=False)),
    text_option("key", Ask(KEY, secret=True, in_form=False)),
]


async def _model_names(call: Call) -> list[str]:
    return [record.name for record in await call.services.models.store.all()]


ModelName = Annotated[str, Ask(Text("Model", "模型"), choices=_model_names)]
NoCheck = Annotated[bool, Ask(Text("Save without a test call", "不测试，直接保存"), in_form=False)]


@commands.verb("list", Text("List the models and their health", "列出模型及其状态"), role="admin", changes=False)
async def list_models(call: Call, *, page: PageNumber | None = None) -> Result:
    models = call.services.models
    records = sorted(await models.store.all(), key=lambda record: list(KINDS).index(record.kind))
    reports = await models.health.reports()
    shown = Page.of(call, page, len(records), "model list")
    listed = [(record, reports.get(record.name, HealthReport())) for record in records[shown.rows]]
    columns = [NAME, KIND, OPTIONS["priority"].label, Text("Breaker", "熔断器"), Text("Latency", "延迟")]
    errors = [Row([r.name, health.last_error], tone=_tone(health)) for r, health in listed if health.last_error]
    tables = [
        Table(columns, [_row(*each) for each in listed]),
        Table([], errors, Text("Last errors", "最近的错误")),
    ]
    return Result(
        await _who_answers(call),
        {"models": [_described(call, *each) for each in listed]},
        title=Text("Models", "模型"),
        tables=[table for table in tables if table.rows],
        buttons=[
            *shown.buttons,
            Button(Text("Add a model", "添加模型"), "model add", "primary"),
            Button(Text("Usage", "用量"), "usage"),
        ],
    )


@commands.verb("add", Text("Add a model", "添加模型"), role="admin", options=_ADDING, guide=model_forms.guide_adding)
async def add(
    call: Call,
    name: NewName,
    *,
    kind: Annotated[Kind, Ask(KIND)] = "chat",
    base_url: Annotated[str, Ask(ADDRESS)],
    model: Annotated[str, Ask(MODEL_ID)],
    no_check: NoCheck = False,
    **more: str,
) -> Result:
    new = model_forms.new_model(call, {"name": name, "kind": kind, "base_url": base_url, "model": model} | more)
    record = await registration.register(
        call.services.models, new, by_operator=call.door == "shell", check=not no_check
    )
    return Result(
        joined([Text(f"Added {name}.", f"已添加 {name}。"), await _effect(call, record)]),
        {"name": name, "kind": kind, "priority": record.priority, "options": record.options},
        tone="success",
        buttons=[
            Button(Text("Settings", "设置"), command_line("model set", name)),
            Button(Text("Models", "模型"), "model"),
        ],
    )


@commands.verb("set", Text("Change a model's settings or key", "更改模型的设置或密钥"), role="admin", options=_SETTING)
async def set_model(call: Call, name: ModelName, *, no_check: NoCheck = False, **typed: str) -> Result | Form:
    record = await _added(call, name)
    if not typed and call.door == "chat":
        return model_forms.settings_form(record)
    if typed:
        changes = {setting: None if clears(text) else text for setting, text in typed.items()}
        models, by_operator = call.services.models, call.door == "shell"
        record = await registration.change(models, record, changes, by_operator=by_operator, check=not no_check)
    settings = {"priority": record.priority} | record.options
    rows = [Row([MODEL_ID, record.model]), Row([ADDRESS, record.base_url])]
    rows += [Row([option.label, spelled(settings[key])]) for key, option in OPTIONS.items() if key in settings]
    return Result(
        Text(f"Saved {name}.", f"已保存 {name}。") if typed else "",
        {"name": name, "priority": record.priority, "options": record.options},
        tone="success" if typed else "plain",
        tables=[Table([], rows)],
    )


@commands.verb("test", Text("Make a test call to a model", "测试模型"), role="admin", changes=False)
async def test(call: Call, name: ModelName) -> Result:
    models = call.services.models
    trial = await registration.examine(models, await models.store.named(name))
    return Result(
        Text(f"{name} answered in {trial.seconds:.2f} s.", f"{name} 在 {trial.seconds:.2f} 秒内作出响应。"),
        {"name": name, "seconds": trial.seconds} | trial.learnt,
        tone="success",
    )


@commands.verb("delete", Text("Delete a model and its key", "删除模型及其密钥"), role="admin")
async def delete(call: Call, name: ModelName, *, yes: Yes = False) -> Result | Confirm:
    record = await _added(call, name)
    naming = await revisions.naming_model(call.db, name)
    follows = await _loss_to_bases(call, record) if record.kind == "embedding" else []
    if naming:
        agents = joined(naming, ", ", "、")
        follows.append(
            Text(
                f"Agents that name it go back to the usual order: {agents.en}.",
                f"指定它的智能体将改按优先级选择模型：{agents.zh}。",
            )
        )
    if not yes:
        return call.confirm(joined([Text(f"Delete the model {name}?", f"要删除模型 {name} 吗？"), *follows]))
    await call.services.models.store.delete(name)
    await call.services.models.health.forget(name)
    for agent, cleared in naming.items():
        await revisions.change(call.db, agent, cleared, call.principal.name)
    return Result(joined([Text(f"Deleted {name}.", f"已删除 {name}。"), *follows]), {"name": name}, tone="success")


async def _added(call: Call, name: str) -> ModelRecord:
    record = await call.services.models.store.named(name)
    if record.from_settings:
        raise Conflict(
            Text(
                f"{name} is set by SPARKX_LLM_*. Change or unset those variables, and restart.",
                f"{name} 由 SPARKX_LLM_* 设置。请修改或取消这些环境变量，然后重启。",
            )
        )
    return record


async def _who_answers(call: Call) -> Text:
    if (name := await call.services.models.chats.describe()) is None:
        return Text(
            "No chat model is set up, so answers quote the documents.", "尚未配置对话模型，回答将直接引用文档原文。"
        )
    return Text(f"Questions go to {name} first.", f"问题优先由 {name} 回答。")


async def _effect(call: Call, record: ModelRecord) -> Text:
    first = await call.services.models.store.first(record.kind)
    if first and first.name != record.name:
        if record.kind == "embedding":
            return Text(f"New knowledge bases still use {first.name}.", f"新建的知识库仍使用 {first.name}。")
        return Text(f"It is a backup: {first.name} is tried first.", f"它是备用模型，{first.name} 优先使用。")
    return {
        "chat": Text("It writes the answers from now on.", "此后由它生成回答。"),
        "embedding": Text(
            "New knowledge bases use it. /kb reindex moves an existing one to it.",
            "新建的知识库将使用它。已有的知识库可用 /kb reindex 切换。",
        ),
        "rerank": Text("It orders search results from now on.", "此后由它对检索结果重排。"),
        "vision": Text("It reads pictures from now on.", "此后由它识别图片。"),
    }[record.kind]


async def _loss_to_bases(call: Call, record: ModelRecord) -> list[Text]:
    store = call.services.models.store
    if not (names := await store.bases_embedded_by(record)):
        return []
    bases = joined(names, ", ", "、")
    others = [each for each in await store.all() if each.kind == "embedding" and each.name != record.name]
    if record.base_url == LOCAL:
        if call.services.settings.embedder.lower() != "none" or any(each.base_url == LOCAL for each in others):
            return [
                Text(
                    f"These bases keep using it until /kb reindex: {bases.en}.",
                    f"以下知识库在 /kb reindex 之前仍会使用它：{bases.zh}。",
                )
            ]
    elif twin := next((each.name for each in others if _gives_same_vectors(each, record)), None):
        return [Text(f"These bases go on with {twin}: {bases.en}.", f"以下知识库将改用 {twin}：{bases.zh}。")]
    return [
        Text(
            f"These bases are then searched by keywords only, until it is added again or /kb reindex moves "
            f"them: {bases.en}.",
            f"以下知识库将只能按关键词检索，直到重新添加该模型或用 /kb reindex 切换：{bases.zh}。",
        )
    ]


def _gives_same_vectors(other: ModelRecord, record: ModelRecord) -> bool:
    same_width = other.options.get("dimensions") in (None, record.options.get("dimensions"))
    return other.base_url != LOCAL and other.model == record.model and same_width


def _described(call: Call, record: ModelRecord, health: HealthReport) -> dict[str, Any]:
    shown = ("name", "kind", "base_url", "model", "priority", "options")
    last_error = health.last_error and say(health.last_error, call.language)
    return {name: getattr(record, name) for name in shown} | vars(health) | {"last_error": last_error}


def _tone(health: HealthReport) -> Tone:
    return "error" if health.needs_admin else "plain" if health.state == "closed" else "warning"


def _row(record: ModelRecord, health: HealthReport) -> Row:
    buttons = [Button(Text("Test", "测试"), command_line("model test", record.name))]
    if not record.from_settings:
        buttons.append(Button(Text("Settings", "设置"), command_line("model set", record.name)))
        buttons.append(Button(DELETE, command_line("model delete", record.name), "danger"))
    name = record.name if record.name == record.model else f"{record.name} ({PurePath(record.model).name})"
    latency = "—" if health.latency_ms is None else f"{health.latency_ms:,} ms"
    return Row([name, KINDS[record.kind], str(record.priority), _STATES[health.state], latency], buttons, _tone(health))
