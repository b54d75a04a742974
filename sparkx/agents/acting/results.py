"""A tool's output as the model gets it: passages as numbered sources, and a huge text as a file and an excerpt."""

import re
from dataclasses import replace

from sparkx.agents.prompts import numbered_source
from sparkx.agents.turn_state import Turn
from sparkx.core.errors import SparkXError
from sparkx.core.text import storable
from sparkx.retrieval import packing
from sparkx.runs.calls import ToolCall
from sparkx.tools.tool import Output
from sparkx.tools.workspace.files import Workspace

LONGEST_RESULT = 8000
_HEAD, _TAIL = 3000, 800
_SOURCE_TOKENS = 3000


def with_sources(turn: Turn, output: Output) -> Output:
    """A passage that the model has seen keeps its number, and a new one is added to the turn's sources."""
    if not output.hits:
        return output
    sources, parts = list(turn.prompted), [output.text]
    for hit, text in packing.packed(output.hits, _SOURCE_TOKENS, lambda _number, _hit, text: text):
        known = [each.source.parent_id for each in sources]
        if hit.source.parent_id not in known:
            sources.append(hit)
        elif hit.path:
            place = known.index(hit.source.parent_id)
            sources[place] = replace(sources[place], path=hit.path)
        parts.append(numbered_source([*known, hit.source.parent_id].index(hit.source.parent_id) + 1, hit, text))
    turn.prompted = sources
    documents = {*output.documents, *(hit.source.document_id for hit in output.hits)}
    return replace(output, text="\n\n".join(filter(None, parts)), documents=documents)


async def excerpted(workspace: Workspace, call: ToolCall, output: Output) -> tuple[str, str | None]:
    """The text for the model, and the path of the file that has all of it."""
    text = storable(output.text)
    if len(text) <= LONGEST_RESULT:
        return text, None
    if output.documents:
        # A copy in the workspace would outlive the documents, and the right to read them.
        return _shortened(text, "Ask for fewer rows or columns to see the rest."), None
    name = re.sub(r"\W+", "_", call.tool)[:60]
    try:
        path = (await workspace.write(f"results/{name}-{call.id.hex[:8]}.txt", text.encode())).path
        where = f"All of it is in the file {path}; read on with files_read at offset {_HEAD}."
    except SparkXError as error:
        path, where = None, f"The rest could not be kept: {error}"
    return _shortened(text, where), path


def _shortened(text: str, where: str) -> str:
    return f"{text[:_HEAD]}\n[… The result has {len(text):,} characters. {where} …]\n{text[-_TAIL:]}"
