"""The graph as a channel of a search. It leads to chunks, and only their text reaches an answer."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from sparkx.core.events import Notice
from sparkx.core.text import Text
from sparkx.graph.stores.choosing import store_of
from sparkx.knowledge import phrases
from sparkx.knowledge.names import key_of
from sparkx.retrieval import graph_global, graph_question
from sparkx.retrieval.candidates import Candidate
from sparkx.retrieval.channels import Channel, Scores
from sparkx.retrieval.found import Found
from sparkx.retrieval.fusion import best_first
from sparkx.retrieval.graph_leads import Leads, needed_passages
from sparkx.retrieval.graph_local import Local
from sparkx.retrieval.query import Query
from sparkx.retrieval.ranking import missed_threshold

INCOMPLETE = Notice(
    "graph_incomplete",
    Text(
        "The graph leads to more passages than one answer can hold, so this may be incomplete. Ask about a part, such"
        " as one team.",
        "图谱关联到的片段超出了一次回答的容量，结果可能不完整。请缩小范围再问，例如只问某个团队。",
    ),
)


def is_wanted(query: Query) -> bool:
    return query.settings.graph != "off" and any(each.has_graph for each in query.placements)


@dataclass
class GraphSearch:
    """`leads` is set only once the channel has finished, so one that fails or is late leaves nothing behind."""

    leads: Leads | None = None

    @property
    def channel(self) -> Channel:
        return Channel("graph", self._find)

    async def completing(self, query: Query, found: Found, candidates: Mapping[int, Candidate]) -> Found:
        """Adds what a list or a path needs, beside the top_k hits and under the same vector and keyword thresholds."""
        if not (self.leads and self.leads.needed):
            return found
        low = {key for key, each in candidates.items() if missed_threshold(each, query.settings)}
        passing = {key: sought for key, sought in self.leads.needed.items() if key not in low}
        needed = await needed_passages(query.db, query.scope, replace(self.leads, needed=passing))
        notices = [*found.notices, *[INCOMPLETE] * self.leads.is_cut]
        return replace(found, needed=needed, is_answered=self.leads.is_answer and bool(needed), notices=notices)

    async def _find(self, query: Query) -> Scores | None:
        mode, leads = query.settings.graph, Leads()
        quoted = {key_of(phrase) for phrase in phrases.quoted(query.text)}
        if mode != "global":
            scope = query.scope.narrowed_to([each.base_id for each in query.placements if each.has_graph])
            local = Local(query.db, store_of(query.db, query.models), scope, leads)
            asked, named = await local.read(query.text)
            quoted.difference_update(asked.names)
            if not quoted:
                await local.answer(asked, named)
        # Quotation marks round anything but a name ask for passages with those very words.
        if quoted:
            return None
        is_broad = graph_question.is_broad(graph_question.opening_key(query.text))
        if mode == "global" or (mode == "hybrid" and is_broad and not leads.is_answer):
            await graph_global.answer(query, leads, is_broad=is_broad)
        self.leads = leads
        query.paths |= leads.paths
        return best_first(leads.scores) or None
