import asyncio
from uuid import uuid4

import psutil
import pytest

from sparkx.access.scope import load_scope
from sparkx.ingest.child_process import ChildProcess
from sparkx.ingest.fetch.items import Fetched
from sparkx.knowledge import bases
from sparkx.tools.tables import querying
from sparkx.tools.workspace import projects
from tests.support.lookups import call_tool, tool_named
from tests.support.office import make_workbook, saved

pytestmark = pytest.mark.slow
ENDLESS = "SELECT sum(hash(range)) FROM range(10000000000000)"


@pytest.fixture
async def product(new_product):
    return await new_product(embedder="none")


@pytest.fixture
def calls(monkeypatch):
    """The name of each function that was sent to a child process."""
    names, call = [], ChildProcess.call

    async def noted(self, function, *arguments, **options):
        names.append(function.__name__)
        return await call(self, function, *arguments, **options)

    monkeypatch.setattr(ChildProcess, "call", noted)
    return names


async def workspace_of(product):
    return product.services.tools.workspace((await projects.current(product.db, await product.principal())).id)


async def listing(product, scope=None, **arguments):
    return await call_tool(product, "tables.list", scope=scope, **arguments)


async def query(product, sql, scope=None):
    return await call_tool(product, "tables.query", scope=scope, sql=sql)


def amounts(*values):
    return "Item,Amount\n" + "".join(f"item {at},{value}\n" for at, value in enumerate(values))


async def test_a_total_covers_every_row_once_and_the_cache_goes_with_the_document(product, calls):
    book = saved(make_workbook({"Q1": [["Item", "Cost"], ["item 1", 4]], "Q2": [["Item", "Cost"], ["item 2", 5]]}))
    await product.add("shop", {"2024 Sales.csv": amounts(*["$0.10"] * 1000) + "Total,$100.00\n", "costs.xlsx": book})
    document = await product.db.value("SELECT id FROM documents WHERE name = '2024 Sales.csv'")
    assert all([(await tool_named(product, name)).safe for name in ("tables.list", "tables.query")])
    calls.clear()
    total = await query(product, "```sql\nSELECT sum(amount), count(*) FROM t_2024_sales;\n```")
    assert total.text.endswith("| 100.00 | 1000 |")
    assert "Left out as totals or notes, so that nothing is counted twice: row 1002 (Total | $100.00)" in total.text
    assert total.documents == {document}
    wrong = await query(product, "SELECT price FROM t_2024_sales")
    assert wrong.is_error
    assert '"Item" VARCHAR, "Amount" DECIMAL(38,2)' in wrong.text
    assert calls.count("read") == 1

    assert '"costs__q1", "costs__q2"' in (await query(product, "FROM costs")).text
    joined = await query(product, "SELECT Amount * Cost FROM t_2024_sales JOIN costs__q2 USING (Item)")
    assert joined.text.endswith("| 0.50 |")
    assert len(joined.documents) == 2

    await product.add("shop", {"2024 Sales.csv": amounts(1, 2)})
    assert '"t_2024_sales": 2 rows' in (await listing(product)).text
    for name in ("'2024 Sales.csv'", "costs.xlsx"):
        await product.run(f"doc delete shop {name} --yes")
    assert await product.db.value("SELECT count(*) FROM spreadsheet_tables") == 0


async def test_b23_only_what_the_person_and_the_agent_may_read_is_a_table(product):
    await product.add("shop", {name: amounts(at, 9) for at, name in enumerate(["open.csv", "hidden.csv", "off.csv"])})
    await product.add("hr", {"pay.csv": amounts(70, 80)})
    admin = await load_scope(product.db, await product.principal())
    assert len((await listing(product, admin)).documents) == 4
    for line in ("user create mia --role member", "kb share shop --user mia --role reader"):
        await product.run(line)
    for line in ("doc restrict shop hidden.csv --user admin", "doc disable shop off.csv"):
        await product.run(line)
    ids = dict(await product.db.tuples("SELECT name, id FROM documents"))
    shop = await product.db.value("SELECT id FROM knowledge_bases WHERE name = 'shop'")
    mia = await load_scope(product.db, await product.principal("mia"))
    for scope, names, refused in (
        (mia, ["open.csv"], "hidden"),
        (admin.narrowed_to({shop}), ["open.csv", "hidden.csv"], "pay"),
        (admin.within({ids["pay.csv"], ids["off.csv"]}), ["pay.csv"], "off"),
    ):
        listed = await listing(product, scope, filter=refused)
        assert listed.documents == {ids[name] for name in names}
        assert refused not in listed.text
        output = await query(product, f"FROM {refused}", scope)
        assert output.is_error
        assert output.text.startswith(f"There is no table {refused}. The spreadsheets are")
        assert output.documents == listed.documents


async def test_dropped_and_workspace_files_are_tables_where_they_belong(product):
    admin, conversation = await product.principal(), uuid4()
    base = await bases.of_conversation(product.db, admin, conversation)
    scope = await load_scope(product.db, admin, conversation)
    await product.services.intake.add(scope, base, Fetched("data.csv", product.write(amounts(1, 2))))
    await product.until("SELECT live_version_id FROM documents")
    workspace = await workspace_of(product)
    await workspace.write("data.tsv", amounts(5, 6).replace(",", "\t").encode())
    both = "SELECT sum(Amount) FROM (FROM conversation_data UNION ALL FROM workspace_data)"
    assert (await query(product, both, scope)).text.endswith("| 14 |")
    await workspace.write("data.tsv", amounts(50, 60).encode())
    assert (await query(product, "SELECT sum(Amount) FROM data")).text.endswith("| 110 |")
    await workspace.delete("data.tsv")
    assert "no spreadsheets" in (await listing(product)).text
    assert await product.db.column("SELECT project_id FROM spreadsheet_tables") == [None]


async def test_hundreds_of_spreadsheets_make_a_short_list_and_a_broken_one_fails_alone(product, calls):
    workspace = await workspace_of(product)
    path = product.write(amounts(1, 2))
    await workspace.add({f"report {n:03}.csv": path for n in range(200)} | {"bad.xlsx": product.write(b"PK\x03\x04\0")})
    text = (await listing(product)).text
    assert calls.count("read") == 5
    assert len(text) < 2000
    assert "bad.xlsx in workspace cannot be read" in text
    assert "and 156 others" in text
    assert (await listing(product, filter="report_150")).text.startswith('Table "report_150": 2 rows')


async def test_a_slow_or_cancelled_query_leaves_no_process(new_product, calls, monkeypatch):
    product = await new_product(worker=False, embedder="none")
    before = set(psutil.Process().children())
    running = asyncio.create_task(query(product, ENDLESS))
    async with asyncio.timeout(30):
        while "run" not in calls:
            await asyncio.sleep(0.05)
    (child,) = set(psutil.Process().children()) - before
    running.cancel()
    with pytest.raises(asyncio.CancelledError):
        await running
    assert not child.is_running()
    monkeypatch.setattr(querying, "QUERY_SECONDS", 0.3)
    assert "ended after 0.3 s" in (await query(product, ENDLESS)).text
    assert set(psutil.Process().children()) <= before
