"""A channel that lifts the passages on a conversation's topic, for a question that does not repeat it."""

from contextlib import closing
from functools import partial

from sparkx.core.tracing import Trace
from sparkx.retrieval.candidates import with_keywords
from sparkx.retrieval.channels import Channel, Scores, gather
from sparkx.retrieval.query import Query
from sparkx.retrieval.ranking import ranked


def topic_channel(topic: str, weight: float) -> Channel:
    return Channel("topic", partial(_on_topic, topic), weight)


async def _on_topic(topic: str, query: Query) -> Scores:
    # Quotation marks from an earlier turn must not narrow this one.
    text = f"{query.text}\n{topic}".translate(str.maketrans('"“”「」', "     "))
    with closing(Query(query.db, query.models, query.scope, text, query.settings, Trace(), query.placements)) as wider:
        gathered = await gather(wider, ())
    candidates = with_keywords(gathered.candidates, gathered.keywords.whole if gathered.keywords else None)
    return {chunk_id: score for chunk_id, score in ranked(candidates, query.settings, query.depth).items() if score}
