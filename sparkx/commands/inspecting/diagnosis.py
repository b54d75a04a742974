"""Which stage of a trace lost a document."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sparkx.access.scope import Scope
from sparkx.commands import search_filters
from sparkx.commands.agent_settings import spelled
from sparkx.commands.common import THIS_CONVERSATION
from sparkx.commands.inspecting.stages import Stages, channel_failure, label_of
from sparkx.core.text import Text, joined, say
from sparkx.knowledge.documents import IN_PROGRESS, Document
from sparkx.retrieval.filters import Filters


@dataclass(frozen=True)
class Verdict:
    """`stage` is where the document was lost. `suspects` are the settings of that stage, to be tried first."""

    code: str
    text: Text
    stage: str | None = None
    suspects: Sequence[str] = ()
    rank: int | None = None


@dataclass(frozen=True)
class Case:
    """`asker` is all that the person who asked may read now, and `passes_filters` is judged as of now too."""

    stages: Stages
    document: Document
    asker: Scope
    passes_filters: bool

    def setting(self, name: str) -> str:
        return f"{name}={spelled(self.stages.details('retrieve')['settings'][name])}"

    def is_in(self, stage: str) -> bool:
        return self.stages.best_of(stage, self.document.id) is not None

    def owns(self, chunk_id: int) -> bool:
        source = self.stages.sources.get(chunk_id)
        return source is not None and source.document_id == self.document.id

    def rank_in(self, stage: str) -> int | None:
        """Among passages, as top_k counts: the chunks of one parent are one, and those under a threshold none."""
        low = {chunk_id for chunk_id, _ in self.stages.details(stage).get("below_threshold", ())}
        passages: set[int] = set()
        for hit in self.stages.hits(stage):
            if hit.chunk_id not in low:
                passages.add(hit.source.parent_id if hit.source else -hit.chunk_id)
                if self.owns(hit.chunk_id):
                    return len(passages)
        return None


def diagnose(case: Case) -> Verdict:
    """What the trace recorded comes before the document's present state, which may have changed since."""
    if case.is_in("diversify"):
        return _after_the_search(case)
    was_seen = any(map(case.is_in, case.stages.ranking))
    checks: list[Callable[[Case], Verdict | None]] = (
        [_duplicate, _under_a_threshold, _without_the_phrase, _ranked_out] if was_seen else [_unsearchable, _left_out]
    )
    return next(filter(None, (check(case) for check in checks)), None) or _unfound(case)


def _after_the_search(case: Case) -> Verdict:
    stages, rank = case.stages, case.rank_in("diversify")
    found = Text(f"It was found, at rank {rank}", f"已检索到，排第 {rank} 位")

    def verdict(code: str, en: str, zh: str, stage: str | None = None, suspects: Sequence[str] = ()) -> Verdict:
        return Verdict(code, joined([found, Text(en, zh)], ""), stage, suspects, rank)

    if stages.answer is None:
        return verdict("found", ".", "。")
    if any(map(case.owns, stages.answer.cited)):
        return verdict("cited", ", and the answer cites it.", "，回答也引用了它。")
    if (gate := stages.details("evidence")).get("enough") is False:
        score, cut = f"{gate['score']:.2f}", f"{gate['cut']:.2f}"
        en = f", but the evidence check stopped the answer: it scored {score}, and {cut} was needed."
        return verdict(
            "too_little_evidence", en, f"，但未通过证据检查：得分 {score}，需要 {cut}。", "evidence", ["evidence"]
        )
    if stages.ran("pack") and not case.is_in("pack"):
        en = ", but did not fit the model's prompt. A model with a longer context, or smaller chunks, makes room."
        return verdict("did_not_fit", en, "，但提示词已放不下它。可换用上下文更长的模型，或减小片段。", "pack")
    if stages.ran("quote"):
        en = ", but other sentences were chosen as the quotation."
        return verdict("not_cited", en, "，但引文选用了其他句子。", "quote")
    if stages.answer.status == "stopped" or not stages.ran("generate"):
        return verdict("not_cited", ", but no answer was completed.", "，但回答没有完成。", "generate")
    return verdict(
        "not_cited",
        ", and given to the model, which did not cite it.",
        "，也提供给了模型，但模型没有引用它。",
        "generate",
    )


def _unsearchable(case: Case) -> Verdict | None:
    document = case.document
    if document.live_version_id is None and document.status not in IN_PROGRESS:
        failed = Text("It was never indexed.", "该文档未能建立索引。")
        return Verdict(
            "failed", joined([failed, document.error or Text("Its indexing was cancelled.", "索引已被取消。")])
        )
    if not document.enabled:
        return Verdict("disabled", Text("It is disabled, so searches leave it out.", "该文档已停用，不参与检索。"))
    if document.status in IN_PROGRESS and document.live_version_id in (None, document.version_id):
        text = Text("It is not fully indexed yet. Ask again when it is ready.", "该文档尚未完成索引，请在就绪后再问。")
        return Verdict("not_indexed", text)
    if document.added_at > case.stages.trace.created_at:
        text = Text("It was added or changed after this question.", "该文档是在这次提问之后添加或更新的。")
        return Verdict("added_later", text)
    return None


def _left_out(case: Case) -> Verdict | None:
    document, search = case.document, case.stages.details("retrieve")
    if document.kb_id not in case.asker.levels or document.id in case.asker.hidden_documents:
        user = case.stages.trace.user_name
        return Verdict(
            "not_shared", Text(f"It is not shared with {user}, who asked.", f"该文档未与提问者 {user} 共享。")
        )
    if document.kb_id not in search["bases"]:
        en, zh = (say(document.kb or THIS_CONVERSATION, language) for language in ("en", "zh"))
        text = Text(f"It is in “{en}”, which was not searched.", f"它在“{zh}”中，而这次没有检索该知识库。")
        return Verdict("outside_bases", text, "retrieve")
    if not case.passes_filters:
        typed = " ".join(search_filters.as_typed(Filters.from_data(search["filters"])))
        return Verdict(
            "filtered_out", Text(f"The filters left it out: {typed}.", f"它被筛选条件排除：{typed}。"), "retrieve"
        )
    return None


def _unfound(case: Case) -> Verdict:
    # No document of SparkX's own is found through a connector.
    if failed := {name: cause for name, cause in case.stages.failed_channels.items() if name != "connector"}:
        causes = joined((channel_failure(*each) for each in failed.items()), ", ", "，")
        text = joined([causes, Text(", and no other channel found it.", "，其他通道也没有找到它。")], "")
        code = "channel_timeout" if "timeout" in failed.values() else "channel_failed"
        return Verdict(code, text, next(iter(failed)), ["channel_seconds"])
    ran = joined(map(label_of, case.stages.channels), ", ", "、")
    text = Text(
        f"No channel found it. These ran: {ran.en or 'none'}.", f"没有任何通道找到它。已运行的通道：{ran.zh or '无'}。"
    )
    return Verdict("no_channel", text, "retrieve")


def _duplicate(case: Case) -> Verdict | None:
    """Only if the copy that stayed did better than what is left of this document."""
    stages = case.stages
    twins = {kept for dropped, kept in stages.details("dedupe").get("dropped", ()) if case.owns(dropped)}
    for hit in stages.hits("fuse"):
        if case.owns(hit.chunk_id):
            break
        if hit.chunk_id in twins:
            name = (
                joined([hit.source.kb or THIS_CONVERSATION, hit.source.document], " / ", " / ") if hit.source else None
            )
            en, zh = (f"“{name.en}”", f"“{name.zh}”") if name else ("another document", "另一份文档")
            text = Text(
                f"Its passage is the same as one in {en}, which was kept in its place. Disable or delete one copy.",
                f"它的片段与{zh}中的完全相同，只保留了后者。可停用或删除其中一份。",
            )
            return Verdict("duplicate", text, "dedupe")
    return None


def _under_a_threshold(case: Case) -> Verdict | None:
    for stage in ("fuse", "rerank"):
        low = [name for chunk_id, name in case.stages.details(stage).get("below_threshold", ()) if case.owns(chunk_id)]
        if low and case.rank_in(stage) is None:
            limit = case.setting(low[0])
            text = Text(f"It was found, but fell under the threshold {limit}.", f"已检索到，但低于阈值 {limit}。")
            suspects = ["vector_threshold", "keyword_threshold"] if stage == "fuse" else low[:1]
            return Verdict("below_threshold", text, stage, suspects)
    return None


def _without_the_phrase(case: Case) -> Verdict | None:
    """A quoted phrase is the one thing besides a duplicate that drops a channel's hit before fusion."""
    if case.is_in("fuse") or case.is_in("links") or not case.stages.ran("fuse"):
        return None
    text = Text("It lacks the phrase that the question has in quotes.", "它不包含问题中加引号的短语。")
    return Verdict("phrase_missing", text, "dedupe")


def _ranked_out(case: Case) -> Verdict | None:
    top_k, limit = case.stages.details("retrieve")["settings"]["top_k"], case.setting("top_k")
    fused, linked, reranked, expanded = map(case.rank_in, ("fuse", "links", "rerank", "expand"))
    if fused and linked and fused <= top_k < linked:
        text = Text(
            f"Linked passages moved it from rank {fused} down to {linked}, below the cut at {limit}.",
            f"关联片段把它从第 {fused} 位挤到第 {linked} 位，落在 {limit} 之外。",
        )
        return Verdict("linked_down", text, "links", ["link_hops"], linked)
    fused = linked or fused
    if expanded and expanded <= top_k:
        text = Text(
            f"It stood at rank {expanded}, but is too like a better passage, so MMR put another in its place.",
            f"它原本排第 {expanded} 位，但与更靠前的片段过于相似，被 MMR 换成了其他片段。",
        )
        return Verdict("diversified_out", text, "diversify", ["diversity"], expanded)
    if fused and reranked and fused <= top_k < reranked:
        text = Text(
            f"Rerank moved it from rank {fused} down to {reranked}, below the cut at {limit}.",
            f"重排把它从第 {fused} 位降到第 {reranked} 位，落在 {limit} 之外。",
        )
        return Verdict("reranked_down", text, "rerank", ["rerank"], reranked)
    if rank := expanded or fused:
        text = Text(
            f"Counting the hits of one passage as one, it ranked {rank}, below the cut at {limit}.",
            f"同一段落的命中合并计算后，它排第 {rank} 位，落在 {limit} 之外。",
        )
        return Verdict("below_top_k", text, "diversify", (), rank)
    return None
