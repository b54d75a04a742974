import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparkx.retrieval.fusion import ChannelScores, boosted, fuse, fuse_ranks

SCORES = st.lists(st.integers(0, 1000), min_size=6, max_size=6).map(lambda scores: dict(enumerate(scores)))
CHANNELS = st.lists(st.builds(ChannelScores, SCORES, st.integers(0, 500), st.integers(1, 3)), max_size=3)
seeded = settings(derandomize=True, max_examples=200, deadline=None)


@seeded
@given(CHANNELS)
def test_scores_run_from_0_to_1_best_first_and_respect_dominance(channels):
    fused = fuse(channels)
    assert list(fused.values()) == sorted(fused.values(), reverse=True)
    assert all(0 <= score <= 1 for score in fused.values())
    for one in fused:
        for other in fused:
            if all(channel.scores[one] >= channel.scores[other] for channel in channels):
                assert fused[one] >= fused[other]


@seeded
@given(CHANNELS)
def test_a_channels_unit_and_the_order_of_channels_do_not_matter(channels):
    rescaled = [ChannelScores({k: 7 * v + 3 for k, v in c.scores.items()}, 7 * c.floor + 3, c.weight) for c in channels]
    assert fuse(rescaled[::-1]) == pytest.approx(fuse(channels))


def test_a_chunk_without_a_vector_yet_is_judged_by_its_words_alone():
    assert fuse([ChannelScores({1: 10, 2: 5}, 0), ChannelScores({2: 0.8}, 0.5)]) == {1: 1.0, 2: 0.75}


def test_a_channel_that_matched_nothing_does_not_drag_scores_down():
    assert fuse([ChannelScores({1: 0}, 0), ChannelScores({1: 0.8}, 0.5)]) == {1: 1.0}


@seeded
@given(CHANNELS, st.integers(1, 100))
def test_rank_fusion_runs_from_0_to_1_and_reads_nothing_but_the_order(channels, k):
    fused = fuse_ranks(channels, k)
    assert list(fused.values()) == sorted(fused.values(), reverse=True)
    assert all(0 <= score <= 1 for score in fused.values())
    cubed = [ChannelScores({key: v**3 for key, v in c.scores.items()}, c.floor**3, c.weight) for c in channels]
    assert fuse_ranks(cubed, k) == pytest.approx(fused)


def test_rank_fusion_by_hand():
    fused = fuse_ranks([ChannelScores({1: 9, 2: 5}, 0, weight=3), ChannelScores({1: 0, 2: 7}, 0)], k=1)
    assert fused == pytest.approx({1: 3 / 4, 2: (3 * 2 / 3 + 1) / 4})


@seeded
@given(SCORES, st.dictionaries(st.integers(0, 8), st.floats(0, 1)))
def test_a_boost_never_reorders_the_hits_that_it_leaves_alone(scores, boosts):
    before = fuse([ChannelScores(scores, 0)])
    after = boosted(before, boosts, 1.0)
    assert all(0 <= score <= 1 for score in after.values())
    assert [each for each in after if each not in boosts] == [each for each in before if each not in boosts]
