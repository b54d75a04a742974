import docx
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls

from sparkx.ingest.markdown import to_markdown
from tests.support.documents import add_table, docx_bytes, make_docx

NAMESPACES = nsdecls("w") + ' xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'


def element(xml):
    return parse_xml(f"<w:body {NAMESPACES}>{xml}</w:body>")[0]


def with_body(*parts):
    document = docx.Document()
    for index, xml in enumerate(parts):
        document.element.body.insert(index, element(xml))
    return document


def run(text):
    return f"<w:r><w:t>{text}</w:t></w:r>"


def test_b7_headings_text_and_tables_keep_their_order(read):
    document = read(make_docx("# 差旅\n标准如下。\n| 城市 | 标准 |\n| 北京 | 600 |\n## Notes\nEnd."), "docx")
    assert to_markdown(document) == "# 差旅\n\n标准如下。\n\n| 城市 | 标准 |\n|-|-|\n| 北京 | 600 |\n\n## Notes\n\nEnd."


def test_typed_chinese_headings_are_headings(read):
    blocks = read(make_docx("第一章 总则\n一、范围\n二、员工应当守时。"), "docx").blocks
    assert [block.level for block in blocks] == [1, 2, 0]


def test_list_numbers_are_counted(read):
    item = '<w:p><w:pPr><w:numPr><w:ilvl w:val="{}"/><w:numId w:val="90"/></w:numPr></w:pPr>' + run("文。") + "</w:p>"
    level = '<w:lvl w:ilvl="{}"><w:start w:val="{}"/><w:numFmt w:val="{}"/><w:lvlText w:val="{}"/></w:lvl>'
    document = with_body(*map(item.format, (0, 1, 1, 0, 1)))
    levels = level.format(0, 10, "chineseCounting", "第%1条") + level.format(1, 1, "lowerRoman", "(%2)")
    numbering = document.part.numbering_part.element
    numbering.append(element(f'<w:abstractNum w:abstractNumId="90">{levels}</w:abstractNum>'))
    numbering.append(element('<w:num w:numId="90"><w:abstractNumId w:val="90"/></w:num>'))
    labels = [block.text.split()[0] for block in read(docx_bytes(document), "docx").blocks]
    assert labels == ["第十条", "(i)", "(ii)", "第十一条", "(i)"]


def test_b7_merged_cells_fill_each_row_and_stacked_headers_are_joined(read):
    document = docx.Document()
    table = add_table(document, [["Area", "Sales", ""], ["", "Q1", "Q2"], ["North", "1", "2"], ["", "3", "4"]])
    for first, last in (((0, 0), (1, 0)), ((0, 1), (0, 2)), ((2, 0), (3, 0))):
        table.cell(*first).merge(table.cell(*last))
    (block,) = read(docx_bytes(document), "docx").blocks
    assert block.rows == (("Area", "Sales Q1", "Sales Q2"), ("North", "1", "2"), ("North", "3", "4"))


def test_b8_a_table_inside_a_cell_is_read(read):
    document = docx.Document()
    table = add_table(document, [["Plan", "Prices"], ["Basic", ""]])
    add_table(table.cell(1, 1), [["Term", "Fee"], ["Year", "90"]])
    assert read(docx_bytes(document), "docx").blocks[0].rows[1] == ("Basic", "Term, Fee; Year, 90")


def test_text_boxes_controls_and_tracked_changes_read_as_shown(read):
    box = f"<w:txbxContent><w:p>{run('Boxed.')}</w:p></w:txbxContent>"
    both = f"<mc:AlternateContent><mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback></mc:AlternateContent>"
    document = with_body(
        f"<w:p>{run('Pay')}<w:r>{both}</w:r><w:del>{run('day')}</w:del><w:ins>{run('roll')}</w:ins></w:p>",
        f'<w:sdt><w:sdtContent><w:p><w:r><w:sym w:font="Wingdings" w:char="F0FE"/></w:r>{run("Yes")}</w:p>'
        "</w:sdtContent></w:sdt>",
    )
    assert to_markdown(read(docx_bytes(document), "docx")) == "Payroll\n\nBoxed.\n\n☑Yes"
