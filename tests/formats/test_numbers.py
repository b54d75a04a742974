"""Each YAML file that SparkX writes says its format, and one of a newer SparkX is refused as such."""

import pytest

from sparkx.core.errors import InvalidInput

TREE = "intents: [{name: hours, reply: Nine to five.}]"


@pytest.fixture
async def product(new_product):
    return await new_product(embedder="none", worker=False)


@pytest.mark.parametrize(
    ("writing", "reading"),
    [
        ("config export", "config apply"),
        ("intent export default", "intent import default"),
        ("flow export handbook-answer", "flow import copy"),
    ],
)
async def test_a_format_is_written_and_checked(product, writing, reading):
    await product.run("intent import default", files={"a.yaml": TREE})
    text = (await product.run(writing)).body
    assert "format: 1" in text.splitlines()
    for content, said in [
        (text.replace("format: 1", "format: 2"), "made by a newer SparkX.*Upgrade"),
        ("format: 10\nlaid_out: otherwise", "made by a newer SparkX.*Upgrade"),
        *((text.replace("format: 1", f"format: {bad}"), "whole number") for bad in ("0", "one", "[1]", "9" * 5000)),
    ]:
        with pytest.raises(InvalidInput, match=said):
            await product.run(reading, files={"a.yaml": content})
    assert "copy" not in str((await product.run("flow list")).data)
    assert (await product.run(reading, files={"a.yaml": text})).tone != "error"


async def test_a_tree_of_intents_may_be_json_but_has_no_other_keys(product):
    tree = '{"format": 1, "intents": [{"name": "hours", "reply": "Nine to five."}]}'
    assert (await product.run("intent import default", files={"a.json": tree})).data["intents"] == 1
    with pytest.raises(InvalidInput, match="newer SparkX"):
        await product.run("intent import default", files={"a.json": tree.replace("1", "2")})
    with pytest.raises(InvalidInput, match="Remove “version”"):
        await product.run("intent import default", files={"a.yaml": f"version: 9\n{TREE}"})
