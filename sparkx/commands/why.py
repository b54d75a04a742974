"""/why: the stage at which a question lost a document, and what would have kept it."""

from collections.abc import AsyncGenerator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any
from uuid import UUID

from sparkx.access import users
from sparkx.access.grants import Level
from sparkx.access.scope import Scope, history_scope, visible
from sparkx.agents.settings import DEFAULT_AGENT, AgentSettings
from sparkx.agents.store import scope_of, usable
from sparkx.commands.agent_settings import described
from sparkx.commands.call import Call
from sparkx.commands.common import BaseName, DocumentName, one_line
from sparkx.commands.events import Button, Choice, CommandEvent, Form, Progress, Result, Row, Table
from sparkx.commands.inspecting import stages
from sparkx.commands.inspecting.diagnosis import Case, Verdict, diagnose
from sparkx.commands.inspecting.remedies import Changes, ladders_from, smallest_change
from sparkx.commands.inspecting.replay import Replay
from sparkx.commands.inspecting.stages import FAILURES, Stages
from sparkx.commands.line import command_line
from sparkx.commands.parameters import Ask
from sparkx.commands.registry import Noun
from sparkx.core.errors import InvalidInput, NotFound
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, joined
from sparkx.knowledge import bases, documents
from sparkx.knowledge.documents import Document
from sparkx.retrieval.filters import Filters, filtered

commands = Noun("why", Text("Find out why a document was not used", "查明文档为何未被采用"), "search-x")

_NAMES_COMPARED, _NAMES_OFFERED = 2000, 200
_KEPT = ("found", "cited")
# No search, however it is set, can mend these.
_BEYOND_SETTINGS = (*_KEPT, "not_cited", "failed", "disabled", "not_indexed", "not_shared", "duplicate")
_NARROWED = ("outside_bases", "filtered_out")
# For those who may edit the base.
_REPAIRS = {
    "failed": (Text("Try again", "重试"), "doc retry"),
    "disabled": (Text("Enable it", "启用"), "doc enable"),
    "duplicate": (Text("Show the document", "查看文档"), "doc show"),
    "not_indexed": (Text("Show its progress", "查看进度"), "doc show"),
}


@dataclass(frozen=True)
class Advice:
    """`changes` is None when no setting was found to help."""

    text: Text | None = None
    changes: Changes | None = None
    missing_words: Sequence[str] = ()
    buttons: Sequence[Button] = ()


def why_button(trace_id: UUID) -> Button:
    return Button(Text("Missing a document?", "少了某份文档？"), command_line("why", trace=str(trace_id)))


async def _ask_which(call: Call, given: Mapping[str, Any]) -> Form:
    form = await commands.verbs[""].form(call, given)
    known = await documents.in_scope(call.db, await call.scope(), limit=_NAMES_OFFERED)
    names = [Choice(name, name) for name in sorted({each.name for each in known})]
    fields = [replace(each, choices=names) if each.name == "document" else each for each in form.fields]
    return replace(form, fields=fields, text=Text("Which document has the answer?", "答案在哪份文档里？"))


@commands.verb("", commands.summary, role="member", changes=False, guide=_ask_which)
async def why(
    call: Call,
    document: DocumentName,
    *,
    kb: BaseName | None = None,
    trace: Annotated[str | None, Ask(Text("Trace id", "追踪 ID"), in_form=False)] = None,
) -> AsyncGenerator[CommandEvent, None]:
    traced = await stages.read(call, await stages.chosen(call, trace, "why"))
    case = await _case(call, traced, await _named(call, traced.scope, document, kb))
    verdict = diagnose(case)
    if verdict.code in _BEYOND_SETTINGS:
        advice = Advice(buttons=_repairs(case, verdict))
    else:
        yield Progress(Text("Searching again with other settings", "正在用其他设置重新检索"))
        advice = await _advice(call, case, verdict)
    yield _result(case, verdict, advice)


async def _named(call: Call, scope: Scope, name: str, kb: str | None) -> Document:
    """A document that is hidden from the caller is one that does not exist. Case and extension may be left off."""
    scope = await bases.narrow(call.db, scope, [kb] if kb else [])
    rows = await call.db.rows(
        f"SELECT d.id, d.name FROM documents d WHERE {visible('d.kb_id', 'd.id')}"
        r" AND lower(%(name)s) IN (lower(d.name), regexp_replace(lower(d.name), '\.\w+$', '')) ORDER BY d.id",
        {"name": name, **scope.params},
    )
    ids = [row["id"] for row in rows if row["name"] == name] or [row["id"] for row in rows]
    found = await documents.by_ids(call.db, scope, ids)
    if len(found) > 1:
        places = ", ".join(f"{each.kb}/{each.name}".lstrip("/") for each in found[:5])
        raise InvalidInput(
            Text(
                f"Several documents fit “{name}”: {places}. Give the whole name, and its base with --kb.",
                f"有多份文档符合“{name}”：{places}。请写出完整名称，并用 --kb 指定知识库。",
            )
        )
    if not found:
        known = [each.name for each in await documents.in_scope(call.db, scope, limit=_NAMES_COMPARED)]
        missing = Text(f"You have no document named “{name}”.", f"您没有名为“{name}”的文档。")
        listing = Text("/doc list shows the documents.", "可用 /doc list 查看文档。")
        raise NotFound(joined([missing, did_you_mean(name, known, listing)]))
    return found[0]


async def _case(call: Call, traced: Stages, document: Document) -> Case:
    trace = traced.trace
    if "settings" not in traced.details("retrieve"):
        raise InvalidInput(
            Text(
                "That question was answered without a search, so no stage lost a document. /trace shows what it did.",
                "那次提问没有经过检索，因此不存在丢失文档的阶段。可用 /trace 查看其过程。",
            )
        )
    asker = traced.scope
    if trace.user_id != call.principal.id:
        asker = await history_scope(call.db, await users.principal_of(call.db, trace.user_id), trace.conversation_id)
    allowed = (await _filtered(call, asker, traced)).only_documents
    return Case(traced, document, asker, allowed is None or document.id in allowed)


async def _filtered(call: Call, scope: Scope, traced: Stages) -> Scope:
    """A document that the filters name may be gone by now, which is no error here."""
    filters = Filters.from_data(traced.details("retrieve")["filters"])
    if filters.documents:
        named = "SELECT id FROM documents WHERE kb_id = ANY(%s) AND name = ANY(%s)"
        scope = scope.within(await call.db.column(named, [list(scope.levels), list(filters.documents)]))
    return await filtered(call.db, scope, replace(filters, documents=()))


async def _advice(call: Call, case: Case, verdict: Verdict) -> Advice:
    search = case.stages.details("retrieve")
    name = search.get("agent", DEFAULT_AGENT)
    found = await usable(call.db, call.principal, name)
    agent, may_edit = found.settings, found.level >= Level.EDITOR
    used, replay = agent.changed(search["settings"]), await _replay(call, case, agent, verdict.code in _NARROWED)
    can_rerank = await call.services.models.rerankers.get() is not None
    ladders = ladders_from(used, can_rerank=can_rerank, is_gated=replay.is_gated)
    changes = await smallest_change(ladders, verdict.suspects, lambda tried: replay.keeps(used.changed(tried)))
    missing = await replay.missing_words()
    text = _remedy(changes, verdict.code in _NARROWED)
    if changes is None:
        return Advice(joined([text, _wording(missing)]), None, missing, _teaching(case))
    # A search may have had options of its own, and the agent may have changed since.
    applies = bool(changes) and agent.changed(changes) != agent and await replay.keeps(agent.changed(changes))
    line = " ".join([command_line("agent set", name), described(changes).en])
    apply = Button(Text(f"Apply to “{name}”", f"应用到“{name}”"), line, "primary")
    if applies and not may_edit:
        text = joined([text, Text("An admin can set that.", "可请管理员修改此设置。")])
    return Advice(text, changes, missing, [apply] * (applies and may_edit))


async def _replay(call: Call, case: Case, agent: AgentSettings, widened: bool) -> Replay:
    traced = case.stages
    search, is_turn = traced.details("retrieve"), traced.answer is not None
    scope = case.asker.narrowed_to({*search["bases"], case.document.kb_id})
    scope = scope if widened else await scope_of(call.db, await _filtered(call, scope, traced), agent)
    model = await call.services.models.chats.get(agent.model) if is_turn else None
    context_tokens = model.context_tokens if model else None
    working = set(traced.channels) - set(traced.failed_channels)
    return Replay(call, scope, search["query"], case.document.id, traced.ran("evidence"), context_tokens, working)


def _remedy(changes: Changes | None, widened: bool) -> Text:
    if changes is None:
        if widened:
            return Text("Even with that lifted, no setting keeps it.", "即使取消该限制，也没有设置能保留它。")
        return Text("No setting that was tried keeps it.", "试过的设置都无法保留它。")
    tried = described(changes)
    if widened:
        return Text(
            f"Searched again with that lifted{tried.en and ' and '}{tried.en}, it is kept.",
            f"取消该限制{tried.zh and '并使用'}{tried.zh}后重新检索，即可保留它。",
        )
    if changes:
        return Text(f"Searched again with {tried.en}, it is kept.", f"使用{tried.zh}重新检索，即可保留它。")
    return Text("The same search keeps it now, so ask again.", "现在用同样的设置检索已能保留它，请再问一次。")


def _wording(missing: Sequence[str]) -> Text:
    if not missing:
        return Text(
            "It has the question's words, so a question-and-answer pair is the sure way.",
            "文档包含问题中的各个词，最稳妥的办法是添加问答对。",
        )
    words = joined((f"“{word}”" for word in missing), ", ", "、")
    return Text(
        f"The document lacks {words.en}. Add synonyms for the words it uses, or a question-and-answer pair.",
        f"文档中没有{words.zh}。可为文档所用的词添加同义词，或添加问答对。",
    )


def _may_edit(case: Case) -> bool:
    return bool(case.document.kb) and case.stages.scope.levels[case.document.kb_id] >= Level.EDITOR


def _teaching(case: Case) -> list[Button]:
    kb, question = case.document.kb, case.stages.trace.query
    synonyms = Button(Text("Add synonyms", "添加同义词"), command_line("kb add-synonyms", kb))
    pair = Button(Text("Add a question and answer", "添加问答对"), command_line("qa add", kb, question=question))
    return [synonyms, pair] if _may_edit(case) else []


def _repairs(case: Case, verdict: Verdict) -> list[Button]:
    if verdict.code not in _REPAIRS or not _may_edit(case):
        return []
    label, command = _REPAIRS[verdict.code]
    return [Button(label, command_line(command, case.document.kb, case.document.name), "primary")]


def _result(case: Case, verdict: Verdict, advice: Advice) -> Result:
    traced, document = case.stages, case.document
    path = {name: traced.best_of(name, document.id) for name in dict.fromkeys([*traced.channels, *traced.ranking])}
    rows = [Row([Text("Question", "问题"), one_line(traced.trace.query)])]
    for name, hit in path.items():
        absent = FAILURES.get(traced.failed_channels.get(name, ""), "—")
        cells = [stages.label_of(name), hit.mark if hit else absent]
        rows.append(Row(cells, tone="warning" if name == verdict.stage else "plain"))
    return Result(
        joined(filter(None, [verdict.text, advice.text]), "\n", "\n"),
        {
            "kb": document.kb,
            "document": document.name,
            "trace_id": str(traced.trace.id),
            "verdict": verdict.code,
            "stage": verdict.stage,
            "rank": verdict.rank,
            "stages": {name: hit and hit.as_data() for name, hit in path.items()},
            "remedy": advice.changes,
            "missing_words": list(advice.missing_words),
        },
        title=document.name,
        tone="success" if verdict.code in _KEPT else "warning",
        tables=[Table([], rows)],
        buttons=[*advice.buttons, Button(Text("Trace", "追踪"), command_line("trace", str(traced.trace.id)))],
    )
