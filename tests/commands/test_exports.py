import csv
import io
import re
from pathlib import Path

import pytest

import sparkx

TEXTS = ["=1+1", "+86 138 0000", "-2+3", "@SUM(A1)", "'=quoted", 'a;=HYPERLINK("x")', "Bring:\n- a pen\n=2+2", "＝合计"]


@pytest.mark.parametrize(
    ("noun", "make", "held"),
    [
        ("sample", "agent create", "SELECT question, answer FROM samples JOIN agents a ON a.id = agent_id"),
        ("eval", "eval create", "SELECT question, answers[1] FROM eval_cases JOIN eval_sets a ON a.id = set_id"),
    ],
)
async def test_an_export_holds_no_formula_and_imports_back_unchanged(new_product, tmp_path, noun, make, held):
    product = await new_product(embedder="none", worker=False)
    for name in ("first", "second"):
        await product.run(f"{make} {name}")
    pairs = {(f"{text.splitlines()[0]} number {n}?", text) for n, text in enumerate(TEXTS)}
    for question, answer in pairs:
        await product.run(f"{noun} add first", values={"question": question, "answer": answer})
    await product.run(f"{noun} export first {tmp_path}/out.csv", door="shell")
    written = (tmp_path / "out.csv").read_text("utf-8-sig")
    assert written == (await product.run(f"{noun} export first")).body
    for delimiter in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(written), delimiter=delimiter) for cell in row]
        assert not [cell for cell in cells if re.match(r"[=+@＝]|-\S", cell)]
    await product.run(f"{noun} import second {tmp_path}/out.csv", door="shell")
    assert set(await product.db.tuples(f"{held} WHERE a.name = 'second'")) == pairs


def test_nothing_else_writes_csv():
    package = Path(sparkx.__file__).parent
    writing = re.compile(r"csv\.(writer|DictWriter)|\.to_csv|text/csv")
    writers = {
        path.relative_to(package).as_posix() for path in package.rglob("*.py") if writing.search(path.read_text())
    }
    # The last is a scratch file for DuckDB, which nobody downloads.
    assert writers == {"core/csv_cells.py", "tools/workspace/formulas.py", "tools/tables/reading.py"}
