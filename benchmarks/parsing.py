"""python -m benchmarks.parsing FOLDER [PATTERN...]: check each file against the folder's expected.json.

That file maps a name to "contains", strings that the text must hold, and "same_row", cells that one row must hold.
"""

import json
import sys
import time
from fnmatch import fnmatch
from pathlib import Path

from sparkx.core.errors import SparkXError
from sparkx.ingest.markdown import to_markdown
from sparkx.ingest.parsers import format_of, parse


def faults_of(path, expected):
    try:
        document = parse(path, format_of(path.name))
    except SparkXError as error:
        return [f"refused: {error}"]
    text = " ".join(to_markdown(document).split())
    faults = [f"lacks {wanted!r}" for wanted in expected.get("contains", ()) if " ".join(wanted.split()) not in text]
    cells = expected.get("same_row")
    rows = (row for block in document.blocks for row in block.rows)
    if cells and not any(all(any(wanted in cell for cell in row) for wanted in cells) for row in rows):
        faults.append(f"no row holds {cells}")
    return faults


def main(folder, patterns):
    expectations = json.loads((folder / "expected.json").read_bytes())
    names = [name for name in expectations if any(fnmatch(name, pattern) for pattern in patterns or ["*"])]
    passed = 0
    for name in names:
        start = time.perf_counter()
        faults = faults_of(folder / name, expectations[name])
        passed += not faults
        print(
            f"{'FAIL' if faults else 'ok':4} {time.perf_counter() - start:6.2f} s  {name}  {'; '.join(faults)}".rstrip()
        )
    print(f"{passed} of {len(names)} files are read as expected")
    return 0 if names and passed == len(names) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), sys.argv[2:]))
