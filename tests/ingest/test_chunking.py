import re
from itertools import count, pairwise
from random import Random

import pytest

from sparkx.core.content import Block, ParsedDocument, Place, indexed_text
from sparkx.core.errors import InvalidInput
from sparkx.core.tokens import estimate_tokens
from sparkx.ingest.chunking import ChunkSettings, chunk

MARK = re.compile("[\u4e00-\u9fff]")


def cut(*blocks, title="Handbook", fits=None, **settings):
    return chunk(ParsedDocument(blocks), title, ChunkSettings(**settings), fits)


def texts(parents):
    return [child.text for parent in parents for child in parent.chunks]


def prose(sentences, page=None, start=0):
    text = " ".join(f"Rule {number} applies to all of the staff." for number in range(start, start + sentences))
    return Block("paragraph", text, place=Place(page))


def heading(text, level=1):
    return Block("heading", text, level)


def test_parents_follow_headings():
    parents = cut(heading("Leave"), prose(8), heading("Sick leave", 2), prose(8), heading("Pay"), prose(8))
    assert [parent.headings for parent in parents] == [("Leave",), ("Leave", "Sick leave"), ("Pay",)]


def test_tiny_sections_are_joined_and_keep_their_headings():
    tiny = [block for name in ("Oslo", "Rome") for block in (heading(name, 2), Block("paragraph", "Open."))]
    (parent,) = cut(heading("Offices"), *tiny, heading("Lima", 2))
    assert parent.headings == ("Offices",)
    assert parent.text == "## Oslo\n\nOpen.\n\n## Rome\n\nOpen.\n\n## Lima"


def test_chunks_are_even_whole_sentences_that_overlap():
    found = texts(cut(prose(30)))
    sizes = list(map(estimate_tokens, found))
    assert len(found) == 2
    assert min(sizes) > 0.7 * max(sizes)
    assert all(text.startswith("Rule") and text.endswith("staff.") for text in found)
    assert found[1].split(". ")[0] in found[0]


def test_chunks_start_at_clauses():
    sentence = Block("paragraph", "员工应当遵守公司依法制定的各项规章制度。" * 2)
    clauses = [
        block for n in "一二三四五六" for block in (Block("paragraph", f"第{n}条 总则如下。"), sentence, sentence)
    ]
    found = texts(cut(*clauses))
    assert len(found) > 1
    assert all(re.match("第.条", text) for text in found)


def test_a_table_is_split_between_rows_under_its_header():
    rows = [(f"Branch {number}", f"{number},000") for number in range(200)]
    found = texts(cut(Block("table", rows=(("Name", "Sales"), *rows))))
    assert len(found) > 3
    assert all(text.startswith("| Name | Sales |\n|-|-|\n") for text in found)
    assert [line for text in found for line in text.split("\n")[2:]] == [f"| {a} | {b} |" for a, b in rows]


def test_a_row_too_long_for_a_chunk_names_its_columns():
    found = texts(cut(Block("table", rows=(("Name", "Terms"), ("Acme", prose(60).text)))))
    assert "Name: Acme\nTerms: Rule 0" in found[0]


def test_code_stays_whole():
    code = "\n".join(f"    total += item[{number}]. Next()" for number in range(15))
    assert any(f"```\n{code}\n```" in text for text in texts(cut(prose(15), Block("code", code), prose(15))))


def test_chunks_break_at_a_page_and_carry_their_places():
    (parent,) = cut(prose(11, page=1), prose(19, page=2))
    assert [child.places for child in parent.chunks] == [(Place(1),), (Place(2),)]


def test_a_title_that_fills_the_embedder_does_not_shred_the_text():
    assert texts(cut(prose(3), title="long " * 200, fits=lambda text: len(text) < 300)) == [prose(3).text]


def test_the_work_grows_in_line_with_the_text():
    def characters_checked(sentences):
        lengths = []
        cut(prose(sentences, start=10_000), fits=lambda text: lengths.append(len(text)) or len(text) < 400)
        return sum(lengths)

    assert characters_checked(5000) < 12 * characters_checked(500)


@pytest.mark.parametrize("settings", [{"size": 0}, {"overlap": 200}, {"overlap": -1}, {"parent_size": 100}])
def test_impossible_settings_are_refused(settings):
    with pytest.raises(InvalidInput, match="chunk size"):
        ChunkSettings(**settings)


def random_blocks(random):
    """Each Chinese character is used once, so that every part of the text can be traced."""
    marks = map(chr, count(0x4E00))

    def text():
        fillers = random.choice([["", "。", "，"], [" word ", ". Then ", "\n", " 1.5 "], [""], ["x" * 40]])
        return "".join(next(marks) + random.choice(fillers) for _ in range(random.choice([1, 2, 5, 20, 150]))).strip()

    for page in range(1, random.randint(2, 14)):
        kind = random.choice(["heading", "heading", "paragraph", "paragraph", "list_item", "code", "table"])
        if kind == "table":
            width = random.randint(1, 3)
            rows = tuple(tuple(text() for _ in range(width)) for _ in range(random.randint(1, 5)))
            yield Block(kind, rows=rows, place=Place(page))
        else:
            yield Block(kind, text(), random.randint(1, 3) if kind == "heading" else 0, place=Place(page))


@pytest.mark.parametrize("seed", range(150))
def test_no_text_is_lost_and_every_chunk_fits(seed):
    random = Random(seed)
    blocks = list(random_blocks(random))
    size, limit = random.choice([32, 100, 256]), random.choice([120, 400, 10_000])
    parents = cut(*blocks, fits=lambda text: len(text) <= limit, size=size, overlap=size // 8, parent_size=size * 3)

    pages = {mark: block.place.page for block in blocks for mark in MARK.findall(block.text + str(block.rows))}
    indexed = [indexed_text("Handbook", parent.headings, child.text) for parent in parents for child in parent.chunks]
    assert set(MARK.findall("".join(indexed))) == set(pages)
    assert all(len(text) <= limit for text in indexed)
    for parent in parents:
        assert estimate_tokens(parent.text) <= size * 3
        for child in parent.chunks:
            marks = MARK.findall(child.text)
            assert 0 < estimate_tokens(child.text) <= size
            assert set(marks) <= set(parent.text)
            assert {pages[mark] for mark in marks} <= {place.page for place in child.places}


@pytest.mark.parametrize("sentences", range(20, 200, 7))
def test_there_is_no_tiny_tail(sentences):
    found = texts(cut(prose(sentences), overlap=0))
    assert min(map(estimate_tokens, found)) > 100
    assert all(first[-1] == "." and second.startswith("Rule") for first, second in pairwise(found))
    assert " ".join(found) == prose(sentences).text
