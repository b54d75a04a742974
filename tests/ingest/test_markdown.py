from sparkx.core.content import Block, ParsedDocument, Place
from sparkx.ingest.markdown import to_markdown


def test_each_kind_of_block_is_written_without_escapes():
    blocks = (
        Block("heading", "Fees_2025", 2),
        Block("paragraph", "5 * 3 < 20 [net]"),
        Block("list_item", "- one"),
        Block("list_item", "- two"),
        Block("table", rows=(("a", "b"), ("x|y", ""))),
        Block("code", "```\nx"),
    )
    assert to_markdown(ParsedDocument(blocks)) == (
        "## Fees_2025\n\n5 * 3 < 20 [net]\n\n- one\n- two\n\n| a | b |\n|-|-|\n| x\\|y |  |\n\n````\n```\nx\n````"
    )


def test_a_sentence_that_runs_over_a_page_is_rejoined():
    start = "公司股东大会审议通过了关于调整各位主要股东持"
    foot, top = Place(1, (0.1, 0.85, 0.9, 0.9)), Place(2, (0.1, 0.1, 0.9, 0.2))

    def joined(first):
        return to_markdown(
            ParsedDocument((Block("paragraph", first, place=foot), Block("paragraph", "股比例", place=top)))
        )

    assert joined(start).endswith("持股比例")
    assert joined(start + "。").endswith("。\n\n股比例")
