import csv
import io
import random
import re
import shutil
import subprocess

import openpyxl
import pytest

from sparkx.core.csv_cells import as_csv, unguarded
from sparkx.ingest.named_table import Column, rows_of

COLUMNS = (Column("question", ("问题",), required=True), Column("answer", ("答案",)))
HOSTILE = ["=1+1", "+1+1", "-1+1", "@SUM(1)", "\t=1+1", "a;=1+1;", "a\n=1+1;", "a\t=1+1\t", "a;-SUM(1);", 'a;"=1+1";']


def mixtures():
    chance = random.Random(8)
    return ["".join(chance.choices("=+-@'\"; ,\t\n(|a＝", k=chance.randint(1, 9))) for _ in range(3000)]


@pytest.mark.parametrize("delimiter", ",;\t")
def test_no_cell_is_a_formula_whatever_divides_the_cells(delimiter):
    written = as_csv(["first", text] for text in HOSTILE)
    cells = [cell for row in csv.reader(io.StringIO(written), delimiter=delimiter) for cell in row]
    assert len(cells) >= len(HOSTILE)
    assert not [cell for cell in cells if re.match(r"\s*[=+\-@]", cell)]


def test_a_list_keeps_its_dashes():
    assert as_csv([["Bring:\n- a pen\n- paper"]]) == '"Bring:\n- a pen\n- paper"\n'


def test_guards_come_off_exactly():
    texts = [*HOSTILE, *mixtures()]
    assert [unguarded(row[0]) for row in csv.reader(io.StringIO(as_csv([text] for text in texts)))] == texts


def test_importing_an_export_gives_the_text_back(tmp_path):
    texts = [text for text in (*HOSTILE, 'say "hi" , twice', '="007"', *mixtures()) if text == text.strip()]
    (tmp_path / "table").write_text(as_csv([["question", "answer"], *([text, text] for text in texts)]), "utf-8-sig")
    assert [list(row.cells.values()) for row in rows_of(tmp_path / "table", COLUMNS)] == [[each] * 2 for each in texts]


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("soffice"), reason="LibreOffice is not installed")
def test_libreoffice_finds_no_formula(tmp_path):
    (tmp_path / "ours.csv").write_text(as_csv([text, text] for text in HOSTILE))
    with (tmp_path / "naive.csv").open("w") as file:
        csv.writer(file).writerows([text, text] for text in HOSTILE)
    options = [f"-env:UserInstallation={tmp_path.as_uri()}/profile", "--headless", "--infilter=CSV:59,34,76"]
    command = ["soffice", *options, "--convert-to", "xlsx", "ours.csv", "naive.csv"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)

    def formulas(name):
        return [c.value for row in openpyxl.load_workbook(tmp_path / name).active for c in row if c.data_type == "f"]

    assert formulas("naive.xlsx")
    assert not formulas("ours.xlsx")
