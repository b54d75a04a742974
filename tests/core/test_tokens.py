from hypothesis import given, settings
from hypothesis import strategies as st

from sparkx.core.tokens import estimate_tokens


def test_a_chinese_character_costs_more_than_a_letter_and_less_than_a_token():
    assert estimate_tokens("a" * 100) * 2 < estimate_tokens("年" * 100) < 100


@settings(derandomize=True, max_examples=300, database=None)
@given(st.text(), st.text())
def test_parts_add_up_to_the_whole_or_one_more(first, second):
    assert estimate_tokens(first) + estimate_tokens(second) - estimate_tokens(f"{first} {second}") in (0, 1)
    assert bool(estimate_tokens(first)) == bool(first.strip())
