from pathlib import Path

import pytest

from sparkx.agents.settings import load_agent
from sparkx.core.errors import Forbidden, InvalidInput

pytestmark = pytest.mark.slow

FILE = """\
format: 1
models:
  - {name: big, base_url: "http://127.0.0.1:1/v1", model: m, hedge: on, input_price: 0.00001}
agents:
  - name: 人事
    settings:
      model: big
      title: no
      rerank: off
      samples: no
      kbs: [hr]
      suggestions: &asked [on, 007, 年假几天？, "null"]
      prompt: |
        简短回答: "是" # 或否
        Second line.
    intents:
      - {name: leave, examples: *asked}
    samples:
      - {question: 年假有几天？, answer: no, expires: 2999-01-01}
"""
BOMB = "format: 1\na0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(40))


@pytest.fixture
async def product(new_product):
    product = await new_product(worker=False)
    await product.run("kb create hr")
    return product


async def applied(product, content, options=""):
    return (await product.run(f"config apply {options}", files={"c.yaml": content})).data["changes"]


async def exported(product):
    return (await product.run("config export")).data["yaml"]


async def test_a_file_applies_once_and_its_export_rebuilds_the_same(product):
    empty = await exported(product)
    planned = await applied(product, FILE, "--dry-run")
    assert await exported(product) == empty
    assert await applied(product, FILE.replace("\n", "\r\n").encode("gbk")) == planned
    assert [(each["name"], each["changed"]) for each in planned] == [("big", []), ("人事", ["intents", "samples"])]
    agent, text = await load_agent(product.db, "人事"), await exported(product)
    assert (agent.title, agent.rerank, agent.samples, agent.knowledge) == ("no", "off", False, "chosen")
    assert agent.suggestions == ("on", "007", "年假几天？", "null")
    assert "年假有几天" in text
    assert await applied(product, FILE) == await applied(product, text) == []
    await product.run("agent delete 人事 --yes")
    await product.run("model delete big --yes")
    await applied(product, text)
    assert (await load_agent(product.db, "人事"), await exported(product)) == (agent, text)
    [change] = await applied(product, FILE.replace("      title: no\n", ""))
    assert change["changed"] == ["title"]


async def test_a_bad_file_names_the_place_and_changes_nothing(product):
    before = await exported(product)
    for content, place in [
        (FILE.replace("rerank: off", "top_k: 0"), "agents: 人事: settings: top_k"),
        (FILE.replace("rerank: off", "rerenk: off"), "Did you mean “rerank”"),
        (FILE.replace("rerank: off", "title: yes"), "Line 9"),
        (FILE.replace("[hr]", "[gone]"), "settings: kbs: .*gone"),
        (FILE.replace("model: big", "model: huge"), "huge"),
        (FILE.replace(", answer: no", ""), "人事: samples: Sample 1"),
        (FILE.replace("hedge: on", "key_env: SPARKX_DATABASE_URL"), "models: big: Outside the shell"),
        (FILE.replace("format: 1", "version: 1"), "format: 1"),
        (FILE.replace("  - name: 人事", "\t- name: 人事"), "Line 5"),
        (FILE + "  - name: 人事\n", "twice"),
        (BOMB, "aliases"),
        ("format: 1\nagents: &a [*a]", "aliases"),
        ("", "format: 1"),
    ]:
        with pytest.raises(InvalidInput, match=place):
            await applied(product, content)
    assert await exported(product) == before


async def test_a_stored_key_is_not_exported_and_stays_with_its_address(product):
    await product.run("model add big --base-url http://127.0.0.1:1/v1 --model m --no-check", values={"key": "hush"})
    store, text = product.services.models.store, await exported(product)
    assert "hush" not in text
    assert (await store.named("big")).key_encrypted not in text
    await applied(product, FILE)
    with pytest.raises(InvalidInput, match="not sent to another address"):
        await applied(product, FILE.replace("/v1", "/other/v1"))
    assert store.endpoint(await store.named("big")).key == "hush"


async def test_paths_are_for_the_shell_and_the_command_for_admins(product, tmp_path):
    await product.run("user create ed --role editor")
    path = tmp_path / "sparkx.yaml"
    for line, user in [(f"config export {path}", "admin"), (f"config apply {path}", "admin"), ("config export", "ed")]:
        with pytest.raises(Forbidden):
            await product.run(line, user=user)
    await product.run(f"config export {path}", door="shell")
    await product.run("agent set default top_k=2")
    [change] = (await product.run(f"config apply {path}", door="shell")).data["changes"]
    assert change["changed"] == ["top_k"]


async def test_the_manuals_example_applies(product):
    manual = (Path(__file__).parents[2] / "docs/agents.md").read_text(encoding="utf-8")
    example = manual.partition("```yaml\n")[2].partition("```")[0]
    assert [each["name"] for each in await applied(product, example)] == ["main", "people"]
