"""The tools that another assistant gets. Their descriptions are read by its model."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from pydantic import BaseModel, ConfigDict, Field

from sparkx.access.keys import KeyScope
from sparkx.agents.turn import answer
from sparkx.api import answers
from sparkx.api.replies import AskReply, final_answer
from sparkx.commands.call import Call
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text, counted
from sparkx.knowledge import bases
from sparkx.retrieval.settings import MOST_RESULTS
from sparkx.tools import knowledge

_PASSAGES_A_PART = 8
_KBS = "Names of knowledge bases. Leave it out for all of them."


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")


class SearchArguments(Arguments):
    query: str = Field(description="What to look for, as a question or a few words, in English or Chinese.")
    kbs: list[str] = Field([], max_length=100, description=_KBS)
    top_k: int = Field(5, ge=1, le=MOST_RESULTS, description="How many passages to give.")


class ReadArguments(Arguments):
    document: str = Field(description="The document's name, as search gives it.")
    kb: str = Field("", description="Its knowledge base, as search gives it.")
    part: int = Field(1, ge=1, description="Which part of a long document.")


class AskArguments(Arguments):
    question: str
    agent: str = Field("", description="The agent that answers. Leave it out for the usual one.")
    kbs: list[str] = Field([], max_length=100, description=_KBS)
    conversation_id: UUID | None = Field(None, description="From an earlier answer, to ask a follow-up.")


class Reading(BaseModel):
    kb: str
    document: str
    part: int
    parts: int
    text: str


@dataclass(frozen=True)
class Offered:
    description: str
    scope: KeyScope
    arguments: type[Arguments]
    result: type[BaseModel]
    run: Callable[[Call, Any], Awaitable[BaseModel]]
    only_reads: bool = True


async def _search(call: Call, asked: SearchArguments) -> answers.SearchReply:
    return await answers.search(call, answers.SearchRequest(**asked.model_dump()))


async def _read(call: Call, asked: ReadArguments) -> Reading:
    scope = await bases.narrow(call.db, await call.scope(), [asked.kb] if asked.kb else [])
    entry = await knowledge.named(call.db, scope, asked.document)
    hits, parts = await knowledge.part_of(call.db, scope, entry, asked.part, _PASSAGES_A_PART)
    if asked.part > parts:
        raise InvalidInput(
            Text(
                f"“{entry.full_name}” has {counted(parts, 'part')} that can be read.",
                f"“{entry.full_name}”可读的内容共 {parts} 部分。",
            )
        )
    lines: list[str] = []
    above: list[str] = []
    for source in (hit.source for hit in hits):
        if source.headings and source.headings != above:
            lines.append(f"## {' > '.join(source.headings)}")
        lines.append(source.passage)
        above = source.headings
    return Reading(kb=entry.kb, document=entry.name, part=asked.part, parts=parts, text="\n\n".join(lines))


async def _ask(call: Call, asked: AskArguments) -> AskReply:
    question = await answers.question_of(call, answers.QuestionRequest(**asked.model_dump()))
    finished = await final_answer(answer(call.services, call.principal, question))
    return AskReply(**finished.as_data(call.language))


TOOLS = {
    "search": Offered(
        "Search the team's documents. Gives the best passages, each with its knowledge base, document and page.",
        "search",
        SearchArguments,
        answers.SearchReply,
        _search,
    ),
    "read": Offered(
        "Read one of the team's documents from its start, a part at a time.", "search", ReadArguments, Reading, _read
    ),
    # Its agent may have tools of its own.
    "ask": Offered(
        "Have SparkX answer a question from the team's documents. Each [n] in the answer is one of its citations.",
        "ask",
        AskArguments,
        AskReply,
        _ask,
        only_reads=False,
    ),
}
