"""The one definition of each command, and the one way to run it. Help, argument checks and audit come from here."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from sparkx.access import audit
from sparkx.access.principal import ROLE_LABELS, Principal, Role
from sparkx.commands.call import Call, Door
from sparkx.commands.events import CommandEvent, Form, Outcome, Progress, Result
from sparkx.commands.line import Word, command_line, split
from sparkx.commands.parameters import Parameter, bind, parameters_of
from sparkx.commands.redacting import redacted
from sparkx.core.errors import Forbidden, InvalidInput, SparkXError, reporting_full_disk
from sparkx.core.names import nearest
from sparkx.core.text import Text, joined

Handler = Callable[..., Awaitable[Outcome] | AsyncGenerator[CommandEvent, None]]
Guide = Callable[[Call, Mapping[str, Any]], Awaitable[Form]]
SomeHandler = TypeVar("SomeHandler", bound=Handler)


class UnknownCommand(InvalidInput):
    code = "unknown_command"


_ALIKE_VERBS = (("delete", "remove", "revoke", "erase", "forget", "rm"), ("create", "add", "new"), ("set", "edit"))


@dataclass(frozen=True)
class Command:
    """`role` is the least that may run it. One that `changes` something is audited, and so is every export.

    A `personal` one acts on its user's own files, so the audit log gets its name alone.

    A `guide` makes the form for the arguments given so far, where asking takes several steps.
    """

    name: str
    summary: Text
    role: Role
    changes: bool
    doors: tuple[Door, ...]
    handler: Handler
    parameters: tuple[Parameter, ...]
    guide: Guide | None = None
    personal: bool = False

    @property
    def is_audited(self) -> bool:
        return self.changes or self.name.endswith(" export")

    @property
    def usage(self) -> str:
        return " ".join([self.name, *(each.usage for each in self.parameters if not each.ask.secret)])

    @property
    def assigns(self) -> bool:
        """`set NAME key=value` is the usual way to write the options of a `set`."""
        return self.name.endswith(" set") and any(each.is_option for each in self.parameters)

    def is_open_to(self, principal: Principal, door: Door) -> bool:
        return not principal.is_visitor and principal.has_role(self.role) and door in self.doors

    def line_with(self, given: Mapping[str, Any]) -> str:
        """The line that gives these arguments, less secrets and long texts."""
        arguments: list[str] = []
        for each in self.parameters:
            if each.is_option or each.name not in given:
                break
            arguments += given[each.name] if each.repeats else [given[each.name]]
        options = {
            p.name: given[p.name]
            for p in self.parameters
            if p.is_option and p.name in given and not (p.ask.secret or p.ask.long)
        }
        return command_line(self.name, *arguments, **options)

    async def form(self, call: Call, given: Mapping[str, Any]) -> Form:
        fields = [await each.as_field(call, given.get(each.name)) for each in self.parameters if each.ask.in_form]
        unasked = {
            each.name: given[each.name] for each in self.parameters if each.name in given and not each.ask.in_form
        }
        return Form(self.summary, self.line_with(unasked), fields)


@dataclass
class Noun:
    """The commands that start with one word. `icon` is a Lucide name. Alone, the word runs its verb "" or "list"."""

    name: str
    summary: Text
    icon: str
    verbs: dict[str, Command] = field(default_factory=dict)

    def verb(
        self,
        verb: str,
        summary: Text,
        *,
        role: Role,
        changes: bool = True,
        doors: tuple[Door, ...] = ("chat", "shell", "api"),
        options: Sequence[Parameter] = (),
        guide: Guide | None = None,
        personal: bool = False,
    ) -> Callable[[SomeHandler], SomeHandler]:
        """The handler takes a `Call` and its parameters. It returns an outcome, or yields progress and then one."""

        def register(handler: SomeHandler) -> SomeHandler:
            name = f"{self.name} {verb}".strip()
            parameters = (*parameters_of(handler), *options)
            self.verbs[verb] = Command(name, summary, role, changes, doors, handler, parameters, guide, personal)
            return handler

        return register

    def open_to(self, principal: Principal, door: Door) -> list[Command]:
        return [command for command in self.verbs.values() if command.is_open_to(principal, door)]


class Registry:
    def __init__(self, nouns: Sequence[Noun]) -> None:
        self.nouns = {noun.name: noun for noun in nouns}

    def nouns_for(self, principal: Principal, door: Door = "chat") -> list[Noun]:
        return [noun for noun in self.nouns.values() if noun.open_to(principal, door)]

    def find(self, line: str) -> tuple[Command, list[Word]]:
        """The command that a line names, and the words after its name."""
        words = split(line)
        if not words or words[0].keyword in ("?", "--help", "-h"):
            words = [Word("help"), *words[1:]]
        elif any(word.is_option and word.keyword == "--help" for word in words):
            words = [Word("help"), *(word for word in words[:2] if not word.is_option)]
        noun = self.noun_named(words[0].keyword)
        if "" in noun.verbs:
            return noun.verbs[""], words[1:]
        if len(words) == 1 or words[1].is_option:
            return noun.verbs["list"], words[1:]
        if words[1].keyword == "help":
            return self.nouns["help"].verbs[""], words[:1]
        if words[1].keyword not in noun.verbs:
            guess = _meant_verb(words[1].keyword, noun)
            raise _unknown(f"{noun.name} {words[1].text}", guess and f"{noun.name} {guess}", f"help {noun.name}")
        return noun.verbs[words[1].keyword], words[2:]

    def noun_named(self, name: str) -> Noun:
        if name not in self.nouns:
            raise _unknown(name, nearest(name, self.nouns, likeness=0.5), "help")
        return self.nouns[name]

    async def run(
        self, call: Call, line: str, values: Mapping[str, Any] | None = None
    ) -> AsyncGenerator[CommandEvent, None]:
        """`values` are the entries of a form. In the chat, a command that lacks an argument answers with its form."""
        if call.principal.is_visitor:
            raise Forbidden(Text("Visitors have no commands. Ask a question.", "访客不能使用命令，请直接提问。"))
        command, words = self.find(line)
        given: dict[str, Any] = {}
        is_working = False
        try:
            _authorise(command, call)
            given = bind(command.parameters, words, values or {}, assigns=command.assigns)
            if missing := [each for each in command.parameters if each.required and each.name not in given]:
                if call.door != "chat":
                    raise _lacking(command, missing)
                yield await (command.guide or command.form)(call, given)
                return
            is_working = True
            async with aclosing(_events(command, replace(call, line=command.line_with(given)), given)) as events:
                async for event in events:
                    is_working = isinstance(event, Progress)
                    if isinstance(event, Result):
                        outcome = "failed" if event.tone == "error" else "ok"
                        await self._audit(command, call, given, outcome, event.audited_as)
                    yield event
        except SparkXError as error:
            await self._audit(command, call, given, error.code)
            raise
        except BaseException as error:
            # What was stopped or crashed half-way may have changed something already.
            if is_working:
                with suppress(SparkXError):
                    outcome = "error" if isinstance(error, Exception) else "stopped"
                    await asyncio.shield(self._audit(command, call, given, outcome))
            raise

    async def _audit(
        self, command: Command, call: Call, given: Mapping[str, Any], outcome: str, line: str = ""
    ) -> None:
        if not command.is_audited:
            return
        arguments: dict[str, Any] = {"line": command.name, "key": call.key and call.key.name}
        if not command.personal:
            arguments |= {
                "line": line or redacted(command.line_with(given)),
                "files": [each.name for each in call.attachments],
                "withheld": [p.name for p in command.parameters if given.get(p.name) and (p.ask.secret or p.ask.long)],
            }
        await audit.record(
            call.db, call.principal, door=call.door, action=command.name, arguments=arguments, outcome=outcome
        )


async def _events(command: Command, call: Call, given: Mapping[str, Any]) -> AsyncGenerator[CommandEvent, None]:
    started = command.handler(call, **given)
    with reporting_full_disk():
        if inspect.isawaitable(started):
            yield await started
            return
        async with aclosing(started) as events:
            async for event in events:
                yield event


def _authorise(command: Command, call: Call) -> None:
    if not call.principal.has_role(command.role):
        raise Forbidden(
            Text(
                f"/{command.name} needs the {command.role} role. Ask an admin.",
                f"/{command.name} 需要“{ROLE_LABELS[command.role].zh}”角色，请联系管理员。",
            )
        )
    if call.door not in command.doors:
        places = {"chat": Text("the chat", "聊天"), "shell": Text("the shell", "终端"), "api": Text("the API", "API")}
        where = joined((places[door] for door in command.doors), " or ", "或")
        raise Forbidden(
            Text(f"/{command.name} works only from {where.en}.", f"/{command.name} 只能在{where.zh}中使用。")
        )


def _lacking(command: Command, missing: Sequence[Parameter]) -> InvalidInput:
    names = ", ".join(each.spelling for each in missing)
    return InvalidInput(Text(f"Missing {names}. Usage: {command.usage}", f"缺少 {names}。用法：{command.usage}"))


def _meant_verb(typed: str, noun: Noun) -> str | None:
    """By meaning first: "delete" is spelt more like "create" than like "revoke"."""
    if group := next((each for each in _ALIKE_VERBS if typed in each), None):
        return next((verb for verb in group if verb in noun.verbs), None)
    return nearest(typed, noun.verbs)


def _unknown(typed: str, guess: str | None, help_line: str) -> UnknownCommand:
    unknown = Text(f"There is no command /{typed[:60]}.", f"没有 /{typed[:60]} 这个命令。")
    guessed = [Text(f"Did you mean /{guess}?", f"您是指 /{guess} 吗？")] if guess else []
    listing = Text(f"/{help_line} lists the commands.", f"可用 /{help_line} 查看命令。")
    return UnknownCommand(joined([unknown, *guessed, listing]))
