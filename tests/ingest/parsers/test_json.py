import json
from itertools import count
from random import Random

import pytest

from sparkx.core.errors import UnreadableFile
from sparkx.ingest.markdown import to_markdown


@pytest.mark.parametrize("content", ['[{"a": 1.50, "b": "x"}, {"b": true}]', '{"a": 1.50, "b": "x"}\n\n{"b": true}\n'])
def test_flat_objects_are_a_table(read, content):
    (table,) = read(content, "json").blocks
    assert table.rows == (("a", "b"), ("1.50", "x"), ("", "true"))
    assert table.row_numbers[1:] == (1, 2)


def test_other_values_follow_their_key_paths(read):
    content = '{"db": {"url": "a//b", "ports": [1, 2], // two\n}, "jobs": [{"when": {"day": "周一"}}]}'
    assert to_markdown(read(content, "json")) == "db.url: a//b\ndb.ports: 1, 2\n\njobs[0].when.day: 周一"


def test_deep_nesting_is_read_or_refused(read):
    assert to_markdown(read('{"a":' * 500 + '"found"' + "}" * 500, "json")).endswith("a.a: found")
    with pytest.raises(UnreadableFile, match="too deeply"):
        read("[" * 500_000, "json")


def test_bad_json_names_its_line(read):
    with pytest.raises(UnreadableFile, match="Line 2"):
        read('{"a": 1}\n{"a": oops}\n', "json")


def test_no_value_is_lost(read):
    def value(random, marks, depth):
        if not depth or random.random() < 0.3:
            return f"v{next(marks)}x"
        items = [value(random, marks, depth - 1) for _ in range(random.randrange(1, 4))]
        return items if random.random() < 0.5 else dict(zip(random.sample("abcd", 3), items, strict=False))

    for seed in range(100):
        marks = count()
        text = to_markdown(read(json.dumps(value(Random(seed), marks, 5)), "json"))
        assert all(f"v{mark}x" in text for mark in range(next(marks)))
