import random
from dataclasses import replace

import pytest

from sparkx.core.tokens import estimate_tokens
from sparkx.knowledge.sources import Source
from sparkx.retrieval.candidates import Candidate
from sparkx.retrieval.diversity import diversified
from sparkx.retrieval.found import Hit
from sparkx.retrieval.packing import packed
from sparkx.retrieval.passages import keeping_its_match
from sparkx.retrieval.ranking import ranked
from sparkx.retrieval.settings import RetrievalSettings

BLANK = Source(0, False, 0, "", 0, "kb", "doc", "", [], "", "", "", "text", None, True, True, ())


def hit(number, passage, score=1.0, text=None):
    return Hit(replace(BLANK, chunk_id=number, text=text or passage, passage=passage), score, None)


def prose(rng, words):
    return " ".join("".join(rng.choices("abcdefgh年假报销", k=5)) for _ in range(words))


def test_a_near_copy_gives_way_to_something_new():
    rng = random.Random(0)
    first = prose(rng, 80)
    hits = [hit(1, first), hit(2, f"{first} revised", 0.95), hit(3, prose(rng, 80), 0.9)]
    assert [each.source.chunk_id for each in diversified(hits, 2, 0.1)] == [1, 3]
    assert diversified(hits, 2, 0) == hits[:2]


@pytest.mark.parametrize("seed", range(20))
def test_mmr_keeps_the_best_first_and_scores_in_order(seed):
    rng = random.Random(seed)
    texts = [prose(rng, rng.randrange(30)) for _ in range(4)]
    scores = sorted((rng.random() for _ in range(9)), reverse=True)
    hits = [hit(number, rng.choice(texts), score) for number, score in enumerate(scores)]
    chosen = diversified(hits, 6, rng.random())
    assert chosen[0] == hits[0]
    assert len({each.source.chunk_id for each in chosen}) == 6
    assert [each.score for each in chosen] == sorted((each.score for each in chosen), reverse=True)
    assert chosen[-1].score >= 0


@pytest.mark.parametrize("seed", range(20))
def test_packing_keeps_to_the_budget_the_order_and_each_match(seed):
    rng = random.Random(seed)
    texts = [prose(rng, rng.randrange(1, 40)) for _ in range(6)]
    hits = [hit(number, f"{prose(rng, rng.randrange(90))} {text}", text=text) for number, text in enumerate(texts)]
    room = rng.randrange(600)
    fitted = packed(hits, room, lambda n, _, text: f"[{n}] {text}")
    assert fitted[0][0] is hits[0]
    assert len(fitted) == 1 or sum(estimate_tokens(text) for _, text in fitted) <= room
    for n, (each, text) in enumerate(fitted, start=1):
        assert text.startswith(f"[{n}] ")
        assert each.source.text in text


def test_a_long_parent_does_not_cost_a_later_hit_its_place():
    hits = [hit(1, "word " * 90 + "first", text="first"), hit(2, "second " * 20)]
    assert [text for _, text in packed(hits, 100, lambda _, __, text: text)] == ["first", "second " * 20]


def test_b6_expansion_keeps_the_matched_text():
    widened = keeping_its_match(hit(1, "![](scan.png)", text="Invoice 42 is paid."))
    assert widened.source.passage == "Invoice 42 is paid.\n![](scan.png)"


@pytest.mark.parametrize("fusion", ["score", "rrf"])
def test_keywords_that_match_little_of_the_question_count_for_little(fusion):
    def first(coverage):
        candidates = [Candidate(1, 1, b"", 9, coverage, 0, 0.45), Candidate(2, 2, b"", 0, 0, 0, 0.6)]
        return next(iter(ranked(candidates, RetrievalSettings(fusion=fusion), 50)))

    assert (first(0.9), first(0.01)) == (1, 2)


def test_a_passage_gets_the_best_of_its_chunks_in_each_channel():
    split = [Candidate(1, 1, b"", 10, 1, 0, 0.2), Candidate(2, 1, b"", 0, 0, 0, 0.7)]
    assert list(ranked([*split, Candidate(3, 2, b"", 7, 1, 0, 0.55)], RetrievalSettings(), 50))[-1] == 3
