import shutil
import subprocess
import sys

import pytest
from alembic.script import ScriptDirectory

from sparkx.core.errors import Unavailable
from sparkx.storage import migrate as migrate_module
from sparkx.storage.migrate import MIGRATIONS, known_revisions, migrate
from tests.support.postgres import run_sql


@pytest.fixture
def empty_url(new_database_url):
    url = new_database_url("template0")
    run_sql(url, "CREATE EXTENSION vector")
    return url


def revision_of(url):
    return run_sql(url, "TABLE sparkx_version")[0][0]


def test_file_names_give_the_order_that_alembic_follows():
    chain = [script.revision for script in ScriptDirectory(str(MIGRATIONS)).walk_revisions()]
    assert chain[::-1] == known_revisions()


@pytest.mark.slow
def test_processes_may_migrate_at_once(empty_url):
    code = "import sys; from sparkx.storage.migrate import migrate; migrate(sys.argv[1])"
    processes = [subprocess.Popen([sys.executable, "-c", code, empty_url]) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert revision_of(empty_url) == known_revisions()[-1]
    assert run_sql(empty_url, "SELECT name FROM users") == [("admin",)]


def test_a_later_migration_is_applied_and_older_code_then_refuses(database_url, tmp_path, monkeypatch):
    later = shutil.copytree(MIGRATIONS, tmp_path / "100% 新 code")
    (later / "versions" / "9999_later.py").write_text(
        f"from alembic import op\nrevision = '9999'\ndown_revision = '{known_revisions()[-1]}'\n"
        "def upgrade(): op.execute('CREATE TABLE later AS SELECT name FROM users')\n"
    )
    with monkeypatch.context() as patch:
        patch.setattr(migrate_module, "MIGRATIONS", later)
        migrate(database_url)
    assert run_sql(database_url, "TABLE later") == [("admin",)]
    with pytest.raises(Unavailable, match=r"9999.*newer.*Upgrade SparkX"):
        migrate(database_url)
    assert revision_of(database_url) == "9999"


def test_a_failed_migration_changes_nothing(empty_url):
    run_sql(empty_url, "CREATE TABLE messages (theirs text)")
    with pytest.raises(Unavailable, match=r'"messages" already exists.*database of its own'):
        migrate(empty_url)
    assert run_sql(empty_url, "SELECT tablename FROM pg_tables WHERE schemaname = 'public'") == [("messages",)]


def test_a_current_database_needs_no_alembic(database_url):
    code = (
        "import sys; from sparkx.storage.startup import migrate; migrate(sys.argv[1]);"
        "print([name for name in ('alembic', 'sqlalchemy') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code, database_url], text=True) == "[]\n"
