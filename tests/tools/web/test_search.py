import pytest

from sparkx.commands.events import Confirm, Form
from sparkx.core.errors import Forbidden, InvalidInput, NotFound, Unavailable
from sparkx.storage.secrets import Secrets
from sparkx.tools.web import providers, searching
from sparkx.tools.web.providers import Provider
from sparkx.tools.web.searching import WebResult, search_through
from tests.support.lookups import call_tool, tool_named
from tests.support.search_servers import TAVILY_KEY, search_server

pytestmark = pytest.mark.slow


@pytest.fixture
def searxng():
    with search_server("searxng") as server:
        yield server


@pytest.fixture
def tavily():
    with search_server("tavily") as server:
        yield server


@pytest.fixture
def search(tmp_path):
    secrets = Secrets(tmp_path)

    async def through(server, query="tides", count=5):
        provider = Provider(server.kind, server.url, secrets.encrypt(TAVILY_KEY))
        return await search_through(provider, secrets, query, count)

    return through


async def test_a_provider_set_in_the_chat_serves_the_next_call_of_another_process(new_product, searxng, tavily):
    product, other = [await new_product(worker=False, embedder="none") for _ in range(2)]
    tool = await tool_named(other, "web.search")
    assert "/web set" in tool.off.en
    assert (tool.safe, tool.idempotent, tool.searches) == (False, True, True)

    await product.run(f"web set searxng --url {searxng.url}/search")
    assert (await tool_named(other, "web.search")).off is None
    output = await call_tool(other, "web.search", query="潮汐 & tides", count=1)
    assert output.text == "Result 1\nhttps://example.org/1\nSnippet 1"
    assert searxng.queries[-1] == "潮汐 & tides"

    form = await product.run("web set tavily")
    assert isinstance(form, Form)
    assert form.fields[0].kind == "secret"
    with pytest.raises(Unavailable, match="401"):
        await product.run(form.line, values={"key": "wrong", "url": tavily.url})
    assert (await product.run("web show")).data["provider"] == "searxng"

    saved = await product.run(form.line, values={"key": f" {TAVILY_KEY}\n", "url": tavily.url})
    await call_tool(other, "web.search", query="moon")
    assert tavily.queries[-1] == "moon"
    assert len((await product.run("web test spring tide")).data["results"]) == 5
    stored = [await product.db.rows(f"SELECT * FROM {table}") for table in ("web_search", "audit_log")]
    assert TAVILY_KEY not in repr([saved, stored, await product.run("web"), await product.run(form.line)])

    assert isinstance(await product.run("web delete"), Confirm)
    await product.run("web delete --yes")
    with pytest.raises(Unavailable, match="not set up"):
        await call_tool(other, "web.search", query="moon")
    with pytest.raises(NotFound):
        await product.run("web test")


async def test_only_admins_set_it_and_only_the_shell_reads_a_variable(new_product, tavily, monkeypatch):
    product = await new_product(worker=False, embedder="none")
    await product.run("user create mia --role editor")
    monkeypatch.setenv("SEARCH_KEY", TAVILY_KEY)
    line = f"web set tavily --url {tavily.url} --key-env SEARCH_KEY"
    for refused, user in (("web", "mia"), (line, "mia"), (line, "admin")):
        with pytest.raises(Forbidden):
            await product.run(refused, user=user)
    with pytest.raises(InvalidInput, match="--url"):
        await product.run("web set searxng", door="shell")
    assert not tavily.queries
    assert (await product.run(line, door="shell")).data["has_key"]


async def test_searxng_syntax_in_a_query_stays_text(search, searxng):
    await search(searxng, "!!g css !important :fr <100 a:b")
    assert searxng.queries == ['"!!g" css "!important" ":fr" "<100" a:b']


async def test_failing_engines_are_an_outage_only_without_results(search, searxng):
    searxng.unresponsive = [["brave", "Suspended: too many requests"]]
    assert (await search(searxng)).failed_engines == ["brave (Suspended: too many requests)"]
    searxng.results = []
    with pytest.raises(Unavailable, match="brave"):
        await search(searxng)
    searxng.unresponsive = []
    assert (await search(searxng)).results == []


async def test_odd_results_are_tidied_or_dropped(search, searxng):
    page = {"url": "https://example.org/a", "title": None, "content": "two\n lines\x00"}
    searxng.results = ["text", {"title": "No address"}, {"url": "magnet:?xt=1"}, page, page]
    assert (await search(searxng)).results == [WebResult(page["url"], page["url"], "two lines")]


@pytest.mark.parametrize(
    ("kind", "status", "said"),
    [
        ("searxng", 403, "search.formats"),
        ("searxng", 429, "limiter"),
        ("searxng", 502, "HTTP 502. Try again"),
        ("tavily", 401, "does not accept the key"),
        ("tavily", 429, "too many searches"),
        ("tavily", 432, "key or plan is used up"),
        ("tavily", 433, "pay-as-you-go"),
    ],
)
async def test_a_refusal_names_its_cause(search, kind, status, said):
    with search_server(kind) as server:
        server.status = status
        with pytest.raises(Unavailable, match=said):
            await search(server)


async def test_a_wrong_or_slow_server_and_a_bad_query_are_named(search, searxng, monkeypatch):
    for query in (" ", "x" * 401):
        with pytest.raises(InvalidInput, match="1 to 400"):
            await search(searxng, query)
    searxng.results = None
    with pytest.raises(Unavailable, match="not SearXNG's search API"):
        await search(searxng)
    monkeypatch.setattr(searching, "SEARCH_SECONDS", 0)
    with pytest.raises(Unavailable, match="did not answer"):
        await search(searxng)


@pytest.mark.parametrize("address", ["search.example.org", "https://me:pw@example.org", "https://example.org/?q=a"])
def test_an_address_has_a_scheme_and_no_secret(address):
    with pytest.raises(InvalidInput, match="must look like"):
        providers.checked_url(address)
