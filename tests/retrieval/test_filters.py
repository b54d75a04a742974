import json

import pytest


@pytest.fixture
async def ask(product):
    await product.add(
        "hr", {f"{year}.md": f"In {year} staff got {year - 2010} days of leave." for year in (2022, 2023, 2024)}
    )
    for name, fields in {
        "2022.md": {"date": "2022/3/5", "Team": "Sales"},
        "2023.md": {"date": "2023年12月31日", "team": "legal"},
    }.items():
        await product.db.execute("UPDATE documents SET metadata = %s WHERE name = %s", [json.dumps(fields), name])
    await product.db.execute("UPDATE versions SET created_at = '2024-06-01', metadata = '{}'")
    client = await product.client()
    return lambda **filters: client.post("/api/v1/search", json={"query": "days of leave", "filters": filters})


async def test_each_filter_narrows_and_all_must_hold(ask):
    for filters, years in [
        ({}, [2022, 2023, 2024]),
        ({"documents": ["2022.md", "2024.md"]}, [2022, 2024]),
        ({"metadata": {"team": "SALES"}}, [2022]),
        ({"metadata": {"team": "' OR 1=1 --\0"}}, []),
        ({"after": "2023-12-31"}, [2023, 2024]),
        ({"before": "2023-12-31"}, [2022]),
        ({"after": "2022-03-06", "metadata": {"team": "sales"}}, []),
    ]:
        results = (await ask(**filters)).json()["results"]
        assert sorted(hit["document"] for hit in results) == [f"{year}.md" for year in years], filters


async def test_a_mistyped_name_and_reversed_dates_are_errors(ask):
    reply = await ask(documents=["2023.mdx"])
    assert reply.status_code == 404
    assert "2023.md" in reply.json()["error"]["message"].replace("2023.mdx", "")
    assert "Swap" in (await ask(after="2024-01-01", before="2023-01-01")).json()["error"]["message"]
