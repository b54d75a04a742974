import copy
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparkx.core.errors import InvalidInput
from sparkx.core.text import storable
from sparkx.storage.migrations.built_in_flows import FLOWS
from sparkx.workflows import checking, definition, writing
from tests.support.flows import answer, flow_of, node, publish, when

EXAMPLES = [each.read_text(encoding="utf-8") for each in sorted(FLOWS.iterdir())]
SAY = answer("ok")


def each(body, next="b", **settings):
    return node("for_each", next, items="{{ input }}", branches={"each": body}, **settings)


@pytest.mark.parametrize(
    ("nodes", "faults"),
    [
        ({"a": SAY, "b": answer("{{ a.text }}")}, [("b", "unreachable")]),
        ({"a": answer("1", "b"), "b": answer("2", "a")}, [("a", "unbounded_cycle")]),
        ({"a": answer("{{ b.text }}", "b"), "b": SAY}, [("a", "unknown_variable")]),
        ({"a": answer("{{ start.txt }}")}, [("a", "unknown_variable")]),
        ({"a": answer("{{ input ")}, [("a", "bad_template")]),
        ({"a": answer("x", "bb")}, [("a", "unknown_node")]),
        ({"a": node("lmm", "b"), "b": answer("{{ a.text }}")}, [("a", "unknown_kind")]),
        ({"a": node("llm", "b", retries=99), "b": SAY}, [("a", "bad_setting")]),
        ({"a": node("llm", "b"), "b": SAY}, [("a", "missing_setting")]),
        ({"a": node("http", "b", url="https://{{ input }}/x"), "b": SAY}, [("a", "bad_setting")]),
        ({"a": node("switch", "b", cases=[{"name": "x", "when": when("1", "is")}]), "b": SAY}, [("a", "bad_branch")]),
        (
            {"a": node("switch", cases=[{"name": "x", "when": when("1", "above", "1,5")}], on_error="b"), "b": SAY},
            [("a", "bad_setting")],
        ),
        ({"a": each("b"), "b": SAY}, [("b", "crosses_a_loop")]),
        ({"a": each("c"), "b": answer("{{ c.text }}"), "c": SAY}, [("b", "unknown_variable")]),
        ({"a": each("c", output="{{ c.text }}"), "b": answer("{{ a.text }}"), "c": answer("{{ a.item }}", "a")}, []),
        ({"a": node("template", text="x")}, [(None, "no_answer")]),
    ],
)
def test_a_fault_names_its_node(nodes, faults):
    assert [(each.node, each.code) for each in checking.faults_of(definition.read(flow_of("a", **nodes)))] == faults


async def test_what_is_missing_is_named_and_a_faulty_draft_is_kept_but_not_published(product):
    await publish(product, "inner", flow_of("a", a=SAY))
    await publish(product, "outer", flow_of("a", a=node("subflow", "b", flow="inner"), b=SAY))
    nodes = {
        "a": node("agent", "b", agent="defualt"),
        "b": node("tool", "c", tool="desk.open"),
        "c": node("subflow", "d", flow="outer"),
        "d": node("search", "e", kbs=["hr"]),
    }
    text = flow_of("a", **nodes, e=SAY)
    faults = (await product.run("flow import inner", files={"f.yaml": text})).data["faults"]
    assert [each["code"] for each in faults] == ["missing_agent", "missing_tool", "bad_subflow", "missing_kb"]
    with pytest.raises(InvalidInput, match=r"a: You have no agent “defualt”\. Did you mean “default”"):
        await product.run("flow publish inner")
    with pytest.raises(InvalidInput, match="Line 2"):
        await product.run("flow import inner", files={"f.yaml": "nodes:\n\tstart: {"})
    assert (await product.run("flow export inner")).data["yaml"] == text
    assert (await product.ask("hi", agent="inner")).text == "ok"


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("    text: {{ input }}", "begins with {{ must be in quotes"),
        ("    text: {{ input }} ok", "begins with {{ must be in quotes"),
        ("\ttext: ok", "a tab or a no-break space"),
        ("    text:\u00a0ok\n    title: a", "a tab or a no-break space"),
    ],
)
def test_a_slip_in_the_yaml_is_named(line, said):
    with pytest.raises(InvalidInput, match=f"Line 4: .*{said}"):
        definition.data_of(f"nodes:\n  a:\n    kind: answer\n{line}\n")


async def test_a_drafted_flow_is_checked_and_its_faults_go_back_to_the_model(product, chat_server):
    chat_server.reply(f"Here it is:\n```yaml\n{flow_of('a', a=answer('{{ inptu }}'))}```")
    chat_server.reply(flow_of("a", a=answer("{{ input }}")))
    assert (await product.run("flow draft repeat what I say")).data == {"name": "flow-1", "faults": []}
    assert "a: There is no variable “inptu”" in chat_server.requests[-1]["messages"][-1]["content"]
    assert "handbook-answer" in chat_server.requests[0]["messages"][0]["content"]
    assert (await product.run("flow show flow-1")).data["published"] is None
    for _ in range(3):
        chat_server.reply("I cannot help with that.")
    with pytest.raises(Exception, match="nothing that reads as a flow"):
        await product.run("flow draft anything --name other")


@pytest.mark.parametrize("text", EXAMPLES)
def test_the_editor_changes_only_what_was_changed(text):
    assert checking.faults_of(definition.read(text)) == []
    data = json.loads(json.dumps(definition.data_of(text)))
    assert writing.merged(text, data) == text
    data["nodes"]["start"]["at"] = [10, 20]
    written = writing.merged(text, data)
    assert written.replace("    at: [10, 20]\n", "") == text


def test_a_files_own_indents_and_comments_outlast_a_move_and_a_new_name():
    text = "nodes:\n    start:\n        kind: start\n        next:\n        - b\n    # About it.\n"
    text += "    a:  # Its head.\n        kind: answer  # Its kind.\n        text: hi\n"
    nodes = definition.data_of(text)["nodes"]
    written = writing.merged(text, {"nodes": {"start": nodes["start"] | {"at": [1, 2]}, "b": nodes["a"]}})
    assert written == text.replace("  a:", "  b:").replace("kind: start\n", "kind: start\n        at: [1, 2]\n")


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.sampled_from(["no", "007", "0.10", "null", "~", "", " a\n", "a: b\n#c", "{{ x }}\n\n"]) | st.text())
def test_any_text_comes_back_from_the_yaml_as_it_was(value):
    text = (
        "# Kept.\nnodes:\n  a: {kind: answer, text: 0.10}  # Also kept.\n  b:\n    kind: ask\n    branches: {1: [a]}\n"
    )
    data = copy.deepcopy(definition.data_of(text))
    data["nodes"]["b"]["question"] = value
    written = writing.merged(text, data)
    data["nodes"]["b"]["question"] = storable(value)
    assert definition.data_of(written) == data
    assert "# Kept." in written
    assert "text: 0.10}  # Also kept." in written
