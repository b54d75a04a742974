"""Requests as Dify's documents and its source spell them."""

import httpx
import pytest

pytestmark = pytest.mark.slow

OFFICES = {
    "leeds.md": "city=Leeds floors=3 opened=2019-05-01 tags=north,small",
    "london.md": "City=London floors=12 opened=2023年3月8日",
    "paris.md": "city=Paris floors=many",
}


def retrieve(office, query="annual leave", kb="hr", threshold=0.0, top_k=3, conditions=None):
    body = {"knowledge_id": kb, "query": query, "metadata_condition": conditions}
    return post(office, json=body | {"retrieval_setting": {"top_k": top_k, "score_threshold": threshold}})


def post(office, key=None, **request):
    headers = {"Authorization": f"Bearer {key or office.ann}"}
    return httpx.post(f"{office.url}/api/v1/dify/retrieval", headers=headers, timeout=60, **request)


def titles(reply):
    return sorted(record["title"] for record in reply.json()["records"])


@pytest.fixture(scope="module")
def _sites(_shared_office):
    office = _shared_office
    office.run("kb create sites")
    office.run("kb share sites --user ann --role reader")
    for name, metadata in OFFICES.items():
        office.add("sites", name, f"# {name}\n\nThe office in {name} has a canteen.")
        office.run(f"doc set sites {name} {metadata}")
    yield
    office.run("kb delete sites --yes")


def test_both_probes_succeed_with_a_good_key_only(office):
    for probe in (post(office), retrieve(office, "", "", top_k=1)):
        assert (probe.status_code, probe.json()) == (200, {"records": []})
    assert post(office, "sx-wrong").status_code == 401
    assert post(office, office.key("--scopes ask")).status_code == 403


def test_records_come_best_first_from_what_the_key_may_read(office):
    best, *rest = retrieve(office, 'How much \\"annual leave\\" do staff get?').json()["records"]
    assert (best["title"], "10 days" in best["content"]) == ("handbook.pdf", True)
    assert best["metadata"].items() >= {"kb": "hr", "document": "handbook.pdf", "page": 2}.items()
    assert all(0 <= each["score"] < best["score"] <= 1 for each in rest)
    assert "7731" not in retrieve(office, "Project Heron", kb="").text
    assert retrieve(office, "Project Heron", kb="board").status_code == 404


def test_a_threshold_keeps_out_even_the_best_hit_of_an_unrelated_question(office):
    assert titles(retrieve(office, "How much annual leave do staff get?", threshold=0.5)) == ["handbook.pdf"]
    assert titles(retrieve(office, "出差住宿能报销多少？", threshold=0.5)) == ["报销.md"]
    assert titles(retrieve(office, "Who won the chess tournament?")) != []
    assert titles(retrieve(office, "Who won the chess tournament?", threshold=0.2)) == []


@pytest.mark.usefixtures("_sites")
@pytest.mark.parametrize(
    ("name", "operator", "value", "expected"),
    [
        ("city", "is", "london", "london"),
        ("city", "is not", "London", "leeds paris"),
        ("tags", "contains", "north", "leeds"),
        ("tags", "not contains", "north", "london paris"),
        ("city", "start with", "L", "leeds london"),
        ("city", "end with", "s", "leeds paris"),
        ("city", "in", ["Paris", "Leeds"], "leeds paris"),
        ("city", "not in", "Paris, Leeds", "london"),
        ("opened", "empty", None, "paris"),
        ("opened", "not empty", None, "leeds london"),
        ("floors", "=", 3, "leeds"),
        ("floors", "is", 3, "leeds"),
        ("floors", "≠", "3.0", "london paris"),
        ("floors", ">", 3, "london"),
        ("floors", "<", 12, "leeds"),
        ("floors", "≥", 3, "leeds london"),
        ("floors", "≤", 2.5, ""),
        ("opened", "before", "2020-01-01T00:00:00Z", "leeds"),
        ("opened", "after", 1600000000, "london"),
        ("document_name", "is", "paris.md", "paris"),
        (["tags", "city"], "contains", "on", "london"),
        ("city", "is", None, "leeds london paris"),
        ("city' OR '1'='1", "contains", "%", ""),
    ],
)
def test_each_operator(office, name, operator, value, expected):
    conditions = {"conditions": [{"name": name, "comparison_operator": operator, "value": value}]}
    assert titles(retrieve(office, "canteen", "sites", conditions=conditions)) == [f"{c}.md" for c in expected.split()]


@pytest.mark.usefixtures("_sites")
def test_conditions_are_joined_and_come_before_the_cut(office):
    both = [
        {"name": "floors", "comparison_operator": ">", "value": 2},
        {"name": "city", "comparison_operator": "end with", "value": "s"},
    ]
    found = retrieve(office, "canteen in London", "sites", top_k=1, conditions={"conditions": both})
    assert [record["metadata"]["city"] for record in found.json()["records"]] == ["Leeds"]
    either = retrieve(office, "canteen", "sites", conditions={"logical_operator": "or", "conditions": both})
    assert titles(either) == sorted(OFFICES)
    both[0]["value"] = "two"
    refused = retrieve(office, "canteen", "sites", conditions={"conditions": both})
    assert (refused.status_code, "needs a number" in refused.text) == (422, True)
