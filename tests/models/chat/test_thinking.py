import random

import pytest

from sparkx.models.chat.thinking import ThinkingFilter


@pytest.mark.parametrize(
    ("reply", "starts_thinking", "answer"),
    [
        ("\n<think>a < b <think></think>\n\n十天。", False, "十天。"),
        ("One <think>hm</think>two", False, "One two"),
        ("if a <b and c <th then <", False, "if a <b and c <th then <"),
        ("The <think> tag opens reasoning.", False, "The <think> tag opens reasoning."),
        ("The `</think>` tag ends it.", False, "The `</think>` tag ends it."),
        ("<think>never ends", False, ""),
        ("</think>\nTen.", False, "Ten."),
        ("let me see</think>\nTen.", True, "Ten."),
        ("Ten.", True, "Ten."),
    ],
)
def test_the_answer_is_the_same_however_the_reply_is_cut(reply, starts_thinking, answer):
    rng = random.Random(1)
    for _ in range(100):
        cuts = sorted(rng.choices(range(len(reply)), k=rng.randrange(len(reply))))
        pieces = [reply[start:end] for start, end in zip([0, *cuts], [*cuts, None], strict=True)]
        thinking = ThinkingFilter(starts_thinking)
        assert "".join(map(thinking.feed, pieces)) + thinking.finish() == answer


def test_plain_text_is_not_held_back():
    assert ThinkingFilter().feed("a < b") == "a < b"
