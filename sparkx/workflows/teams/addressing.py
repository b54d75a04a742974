"""Who receives what a member wrote, and what each member is told about that."""

import re

from sparkx.core.errors import InvalidInput
from sparkx.workflows.conditions import passes
from sparkx.workflows.kinds import Member, Team
from sparkx.workflows.teams.mail import ARBITER, PERSON

EVERYBODY = "all"
RESERVED = (PERSON, ARBITER, EVERYBODY)

_AT = "@＠"
_HOW_TO_WRITE = (
    "You are “{name}”, in a team with: {others}. Your reply goes to {usual}. To write to somebody else, begin a line"
    " with @ and their name, or with @all; what follows goes to them alone."
)
_HOW_TO_END = {
    "pipeline": "Do your own part, and pass on all that the next one needs.",
    "discussion": "Once the team agrees, begin a line with @person and give the final answer.",
    "lead": "Hand out the work in one reply, a line for each member. When you have their results, give the answer.",
    "supervisor": "Do what you are asked, and report the result.",
}


def first_receivers(team: Team) -> list[str]:
    """Of the task. In a discussion everybody needs it."""
    return team.names if team.pattern == "discussion" else team.names[:1]


def instructions(team: Team, member: Member) -> str:
    others = "; ".join(f"{each.name} ({each.role[:200] or each.agent})" for each in team.members if each != member)
    usual = ", ".join(_usual(team, member.name)).replace(PERSON, "the person who asked, as the final answer")
    is_lead = team.pattern == "supervisor" and member == team.members[0]
    how = _HOW_TO_WRITE.format(name=member.name, others=others, usual=usual)
    return "\n\n".join(filter(None, [member.role.strip(), f"{how} {_HOW_TO_END['lead' if is_lead else team.pattern]}"]))


def letters(team: Team, sender: str, reply: str) -> list[tuple[list[str], str]]:
    """A reply as its messages, each with its receivers."""
    pieces: list[tuple[list[str], list[str]]] = [([], [])]
    for line in reply.splitlines():
        named, rest = _addressed(team, sender, line)
        if named:
            pieces.append((named, []))
        pieces[-1][1].append(rest)
    written = [(named, text) for named, lines in pieces if (text := "\n".join(lines).strip())]
    if len(written) > 1 and not written[0][0] and _usual(team, sender) == [PERSON]:
        # "I will split this up:" is not the final answer.
        del written[0]
    if team.pattern != "discussion" and _usual(team, sender) != [PERSON]:
        # A draft "for the person" would otherwise end the team before its editor or its supervisor has read it.
        written = [([each for each in named if each != PERSON], text) for named, text in written]
    return [(named or _routed(team, sender, text) or _usual(team, sender), text) for named, text in written]


def _addressed(team: Team, sender: str, line: str) -> tuple[list[str], str]:
    names = sorted([*team.names, PERSON, EVERYBODY], key=len, reverse=True)
    known = "|".join(f"({re.escape(each)})" for each in names)
    address = re.compile(rf"(?:\d+[.)])?[\s*_,，、-]*[{_AT}](?:{known})(?![a-z\d_-])[*_]*\s*[:：]?[*_]*", re.IGNORECASE)
    found, position = [], 0
    while match := address.match(line, position):
        found.append(names[(match.lastindex or 0) - 1])
        position = match.end()
    receivers = _spelled_out(team, sender, found)
    return receivers, line[position:].lstrip(" ,，") if receivers else line


def _routed(team: Team, sender: str, text: str) -> list[str]:
    for route in team.routes:
        try:
            if route.sender in ("", sender) and passes(route.test, text, route.value):
                return _spelled_out(team, sender, route.to)
        except InvalidInput:
            # A message that is no number meets no test of numbers.
            continue
    return []


def _usual(team: Team, sender: str) -> list[str]:
    names = team.names
    place = names.index(sender)
    if (team.pattern, place) in (("supervisor", 0), ("pipeline", len(names) - 1)):
        return [PERSON]
    if team.broadcast:
        return _spelled_out(team, sender, [EVERYBODY])
    return [names[0 if team.pattern == "supervisor" else (place + 1) % len(names)]]


def _spelled_out(team: Team, sender: str, named: list[str]) -> list[str]:
    listed = (name for each in named for name in (team.names if each == EVERYBODY else [each]))
    return [name for name in dict.fromkeys(listed) if name != sender]
