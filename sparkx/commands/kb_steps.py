"""/kb set and /doc enhance: the steps that a knowledge base runs, and what those with a chat model will cost."""

from dataclasses import replace
from typing import Annotated, Any, Literal

from sparkx.access.grants import Level
from sparkx.agents.settings import default_small_model
from sparkx.commands import doc
from sparkx.commands import kb as kb_noun
from sparkx.commands.call import Call
from sparkx.commands.common import BaseName, EditableBase
from sparkx.commands.events import Button, Confirm, Form, Result
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask, Yes
from sparkx.core.errors import Conflict, InvalidInput
from sparkx.core.text import Text, counted, joined
from sparkx.ingest import queues
from sparkx.ingest.describing import MOST_PICTURES, NO_VISION_MODEL
from sparkx.ingest.enhance_job import calls_needed
from sparkx.ingest.read_job import chunk_settings
from sparkx.knowledge import base_settings, bases, documents
from sparkx.knowledge.base_settings import IngestSettings
from sparkx.knowledge.bases import Base
from sparkx.models.chats import NO_CHAT_MODEL

Switch = Literal["on", "off"]

_SWITCH = {"on": Text("On", "开"), "off": Text("Off", "关")}
_PARSERS = {"builtin": Text("Built in", "内置"), "mineru": Text("MinerU", "MinerU")}
_TOKENS = Text("In tokens", "单位：词元")
_COSTS = Text("Calls the chat model", "会调用对话模型")
_LATER = Text("Each new document will be enhanced too.", "之后添加的文档也会自动增强。")
_SEES = Text("Calls the vision model", "会调用视觉模型")
_MODEL_STEPS = ("summary", "keywords", "questions")


@kb_noun.commands.verb(
    "set", Text("Choose how a knowledge base reads documents", "设置知识库处理文档的方式"), role="member"
)
async def set_steps(
    call: Call,
    kb: BaseName,
    *,
    pdf_parser: Annotated[
        Literal["builtin", "mineru"] | None, Ask(Text("PDF parser", "PDF 解析器"), labels=_PARSERS)
    ] = None,
    ocr: Annotated[Switch | None, Ask(Text("Read text in pictures (OCR)", "识别图片中的文字"), labels=_SWITCH)] = None,
    pictures: Annotated[
        Switch | None, Ask(Text("Describe pictures and charts", "描述图片和图表"), _SEES, labels=_SWITCH)
    ] = None,
    chunk_size: Annotated[int | None, Ask(Text("Chunk size", "片段大小"), _TOKENS)] = None,
    chunk_overlap: Annotated[int | None, Ask(Text("Overlap", "重叠大小"), _TOKENS, least=0)] = None,
    parent_size: Annotated[int | None, Ask(Text("Parent size", "父块大小"), _TOKENS)] = None,
    summary: Annotated[Switch | None, Ask(Text("Write a summary", "生成摘要"), _COSTS, labels=_SWITCH)] = None,
    keywords: Annotated[Switch | None, Ask(Text("Write keywords", "生成关键词"), _COSTS, labels=_SWITCH)] = None,
    questions: Annotated[
        Switch | None, Ask(Text("Write likely questions", "生成可能的问题"), _COSTS, labels=_SWITCH)
    ] = None,
    yes: Yes = False,
) -> Result | Form | Confirm:
    base = bases.holding_documents(await bases.get(call.db, await call.scope(), kb, Level.OWNER))
    before = await base_settings.load(call.db, base.id)
    sizes = {"chunk_size": chunk_size, "chunk_overlap": chunk_overlap, "parent_size": parent_size}
    named = sizes | {
        "pdf_parser": pdf_parser,
        "ocr": ocr,
        "pictures": pictures,
        "summary": summary,
        "keywords": keywords,
        "questions": questions,
    }
    given = {name: value for name, value in named.items() if value is not None}
    if not given and call.door == "chat":
        return await kb_noun.commands.verbs["set"].form(call, {"kb": base.name} | _spelled(before))
    chosen = IngestSettings.model_validate(before.model_dump() | given)
    _check(call, chosen)
    switched_on = any(getattr(chosen, step) and not getattr(before, step) for step in _MODEL_STEPS)
    version_ids = await _ready_versions(call, base) if switched_on else []
    costs = [await _cost_of_pictures(call)] if chosen.pictures and not before.pictures else []
    if switched_on and not yes:
        costs += [await _cost(call, version_ids, chosen), _LATER]
    if costs and not yes:
        return call.confirm(joined(costs))
    await base_settings.save(call.db, base.id, chosen)
    await _queue(call, version_ids)
    return _saved(base, before, chosen)


@doc.commands.verb(
    "enhance", Text("Finish the steps that use the chat model", "继续执行使用对话模型的步骤"), role="member"
)
async def enhance(call: Call, kb: EditableBase, *, yes: Yes = False) -> Result | Confirm:
    base = await bases.get(call.db, await call.scope(), kb, Level.EDITOR)
    chosen, version_ids = await base_settings.load(call.db, base.id), await _ready_versions(call, base)
    if not chosen.enhances:
        raise Conflict(
            Text(
                f"“{base.name}” has no such step switched on. An owner can choose some with /kb set.",
                f"“{base.name}”未开启此类步骤。所有者可用 /kb set 开启。",
            )
        )
    calls = await calls_needed(call.db, version_ids, chosen)
    if calls and not yes:
        return call.confirm(await _cost(call, version_ids, chosen))
    await _queue(call, version_ids if calls else [])
    return Result(
        Text(
            f"Queued {counted(calls, 'call')}. /doc show follows each document.",
            f"已排队 {calls} 次调用。可用 /doc show 查看各文档进度。",
        ),
        {"kb": base.name, "calls": calls},
        tone="success",
    )


def _spelled(chosen: IngestSettings) -> dict[str, Any]:
    return {name: ("on" if value else "off") if isinstance(value, bool) else value for name, value in chosen}


def _check(call: Call, chosen: IngestSettings) -> None:
    chunk_settings(chosen)
    if chosen.pdf_parser == "mineru" and not call.services.settings.mineru_url:
        raise InvalidInput(
            Text(
                "MinerU is not set up. The operator must set SPARKX_MINERU_URL.",
                "尚未配置 MinerU，请运维人员设置 SPARKX_MINERU_URL。",
            )
        )


async def _ready_versions(call: Call, base: Base) -> list[int]:
    found = await documents.in_scope(call.db, (await call.scope()).narrowed_to({base.id}))
    return [each.version_id for each in found if each.status == "ready"]


async def _cost(call: Call, version_ids: list[int], chosen: IngestSettings) -> Text:
    model = await call.services.models.chats.describe()
    if model is None:
        raise Conflict(NO_CHAT_MODEL)
    model, calls = await default_small_model(call.db) or model, await calls_needed(call.db, version_ids, chosen)
    return Text(
        f"This takes {counted(calls, 'call')} to {model} for the {counted(len(version_ids), 'document')} here:"
        " one for each summary, and one for the keywords and questions of each parent.",
        f"现有的 {len(version_ids)} 个文档需要调用 {model} 共 {calls} 次：每份摘要一次，每个父块的关键词和问题一次。",
    )


async def _cost_of_pictures(call: Call) -> Text:
    model = await call.services.models.chats.describe("vision")
    if model is None:
        raise Conflict(NO_VISION_MODEL)
    return Text(
        f"Each picture or chart is sent to {model}: one call, typically of 1,000 to 2,000 tokens, and at most"
        f" {MOST_PICTURES} for a document. The documents here cost nothing until they are read again.",
        f"每张图片或图表都会发送给 {model}：调用一次，通常消耗 1,000 到 2,000 词元，每个文档最多 {MOST_PICTURES} 次。"
        "现有文档在重新解析之前不产生费用。",
    )


async def _queue(call: Call, version_ids: list[int]) -> None:
    async with call.db.transaction() as tx:
        for version_id in version_ids:
            await queues.queue_enhancing(tx, version_id)


def _saved(base: Base, before: IngestSettings, chosen: IngestSettings) -> Result:
    listed = ", ".join(f"{name}={value}" for name, value in _spelled(chosen).items())
    saved = Result(
        Text(f"“{base.name}”: {listed}", f"“{base.name}”：{listed}"),
        {"kb": base.name, "settings": chosen.model_dump()},
        tone="success",
    )
    if before.model_dump(exclude=set(_MODEL_STEPS)) == chosen.model_dump(exclude=set(_MODEL_STEPS)):
        return saved
    applies = Text("Saved. It applies to documents read from now on.", "已保存，对之后解析的文档生效。")
    again = Button(Text("Read all documents again", "重新解析全部文档"), command_line("doc retry", base.name, all=True))
    return replace(saved, title=applies, buttons=[again])
