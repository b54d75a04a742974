"""Reading YAML that a person wrote."""

import re
from typing import Any

import yaml

from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text, joined, storable

# Each value costs its length and a little more, however often an alias repeats it.
_BUDGET, _COST_OF_A_VALUE = 40_000_000, 40
_ENDLESS = Text(
    "The file nests too deeply, or its aliases (*name) repeat too much. Write the values out.",
    "文件嵌套过深，或别名（*name）重复过多。请直接写出内容。",
)
_UNQUOTED = Text("a text that begins with {{ must be in quotes.", "以 {{ 开头的文本须加引号。")
_ODD_SPACE = Text(
    "it has a tab or a no-break space. Use plain spaces.", "含有制表符、不换行空格或全角空格。请改用普通空格。"
)
_SLIPS = (
    (re.compile(r" *(?:- +|[^\s:]+: +)\{\{"), _UNQUOTED),
    (re.compile(r" *(?:[^\s:]+: *)?[\t\u00a0\u3000]"), _ODD_SPACE),
)


class _Reader:
    """Every value stays text, so that `no`, `on` and `007` mean what they say. An empty one is None."""

    def __init__(self) -> None:
        self._left = _BUDGET

    def value(self, node: yaml.Node) -> Any:
        self._left -= _COST_OF_A_VALUE + len(node.value)
        if self._left < 0:
            raise InvalidInput(_ENDLESS)
        if isinstance(node, yaml.ScalarNode):
            return None if not node.style and node.value in ("", "~", "null") else storable(node.value)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(each) for each in node.value]
        found = {}
        for key, value in node.value:
            if isinstance(key, yaml.MappingNode) and key.flow_style:
                raise _bad_line(key.start_mark, _UNQUOTED)
            if not isinstance(name := self.value(key), str) or name in found:
                raise _bad_line(key.start_mark, Text("a key is repeated, or is not a word.", "键重复，或不是文本。"))
            found[name] = self.value(value)
        return found


def parsed(text: str) -> Any:
    """Texts, lists and mappings. It blocks."""
    try:
        root = yaml.compose(text, yaml.BaseLoader)
        return root and _Reader().value(root)
    except RecursionError:
        raise InvalidInput(_ENDLESS) from None
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        problem = Text(
            "this is not YAML. Check the indents, and put text with punctuation in quotes.",
            "不是有效的 YAML。请检查缩进，并给含标点的文本加上引号。",
        )
        marks, lines = [getattr(error, each, None) for each in ("problem_mark", "context_mark")], text.splitlines()
        slips = (
            (mark, said)
            for mark in marks
            for slip, said in _SLIPS
            if mark and mark.line < len(lines) and slip.match(lines[mark.line])
        )
        raise _bad_line(*next(slips, (marks[0], problem))) from None


def _bad_line(mark: Any, problem: Text) -> InvalidInput:
    place = Text(f"Line {mark.line + 1}", f"第 {mark.line + 1} 行") if mark else Text("The file", "文件")
    return InvalidInput(joined([place, problem], ": ", "："))
