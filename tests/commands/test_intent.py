import json

import pytest

from sparkx.commands.events import Confirm
from sparkx.commands.plain import as_text
from sparkx.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from sparkx.evaluation.intents import Judged, report
from tests.support.intents import plant

pytestmark = pytest.mark.slow

GOOD_ROW = '{"text": "Is the office open?", "label": "New"}\n'
BAD_FILES = {
    GOOD_ROW + '{"text": "No label"}': 'Row 2: "label"',
    GOOD_ROW + "\n{broken": "Row 3",
    GOOD_ROW + '{"text": "x", "label": "a//b"}': "Row 2",
    "- name: New\n- name: B\n  exampels: [x]": "“B”.*Did you mean “examples”",
    "- name: New\n  children:\n    - reply: Hi": "New/#1",
    "- name: New\n- name: new": "used twice",
    "- name: New\n  reply: Hi\n  kbs: [hr]": "takes no reply",
    "- name: New\n  kbs: [nowhere]": "“nowhere”",
    "- name: New\n  top_k: many": "top_k",
    "- name: New\n  reply: a\n  reply: b": "Line 3",
    "- name: New\n reply: [": "Line 2",
    "- &a {name: New}\n- *a": "used twice",
    "- &a {name: New, children: [*a]}": "aliases",
    "#" * 11_000_000: "over 10 MB. Split it",
    "just words": "YAML list",
    " \n": "empty",
}


async def intents(product, agent="default"):
    return (await product.run(f"intent list {agent}")).data["intents"]


async def test_a_bad_file_is_named_at_its_row_and_changes_nothing(product):
    before = await intents(await plant(product))
    for content, problem in BAD_FILES.items():
        with pytest.raises(InvalidInput, match=problem):
            await product.run("intent import default", files={"bad.txt": content})
    assert await intents(product) == before


async def test_empty_values_in_a_tree_are_passed_over(product):
    tree = "- name: Leave\n  kbs:\n  examples:\n    - no\n    -\n    - 007"
    await product.run("intent import default", files={"tree.yaml": tree})
    assert (await product.run("intent export default")).body.endswith("examples:\n  - 'no'\n  - '007'\n")


async def test_an_export_and_an_untouched_form_keep_everything(product):
    await plant(product)
    await product.run('intent add default People --example no --example 007 --reply "null"')
    before = await intents(product)
    await product.run("agent create twin")
    await product.run("intent import twin", files={"t.yaml": (await product.run("intent export default")).body})
    assert sorted(await intents(product, "twin"), key=repr) == sorted(before, key=repr)
    for intent in before:
        form = await product.run(f'intent set default "{intent["name"]}"')
        await product.run(form.line, values={field.name: field.value for field in form.fields})
    assert await intents(product) == before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "gb18030"])
async def test_labelled_rows_add_examples_and_keep_where_an_intent_leads(product, encoding):
    await product.run('intent add default Hours --reply "9 to 5" --example "When do you open?"')
    rows = '{"text": "你们周末营业吗", "label": "hours"}\r\n\r\n{"text": "我要申请退款", "label": 7}\r\n'
    for _ in range(2):
        await product.run("intent import default", files={"rows.jsonl": rows.encode(encoding)})
    assert await intents(product) == [
        {"name": "Hours", "kind": "system", "reply": "9 to 5", "examples": ["When do you open?", "你们周末营业吗"]},
        {"name": "7", "kind": "kb", "examples": ["我要申请退款"]},
    ]
    tested = await product.run("intent test default", files={"q.jsonl": rows.encode(encoding)})
    assert [(each["intent"], each["confident"]) for each in tested.data["results"]] == [("Hours", True), ("7", True)]


async def test_adding_changing_and_deleting(product):
    form = await product.run("intent add default")
    values = {field.name: field.value for field in form.fields} | {"name": "Shop/Track", "reply": "Soon."}
    await product.run(form.line, values=values)
    with pytest.raises(Conflict):
        await product.run("intent add default shop/track --reply Again")
    changed = await product.run('intent set default Shop/Track tool=shop.track arguments="id:code; speed?:slow|fast"')
    assert (changed.data["kind"], "reply" in changed.data) == ("mcp", False)
    assert changed.data["arguments"][1] == {"name": "speed", "choices": ["slow", "fast"], "required": False}
    assert "  └ Track | Tool | shop.track(id, speed)" in as_text(await product.run("intent"), "en")
    with pytest.raises(NotFound, match="Did you mean “Shop/Track”"):
        await product.run("intent delete default Shop/Trak")
    assert isinstance(await product.run("intent delete default Shop"), Confirm)
    await product.run("intent delete default Shop --yes")
    assert await intents(product) == []


async def test_only_an_agents_editors_change_it_and_only_the_shell_names_files(product):
    await product.run("user create ann --role member")
    for line in ("add default A --reply Hi", "import default", "export default", "delete default A --yes"):
        with pytest.raises(Forbidden):
            await product.run(f"intent {line}", user="ann")
    path = product.write(GOOD_ROW)
    for line in (f"import default {path}", f"export default {path}", f"test default --file {path}"):
        with pytest.raises(Forbidden):
            await product.run(f"intent {line}")


async def test_evaluation_on_the_examples_and_on_a_file(product):
    await plant(product)
    crossed = (await product.run("eval intent default")).data
    # The two intents that share a question cannot both be right about it.
    assert (crossed["questions"], 0.4 < crossed["top_1"] < 1) == (18, True)
    rows = {"Tell me a joke": "joke", "When are you open?": "Joke", "Who painted Guernica?": "other"}
    content = "\n".join(json.dumps({"text": text, "label": label}) for text, label in rows.items())
    result = await product.run("eval intent default", files={"rows.jsonl": content})
    assert (result.data["top_1"], result.data["outside"], result.data["outside_confident"]) == (0.5, 1, 0)
    assert (result.matrix.labels, result.matrix.counts) == (["Joke", "Opening hours"], [[1, 1], [0, 0]])


def test_a_groups_figures_count_every_intent_under_it():
    found = report(
        [Judged("a/x", ["a/x"], 0.9, True), Judged("a/x", ["a/y", "a/x"], 0.9, True), Judged("b", ["a/y"], 0.3, False)]
    )
    figures = {node.name: (node.precision, node.recall) for node in found.nodes}
    assert figures == {"a": (2 / 3, 1), "a/x": (1, 0.5), "a/y": (0, None), "b": (None, 0)}
    assert (found.top_1, found.top_3, found.confident_right) == (1 / 3, 2 / 3, 0.5)
    assert found.calibration_error == pytest.approx((2 * 0.4 + 0.3) / 3)
