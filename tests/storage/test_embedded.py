import os
import shutil
import signal
import stat
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import psycopg
import pytest

from sparkx.core.errors import Unavailable
from sparkx.storage.embedded.cluster import open_cluster
from sparkx.storage.embedded.postmaster import find_postmaster
from sparkx.storage.embedded.sharing import embedded_postgres
from tests.support.postgres import run_sql

pytestmark = pytest.mark.slow

MEMBER = """
import signal
# A job started in the background inherits an ignored SIGINT.
signal.signal(signal.SIGINT, signal.default_int_handler)
import pathlib, sys
from sparkx.storage.embedded.sharing import embedded_postgres
with embedded_postgres(pathlib.Path(sys.argv[1]), durable=False) as cluster:
    print(cluster.url(), flush=True)
    sys.stdin.read()
"""


@pytest.fixture
def folder(tmp_path):
    path = tmp_path / "postgres"
    yield path
    shutil.rmtree(path, ignore_errors=True)


@pytest.fixture
def start_member():
    """Another process that uses the database, as if from its own terminal, until its input closes."""
    started = []

    def start(folder):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        command = [sys.executable, "-c", MEMBER, folder]
        started.append(subprocess.Popen(command, text=True, start_new_session=True, **pipes))
        return started[-1]

    yield start
    for member in started:
        with member:
            member.stdin.close()


def running(folder):
    return embedded_postgres(folder, durable=False)


def url_of(member):
    url = member.stdout.readline().strip()
    assert url.startswith("postgresql://")
    return url


def answers(url):
    with suppress(psycopg.OperationalError):
        return run_sql(url, "SELECT 1") == [(1,)]
    return False


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_it_is_private(postgres):
    assert run_sql(postgres.url(), "SHOW listen_addresses") == [("",)]
    assert stat.S_IMODE(postgres.socket_folder.stat().st_mode) == 0o700
    assert find_postmaster(postgres).uids().effective != 0
    with pytest.raises(psycopg.OperationalError, match="password authentication failed"):
        run_sql(postgres.url().replace(postgres.password, "wrong"), "SELECT 1")


def test_case_folds_beyond_ascii(database_url):
    assert run_sql(database_url, "SELECT lower('ÉCOLE Ω Ａ 年假')") == [("école ω ａ 年假",)]


@pytest.mark.parametrize("name", ["Application Support/知识库", "a,b 'c' \"d\" $e %f", "long" * 50 + "/" + "er" * 100])
def test_data_outlives_a_stop_in_any_folder(tmp_path, name):
    (tmp_path / name).mkdir(parents=True)
    with running(tmp_path / name) as cluster:
        run_sql(cluster.url(), "CREATE TABLE kept AS SELECT 7")
    assert not answers(cluster.url())
    assert not cluster.socket_folder.exists()
    with running(tmp_path / name):
        assert run_sql(cluster.url(), "TABLE kept") == [(7,)]
    shutil.rmtree(tmp_path / name)


def test_folders_above_stay_closed(tmp_path, folder):
    tmp_path.chmod(0o700)
    before = [parent.stat().st_mode for parent in folder.parents]
    with running(folder) as cluster:
        assert answers(cluster.url())
    assert [parent.stat().st_mode for parent in folder.parents] == before


def test_the_callers_postgres_variables_do_not_matter(folder, monkeypatch):
    for name, value in {"PGDATA": "/nowhere", "PGPORT": "1", "PGUSER": "other", "LC_ALL": "xx_XX.GBK"}.items():
        monkeypatch.setenv(name, value)
    with running(folder) as cluster:
        assert answers(cluster.url())


def test_the_last_to_leave_stops_it_even_after_ctrl_c_in_the_first(folder, start_member):
    first = start_member(folder)
    url = url_of(first)
    with running(folder), psycopg.connect(url) as connection:
        os.killpg(first.pid, signal.SIGINT)
        first.wait()
        assert connection.execute("SELECT 1").fetchone() == (1,)
    assert not answers(url)


def test_processes_that_start_at_once_share_one_server(folder, start_member):
    members = [start_member(folder) for _ in range(4)]
    (url,) = {url_of(member) for member in members}
    assert (folder / "postgres.log").read_text().count("starting PostgreSQL") == 1
    for member in members:
        member.stdin.close()
    assert [member.wait() for member in members] == [0] * 4
    assert not answers(url)


def test_a_server_left_by_a_killed_process_is_adopted(folder, start_member):
    member = start_member(folder)
    url = url_of(member)
    started = run_sql(url, "SELECT pg_postmaster_start_time()")
    member.kill()
    member.wait()
    with running(folder):
        assert run_sql(url, "SELECT pg_postmaster_start_time()") == started
    assert not answers(url)


def test_it_recovers_when_all_was_killed_and_the_pid_reused(folder, start_member):
    member = start_member(folder)
    url = url_of(member)
    run_sql(url, "CREATE TABLE kept AS SELECT 7")
    cluster = open_cluster(folder, durable=False)
    postmaster = find_postmaster(cluster)
    owner = postmaster.uids().real
    for process in [member, postmaster, *postmaster.children()]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
    member.wait()
    # Postgres would take a live process of its own user for a running server.
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, user=owner) as bystander:
        for lock in (cluster.data / "postmaster.pid", *cluster.socket_folder.glob(".*.lock")):
            lock.write_text(lock.read_text().replace(str(postmaster.pid), str(bystander.pid), 1))
        with running(folder):
            assert run_sql(url, "TABLE kept") == [(7,)]
        assert bystander.poll() is None


def test_a_killed_server_comes_back_though_a_backend_is_still_busy(folder):
    with running(folder) as cluster:
        run_sql(cluster.url(), "CREATE TABLE kept AS SELECT 7")
        busy = psycopg.connect(cluster.url())
        busy.pgconn.send_query(b"SET statement_timeout = '90s'; DO 'BEGIN LOOP END LOOP; END'")
        eventually(lambda: run_sql(cluster.url(), "SELECT 1 FROM pg_stat_activity WHERE query LIKE 'SET statement%'"))
        killed = find_postmaster(cluster)
        killed.kill()
        eventually(lambda: not killed.is_running() and answers(cluster.url()))
        busy.close()
        assert run_sql(cluster.url(), "TABLE kept") == [(7,)]


def test_a_copy_of_a_running_folder_is_a_database_of_its_own(tmp_path, folder):
    with running(folder) as original:
        run_sql(original.url(), "CREATE TABLE kept AS SELECT 7")
        shutil.copytree(folder, tmp_path / "copy", ignore=shutil.ignore_patterns("socket"))
        with running(tmp_path / "copy") as copy:
            run_sql(copy.url(), "DROP TABLE kept")
        assert run_sql(original.url(), "TABLE kept") == [(7,)]


def test_an_interrupted_first_start_is_begun_again(folder):
    (folder / "draft-x" / "data").mkdir(parents=True)
    with running(folder) as cluster:
        assert answers(cluster.url())
    assert not list(folder.glob("draft-*"))


def test_a_damaged_folder_is_explained_and_kept(folder):
    with running(folder) as cluster:
        pass
    (cluster.data / "postgresql.auto.conf").write_text("work_mem = lots\n")
    with pytest.raises(Unavailable, match=r"did not start: .*contains errors.*postgres\.log"), running(folder):
        pass
    (cluster.data / "PG_VERSION").write_text("19\n")
    with pytest.raises(Unavailable, match="PostgreSQL 19"), running(folder):
        pass
    (cluster.data / "PG_VERSION").unlink()
    with pytest.raises(Unavailable, match=r"lacks .*PG_VERSION"), running(folder):
        pass
    assert (cluster.data / "base").is_dir()


class TestAsRootInAContainer:
    __test__ = os.geteuid() == 0 and shutil.which("setpriv") is not None

    def start_without(self, capabilities, folder):
        command = ["setpriv", f"--bounding-set={capabilities}", sys.executable, "-c", MEMBER, folder]
        return subprocess.run(command, input="", capture_output=True, text=True)

    def test_dockers_default_capabilities_are_enough(self, folder):
        granted = "chown dac_override fowner fsetid kill setgid setuid setpcap net_bind_service sys_chroot setfcap"
        result = self.start_without(",+".join(["-all", *granted.split()]), folder)
        assert result.returncode == 0, result.stderr
        assert not answers(result.stdout.strip())

    def test_with_too_few_it_says_to_use_a_normal_user(self, folder):
        assert "Run SparkX as a normal user" in self.start_without("-setuid", folder).stderr
