import posixpath
import unicodedata
from random import Random

import pytest

from sparkx.core.errors import InvalidInput
from sparkx.tools.workspace.paths import checked_path, usable_name

PIECES = [
    *("a", "B.txt", "报告", "e\u0301", "é", "workspace", "/workspace", "C:", "~", "%2e%2e", "x" * 130),
    *("/", "/", "/", "\\", ".", "..", " ", "\u3000", "．．", "／", "\u2025", "\0", "\n", "\u202e", "\udcff"),
]


@pytest.mark.parametrize(
    ("typed", "path"),
    [
        ("/workspace/x", "x"),
        ("/workspace//out/./x.png", "out/x.png"),
        ("workspace/x", "workspace/x"),
        (" .\\notes\\plan.md\n", "notes/plan.md"),
        ("cafe\u0301.txt", "café.txt"),
        ("报告（终稿）..md", "报告（终稿）..md"),
    ],
)
def test_a_path_has_one_spelling(typed, path):
    assert checked_path(typed) == path


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        *((path, "outside") for path in ("../x", "a/../../x", "..\\x", "/x", "/workspace/../x", "/workspaces/x")),
        *((path, "outside") for path in ("C:\\x", "\\\\host\\share\\x", "a/ .. /x")),
        *((path, "names no file") for path in ("", ".", "/", "/workspace", "notes/")),
        *((path, "control character") for path in ("a\0b", "a\nb", "a\u202etxt.exe", "\ud800")),
        *((path, "too long") for path in ("长" * 86, "a/" * 500 + "b")),
    ],
)
def test_a_bad_path_is_refused_with_its_cause(typed, cause):
    with pytest.raises(InvalidInput, match=cause):
        checked_path(typed)


def test_any_path_is_refused_or_stays_inside():
    random, accepted = Random(7), 0
    for _ in range(20_000):
        typed = "".join(random.choices(PIECES, k=random.randint(1, 7)))
        try:
            path = checked_path(typed)
        except InvalidInput:
            continue
        accepted += 1
        assert posixpath.normpath(posixpath.join("/top", path)) == f"/top/{path}"
        assert not set(path) & set("\\\0\n")
        assert checked_path(path) == path == checked_path(f"/workspace/{path}")
        assert checked_path(unicodedata.normalize("NFD", typed)) == path
    assert accepted > 2000


def test_any_name_on_a_disk_becomes_one_name_in_the_workspace():
    random, pieces = Random(7), [piece for piece in PIECES if "/" not in piece and len(piece) < 20]
    for _ in range(5000):
        name = "".join(random.choices(pieces, k=random.randint(1, 4)))
        if name not in (".", ".."):
            assert checked_path(usable_name(name)) == usable_name(name)
