"""Taking an erased person out of the audit log. Their acts stay, under an alias, so the log still explains the past."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from sparkx.access import audit, visitors
from sparkx.access.audit import Act
from sparkx.commands.line import Word, quote, split
from sparkx.core.errors import InvalidInput
from sparkx.storage.database import Database

# The arguments that name a user, by command. A base or a group may share their name, so no other word is touched.
_FIRST, _ALL_BUT_FIRST, _ALL = slice(0, 1), slice(1, None), slice(None)
_USER_ARGUMENTS = {
    **{f"user {verb}": _FIRST for verb in ("create", "set", "disable", "enable", "reset-password", "erase")},
    "group add": _ALL_BUT_FIRST,
    "group remove": _ALL_BUT_FIRST,
    "sso link": _ALL_BUT_FIRST,
    "sso unlink": _ALL,
}
# What they typed here was their own business, and changed nothing that others have.
_PRIVATE = ("key ", "tool test")


@dataclass(frozen=True, slots=True)
class Erased:
    """A visitor has an `external_id`."""

    name: str
    alias: str
    external_id: str | None = None

    def is_named(self, text: str) -> bool:
        """A user goes with the end users of their applications. Only the ids of visitors tell cases apart."""
        if self.external_id is not None:
            return text == self.name
        return text.lower() == self.name.lower() or text.lower().startswith(self._realms)

    def is_typed_id(self, text: str) -> bool:
        return self.external_id in (text, f"user:{text}")

    @property
    def _realms(self) -> str:
        return visitors.realm_of_key(self.name.lower(), "")


async def strike_out(tx: Database, person: Erased) -> None:
    typed = person.name if person.external_id is None else person.external_id.removeprefix("user:")
    # A line has its quotes doubled.
    async for act in audit.mentioning(tx, [typed, quote(typed)]):
        if (struck := without(person, act)) != act:
            await audit.rewrite(tx, struck)


def without(person: Erased, act: Act) -> Act:
    arguments = act.arguments | {"line": _line_without(person, act)}
    if person.is_named(arguments.get("user", "")):
        arguments["user"] = person.alias
    if not person.is_named(act.actor):
        return replace(act, arguments=arguments)
    if act.outcome not in ("ok", "failed", "stopped", "error") or act.action.startswith(_PRIVATE):
        arguments = {"line": act.action}
    kept = {name: value for name, value in arguments.items() if name not in ("key", "subject")}
    return replace(act, actor=person.alias, arguments=kept)


def _line_without(person: Erased, act: Act) -> str:
    try:
        words = split(act.line)[len(act.action.split()) :]
    except InvalidInput:
        return act.action
    places = set(_places(words, act.action, person))
    if not places:
        return act.line
    # Beside their name, these lines hold their id at the provider, the name of their key, or an end user's id.
    if act.action in ("sso link", "user erase-visitor") or act.action.startswith("key "):
        places.add(0)
    said = (person.alias if n in places else w.text if w.is_option else quote(w.text) for n, w in enumerate(words))
    return " ".join([act.action, *said])


def _places(words: list[Word], action: str, person: Erased) -> Iterator[int]:
    arguments = range(next((n for n, word in enumerate(words) if word.is_option), len(words)))
    yield from (n for n in arguments[_USER_ARGUMENTS.get(action, slice(0))] if person.is_named(words[n].text))
    if action == "user erase-visitor":
        yield from (n for n in arguments if person.is_typed_id(words[n].text))
    for n, word in enumerate(words[:-1], 1):
        if word.is_option and word.text in ("--user", "--via") and person.is_named(words[n].text):
            yield n
