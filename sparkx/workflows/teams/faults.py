"""What can be wrong with a team's settings."""

import re
from collections.abc import Iterator

from sparkx.core.text import Text
from sparkx.workflows.conditions import folded
from sparkx.workflows.kinds import Team
from sparkx.workflows.teams.addressing import EVERYBODY, RESERVED
from sparkx.workflows.teams.mail import PERSON

_ONE_WORD = re.compile(r"\w[\w-]*")


def faults_of_team(team: Team) -> Iterator[Text]:
    names = [folded(each) for each in team.names if each]
    if len(team.members) == 1:
        yield Text(
            "A team needs two members. For one, use an agent node.",
            "团队至少需要两位成员。只有一位时请使用智能体节点。",
        )
    if len({*names, *RESERVED}) < len(names) + len(RESERVED) or not all(map(_ONE_WORD.fullmatch, names)):
        taken = ", ".join(RESERVED)
        yield Text(
            f"Give each member its own name of one word, other than {taken}.",
            f"成员名称须为一个词，不能重名，也不能叫 {taken}。",
        )
    for route in team.routes:
        unknown = {route.sender} - {"", *team.names} | set(route.to) - {PERSON, EVERYBODY, *team.names}
        for name in sorted(unknown):
            yield Text(f"A route names “{name}”, who is no member.", f"路由中的“{name}”不是成员。")
