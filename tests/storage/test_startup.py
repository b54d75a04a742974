import socket
import stat

import psycopg
import pytest

from sparkx.core.errors import Unavailable
from sparkx.core.settings import Settings
from sparkx.storage import startup_checks
from sparkx.storage.startup import ready_database
from tests.support.postgres import run_sql

PASSWORD = "hunter2-s3cret"


def refusal(home, url=None):
    with pytest.raises(Unavailable) as caught, ready_database(Settings(home=home, database_url=url)):
        pass
    for line in (caught.value.message.en, caught.value.message.zh):
        assert "\n" not in line
        assert "hunter2" not in line
        assert "s3cret" not in line
    return str(caught.value)


def test_a_new_home_gets_a_migrated_database_that_stops_afterwards(tmp_path):
    home = tmp_path / "我的 data" / "sparkx"
    with ready_database(Settings(home=home, database_url=None)) as conninfo:
        assert run_sql(conninfo, "SELECT name, '[3,4]'::vector <-> '[0,0]' FROM users") == [("admin", 5)]
        assert run_sql(conninfo, "SHOW fsync") == [("on",)]
    assert stat.S_IMODE(home.stat().st_mode) == 0o700
    with pytest.raises(psycopg.OperationalError):
        run_sql(conninfo, "SELECT 1")


@pytest.mark.parametrize("scheme", ["postgresql", "postgres", "postgresql+psycopg"])
def test_a_url_replaces_the_embedded_database(tmp_path, new_database_url, scheme):
    url = new_database_url("template0")
    with ready_database(Settings(home=tmp_path, database_url=url.replace("postgresql", scheme, 1))) as conninfo:
        assert run_sql(conninfo, "SELECT name FROM users") == run_sql(url, "SELECT name FROM users") == [("admin",)]
    assert list(tmp_path.iterdir()) == [tmp_path / "secret.key"]


def test_the_callers_own_errors_pass_through(tmp_path, database_url):
    with pytest.raises(FileNotFoundError), ready_database(Settings(home=tmp_path, database_url=database_url)):
        (tmp_path / "absent").read_text()


def test_unreachable_database(tmp_path):
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        port = unlistening.getsockname()[1]
        message = refusal(tmp_path, f"postgresql://me:{PASSWORD}@127.0.0.1:{port}/db")
    assert str(port) in message
    assert "SPARKX_DATABASE_URL" in message


def test_wrong_password(tmp_path, postgres):
    assert "user name or password" in refusal(tmp_path, postgres.url().replace(postgres.password, PASSWORD))


def test_missing_database(tmp_path, postgres):
    assert '"absent" does not exist' in refusal(tmp_path, postgres.url("absent"))


@pytest.mark.parametrize(
    "url",
    [
        f"mysql://me:{PASSWORD}@localhost/db",
        f"postgresql://me:{PASSWORD}%zz@localhost/db",
        "postgresql://me:hunter2@s3cret@localhost/db",
        "postgresql://me:hunter2/s3cret@localhost/db",
        PASSWORD,
    ],
)
def test_malformed_url(tmp_path, url):
    assert "is not valid" in refusal(tmp_path, url)


def test_other_encoding(tmp_path, postgres):
    run_sql(postgres.url(), "CREATE DATABASE latin ENCODING 'LATIN1' BUILTIN_LOCALE 'C' TEMPLATE template0")
    assert "LATIN1, not UTF8" in refusal(tmp_path, postgres.url("latin"))


def test_old_pgvector(tmp_path, database_url):
    run_sql(database_url, "UPDATE pg_extension SET extversion = '0.7.4' WHERE extname = 'vector'")
    assert "pgvector 0.7.4" in refusal(tmp_path, database_url)


def test_missing_pgvector(tmp_path, new_database_url):
    url = new_database_url("template0") + "&options=-cextension_control_path%3D/nowhere"
    assert "lacks pgvector" in refusal(tmp_path, url)


def test_a_plain_owner_needs_a_superuser_only_for_the_extension(tmp_path, postgres):
    run_sql(postgres.url(), f"CREATE ROLE plain LOGIN PASSWORD '{PASSWORD}'")
    run_sql(postgres.url(), "CREATE DATABASE managed OWNER plain")
    url = postgres.url("managed").replace(f"sparkx:{postgres.password}", f"plain:{PASSWORD}")
    assert "superuser run CREATE EXTENSION vector" in refusal(tmp_path, url)
    run_sql(postgres.url("managed"), "CREATE EXTENSION vector")
    with ready_database(Settings(home=tmp_path, database_url=url)) as conninfo:
        assert run_sql(conninfo, "SELECT name FROM users") == [("admin",)]


def test_unusable_home(tmp_path):
    (tmp_path / "file").touch()
    assert "Set SPARKX_HOME" in refusal(tmp_path / "file" / "home")


@pytest.mark.slow
def test_an_illegal_instruction_is_explained_at_every_start(tmp_path, monkeypatch):
    # The backend gets the signal that an unsupported processor would raise.
    monkeypatch.setattr(startup_checks, "VECTOR_SELF_TEST", "COPY (SELECT) TO PROGRAM 'kill -ILL $PPID'")
    assert "AVX2" in refusal(tmp_path)
    assert "AVX2" in refusal(tmp_path)
