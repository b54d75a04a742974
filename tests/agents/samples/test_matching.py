"""Both files of twins are model-written and model-labelled."""

from pathlib import Path

import pytest

from benchmarks.samples import hits, twins_in


@pytest.mark.parametrize("name", ["near-twins.jsonl", "more-twins.jsonl"])
async def test_no_twin_hits_and_most_rewordings_do(embedder, name):
    pairs = twins_in(Path(__file__).with_name(name))
    found = await hits(embedder, pairs)
    assert [pair for pair in found if not pair[2]] == []
    assert len(found) >= 0.8 * sum(same for _, _, same in pairs)
