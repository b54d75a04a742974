"""Every file that a release wrote must open for ever. `scripts/store-formats` stores those of the present one."""

import io
import zipfile
from functools import partial
from pathlib import Path

import pytest

from sparkx import __version__
from sparkx.storage.backup.file import Reader
from sparkx.workflows import definition, kinds
from tests.formats import agents, contents, flows, knowledge
from tests.formats.outside import MCP_TOKEN, Outside
from tests.support.connector_servers import serving
from tests.support.flows import publish
from tests.support.installs import opened, restore

PRESENT = Path(__file__).with_name(__version__)
RELEASES = sorted(path for path in Path(__file__).parent.glob("[0-9]*") if path.is_dir())
each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)

# Queues, and notes that a running install keeps for itself.
_MAY_BE_EMPTY = (
    *("procrastinate_", "graph_changes", "graph_loosened", "graph_mirror", "graph_outdated"),
    *("released_blobs", "staged_vectors", "idempotency_keys", "ended_logins"),
)


def test_the_present_release_is_stored_with_something_in_each_table_and_part():
    backup = Reader(io.BytesIO((PRESENT / "backup.sparkx").read_bytes()), lambda _: None)
    empty = set(backup.manifest.tables) - {member.table for member in backup.members()}
    assert [name for name in empty if not name.startswith(_MAY_BE_EMPTY)] == []
    with zipfile.ZipFile(PRESENT / "hr.sparkx-kb") as archive:
        assert [each.filename for each in archive.infolist() if not each.file_size] == []


def test_the_flow_that_is_stored_has_every_kind_of_node():
    nodes = definition.read(flows.EVERY_KIND.read_text(encoding="utf-8")).nodes.values()
    own = {name for name, kind in kinds.KINDS.items() if not issubclass(kind, kinds.Extended)}
    assert {node.kind for node in nodes} == own


@pytest.mark.slow
@each_release
async def test_its_backup_restores(release, database_url, tmp_path, embedder, chat_server):
    assert (await restore(release / "backup.sparkx", tmp_path / "home", database_url)).tone == "success"
    async with opened(tmp_path / "home", database_url, embedder, **contents.SETTINGS) as product:
        await contents.check(product, chat_server)


@each_release
async def test_its_knowledge_base_is_imported(release, product):
    data = partial(contents.data_of, product)
    await data(f"kb import {release / 'hr.sparkx-kb'} --wait", door="shell")
    await knowledge.check(product, data)


@pytest.fixture
async def prepared(new_product):
    """Has what the files name and do not hold."""
    product = await new_product(embedder="none")
    await product.add("hr", {"handbook.md": knowledge.HANDBOOK})
    await product.run("skill add", files={"SKILL.md": agents.SKILL})
    return product


@each_release
async def test_its_configuration_and_flow_are_read(release, prepared):
    data = partial(contents.data_of, prepared)
    with serving(Outside()) as outside:
        config, flow = [outside.moved((release / name).read_text("utf-8")) for name in ("config.yaml", "flow.yaml")]
        applied = await data("config apply", files={"config.yaml": config})
        assert {"big", "eyes", "desk", "wiki", "clerk", "doer"} == {change["name"] for change in applied["changes"]}
        assert (await data("model list"))["models"][0]["options"] == {"input_price": 2}
        assert (await data("kb connectors"))["connectors"][0]["dataset"] == "Handbook"
        for check in (agents.check_settings, agents.check_intents, agents.check_samples):
            await check(data)
        await data("mcp set desk", values={"token": MCP_TOKEN})
        await publish(prepared, "every-kind", flow)
        await flows.check_every_kind(prepared, data)


@each_release
async def test_its_intents_samples_and_test_set_are_read(release, prepared):
    data = partial(contents.data_of, prepared)
    await data("agent create clerk --kb hr")
    for line, name, check in (
        ("intent import clerk", "intents.yaml", agents.check_intents),
        ("sample import clerk", "samples.csv", agents.check_samples),
        ("eval import quiz --kb hr", "cases.csv", knowledge.check_cases),
    ):
        await data(line, files={name: (release / name).read_bytes()})
        await check(data)
