import random

import cn2an
import pytest

from sparkx.agents.figures import figures_in, figures_in_row


def is_given(claim, source):
    firm = [figure for figure in figures_in(claim) if not figure.is_loose]
    assert firm, f"no figure in {claim}"
    return all(any(map(figure.is_given_by, source)) for figure in firm)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("ten days", "10 days"),
        ("十天", "ten days"),
        ("１０天", "10 days"),
        ("两个人", "two people"),
        ("1.2 million", "120万"),
        ("一百二十万元", "$1,200,000"),
        ("1亿2000万", "120 million"),
        ("一点五亿", "150 million"),
        ("one hundred and five", "105"),
        ("百分之十五", "15%"),
        ("fifteen per cent", "15％"),
        ("March 5, 2024", "2024年3月5日"),
        ("2024-03-05", "二〇二四年三月五日"),
        ("05/03/2024", "5 March 2024"),
        ("the 1990s", "20世纪90年代"),
        ("6 pm", "18:00"),
        ("two weeks", "14天"),
        ("3 to 5 million", "300万至500万"),
        ("5千米", "5 km"),
    ],
)
def test_one_figure_in_two_spellings(one, other):
    assert is_given(one, figures_in(other))
    assert is_given(other, figures_in(one))


@pytest.mark.parametrize(
    ("claim", "source", "expected"),
    [
        ("1.2 million", "1,234,567", True),
        ("13%", "12.7%", True),
        ("about 300", "308", True),
        ("300多人", "342人", True),
        ("300", "308", False),
        ("1.3 million", "1,234,567", False),
        ("1,234,567", "1.2 million", False),
        ("around 1990", "1994", False),
        ("12万", "1.2 million", False),
        ("ten months", "10 days", False),
        ("十二天", "10 days", False),
        ("May 3, 2024", "2024年3月5日", False),
    ],
)
def test_rounding_is_allowed_and_other_changes_are_not(claim, source, expected):
    assert is_given(claim, figures_in(source)) is expected


@pytest.mark.parametrize(
    "text", ["one of the first", "十分重要", "万一下雨", "四川的一些地方", "千万不要", "May I ask"]
)
def test_words_that_only_look_like_numbers_need_no_support(text):
    assert all(figure.is_loose for figure in figures_in(text))


def test_a_cell_is_read_in_the_unit_of_its_column_or_caption():
    assert is_given("1.2 million", figures_in_row("| 华东 | 120 |", "| 地区 | 收入（万元） |"))
    assert is_given("4500万", figures_in_row("| East | 45 |", "| Region | Sales |", "In millions of dollars"))
    assert not is_given("1.2 million", figures_in_row("| 华东 | 120 |", "| 地区 | 人数 |"))


def test_any_whole_number_reads_alike_in_digits_and_in_chinese():
    rng = random.Random(1)
    for number in (rng.randrange(2, 10 ** rng.randint(1, 9)) for _ in range(200)):
        assert is_given(f"{number:,}", figures_in(f"{cn2an.an2cn(number)}个")), number


def test_no_jumble_of_numerals_raises():
    rng = random.Random(2)
    pieces = [
        *"0159.,:-/% 零一两十百千万亿点半年月成²½٣",
        "世纪",
        "年代",
        "百分之",
        "one ",
        "point ",
        "million ",
        "May ",
        "ſix",
    ]
    for _ in range(2000):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 12)))
        assert all(0 <= figure.start < figure.end <= len(text) for figure in figures_in(text))
