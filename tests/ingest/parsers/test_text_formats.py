import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparkx.core.content import Block
from sparkx.ingest.markdown import to_markdown
from sparkx.ingest.parsers.decoding import decode_text

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *(("员工每年享有十天年假。\n须提前申请。", encoding) for encoding in UNICODE),
        *(("Leave is ten days.\n", encoding) for encoding in UNICODE),
        ("姓名,部门\n张三,研发", "gbk"),
        ("員工每年享有十天年假，須提前申請。", "gbk"),
        ("員工每年享有十天年假，須提前申請。", "big5"),
        ("The café’s menu – “naïve” prices in €.", "cp1252"),
        ("Größe und Gebühren", "cp1252"),
        ("Сотрудники имеют право на ежегодный оплачиваемый отпуск в любое время года.", "cp1251"),
        ("従業員は毎年十日間の有給休暇を取得することができます。", "shift_jis"),
    ],
)
def test_encodings_are_recognised(text, encoding):
    assert decode_text(text.replace("\n", "\r\n").encode(encoding)) == text


def test_a_file_cut_inside_a_character_keeps_its_encoding():
    text = "员工每年享有十天年假，须提前申请。"
    assert decode_text(text.encode()[:-1]).startswith(text[:-1])


@settings(derandomize=True, max_examples=200, database=None)
@given(st.text(st.characters(exclude_categories=["C"]), min_size=1), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]))
def test_unicode_text_is_read_back(text, encoding):
    assert decode_text(text.replace("\ufffd", "?").encode(encoding)) == text.replace("\ufffd", "?")


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_control_characters_are_removed(read, format):
    assert (
        to_markdown(read("Leave\x00 is\x07 \x1b[1mten\u200b days in the oﬃce.", format))
        == "Leave is ten days in the office."
    )


def test_hard_wrapped_text_is_rejoined_and_short_lines_are_not(read):
    text = (
        "Staff who have worked here for a year may take ten days of\npaid leave.\n\n"
        "公司股东大会审议通过了关于调整各位主要股东持\n股比例的议案。\n\nName: Li\nRoom: 4\n- tea\n- milk"
    )
    assert [block.text for block in read(text, "text").blocks] == [
        "Staff who have worked here for a year may take ten days of paid leave.",
        "公司股东大会审议通过了关于调整各位主要股东持股比例的议案。",
        *("Name: Li", "Room: 4", "- tea", "- milk"),
    ]


def test_heading_like_lines_of_text(read):
    text = (
        "Rules\n=====\n\n第一章 总则\n第一条 为了规范管理。\n一、适用范围\n二、员工应当守时。\n\n"
        "ANNUAL LEAVE\n\n1. Ask first"
    )
    headings = [(block.level, block.text) for block in read(text, "text").blocks if block.level]
    assert headings == [(1, "Rules"), (2, "第一章 总则"), (4, "一、适用范围"), (2, "ANNUAL LEAVE")]


def test_markdown_keeps_its_structure(read):
    source = (
        "---\ntitle: 'Staff guide'\nowner: HR\n---\n# Leave\n\n"
        "持股\n比例 is **high**, see [it](https://example.com/a).\n\n"
        "3. First\n   - inner `List<T>`\n4. Second\n\n"
        "| a | b |\n|--|--|\n| 1<br>2 | x\\|y |\n\n```sh\n# no heading\n```\n\n"
        "> Quoted <your name>.\n\n<!-- hidden -->\n\n<table><tr><td>p</td><td>q &amp; r</td></tr></table>"
    )
    document = read(source, "markdown")
    assert document.title == "Staff guide"
    assert document.blocks == (
        Block("paragraph", "owner: HR"),
        Block("heading", "Leave", 1),
        Block("paragraph", "持股比例 is high, see it (https://example.com/a)."),
        Block("list_item", "3. First"),
        Block("list_item", "   - inner List<T>"),
        Block("list_item", "4. Second"),
        Block("table", rows=(("a", "b"), ("1 2", "x|y"))),
        Block("code", "# no heading"),
        Block("paragraph", "Quoted <your name>."),
        Block("paragraph", "p | q & r"),
    )


def test_a_record_is_plain_text(read):
    document = read(json.dumps({"title": "T\x00", "text": "# not a heading\n\n*kept*"}), "record")
    assert (document.title, document.blocks) == (
        "T",
        (Block("paragraph", "# not a heading"), Block("paragraph", "*kept*")),
    )
