"""Jinja, cut down to what cannot reach Python or run for long: no calls, no assignments, and a list of filters."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from decimal import ROUND_HALF_UP, Decimal
from functools import lru_cache, partial
from typing import Any

import jinja2
from jinja2 import meta, nodes
from jinja2.runtime import Context, LoopContext
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from sparkx.core.errors import InvalidInput, TooLarge
from sparkx.core.text import Text, storable
from sparkx.workflows import values
from sparkx.workflows.values import LONGEST, TOO_LONG, as_number, as_text

_MOST_ROUNDS, _MOST_SYNTAX = 10_000, 500
_ALLOWED = (
    *(nodes.Output, nodes.Literal, nodes.Name, nodes.Getattr, nodes.Getitem, nodes.Slice, nodes.Pair, nodes.Keyword),
    *(nodes.If, nodes.For, nodes.CondExpr, nodes.Compare, nodes.Operand, nodes.Filter, nodes.Test, nodes.Concat),
    *(nodes.And, nodes.Or, nodes.Not, nodes.Neg, nodes.Add, nodes.Sub, nodes.Mul, nodes.Div, nodes.FloorDiv, nodes.Mod),
)
_RENDERING = " rendering"


@dataclass(frozen=True, slots=True)
class Placed:
    """What stood between {{ and }}, kept apart from the author's own text so that it can be escaped."""

    value: Any


@dataclass
class _Rendering:
    placed: list[Placed] = field(default_factory=list)
    rounds: int = 0


def parts(source: str, variables: Mapping[str, Any]) -> list[str | Placed]:
    rendering = _Rendering()
    try:
        written = _compiled(source).render({**variables, _RENDERING: rendering})
    except (jinja2.TemplateError, ArithmeticError, LookupError, TypeError, ValueError) as error:
        cause = type(error).__name__
        raise InvalidInput(
            Text(
                f"A template does not suit the values that it got ({cause}). Check their kinds in a test run.",
                f"模板与收到的值不匹配（{cause}）。请通过试运行检查值的类型。",
            )
        ) from None
    found: list[str | Placed] = []
    for own, placed in zip(written.split("\0"), [*rendering.placed, None], strict=True):
        found += filter(None, (own, placed))
    return found


def text(source: str, variables: Mapping[str, Any]) -> str:
    return _joined(parts(source, variables))


def value(source: str, variables: Mapping[str, Any]) -> Any:
    """An expression that stands alone keeps its kind, such as a list or a number."""
    found = parts(source, variables)
    solid = [each for each in found if isinstance(each, Placed) or each.strip()]
    return solid[0].value if len(solid) == 1 and isinstance(solid[0], Placed) else _joined(found)


def variables_in(source: str) -> set[tuple[str, str | None]]:
    """Each name that it reads, with the field of it, if any. Raises `InvalidInput` if it is no template."""
    tree = _parsed(source)
    free = meta.find_undeclared_variables(tree)
    fields = {(each.node.name, each.attr) for each in tree.find_all(nodes.Getattr) if isinstance(each.node, nodes.Name)}
    return {*((name, None) for name in free), *(each for each in fields if each[0] in free)}


def _joined(found: list[str | Placed]) -> str:
    return _join([each.value if isinstance(each, Placed) else each for each in found])


def _join(items: Any, separator: str = "", attribute: str | None = None) -> str:
    pieces, length = [], 0
    for item in items or ():
        pieces.append(as_text(_defined(_ENVIRONMENT.getitem(item, attribute) if attribute else item)))
        if (length := length + len(pieces[-1]) + len(separator)) > LONGEST:
            raise TooLarge(TOO_LONG)
    return separator.join(pieces)


def _defined(item: Any) -> Any:
    return None if isinstance(item, jinja2.Undefined) else item


def _words(item: Any) -> str:
    return as_text(_defined(item))


def _exact(item: Any) -> Any:
    """The float 0.1 is a little more than the decimal 0.1."""
    if isinstance(item, list | tuple):
        return list(map(_exact, item))
    return as_number(item) if isinstance(item, float) else item


def _ranked(item: Any) -> Any:
    """A text that is a number ranks as that number, so "9" is less than "10"."""
    try:
        return as_number(_defined(item))
    except InvalidInput:
        return item


def _extreme(choose: Callable[..., Any], items: Any, attribute: str | None = None) -> Any:
    def rank(item: Any) -> Any:
        return _ranked(_ENVIRONMENT.getitem(item, attribute) if attribute else item)

    return choose(items or (), key=rank, default=None)


def _default(item: Any, other: Any = "", boolean: bool = False) -> Any:
    return other if _defined(item) is None or (boolean and not item) else item


@jinja2.pass_context
def _place(context: Context, item: Any) -> str:
    context[_RENDERING].placed.append(Placed(_defined(item)))
    return "\0"


@jinja2.pass_context
def _counted(context: Context, items: Any) -> Iterator[Any]:
    for item in items or ():
        context[_RENDERING].rounds += 1
        if context[_RENDERING].rounds > _MOST_ROUNDS:
            raise TooLarge(
                Text(
                    f"A template loops more than {_MOST_ROUNDS:,} times. Use a code node.",
                    f"模板循环超过 {_MOST_ROUNDS:,} 次。请改用代码节点。",
                )
            )
        yield item


class _Environment(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(("+", "-", "*", "/", "//", "%"))

    def getitem(self, obj: Any, argument: Any) -> Any:
        """Only what JSON has, so no attribute of a Python object is ever read."""
        if isinstance(obj, LoopContext) and argument in ("index", "first", "last"):
            return getattr(obj, argument)
        try:
            return obj[int(argument) if isinstance(argument, Decimal) else argument]
        except (LookupError, TypeError):
            return self.undefined()

    def getattr(self, obj: Any, attribute: str) -> Any:
        return self.getitem(obj, attribute)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        """On exact numbers only: 0.1 + 0.2 is 0.3, and no text is repeated a billion times."""
        return self.binop_table[operator](as_number(_defined(left)), as_number(_defined(right)))


_ENVIRONMENT = _Environment(undefined=jinja2.ChainableUndefined, optimized=False, trim_blocks=True, lstrip_blocks=True)
_ENVIRONMENT.globals.clear()
FILTERS = {name: _ENVIRONMENT.filters[name] for name in ("first", "last")} | {
    "default": _default,
    "abs": lambda item: abs(as_number(_defined(item))),
    "min": partial(_extreme, min),
    "max": partial(_extreme, max),
    "length": lambda item: len(item) if isinstance(item, list | dict) else len(_words(item)),
    "lower": lambda item: _words(item).lower(),
    "upper": lambda item: _words(item).upper(),
    "trim": lambda item: _words(item).strip(),
    "split": lambda item, separator=None: _words(item).split(separator),
    "lines": lambda item: [line.strip() for line in _words(item).splitlines() if line.strip()],
    "replace": lambda item, old, new: _join(_words(item).split(old), new),
    "join": _join,
    "pluck": lambda items, name: [_defined(_ENVIRONMENT.getitem(item, name)) for item in items or ()],
    "sum": lambda items: sum(map(as_number, items or ())),
    "round": lambda item, places=0: as_number(item).quantize(Decimal(1).scaleb(-places), ROUND_HALF_UP),
    "number": lambda item: values.first_number(_defined(item)),
    "numbers": lambda item: values.numbers_in(_defined(item)),
    "json": values.as_json,
    "from_json": lambda item: values.from_json(_words(item)),
}
_ENVIRONMENT.filters = FILTERS | {"_place": _place, "_counted": _counted, "_exact": _exact, "_ranked": _ranked}


def _parsed(source: str) -> nodes.Template:
    try:
        tree = _ENVIRONMENT.parse(storable(source))
        every = list(tree.find_all(nodes.Node))
    except (jinja2.TemplateSyntaxError, RecursionError, ValueError) as error:
        raise InvalidInput(
            Text(
                f"The template cannot be read ({error}). Check its braces.", f"模板无法解析（{error}）。请检查花括号。"
            )
        ) from None
    if len(every) > _MOST_SYNTAX or not all(isinstance(each, _ALLOWED) for each in every):
        raise InvalidInput(
            Text(
                "A template may hold values, filters, arithmetic, “if” and “for”. For more, use a code node.",
                "模板只能包含值、过滤器、算术、if 和 for。更复杂的逻辑请使用代码节点。",
            )
        )
    for each in every:
        known = FILTERS if isinstance(each, nodes.Filter) else _ENVIRONMENT.tests
        if isinstance(each, nodes.Filter | nodes.Test) and each.name not in known:
            listed = ", ".join(sorted(name for name in known if name[0].isalpha()))
            raise InvalidInput(
                Text(f"“{each.name}” is not known. Use one of: {listed}", f"没有“{each.name}”。可用的有：{listed}")
            )
    return tree


def _through(name: str, expression: nodes.Node) -> nodes.Filter:
    return nodes.Filter(expression, name, [], [], None, None, lineno=expression.lineno)


class _Joining(NodeTransformer):
    """Jinja's own `~` writes values as Python does: None, True."""

    def visit_Concat(self, node: nodes.Concat) -> nodes.Filter:
        self.generic_visit(node)
        return _through("join", nodes.List(node.nodes, lineno=node.lineno))


@lru_cache(512)
def _compiled(source: str) -> jinja2.Template:
    tree = _Joining().visit(_parsed(source))
    for compared in list(tree.find_all(nodes.Compare)):
        reading = "_ranked" if all(each.op in ("gt", "gteq", "lt", "lteq") for each in compared.ops) else "_exact"
        for side in (compared, *compared.ops):
            side.expr = _through(reading, side.expr)
    for output in list(tree.find_all(nodes.Output)):
        output.nodes = [
            each if isinstance(each, nodes.TemplateData) else _through("_place", each) for each in output.nodes
        ]
    for loop in list(tree.find_all(nodes.For)):
        loop.iter = _through("_counted", loop.iter)
    return _ENVIRONMENT.from_string(tree.set_environment(_ENVIRONMENT))
