"""Whether a question is the same as a stored one: they must be close in meaning, and differ in nothing that counts."""

from dataclasses import dataclass

from sparkx.agents.samples.differences import Difference, Kind, asks_alike, contradiction, unmatched, written
from sparkx.agents.samples.reading import read, wording_key
from sparkx.agents.samples.retelling import is_retelling

# On the scale of `QueryVector.closeness`.
NEAR = 0.45
_SAME_WORDS = 0.5


@dataclass(frozen=True, slots=True)
class Verdict:
    """A hit has no `difference`. One that `is_retold` has other words than the stored question."""

    difference: Difference | None = None
    is_retold: bool = False

    @property
    def is_hit(self) -> bool:
        return self.difference is None


def compare(stored_text: str, asked_text: str, closeness: float | None) -> Verdict:
    """Without an embedder, `closeness` is None, and only the same content words hit."""
    if wording_key(stored_text) == wording_key(asked_text):
        return Verdict()
    stored, asked = read(stored_text), read(asked_text)
    if found := contradiction(stored, asked):
        return Verdict(found)
    dropped, added = unmatched(stored, asked)
    if not (dropped or added):
        if not asks_alike(stored, asked):
            return Verdict(Difference("kind"))
        is_close = stored.words and (closeness is None or closeness >= _SAME_WORDS)
        return Verdict(None if is_close else Difference("distant"))
    if closeness is not None and is_retelling(stored, asked, closeness):
        return Verdict(is_retold=True)
    kind: Kind = "replaced" if dropped and added else "added" if added else "dropped"
    return Verdict(Difference(kind, written(dropped), written(added)))
