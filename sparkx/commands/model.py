"""/model: the chat models that write answers."""

from typing import Annotated, Literal

from sparkx.commands.call import Call
from sparkx.commands.common import DELETE, NAME, NewName
from sparkx.commands.events import Button, Confirm, Result, Row, Table
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.commands.registry import Noun
from sparkx.core.errors import Conflict
from sparkx.core.text import Text
from sparkx.models.registration import NewModel, register
from sparkx.models.store import ModelRecord

commands = Noun("model", Text("Chat models", "对话模型"), "cpu")

_ADDRESS = Text("Base URL", "接口地址")
_MODEL_ID = Text("Model id", "模型 ID")
_PRIORITY = Text("Priority", "优先级")


async def _model_names(call: Call) -> list[str]:
    return [record.name for record in await call.services.models.store.all()]


ModelName = Annotated[str, Ask(Text("Model", "模型"), choices=_model_names)]


@commands.verb("list", Text("List the models", "列出模型"), role="admin", changes=False)
async def list_models(call: Call) -> Result:
    records = await call.services.models.store.all()
    summary = (
        Text(f"Answers are written by {records[0].name}.", f"当前由 {records[0].name} 生成回答。")
        if records
        else Text(
            "No chat model is set up, so answers quote the documents.", "尚未配置对话模型，回答将直接引用文档原文。"
        )
    )
    listed = [
        {
            "name": each.name,
            "kind": each.kind,
            "base_url": each.base_url,
            "model": each.model,
            "priority": each.priority,
        }
        for each in records
    ]
    return Result(
        summary,
        {"models": listed},
        title=commands.summary,
        tables=[Table([NAME, _MODEL_ID, _ADDRESS, _PRIORITY], [_row(each) for each in records])] if records else [],
        buttons=[Button(Text("Add a model", "添加模型"), "model add", "primary")],
    )


@commands.verb(
    "add", Text("Add a model from an OpenAI-compatible server", "添加 OpenAI 兼容服务上的模型"), role="admin"
)
async def add(
    call: Call,
    name: NewName,
    *,
    kind: Annotated[
        Literal["chat", "embedding", "rerank", "vision"], Ask(Text("Kind", "类型"), in_form=False)
    ] = "chat",
    base_url: Annotated[str, Ask(_ADDRESS, "https://api.deepseek.com/v1")],
    model: Annotated[str, Ask(_MODEL_ID, "deepseek-chat")],
    key: Annotated[
        str,
        Ask(Text("API key", "API 密钥"), Text("Leave empty if the server needs none", "服务不需要时留空"), secret=True),
    ] = "",
    key_env: Annotated[str, Ask(Text("Variable that holds the key", "保存密钥的环境变量"), in_form=False)] = "",
    priority: Annotated[int | None, Ask(_PRIORITY, Text("1 is used first", "1 最先使用"))] = None,
    context_tokens: Annotated[int | None, Ask(Text("Context size", "上下文长度"), in_form=False)] = None,
    no_check: Annotated[bool, Ask(Text("Save without a test call", "不测试，直接保存"), in_form=False)] = False,
) -> Result:
    new = NewModel(name, base_url, model, kind, priority, context_tokens, key or None, key_env or None)
    record = await register(call.services.models, new, by_operator=call.door == "shell", check=not no_check)
    in_use = await call.services.models.chats.describe()
    return Result(
        Text(
            f"Added {record.name}. Answers are written by {in_use}.",
            f"已添加 {record.name}。当前由 {in_use} 生成回答。",
        ),
        {"name": record.name, "kind": record.kind, "priority": record.priority},
        tone="success",
    )


@commands.verb("test", Text("Make a test call to a model", "测试模型"), role="admin", changes=False)
async def test(call: Call, name: ModelName) -> Result:
    models = call.services.models
    seconds = (await models.chats.check(models.store.endpoint(await models.store.named(name)))).seconds
    return Result(
        Text(f"{name} answered in {seconds:.1f} s.", f"{name} 在 {seconds:.1f} 秒内作出响应。"),
        {"name": name, "seconds": seconds},
        tone="success",
    )


@commands.verb("delete", Text("Delete a model and its key", "删除模型及其密钥"), role="admin")
async def delete(call: Call, name: ModelName, *, yes: Yes = False) -> Result | Confirm:
    store = call.services.models.store
    if (await store.named(name)).from_settings:
        raise Conflict(
            Text(
                f"{name} is set by SPARKX_LLM_*. Unset those variables and restart to remove it.",
                f"{name} 由 SPARKX_LLM_* 设置。请取消这些环境变量并重启以移除。",
            )
        )
    if not yes:
        return call.confirm(Text(f"Delete the model {name} and its key?", f"要删除模型 {name} 及其密钥吗？"))
    await store.delete(name)
    return Result(Text(f"Deleted {name}.", f"已删除 {name}。"), {"name": name}, tone="success")


def _row(record: ModelRecord) -> Row:
    buttons = [Button(Text("Test", "测试"), command_line("model test", record.name))]
    if not record.from_settings:
        buttons.append(Button(DELETE, command_line("model delete", record.name), "danger"))
    return Row([record.name, record.model, record.base_url, str(record.priority)], buttons)
