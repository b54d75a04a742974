import pytest

from sparkx.evaluation import metrics

RANKING = ["x", "b", "y", "a"]
GRADES = {"a": 2, "b": 1, "c": 1}


@pytest.mark.parametrize(
    ("measure", "k", "expected"),
    [
        (metrics.hit, 1, 0),
        (metrics.hit, 2, 1),
        (metrics.recall, 3, 1 / 3),
        (metrics.recall, 4, 2 / 3),
        (metrics.reciprocal_rank, 1, 0),
        (metrics.reciprocal_rank, 4, 1 / 2),
        # (1/log2(3)) / (2 + 1/log2(3))
        (metrics.ndcg, 2, 0.6309 / 2.6309),
        # (1/log2(3) + 2/log2(5)) / (2 + 1/log2(3) + 1/2)
        (metrics.ndcg, 4, 1.4923 / 3.1309),
    ],
)
def test_ranking_measures(measure, k, expected):
    assert measure(RANKING, GRADES, k) == pytest.approx(expected, abs=1e-4)
    assert measure([], GRADES, k) == 0
    assert measure(["a", "c", "b"], GRADES, 10) == 1


@pytest.mark.parametrize(
    ("answer", "expected", "match"),
    [
        ("Staff get 10 days.", ["ten days", "10 Days"], 1),
        ("Staff get 110 days.", ["10 days"], 0),
        ("It costs 3.10 euros.", ["10"], 0),
        ("Up to 1,500 euros", ["1500"], 1),
        ("Ask at front desk.", ["the front desk"], 1),
        ("See the catalogue.", ["cat"], 0),
        ("年假为１０ 天。", ["10天"], 1),
        ("年假为5天。", ["10天"], 0),
        ("Grade A.", ["A"], 1),
        ("Anything", ["…"], 0),
    ],
)
def test_an_answer_matches_in_whole_words(answer, expected, match):
    assert metrics.answer_match(answer, expected) == match


def test_most_of_a_long_answer_is_enough():
    words = [f"x{letter}x" for letter in "abcdefghijklmno"]
    assert metrics.answer_match(" ".join(reversed(words[:9])), [" ".join(words)]) == 1
    assert metrics.answer_match(" ".join(words[:8]), [" ".join(words)]) == 0


def test_percentiles_are_measured_values():
    assert [metrics.percentile(range(20, 0, -1), share) for share in (0.5, 0.95)] == [10, 19]
    assert metrics.percentile([7], 0.95) == 7


def test_the_interval_is_that_of_a_binomial_and_repeats():
    found = metrics.paired_difference([0] * 100, [1, 0] * 50)
    # 0.5 ± 1.96 * sqrt(0.25 / 100)
    assert (found.change, found.low, found.high) == pytest.approx((0.5, 0.402, 0.598), abs=0.015)
    assert found == metrics.paired_difference([0] * 100, [1, 0] * 50)
    assert (found.verdict(), found.verdict(lower_is_better=True)) == ("better", "worse")


def test_pairing_finds_a_small_steady_gain_among_unlike_cases():
    before = [n / 20 for n in range(20)]
    assert metrics.paired_difference(before, [value + 0.01 for value in before]).verdict() == "better"
    assert metrics.paired_difference(before, before[::-1]).verdict() == "unclear"


def test_five_cases_prove_nothing():
    assert metrics.paired_difference([0] * 5, [1] * 5).verdict() == "unclear"
