"""Every file that a release wrote must open for ever. `scripts/store-formats` stores those of the present one."""

from pathlib import Path

import pytest

from sparkx import __version__
from tests.formats import contents
from tests.support.flows import publish
from tests.support.installs import opened, restore
from tests.support.postgres import run_sql

RELEASES = sorted(path for path in Path(__file__).parent.glob("[0-9]*") if path.is_dir())
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)


def test_the_present_release_is_stored():
    assert __version__ in [path.name for path in RELEASES]


@pytest.mark.slow
@each_release
async def test_its_backup_restores(release, database_url, tmp_path, embedder, chat_server):
    assert (await restore(release / "backup.sparkx", tmp_path / "home", database_url)).tone == "success"
    # The server that was there when it was stored is gone.
    run_sql(database_url, "UPDATE models SET base_url = %s", [chat_server.base_url])
    async with opened(tmp_path / "home", database_url, embedder, worker=True) as product:
        await contents.check(product, chat_server)


@each_release
async def test_its_configuration_and_flow_are_read(release, new_product):
    product = await new_product(embedder="none")
    await product.run("kb create hr")
    await publish(product, "greet", (release / "flow.yaml").read_text())
    assert (await product.ask("Ann", agent="greet")).text == "Hello, Ann"
    applied = await product.run("config apply", files={"config.yaml": (release / "config.yaml").read_bytes()})
    assert {"big", "clerk"} <= {change["name"] for change in applied.data["changes"]}


@each_release
async def test_its_knowledge_base_is_imported(release, product):
    assert (await product.run(f"kb import {release / 'hr.sparkx-kb'} --wait", door="shell")).tone != "error"
    await contents.check_knowledge(product)
