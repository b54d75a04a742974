"""A pytest plugin: one embedded Postgres for the run, and a fresh migrated database for each test."""

import itertools
from urllib.parse import urlsplit

import psycopg
import pytest

from sparkx.storage.embedded.sharing import embedded_postgres
from sparkx.storage.migrate import migrate
from sparkx.storage.startup_checks import prepare_database

TEMPLATE = "migrated"


def run_sql(url, statement, params=None):
    """Returns the rows, if the statement gives any."""
    with psycopg.connect(url, autocommit=True) as connection:
        cursor = connection.execute(statement, params)
        return cursor.fetchall() if cursor.description else None


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    with embedded_postgres(tmp_path_factory.mktemp("postgres"), durable=False) as cluster:
        run_sql(cluster.url(), f"CREATE DATABASE {TEMPLATE}")
        prepare_database(cluster.url(TEMPLATE))
        migrate(cluster.url(TEMPLATE))
        yield cluster


@pytest.fixture(scope="session")
def new_database_url(postgres):
    """Each call makes a database, migrated unless `template="template0"`, and returns its URL."""
    numbers = itertools.count(1)

    def create(template=TEMPLATE):
        name = f"test_{next(numbers)}"
        run_sql(postgres.url(), f"CREATE DATABASE {name} TEMPLATE {template}")
        return postgres.url(name)

    return create


@pytest.fixture
def database_url(postgres, new_database_url):
    url = new_database_url()
    yield url
    run_sql(postgres.url(), f"DROP DATABASE {urlsplit(url).path.lstrip('/')} WITH (FORCE)")
