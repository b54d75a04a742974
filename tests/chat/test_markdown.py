import random

import pytest
from markdown_it import MarkdownIt

from sparkx.chat.markdown import escape_markdown, literal


def html(markdown):
    return MarkdownIt("js-default").render(markdown).strip()


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        ("use qwen3:latest", r"use qwen3\:latest"),
        ("比例:三成", r"比例\:三成"),
        (":::note", r"\:\:\:note"),
        ("3~5天，10~20元", r"3\~5天，10\~20元"),
        ("2*3*4", r"2\*3\*4"),
        ("[1]: handbook.pdf", r"[1]\: handbook.pdf"),
        ("见https://example.com:8080/a_(b)，然后a:b", r"见<https://example.com:8080/a_(b)>，然后a\:b"),
        ("See https://example.com.", "See <https://example.com>."),
    ],
)
def test_text_that_chainlit_would_drop_is_escaped(text, escaped):
    assert escape_markdown(text) == escaped


@pytest.mark.parametrize(
    "text",
    [
        "Note: this ~~old~~ **new** one",
        "`key:value` and ``a ` b:c [1]``",
        "```rust\nlet a:u8 = vec![1](2)[1];\n```",
        "- item\n\n  ~~~\n  a:b\n  ~~~",
        "```\nstill:streaming",
        "| a | b |\n|:--|:-:|\n| 1 | 2 |",
        "[site](https://example.com:8080/x) <https://example.com:1/y> [https://a.example](https://a.example)",
        r"already\:escaped",
    ],
)
def test_code_tables_and_links_stay_as_they_are(text):
    assert escape_markdown(text, {1}) == text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("**注意：**中文", "<strong>注意：</strong>中文"),
        ("他说**“可以”**了", "他说<strong>“可以”</strong>了"),
        ("**甲：**和**（乙）**都", "<strong>甲：</strong>和<strong>（乙）</strong>都"),
        ("增长**12%**左右", "增长<strong>12%</strong>左右"),
        ("**十天[1]**年假", '<strong>十天<a href="#cite-1">1</a></strong>年假'),
    ],
)
def test_bold_next_to_chinese_is_bold(text, shown):
    assert html(escape_markdown(text, {1})) == f"<p>{shown}</p>"


def test_only_markers_with_a_source_become_links():
    shown = html(escape_markdown("Yes![1][2](really) a[7]", {1, 2}))
    assert shown == '<p>Yes!<a href="#cite-1">1</a><a href="#cite-2">2</a>(really) a[7]</p>'


@pytest.mark.parametrize(
    "text",
    [
        "![a](https://example.com/a.png)",
        "![a][b]\n\n[b]: https://example.com/a.png",
        "\\\\![a](//example.com/a.png)",
        "    ![a](https://example.com/a.png)",
        "!\u200b[a](https://example.com/a.png)",
        "- `\n- ![a](https://example.com/a.png) `",
        "| `a | ![a](https://example.com/a.png) | b` |\n|-|-|-|",
    ],
)
def test_no_image_survives_wherever_the_stream_has_come_to(text):
    for end in range(len(text) + 1):
        assert "<img" not in html(escape_markdown(text[:end]))
    assert "example.com/a.png" in escape_markdown(text)


def test_no_image_survives_in_any_mix_of_syntax():
    pieces = [
        "![a](//x/y)",
        "!",
        "[1]",
        "[a]",
        "(//x/y)",
        "`",
        "```",
        "\n",
        "\n\n",
        "\\",
        "> ",
        "- ",
        "    ",
        "**",
        "中",
    ]
    chance = random.Random(7)
    for _ in range(1500):
        text = "".join(chance.choices(pieces, k=chance.randint(1, 10)))
        assert "<img" not in html(escape_markdown(text, {1})), text


def test_literal_text_has_no_formatting():
    assert html(literal("# *a* ![b](c) `d` e:f")) == "<p># *a* ![b](c) `d` e:f</p>"
