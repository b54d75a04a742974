"""Dify's external-knowledge protocol: SparkX as a knowledge base of a Dify application."""

import asyncio
from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from sparkx.agents.settings import DEFAULT_AGENT
from sparkx.agents.store import usable
from sparkx.api.caller import Searcher
from sparkx.knowledge import bases, documents
from sparkx.retrieval.conditions import Comparison, Condition, meeting
from sparkx.retrieval.evidence import evidence_of
from sparkx.retrieval.found import Hit
from sparkx.retrieval.search import traced_search
from sparkx.retrieval.settings import MOST_RESULTS

router = APIRouter()

_USUAL_TOP_K = 4


class DifySetting(BaseModel):
    top_k: int | None = Field(None, ge=1, le=MOST_RESULTS)
    score_threshold: float | None = Field(None, ge=0, le=1)


class DifyCondition(BaseModel):
    name: str | list[str] = Field(max_length=200)
    comparison_operator: Comparison
    value: str | float | list[str] | None = None


class DifyConditions(BaseModel):
    logical_operator: Literal["and", "or"] | None = None
    conditions: list[DifyCondition] | None = Field(None, max_length=50)

    def given(self) -> list[Condition]:
        """One that lacks its value comes from a variable which was not filled in, and is left out."""
        return [
            Condition([each.name] if isinstance(each.name, str) else each.name, each.comparison_operator, each.value)
            for each in self.conditions or ()
            if each.value is not None or each.comparison_operator in ("empty", "not empty")
        ]


class DifyRequest(BaseModel):
    knowledge_id: str = Field("", description="A knowledge base's name. Empty for all that the caller may read.")
    query: str = ""
    retrieval_setting: DifySetting | None = None
    metadata_condition: DifyConditions | None = None


class DifyRecord(BaseModel):
    content: str
    score: float = Field(ge=0, le=1)
    title: str
    metadata: dict[str, Any]


class DifyRecords(BaseModel):
    records: list[DifyRecord]


@router.post("/dify/retrieval")
async def retrieve_for_dify(call: Searcher, body: DifyRequest | None = None) -> DifyRecords:
    """With no body or an empty query, which is how Dify tests a connection, there are no records."""
    if not (body and body.query.strip()):
        return DifyRecords(records=[])
    setting, conditions = body.retrieval_setting or DifySetting(), body.metadata_condition or DifyConditions()
    scope = await bases.narrow(call.db, await call.scope(), [body.knowledge_id] if body.knowledge_id else [])
    scope = await meeting(call.db, scope, conditions.given(), all_of_them=conditions.logical_operator != "or")
    agent = (await usable(call.db, call.principal, DEFAULT_AGENT)).settings
    settings = agent.changed({"top_k": setting.top_k or _USUAL_TOP_K})
    # Dify's test page escapes quotation marks for its own search engine.
    found, _ = await traced_search(call.db, call.services.models, scope, body.query.replace('\\"', '"'), settings)
    # The best hit of any search scores about 1, so alone that score would pass every threshold.
    evidence = await asyncio.to_thread(evidence_of, found)
    held = await documents.by_ids(call.db, scope, [hit.source.document_id for hit in found.hits])
    metadata = {each.id: each.metadata for each in held}
    records = [_record(hit, evidence, metadata.get(hit.source.document_id, {})) for hit in found.hits]
    return DifyRecords(records=[each for each in records if each.score >= (setting.score_threshold or 0)])


def _record(hit: Hit, evidence: float, metadata: dict[str, str]) -> DifyRecord:
    source = hit.source
    return DifyRecord(
        content=source.passage,
        score=round(hit.score * evidence, 4),
        title=source.document,
        metadata={**metadata, "kb": source.kb, "document": source.document, "page": source.page},
    )
