"""The tools skills.load, skills.read and skills.run. Until a skill is loaded, a model sees only its description."""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from functools import partial
from pathlib import PurePosixPath
from typing import Any

from sparkx.core.errors import InvalidInput, NotFound, UnreadableFile
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, joined, storable
from sparkx.ingest.parsers.decoding import decode_text
from sparkx.storage.database import Database
from sparkx.tools.sandbox.runner import INPUTS
from sparkx.tools.sandbox.tools import SandboxTools
from sparkx.tools.skills import store
from sparkx.tools.skills.store import Skill
from sparkx.tools.tool import Arguments, Context, Output, Tool, parameters

Chosen = Mapping[str, Skill]

_INTERPRETERS = {".py": "python", ".sh": "bash", ".bash": "bash", ".js": "node", ".mjs": "node"}
_MOST_FILES_LISTED = 100


class Skills:
    def __init__(self, db: Database, sandbox: SandboxTools) -> None:
        self._db = db
        self._sandbox = sandbox

    async def all(self) -> list[Skill]:
        return await store.every(self._db)

    async def tools(self) -> Sequence[Tool]:
        return await self.tools_for([])

    async def tools_for(self, chosen: Sequence[Skill]) -> list[Tool]:
        """They reach no other skill. Callers pass them through `marks.marked`."""
        named = {skill.name: skill for skill in chosen}
        listed = "".join(f"\n- {skill.name}: {skill.description}" for skill in chosen)
        load = Tool(
            "skills.load",
            f"Get a skill's instructions. When a task fits one of these skills, load it first and follow it.{listed}",
            _schema(named, {}),
            partial(self._load, named),
            safe=True,
            idempotent=True,
            summary=Text("Load a skill's instructions", "加载技能的说明"),
        )
        read = Tool(
            "skills.read",
            "Read a text file of a skill that you have loaded.",
            _schema(named, {"path": "The file's path inside the skill."}),
            partial(self._read, named),
            safe=True,
            idempotent=True,
            summary=Text("Read a file of a skill", "读取技能中的文件"),
        )
        words = {"type": "array", "items": {"type": "string"}, "description": "The script's command-line arguments."}
        run = await self._sandbox.tool(
            "skills.run",
            "Run a script of a skill that you have loaded. Its current folder holds the workspace's files.",
            _schema(named, {"script": "The script's path inside the skill."}, arguments=words),
            partial(self._run, named),
            Text("Run a skill's script in the sandbox", "在沙箱中运行技能的脚本"),
        )
        return [load, read, run]

    async def _load(self, chosen: Chosen, _context: Context, arguments: Arguments) -> Output:
        skill = _skill(chosen, arguments)
        text = await store.instructions_of(self._db, skill) or skill.description
        if paths := list(await store.sizes_of(self._db, skill)):
            listed = "\n".join(paths[:_MOST_FILES_LISTED] + ["…"] * (len(paths) > _MOST_FILES_LISTED))
            text += f"\n\nThe skill's files, to read or run with the skills tools:\n{listed}"
        return Output(text)

    async def _read(self, chosen: Chosen, context: Context, arguments: Arguments) -> Output:
        if arguments["path"].lower().removeprefix("./") == "skill.md":
            return await self._load(chosen, context, arguments)
        skill = _skill(chosen, arguments)
        path = _path(skill, arguments["path"], await store.sizes_of(self._db, skill))
        content = b"".join((await store.files_of(self._db, skill, [path])).values())
        try:
            return Output(storable(await asyncio.to_thread(decode_text, content)) if content else "The file is empty.")
        except UnreadableFile:
            where = f"{INPUTS}/{skill.name}/{path}"
            return Output(f"{path} is not text. The skill's scripts can open it as {where}.", is_error=True)

    async def _run(self, chosen: Chosen, context: Context, arguments: Arguments) -> Output:
        skill = _skill(chosen, arguments)
        paths = await store.sizes_of(self._db, skill)
        files = await store.files_of(self._db, skill, paths)
        script = _path(skill, arguments["script"], files)
        command = [*_interpreter(script, files[script]), f"{INPUTS}/{skill.name}/{script}"]
        inputs = {f"{skill.name}/{path}": _runnable(path, content) for path, content in files.items()}
        # Scripts import each other from the skill's top folder.
        line = ["env", f"PYTHONPATH={INPUTS}/{skill.name}", *command, *map(storable, arguments.get("arguments") or ())]
        return await self._sandbox.output_of(context, line, inputs)


def _schema(chosen: Chosen, required: Mapping[str, str], **optional: Mapping[str, Any]) -> dict[str, Any]:
    schema = parameters({"name": "The skill's name.", **required}, **optional)
    if chosen:
        schema["properties"]["name"]["enum"] = list(chosen)
    return schema


def _skill(chosen: Chosen, arguments: Arguments) -> Skill:
    if (name := arguments["name"]) not in chosen:
        raise NotFound(Text(f"This agent has no skill “{name}”.", f"此智能体没有名为“{name}”的技能。"))
    return chosen[name]


def _path(skill: Skill, written: str, known: Collection[str]) -> str:
    plain = str(PurePosixPath(written.strip().replace("\\", "/")))
    for path in (plain, plain.removeprefix(f"{INPUTS}/").removeprefix(f"{skill.name}/")):
        if path in known:
            return path
    missing = Text(f"“{skill.name}” has no file “{written}”.", f"“{skill.name}”中没有文件“{written}”。")
    advice = Text("Loading the skill lists its files.", "加载该技能即可看到其文件列表。")
    raise NotFound(joined([missing, did_you_mean(plain, known, advice)]))


def _interpreter(script: str, content: bytes) -> list[str]:
    if program := _INTERPRETERS.get(PurePosixPath(script).suffix.lower()):
        return [program]
    if content.startswith(b"#!"):
        return content.partition(b"\n")[0][2:].decode(errors="replace").split()
    raise InvalidInput(Text(f"{script} is not a script. Read it instead.", f"{script} 不是脚本，请改为读取。"))


def _runnable(path: str, content: bytes) -> bytes:
    """bash stumbles over a script that was saved on Windows."""
    is_bash = _INTERPRETERS.get(PurePosixPath(path).suffix.lower()) == "bash"
    return content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n") if is_bash else content
