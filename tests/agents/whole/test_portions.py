from random import Random
from types import SimpleNamespace

import pytest

from sparkx.agents.whole.portions import Piece, fair_shares, in_sections, size_of, spread, thinned

SOURCE = SimpleNamespace(document="a.md", headings=[])


def test_what_one_does_not_need_goes_to_the_others():
    assert fair_shares([900, 10, 500], 100) == [45, 10, 45]
    assert fair_shares([3, 4], 100) == [3, 4]


def test_a_sample_reaches_from_first_to_last():
    assert spread(range(101), 5) == [0, 25, 50, 75, 100]


@pytest.mark.parametrize("seed", range(20))
def test_sections_fit_and_lose_nothing(seed):
    random = Random(seed)
    words = ["Leave is paid. ", "年假十天。", "x" * 300, "12 ", "\n"]
    texts = ["A " + "".join(random.choices(words, k=random.randint(1, 200))) for _ in range(random.randint(1, 12))]
    pieces, room = [Piece.of(SOURCE, text) for text in texts], random.randint(200, 1500)
    sections = in_sections(pieces, room)
    assert max(map(size_of, sections)) <= room
    assert "".join("".join(piece.text for each in sections for piece in each).split()) == "".join(
        "".join(texts).split()
    )
    assert 0 < size_of(thinned(pieces, room)) <= room
