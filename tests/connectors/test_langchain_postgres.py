"""Against tables that langchain-postgres itself writes, in a database of their own."""

import asyncio
from contextlib import suppress
from urllib.parse import parse_qs, urlsplit

import pytest
from langchain_core.documents import Document
from langchain_core.embeddings import DeterministicFakeEmbedding, Embeddings
from langchain_postgres import Column, PGEngine, PGVector, PGVectorStore
from langchain_postgres.v2.indexes import DistanceStrategy, HNSWIndex

from sparkx.core.errors import Forbidden, InvalidInput, Unavailable
from tests.support.postgres import run_sql

pytestmark = pytest.mark.slow

LEAVE = "How many days of annual leave do staff get?"
DOCUMENTS = [
    Document("Staff get 18 days of annual leave each year.", metadata={"source": "/srv/hr/leave.pdf", "page": 2}),
    Document("Laptops are replaced every three years.", metadata={"source": "https://example.org/it", "title": "IT"}),
    Document("The canteen opens at noon.", metadata={}),
]


class Theirs(Embeddings):
    def __init__(self, embedder):
        self.embedder = embedder

    def embed_documents(self, texts):
        raise NotImplementedError

    def embed_query(self, text):
        raise NotImplementedError

    async def aembed_documents(self, texts):
        return (await self.embedder.embed_passages(texts)).tolist()


class Team:
    """The team's database, behind a port. While `gate` is clear, nothing comes back from it."""

    def __init__(self, own_url):
        self.own_url, self.parts = own_url, urlsplit(own_url)
        self.driver_url = own_url.replace("postgresql:", "postgresql+psycopg:")
        self.gate, self.relays = asyncio.Event(), set()
        self.gate.set()

    async def relay(self, reader, writer):
        self.relays.add(asyncio.current_task())
        place = {name: value for name, (value,) in parse_qs(self.parts.query).items()}
        back, forth = await asyncio.open_unix_connection(f"{place['host']}/.s.PGSQL.{place['port']}")
        with suppress(ConnectionError, asyncio.CancelledError):
            await asyncio.gather(self._copy(reader, forth), self._copy(back, writer))

    async def _copy(self, reader, writer):
        try:
            while piece := await reader.read(65536):
                await self.gate.wait()
                writer.write(piece)
        finally:
            writer.close()

    async def table(self, embeddings, name, size, documents=DOCUMENTS, index=None, **layout):
        engine = PGEngine.from_connection_string(self.driver_url)
        extra = [Column(each, "text") for each in layout.get("metadata_columns", ())]
        await engine.ainit_vectorstore_table(name, size, **layout | {"metadata_columns": extra})
        store = await PGVectorStore.create(engine, embeddings, name, **layout)
        await store.aadd_documents(documents)
        if index:
            await store.aapply_vector_index(index)
        await engine.close()

    async def collection(self, embeddings, name, documents):
        store = PGVector(embeddings, collection_name=name, connection=self.driver_url, async_mode=True)
        await store.aadd_documents(documents)
        await store._async_engine.dispose()

    async def connect(self, product, name="vectors", **values):
        entered = {"url": self.url, "key": self.parts.password} | values
        return await product.run(f"kb connect {name} --kind langchain-postgres", values=entered)


@pytest.fixture
async def team(new_database_url):
    team = Team(new_database_url("template0"))
    server = await asyncio.start_server(team.relay, "127.0.0.1", 0)
    port = server.sockets[0].getsockname()[1]
    team.url = f"postgresql+asyncpg://{team.parts.username}@127.0.0.1:{port}{team.parts.path}"
    yield team
    server.close()
    for relay in team.relays:
        relay.cancel()


async def test_a_table_is_searched_live_with_its_own_vectors(product, team, embedder):
    await team.table(Theirs(embedder), "docs", embedder.dimensions)
    await team.connect(product, table="docs")
    (citation,) = (await product.ask(LEAVE)).citations
    assert (citation.document, citation.page) == ("leave.pdf", 3)
    assert (await product.search("电脑多久换一次？"))[0] == "IT"
    assert (await product.search("canteen", mode="keyword"))[0] == "docs"
    assert await product.db.value("SELECT count(*) FROM staged_vectors") == 0
    assert await product.db.column("SELECT remote_url FROM versions WHERE remote_url <> ''") == [
        "https://example.org/it"
    ]
    assert (await product.ask("Who won the football cup?")).status == "no_evidence"
    run_sql(team.own_url, "DELETE FROM docs WHERE content LIKE 'Staff%%'")
    assert "leave.pdf" not in await product.search(LEAVE)


async def test_a_table_with_its_own_names_and_index(product, team, embedder):
    run_sql(team.own_url, "CREATE SCHEMA rag")
    layout = {"schema_name": "rag", "content_column": "body", "embedding_column": "v", "metadata_columns": ["source"]}
    index = HNSWIndex(name="by_distance", distance_strategy=DistanceStrategy.EUCLIDEAN)
    await team.table(Theirs(embedder), "docs", embedder.dimensions, index=index, **layout)
    run_sql(team.own_url, 'ALTER TABLE rag.docs RENAME TO "100% {""odd""}"')
    with pytest.raises(InvalidInput, match=r'--table. The database has: rag.100% \{"odd"\}'):
        await team.connect(product, table="docs")
    with pytest.raises(InvalidInput, match=r"--column. The database has: body, source"):
        await team.connect(product, table='rag.100% {"odd"}')
    await team.connect(product, table='rag.100% {"odd"}', column="body")
    file = {"sparkx.yaml": (await product.run("config export")).data["yaml"]}
    assert team.parts.password not in file["sparkx.yaml"]
    await product.run("kb delete vectors --yes")
    await product.run("config apply", files=file)
    await product.run("kb reconnect vectors", values={"key": team.parts.password})
    assert (await product.run("config apply", files=file)).data["changes"] == []
    await product.run("kb reconnect vectors --timeout 5")
    assert await product.db.value("SELECT options ->> 'distance' FROM connectors") == "l2"
    assert (await product.search(LEAVE))[0] == "leave.pdf"


async def test_a_collection_is_searched_apart_from_the_others(product, team, embedder):
    await team.collection(DeterministicFakeEmbedding(size=8), "old", [Document("Staff get 5 days of annual leave.")])
    await team.collection(Theirs(embedder), "board", [Document("Directors get 40 days of annual leave.")])
    await team.collection(Theirs(embedder), "it's hr", DOCUMENTS)
    with pytest.raises(InvalidInput, match=r"--collection. The database has: board, it's hr, old"):
        await team.connect(product, table="langchain_pg_embedding")
    with pytest.raises(InvalidInput, match=f"have 8 dimensions, but .* gives {embedder.dimensions}.*--model"):
        await team.connect(product, collection="old")
    await team.connect(product, collection="it's hr")
    assert sorted(await product.search(LEAVE)) == ["IT", "it's hr", "leave.pdf"]


async def test_it_needs_the_model_that_made_the_table(product, team, embedder, new_vector_server):
    server = await (await new_vector_server(dimensions=embedder.dimensions)).add_to(product.services.models, "words")

    class Words(Theirs):
        async def aembed_documents(self, texts):
            return [server.vector(text).tolist() for text in texts]

    await team.table(Words(None), "docs", embedder.dimensions)
    await team.table(Words(None), "empty", 12, documents=[])
    with pytest.raises(InvalidInput, match="were not made by"):
        await team.connect(product, table="docs", model="builtin")
    with pytest.raises(InvalidInput, match="have 12 dimensions"):
        await team.connect(product, table="empty")
    await team.connect(product, table="docs", model="words")
    assert (await product.search(LEAVE))[0] == "leave.pdf"
    run_sql(team.own_url, "ALTER TABLE docs ALTER embedding TYPE vector(3) USING '[1,2,3]'")
    with pytest.raises(Unavailable, match="now holds vectors of another model"):
        await product.run("kb test vectors leave")
    server.fault = (500, {})
    assert "“vectors” could not be searched" in (await product.run("search laptops")).text.en


async def test_the_connection_is_read_only_even_for_an_owner(product, team, embedder):
    await team.table(Theirs(embedder), "docs", embedder.dimensions)
    run_sql(team.own_url, "CREATE SEQUENCE reads; CREATE VIEW counted AS SELECT * FROM docs WHERE nextval('reads') > 0")
    with pytest.raises(Unavailable, match="read-only transaction"):
        await team.connect(product, table="counted")


async def test_a_frozen_or_slow_database_is_left_out(product, team, embedder):
    await team.table(Theirs(embedder), "docs", embedder.dimensions)
    await team.connect(product, table="docs", timeout="1")
    slow = "ALTER TABLE docs RENAME TO kept; CREATE VIEW docs AS SELECT kept.* FROM kept, pg_sleep(600)"
    run_sql(team.own_url, slow)
    assert "“vectors” took too long" in (await product.run("search leave")).text.en
    searching = asyncio.create_task(product.run("search leave"))
    await asyncio.sleep(0.5)
    team.gate.clear()
    assert "“vectors” took too long" in (await searching).text.en


async def test_passwords_stay_out_of_addresses_and_sockets_are_for_the_shell(product, team, embedder, monkeypatch):
    await team.table(Theirs(embedder), "docs", embedder.dimensions)
    for url in (team.url.replace("@", ":hunter2@"), f"{team.url}?password=hunter2"):
        with pytest.raises(InvalidInput, match="Take the password out"):
            await team.connect(product, url=url, table="docs")
    assert not await product.db.value("SELECT count(*) FROM audit_log WHERE arguments::text LIKE '%%hunter%%'")
    monkeypatch.setenv("PGPASSWORD", team.parts.password)
    for key, message in (("hunter2", "password authentication failed"), ("", "no password supplied")):
        with pytest.raises(Unavailable, match=message):
            await team.connect(product, table="docs", key=key)

    by_socket = team.own_url.replace(f":{team.parts.password}", "")
    for url in (by_socket, f"{team.url}?sslkey={product.write('')}"):
        with pytest.raises(Forbidden, match="only from the shell"):
            await team.connect(product, url=url, table="docs")
    line = f'kb connect vectors --kind langchain-postgres --url "{by_socket}" --table docs --key-env PGPASSWORD'
    await product.run(line, door="shell")
    assert (await product.search(LEAVE))[0] == "leave.pdf"
