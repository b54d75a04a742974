"""The faults of a flow that show in its text alone. Each names its node."""

from collections.abc import Iterator
from graphlib import CycleError, TopologicalSorter

from sparkx.core.errors import InvalidInput
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, joined
from sparkx.workflows import placing, templates
from sparkx.workflows.definition import INPUT, Definition, Fault
from sparkx.workflows.kinds import EACH, ERROR, NEXT, Answer, Code, Http, Looping, Node, Repeat, Switch, Team
from sparkx.workflows.shape import Shape
from sparkx.workflows.teams.faults import faults_of_team

_ONE_START = Text("A flow needs exactly one start node.", "流程须有且只有一个开始节点。")
_NO_ANSWER = Text("The flow never says anything. Add an answer node.", "流程没有任何输出。请添加回答节点。")
_UNREACHABLE = Text(
    "No path from the start leads here. Connect it, or delete it.", "从开始节点无法到达。请连线或删除。"
)
_NO_BODY = Text(
    "Its “each” leads nowhere. Connect the first node of its body.", "each 没有连线。请连接循环体的第一个节点。"
)
_NO_NUMBER = Text(
    "A test of numbers or lengths needs a number to compare with, such as 99.5. For texts, use “is”.",
    "比较数字或长度时，比较对象须为数字，例如 99.5。比较文本请用“是”。",
)
_OPEN_HOST = Text(
    "Write the scheme and the host out, with no login, as in https://example.com/orders/{{ input }}.",
    "协议和主机名须直接写出且不含账号，例如 https://example.com/orders/{{ input }}。",
)


def faults_of(definition: Definition) -> list[Fault]:
    shape = Shape(definition.nodes)
    found = [*definition.faults, *_of_paths(shape)]
    for name, node in definition.nodes.items():
        found += _of_settings(name, node)
        # Until a node is connected, every variable of it would be a further fault.
        if not any(each.node == name and each.code == "unreachable" for each in found):
            found += _of_variables(shape, name, node)
        found += _of_edges(shape, name, node)
    return list(dict.fromkeys(found))


def _of_paths(shape: Shape) -> Iterator[Fault]:
    if len(shape.starts) != 1:
        yield Fault(shape.starts[-1] if shape.starts else None, "start", _ONE_START)
    if not any(isinstance(node, Answer) for node in shape.nodes.values()):
        yield Fault(None, "no_answer", _NO_ANSWER)
    reached = shape.reached(shape.starts)
    yield from (Fault(name, "unreachable", _UNREACHABLE) for name in shape.nodes if reached and name not in reached)
    try:
        TopologicalSorter({name: [source for source, _ in shape.ways_in[name]] for name in shape.nodes}).prepare()
    except CycleError as error:
        way = " → ".join(error.args[1])
        said = Text(f"{way} could go round for ever. Use a loop node.", f"{way} 可能无限循环。请改用循环节点。")
        yield Fault(error.args[1][0], "unbounded_cycle", said)
    for loop, body in shape.bodies.items():
        if not body:
            yield Fault(loop, "empty_loop", _NO_BODY)
        for name in sorted(body):
            if any(way != (loop, EACH) and way[0] not in body for way in shape.ways_in[name]):
                said = Text(
                    f"It is reached both inside and outside the loop “{loop}”. Go on from the loop's “next”.",
                    f"循环“{loop}”的内外都能到达此节点。循环之后的步骤请从循环的 next 连出。",
                )
                yield Fault(name, "crosses_a_loop", said)


def _of_edges(shape: Shape, name: str, node: Node) -> Iterator[Fault]:
    ports = node.ports
    is_clash = node.branching and ports != [NEXT] and {NEXT, ERROR} & set(ports)
    if is_clash or len({port.casefold() for port in ports}) < len(ports):
        taken = f"next, error, {ports[-1]}"
        said = Text(f"Give each branch its own name, other than {taken}.", f"分支不能重名，也不能叫 {taken}。")
        yield Fault(name, "bad_branch", said)
    for port, target in node.edges:
        if port != ERROR and port not in ports and type(node) is not Node:
            said = Text(
                f"It has no branch “{port}”. It has: {', '.join(ports)}", f"没有“{port}”分支。现有：{'、'.join(ports)}"
            )
            yield Fault(name, "bad_branch", said)
        if target not in shape.nodes:
            said = Text(f"It leads to “{target}”, which is no node.", f"它指向的“{target}”不是节点。")
            hint = did_you_mean(target, shape.nodes, Text("Add that node.", "请添加该节点。"))
            yield Fault(name, "unknown_node", joined([said, hint]))


def _of_variables(shape: Shape, name: str, node: Node) -> Iterator[Fault]:
    for setting, source in node.sources():
        known = shape.variables(name, after_a_round=isinstance(node, Looping) and setting in ("output", "until"))
        try:
            used = templates.variables_in(source)
        except InvalidInput as error:
            yield Fault(name, "bad_template", joined([setting, error.message], ": ", "："))
            continue
        for other, field in sorted(used, key=str):
            if other != INPUT and other not in known and field is None:
                yield Fault(name, "unknown_variable", _unknown(other, [INPUT, *known], is_later=other in shape.nodes))
            elif field and other in known and field not in known[other] and type(shape.nodes[other]) is not Node:
                fields = [f"{other}.{each}" for each in known[other]]
                yield Fault(name, "unknown_variable", _unknown(f"{other}.{field}", fields, is_later=False))


def _unknown(variable: str, known: list[str], *, is_later: bool) -> Text:
    if is_later:
        return Text(
            f"“{variable}” does not come before this node, so its values are unknown here. Connect it first.",
            f"“{variable}”不在此节点之前，无法使用它的值。请先连线。",
        )
    listed = Text(f"It can use: {', '.join(known)}", f"可用的有：{'、'.join(known)}")
    return joined([Text(f"There is no variable “{variable}”.", f"没有“{variable}”这个变量。"), listed])


def _of_settings(name: str, node: Node) -> Iterator[Fault]:
    if isinstance(node, Team):
        yield from (Fault(name, "bad_setting", said) for said in faults_of_team(node))
    if isinstance(node, Http):
        if node.url and not placing.FIXED_HOST.match(node.url):
            yield Fault(name, "bad_setting", _OPEN_HOST)
        for header in node.headers:
            if not placing.HEADER_NAME.fullmatch(header) or header.lower() in placing.OWN_HEADERS:
                said = Text(f"“{header}” cannot be set as a header. Remove it.", f"不能设置请求头“{header}”，请删除。")
                yield Fault(name, "bad_setting", said)
    conditions = [each for case in node.cases for each in case.when] if isinstance(node, Switch) else []
    if any(each.lacks_a_number for each in (node.until if isinstance(node, Repeat) else conditions)):
        yield Fault(name, "bad_setting", _NO_NUMBER)
    if isinstance(node, Code) and node.code.strip() and "main" not in node.code:
        yield Fault(name, "bad_setting", Text("The code must define main.", "代码须定义 main 函数。"))
