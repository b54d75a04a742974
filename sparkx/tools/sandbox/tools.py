"""The tools sandbox.python and sandbox.shell."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from typing import Any

from sparkx.core.text import Text, storable
from sparkx.tools.sandbox import caps
from sparkx.tools.sandbox.layout import SCRIPTS
from sparkx.tools.sandbox.runner import INPUTS, Sandbox
from sparkx.tools.tool import Arguments, Context, Output, Tool, parameters
from sparkx.tools.workspace.files import Workspace

_MOST_FILES_NAMED = 30
_RULES = "The current folder holds the workspace's files, and files written there are kept. There is no network."


class SandboxTools:
    def __init__(self, sandbox: Sandbox, workspace: Callable[[int], Workspace]) -> None:
        self._sandbox = sandbox
        self._workspace = workspace

    async def tools(self) -> Sequence[Tool]:
        python = await self.tool(
            "sandbox.python",
            "Run Python code and get what it prints. pandas, numpy, matplotlib and openpyxl are installed. "
            f"plt.show() shows a chart to the user. Variables are not kept between calls. {_RULES}",
            parameters({"code": "The Python code."}),
            self._python,
            Text("Run Python in the sandbox", "在沙箱中运行 Python"),
        )
        shell = await self.tool(
            "sandbox.shell",
            f"Run a bash command and get what it prints. {_RULES}",
            parameters({"command": "The command."}),
            self._shell,
            Text("Run a shell command in the sandbox", "在沙箱中运行 Shell 命令"),
        )
        return [python, shell]

    async def tool(
        self,
        name: str,
        description: str,
        schema: Mapping[str, Any],
        run: Callable[[Context, Arguments], Awaitable[Output]],
        summary: Text,
    ) -> Tool:
        """For any tool that runs in the sandbox."""
        off = await self._sandbox.problem()
        return Tool(
            name, description, schema, run, in_order=True, seconds=self._sandbox.seconds, off=off, summary=summary
        )

    async def output_of(self, context: Context, command: Sequence[str], inputs: Mapping[str, bytes]) -> Output:
        ended = await self._sandbox.run(command, self._workspace(context.project_id), inputs)
        # These go first, since a long output is cut short for the model.
        notes = []
        if ended.cap:
            notes.append(f"Stopped at the {caps.described(ended.cap, self._sandbox.settings)}. No file was changed.")
        elif ended.status:
            notes.append(f"Failed with exit status {ended.status}.")
        if ended.files:
            more = len(ended.files) - _MOST_FILES_NAMED
            notes.append(f"Wrote {', '.join(ended.files[:_MOST_FILES_NAMED])}" + f" and {more} more" * (more > 0))
        text = "\n".join([*notes, ended.output]).rstrip() or "It ended without printing anything."
        return Output(text, is_error=not ended.is_success, files=ended.files)

    async def _python(self, context: Context, arguments: Arguments) -> Output:
        command = ["python", f"{SCRIPTS}/run_code.py", f"{INPUTS}/code.py"]
        return await self.output_of(context, command, {"code.py": storable(arguments["code"]).encode()})

    async def _shell(self, context: Context, arguments: Arguments) -> Output:
        script = storable(arguments["command"]).encode()
        return await self.output_of(context, ["bash", f"{INPUTS}/command"], {"command": script})
