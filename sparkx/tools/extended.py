"""Tools from other packages."""

from collections.abc import Sequence
from functools import partial

from sparkx import extend
from sparkx.core import extensions
from sparkx.core.text import Text
from sparkx.tools.tool import EXTENSIONS, Arguments, Context, Output, Tool, parameters


class ExtensionTools:
    async def tools(self) -> Sequence[Tool]:
        return [
            Tool(
                f"{EXTENSIONS}.{each.name}",
                each.description,
                parameters(each.parameters),
                partial(_run, each),
                each.safe,
                each.idempotent,
                summary=Text(each.description, each.description),
            )
            for each in extensions.installed(extend.Tool)
        ]


async def _run(tool: extend.Tool, _context: Context, arguments: Arguments) -> Output:
    given = {name: arguments[name] for name in tool.parameters}
    return Output(await extensions.called(tool.name, lambda: str(tool.run(**given))))
