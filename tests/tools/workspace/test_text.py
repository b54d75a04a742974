import pytest

from sparkx.core.errors import InvalidInput
from sparkx.tools.workspace.preview import Grid, Passage, preview
from sparkx.tools.workspace.text import replaced, text_of

NOTE = "会议记录\n预算是 100 元\n下周再议\n"
SAVED_AS = [("", "utf-8"), ("\ufeff", "utf-8"), ("", "gbk"), ("\ufeff", "utf-16-le"), ("\ufeff", "utf-16-be")]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(("mark", "encoding"), SAVED_AS)
def test_a_file_reads_the_same_however_it_was_saved_and_an_edit_keeps_that(mark, encoding, line_end):
    def saved(text):
        return (mark + text.replace("\n", line_end)).encode(encoding)

    assert text_of(saved(NOTE)) == NOTE
    assert replaced(saved(NOTE), "100 元\n下周", "200 元\n\n明天") == saved("会议记录\n预算是 200 元\n\n明天再议\n")


def test_an_edit_keeps_a_stray_byte():
    assert replaced(NOTE.encode() + b"\xff", "100", r"\1") == NOTE.replace("100", r"\1").encode() + b"\xff"


def test_an_edit_that_the_encoding_cannot_hold_makes_it_utf8():
    assert replaced("café menu".encode("cp1252"), "menu", "菜单") == "café 菜单".encode()


@pytest.mark.parametrize(
    ("data", "old", "cause"),
    [
        (b"aaa", "aa", "more than once"),
        (b"abc", "a.c", "not in the file"),
        (b"a\r\nb", "a\n\nb", "not in the file"),
        (b"abc", "", "empty"),
        (b"%PDF-1.4 abc", "abc", "binary"),
        (bytes(range(256)), "abc", "binary"),
    ],
)
def test_an_edit_needs_one_exact_text(data, old, cause):
    with pytest.raises(InvalidInput, match=cause):
        replaced(data, old, "x")


def test_a_csv_file_is_previewed_from_its_header(tmp_path):
    (tmp_path / "blob").write_bytes('销售报表;;\r\n\r\n城市;金额;\r\n北京;"1;5";\r\n上海\r\n'.encode("gbk"))
    rows = [["北京", "1;5"], ["上海", ""]]
    assert preview("a.CSV", tmp_path / "blob") == Grid("销售报表", ["城市", "金额"], rows, is_cut=False)


def test_a_long_file_is_previewed_in_part(tmp_path):
    (tmp_path / "blob").write_text("城市,金额\n" * 100_000)
    grid = preview("a.csv", tmp_path / "blob")
    assert (len(grid.rows), grid.is_cut) == (20, True)
    assert preview("a.txt", tmp_path / "blob") == Passage(("城市,金额\n" * 2000)[:10_000], is_cut=True)
