from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Cm

from sparkx.ingest.chunking import ChunkSettings, chunk
from sparkx.ingest.markdown import to_markdown
from tests.support.office import make_deck, saved


def test_slides_keep_their_number_and_notes_and_a_chunk_stays_on_one(read):
    deck = make_deck({"Plan": "Hire two", "预算": "十万元"})
    deck.slides[1].notes_slide.notes_text_frame.text = "Say it is firm."
    document = read(saved(deck), "pptx")
    assert to_markdown(document) == "# Plan\n\n- Hire two\n\n# 预算\n\n- 十万元\n\nSay it is firm."
    assert document.title == "Plan"
    chunks = [child for parent in chunk(document, "", ChunkSettings()) for child in parent.chunks]
    assert [[place.slide for place in child.places] for child in chunks] == [[1], [2]]


def test_columns_and_groups_are_read_in_order(read):
    deck = make_deck({"Order": ""})
    shapes = deck.slides[0].shapes
    group = shapes.add_group_shape().shapes
    for holder, left, top, text in ((group, 14, 8, "d"), (shapes, 1, 8, "b"), (group, 14, 5, "c"), (shapes, 1, 5, "a")):
        holder.add_textbox(Cm(left), Cm(top), Cm(8), Cm(2)).text = text
    assert [block.text for block in read(saved(deck), "pptx").blocks] == ["Order", "a", "b", "c", "d"]


def test_tables_with_merges_and_charts_become_rows(read):
    deck = make_deck({"Figures": ""})
    shapes = deck.slides[0].shapes
    table = shapes.add_table(3, 2, 0, Cm(4), Cm(9), Cm(3)).table
    for index, text in enumerate(["Region", "City", "North", "Oslo", "", "Bergen"]):
        table.cell(*divmod(index, 2)).text = text
    table.cell(1, 0).merge(table.cell(2, 0))
    data = CategoryChartData(number_format="0%")
    data.categories = ["Q1", "Q2"]
    data.add_series("Margin", [0.25, 0.3])
    shapes.add_chart(XL_CHART_TYPE.LINE, 0, Cm(10), Cm(9), Cm(5), data)
    assert [block.rows for block in read(saved(deck), "pptx").blocks[1:]] == [
        (("Region", "City"), ("North", "Oslo"), ("North", "Bergen")),
        (("", "Margin"), ("Q1", "25%"), ("Q2", "30%")),
    ]
