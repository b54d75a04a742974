"""The sentences that may stand in a report: a source's own, or a model's that a source bears out."""

from collections.abc import Sequence
from dataclasses import dataclass

from sparkx.agents.checking import check
from sparkx.agents.claims import statements_of
from sparkx.agents.markers import WRITTEN_MARKER, MarkerFilter
from sparkx.agents.markup import as_text
from sparkx.agents.sentences import Sentence
from sparkx.retrieval.found import Hit
from sparkx.workflows.execution import Visit


@dataclass(frozen=True, slots=True)
class Supported:
    """`claims` are Markdown with the run's markers. `dropped` counts those that no source bore out."""

    claims: list[str]
    dropped: int
    has_declined: bool


async def supported(
    visit: Visit, written: str, shown: Sequence[Hit], sentences: Sequence[Sentence], question: str
) -> Supported:
    """`[n]` in what was `written` names `shown[n - 1]`."""
    markers = MarkerFilter(len(shown))
    checked = await check(markers.feed(written) + markers.flush(), sentences, question, visit.turn.embedder)
    statements = statements_of(checked.text)
    claims = [
        as_text(WRITTEN_MARKER.sub("", each.written).replace("**", "").strip("| "))
        + " "
        + "".join(f"[{visit.run.number_of(shown[n - 1])}]" for n in each.cited)
        for each in statements
        if each.kind == "claim" and each.cited and each.written not in checked.unsupported
    ]
    has_declined = not claims and any(each.kind == "refusal" for each in statements)
    return Supported(list(dict.fromkeys(claims)), len(checked.unsupported), has_declined)


def quoted(visit: Visit, sentence: Sentence) -> str:
    """A row of a table gets the names of its columns."""
    text, head = sentence.text, sentence.table_head.partition("\n")[0]
    if head:
        cells = zip(head.strip("| ").split("|"), text.strip("| ").split("|"), strict=False)
        text = ", ".join(f"{name.strip()}: {cell.strip()}".lstrip(": ") for name, cell in cells if cell.strip())
    return f"{as_text(text.lstrip('-*• ').replace('**', ''))} [{visit.run.number_of(Hit(sentence.source, 1.0, None))}]"
