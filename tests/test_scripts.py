import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from scripts.in_venv import pip_settings, uv_environment

ROOT = Path(__file__).parent.parent

SAMPLE_TESTS = """
import pytest
def test_plain(): pass
def test_browser(): pytest.skip("no browser here")
@pytest.mark.slow
def test_long(): pass
"""


def test_every_dependency_is_pinned_to_a_version_it_allows():
    lines = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if not line.startswith("#")]
    pins = [re.fullmatch(r"([\w.-]+)==([\w.]+)( ;[^:/@]+)?", line) for line in lines]
    assert all(pins), "A line of constraints.txt is not an exact version."
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for wanted in map(Requirement, project["dependencies"] + project["optional-dependencies"]["dev"]):
        versions = [pin[2] for pin in pins if pin[1] == canonicalize_name(wanted.name)]
        assert versions, f"Run scripts/update-constraints for {wanted}"
        assert list(wanted.specifier.filter(versions, prereleases=True)) == versions


def test_no_python_gives_one_line(tmp_path):
    scripts = shutil.copytree(ROOT / "scripts", tmp_path / "scripts")
    (tmp_path / "dirname").symlink_to(shutil.which("dirname"))
    result = subprocess.run([scripts / "run"], env={"PATH": str(tmp_path)}, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (1, "")
    assert re.fullmatch(r"SparkX needs Python 3\.11.*\n", result.stderr)


def test_uv_is_given_pips_index(monkeypatch):
    listing = ":env:.index-url='https://env.example'\nglobal.index-url='https://file.example'\n"
    listing += "install.trusted-host='\\na.example\\nb.example'\nglobal.find-links='/not/there'"
    settings = pip_settings([sys.executable, "-c", f"print({listing!r})"])
    monkeypatch.setattr(os, "environ", {})
    assert uv_environment(settings) == {
        "UV_INDEX_URL": "https://env.example",
        "UV_INSECURE_HOST": "a.example b.example",
    }


@pytest.mark.parametrize(
    ("options", "status", "expected"),
    [
        ([], 0, ["test_sample.py::test_browser: no browser here", "2 passed, 1 skipped"]),
        (["--quick"], 0, ["1 passed, 1 skipped, 1 deselected"]),
        (["--no-skips"], 1, ["no browser here", "1 failed, 2 passed"]),
    ],
)
def test_what_a_run_leaves_out(tmp_path, options, status, expected):
    (tmp_path / "test_sample.py").write_text(SAMPLE_TESTS)
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-p", "tests.support.skips", *options],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(ROOT), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
        capture_output=True,
        text=True,
    )
    assert result.returncode == status
    assert [phrase for phrase in expected if phrase not in result.stdout] == []
