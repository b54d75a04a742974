"""Reading retrieval sets in BEIR's layout."""

import json

from sparkx.evaluation.beir import grades_in


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line.strip()]


def judged_queries(folder):
    """Pairs of a query and the grades of its relevant documents."""
    grades = grades_in(folder / "qrels.tsv")
    return [(each, grades[each["_id"]]) for each in read_lines(folder / "queries.jsonl") if grades.get(each["_id"])]


def unanswerable_queries(folder):
    absent = folder / "queries_absent.jsonl"
    marked = [each for each in read_lines(folder / "queries.jsonl") if each.get("answerable") is False]
    return marked + (read_lines(absent) if absent.exists() else [])
