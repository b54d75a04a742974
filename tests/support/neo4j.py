"""A pytest plugin: a real Neo4j from scripts/install-neo4j, and the settings that run a test on each graph store."""

import shutil
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

import pytest

from sparkx.graph.stores import choosing
from tests.support.llama import CACHE, _free_port

LIBRARIES = CACHE / "neo4j" / "lib"
PASSWORD = "p@ss/word: 密码#1"

_CONFIGURATION = """
server.bolt.enabled=true
server.bolt.listen_address=127.0.0.1:{port}
server.bolt.advertised_address=127.0.0.1:{port}
dbms.security.auth_enabled=true
dbms.security.auth_max_failed_attempts=1000
dbms.usage_report.enabled=false
server.memory.pagecache.size=64m
db.tx_log.preallocate=false
"""


@dataclass(frozen=True)
class Neo4jServer:
    port: int

    def settings(self, port=None):
        """Keywords for `new_product`. A cold Neo4j on a busy machine needs longer than a question would give it."""
        url = f"bolt://neo4j:{quote(PASSWORD, safe='')}@127.0.0.1:{port or self.port}"
        return {"neo4j_url": url, "neo4j_seconds": 120}

    def run(self, cypher, password=PASSWORD, database="neo4j", **parameters):
        """Returns the first column."""
        from neo4j import GraphDatabase

        with (
            GraphDatabase.driver(f"bolt://127.0.0.1:{self.port}", auth=("neo4j", password)) as driver,
            driver.session(database=database) as session,
        ):
            return session.run(cypher, parameters).value()


@contextmanager
def running_neo4j(home, port):
    (home / "neo4j.conf").write_text(_CONFIGURATION.format(port=port))
    # The quick compiler alone halves the work of starting.
    command = ["java", "-Xmx768m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", f"{LIBRARIES}/*"]
    command += [Path(__file__).with_name("EmbeddedNeo4j.java"), home]
    with (
        (home / "errors.log").open("wb") as errors,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        try:
            if b"ready\n" not in process.stdout:
                pytest.fail(f"Neo4j did not start:\n{(home / 'errors.log').read_text(errors='replace')[-2000:]}")
            server = Neo4jServer(port)
            server.run("ALTER CURRENT USER SET PASSWORD FROM 'neo4j' TO $new", "neo4j", "system", new=PASSWORD)
            yield server
        finally:
            process.kill()


@pytest.fixture(scope="session")
def neo4j_server(tmp_path_factory):
    if not (LIBRARIES.exists() and shutil.which("java")):
        pytest.skip("Neo4j is not installed: run scripts/install-neo4j")
    with running_neo4j(tmp_path_factory.mktemp("neo4j"), _free_port()) as server:
        yield server


@pytest.fixture(params=["postgres", pytest.param("neo4j", marks=pytest.mark.slow)])
def graph_settings(request):
    """Keywords for `new_product`, once for each store."""
    return request.getfixturevalue("neo4j_server").settings() if request.param == "neo4j" else {}


async def caught_up(product):
    """After this, the configured store answers. It needs no worker."""
    if mirror := choosing.mirror_of(product.services.models):
        while await mirror.advance():
            pass
        assert (await mirror.state()).name == "current"


def forbid_fallback(monkeypatch):
    """From here on, a walk that Neo4j should answer and does not fails the test."""

    class Forbidden:
        def __getattr__(self, walk):
            pytest.fail(f"Postgres answered {walk}() in place of Neo4j")

    store = choosing.Neo4jStore
    monkeypatch.setattr(choosing, "Neo4jStore", lambda db, mirror, _: store(db, mirror, Forbidden()))
