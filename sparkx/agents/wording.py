"""Claims and passages as the citation check compares them: by their figures, names and other words."""

import re
from collections.abc import Sequence
from functools import cached_property

from sparkx.agents.figures import Figure, figures_in, figures_in_row
from sparkx.agents.sentences import Sentence
from sparkx.core.text import Language, language_of_text
from sparkx.knowledge.terms import terms

_FIGURE_CONTEXT = 60

_CAPITALISED = re.compile(r"(?<=[\w,] )[A-Z][a-z]{2,}|^[A-Z][a-z]+(?= [A-Z])")
_NAME_TAGS = ("nr", "nrt", "ns", "nt")
_UNIT_CAPTION = re.compile(r"^[^|\n]*(?:单位|\bin (?:thousand|million|billion)s).*", re.I | re.M)
_LISTED = re.compile(r"、|[,，;；]\s*(?:and |or )?| and | or |以?及|和")
_CLAUSE_END = re.compile(r"[，；;]|, ")


class Wording:
    """A text as it is compared: its figures, and its other words."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.figures = figures_in(text)
        self.firm = [figure for figure in self.figures if not figure.is_loose and not self._counts_its_list(figure)]
        rest = text
        for figure in self.firm:
            # A name such as Falcon24 is one term in the source too.
            if not text[max(0, figure.start - 1) : figure.start].islower():
                rest = rest[: figure.start] + " " * (figure.end - figure.start) + rest[figure.end :]
        self.terms = frozenset(terms(rest))
        self.language: Language = language_of_text(text)

    @cached_property
    def names(self) -> list[frozenset[str]]:
        """The terms of each."""
        found = _CAPITALISED.findall(self.text)
        if self.language == "zh":
            import rjieba

            found = [word for word, tag in rjieba.tag(self.text, hmm=False) if tag in _NAME_TAGS and len(word) > 1]
        return [held for name in found if (held := frozenset(terms(name)) & self.terms)]

    def around(self, figure: Figure) -> frozenset[str]:
        """The words of the figure's own clause, or all words if that has too few."""
        before = _CLAUSE_END.split(self.text[max(0, figure.start - _FIGURE_CONTEXT) : figure.start])[-1]
        after = _CLAUSE_END.split(self.text[figure.end : figure.end + _FIGURE_CONTEXT])[0]
        near = self.terms.intersection(terms(f"{before} {after}"))
        return near if len(near) > 2 else self.terms

    def _counts_its_list(self, figure: Figure) -> bool:
        """In "three kinds: A, B and C", the model has counted for itself."""
        listed = re.split("[:：]", self.text[figure.end :], maxsplit=1)[1:]
        return bool(listed) and not figure.kind and len(_LISTED.split(listed[0])) == figure.values[0]


class Passage:
    """One source of the prompt. Its name and headings count, since the model saw them."""

    def __init__(self, sentences: Sequence[Sentence]) -> None:
        source = sentences[0].source
        self.sentences, self.document_id = sentences, source.document_id
        self._label = "\n".join([source.document, source.title, *source.headings])
        self._label += "".join(f"\n{line}" for line in source.passage.splitlines() if line.startswith("#"))
        self.label_terms = frozenset(terms(self._label))
        self.terms = self.label_terms.union(*(sentence.terms for sentence in sentences))
        self._language = language_of_text(source.passage)

    def is_foreign_to(self, claim: Wording) -> bool:
        return claim.language != self._language

    @cached_property
    def label_figures(self) -> list[Figure]:
        return figures_in(self._label)

    @cached_property
    def figures(self) -> list[list[Figure]]:
        """Those of each sentence."""
        caption = " ".join(_UNIT_CAPTION.findall(self.sentences[0].source.passage))
        return [
            figures_in_row(each.text, each.table_head.partition("\n")[0], caption)
            if each.table_head
            else figures_in(each.text)
            for each in self.sentences
        ]
