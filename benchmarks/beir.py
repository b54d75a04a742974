"""Retrieval sets in BEIR's layout, and their metrics, scored by document."""

import csv
import json
import math
from collections import defaultdict


def read_lines(path):
    return [json.loads(line) for line in path.read_text(encoding="utf-8").split("\n") if line.strip()]


def judged_queries(folder):
    """Pairs of a query and the grades of its relevant documents."""
    grades = defaultdict(dict)
    with (folder / "qrels.tsv").open(encoding="utf-8") as file:
        for query_id, document, grade in list(csv.reader(file, delimiter="\t"))[1:]:
            if int(grade) > 0:
                grades[query_id][document] = int(grade)
    return [(query, grades[query["_id"]]) for query in read_lines(folder / "queries.jsonl") if query["_id"] in grades]


def recall(ranking, grades, k):
    return len(grades.keys() & set(ranking[:k])) / len(grades)


def ndcg(ranking, grades, k):
    def gain(found):
        return sum(grade / math.log2(rank + 2) for rank, grade in enumerate(found[:k]))

    return gain([grades.get(document, 0) for document in ranking]) / gain(sorted(grades.values(), reverse=True))
