"""SparkX as it is installed from a repository. The operator's walk installs a wheel."""

import pytest

from tests.support.packaging import Installed, check_serves_the_chat


@pytest.mark.slow
def test_an_installed_copy_serves_the_chat_and_leaves_nothing_behind(install_from, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    server = Installed(install_from("git"), elsewhere).start()
    try:
        check_serves_the_chat(server)
    finally:
        server.stop()
    assert sorted(path.name for path in elsewhere.iterdir()) == ["home", "server.log"]
    assert not (server.home / "postgres" / "data" / "postmaster.pid").exists(), "SIGTERM left Postgres running."
