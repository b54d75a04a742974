import pytest

from sparkx.core.errors import InvalidInput, Unavailable
from sparkx.core.settings import Settings, load_settings
from sparkx.storage.secrets import Secrets
from sparkx.storage.startup import ready_database
from tests.support.postgres import run_sql


def start(url, home, **settings):
    chosen = Settings(home=home, database_url=url, **settings)
    with ready_database(chosen):
        return Secrets.of(chosen)


def test_another_machine_needs_the_first_ones_key(database_url, tmp_path):
    token = start(database_url, tmp_path / "a").encrypt("hidden")
    with pytest.raises(Unavailable, match=r"b/secret.key does not hold the key.*Set SPARKX_SECRET_KEY"):
        start(database_url, tmp_path / "b")
    with pytest.raises(Unavailable, match="SPARKX_SECRET_KEY does not hold"):
        start(database_url, tmp_path / "a", secret_key="x" * 32)
    shared = (tmp_path / "a" / "secret.key").read_text() + "\n"
    assert start(database_url, tmp_path / "b", secret_key=shared).decrypt(token) == "hidden"
    assert not (tmp_path / "b" / "secret.key").exists()


def test_a_database_from_before_the_check_is_bound_only_to_the_key_of_its_secrets(database_url, tmp_path):
    run_sql(database_url, "INSERT INTO web_search VALUES (true, 'tavily', '', %s)", [Secrets(tmp_path).encrypt("k")])
    with pytest.raises(Unavailable, match="does not hold the key"):
        start(database_url, tmp_path, secret_key="x" * 32)
    fingerprint = start(database_url, tmp_path).fingerprint
    assert run_sql(database_url, "SELECT fingerprint FROM key_check") == [(fingerprint,)]


def test_a_short_key_is_refused_and_not_shown():
    with pytest.raises(InvalidInput, match=r"SPARKX_SECRET_KEY.*32 characters") as refusal:
        load_settings(secret_key="hunter2")
    assert "hunter2" not in str(refusal.value)
