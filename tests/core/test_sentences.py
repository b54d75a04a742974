import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparkx.core.sentences import sentence_spans


def sentences(text):
    return [text[start:end] for start, end in sentence_spans(text)]


@pytest.mark.parametrize(
    ("gap", "expected"),
    [
        ("", ["年假十天。", "可以顺延吗？", "不可以！"]),
        ("", ["他说：“明天再来。”", "然后走了。"]),
        ("", ["他走了。", '"明天见。"', "她说。"]),
        ("", ["增长3.5%，见www.example.com。", "《谁动了奶酪？》很畅销。"]),
        ("", ["可以吗?", "可以."]),
        (" ", ["Dr. Lee met J. K. Smith at 3.30 p.m. on Friday.", "They left."]),
        (" ", ["See Fig. 2, e.g. No. 5 in the U.S. Army.", "The answer is no.", "Really?", "Yes!"]),
        (" ", ['She said "Stop."', "He did (at once.)", "It cost $1.50."]),
        (" ", ["Carry over max. 5 days.", "It takes 10 min.", "Then stop."]),
        (" ", ["1. Open the valve.", "2. Wait."]),
        ("\n", ["A heading", "a line that starts small", "第三行"]),
    ],
)
def test_sentences_are_found(gap, expected):
    assert sentences(gap.join(expected)) == expected


@settings(derandomize=True, max_examples=300, database=None)
@given(st.text(alphabet="ab Z1.!?\"'”。！文…\n\r\t)", max_size=60))
def test_spans_hold_all_the_text_in_order_and_no_line_break(text):
    found = sentences(text)
    assert "".join("".join(found).split()) == "".join(text.split())
    assert all(sentence and sentence == sentence.strip() and len(sentence.splitlines()) == 1 for sentence in found)
