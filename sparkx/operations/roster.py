"""A table of people and their departments, checked as a whole before any of it is acted on."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, field

from sparkx.access import groups
from sparkx.access.groups import Tree
from sparkx.access.principal import Role
from sparkx.access.users import SHORTEST_PASSWORD
from sparkx.core.errors import InvalidInput, UnreadableFile
from sparkx.core.names import checked_name
from sparkx.core.text import Text, joined
from sparkx.ingest.named_table import Column, NamedRow, bad_row
from sparkx.ingest.parsers.cleaning import one_line

COLUMNS = (
    Column(
        "name",
        (
            "用户名",
            "用戶名",
            "账号",
            "帐号",
            "帳號",
            "登录名",
            "姓名",
            "名称",
            "用户",
            "username",
            "user",
            "login",
            "account",
        ),
        required=True,
    ),
    Column("role", ("角色", "权限", "權限", "用户角色", "roles", "userrole")),
    Column(
        "departments",
        ("部门", "部門", "所属部门", "所在部门", "部门路径", "用户组", "department", "dept", "group", "groups"),
    ),
    Column("password", ("密码", "密碼", "初始密码", "initialpassword")),
)

_ROLES: dict[Role, tuple[str, ...]] = {
    "member": ("", "member", "user", "成员", "成員", "用户", "普通用户", "普通成员"),
    "editor": ("editor", "编辑", "編輯", "编辑者"),
    "admin": ("admin", "administrator", "管理员", "管理員"),
}
_BETWEEN_PATHS = re.compile(r"[;；|｜\n]")
_COMMA = re.compile("[,，、]")
_BETWEEN_LEVELS = re.compile(r"->|[/／\\>＞›→]")
_NO_DEPARTMENT = ("-", "—", "–", "n/a", "无")
_MOST_PROBLEMS = 10


@dataclass(frozen=True, slots=True)
class Person:
    """`password` is empty where one is to be made."""

    row: int
    name: str
    role: Role
    departments: Sequence[str]
    password: str = field(repr=False)


@dataclass(frozen=True, slots=True)
class Roster:
    """`new_groups` are pairs of a name and its parent, and a parent stands before its children."""

    people: Sequence[Person]
    new_groups: Sequence[tuple[str, str | None]]


def checked(rows: Sequence[NamedRow], tree: Tree) -> Roster:
    """Raises with the first few problems, each by its row."""
    chart, people, problems = _Chart(tree), dict[str, Person](), []
    for row in rows:
        try:
            person = _person(row, chart)
            if (first := people.setdefault(person.name.lower(), person)) is not person:
                raise InvalidInput(
                    Text(
                        f"“{person.name}” is in row {first.row} too. Give each person one row and a name of their own.",
                        f"“{person.name}”已在第 {first.row} 行出现。每人只写一行，且用户名不能相同。",
                    )
                )
        except InvalidInput as error:
            problems.append(bad_row(row.number, error.message).message)
    if problems:
        more = len(problems) - _MOST_PROBLEMS
        rest = [Text(f"And {more:,} more.", f"另有 {more} 行有误。")] * (more > 0)
        nothing = Text("Nobody was imported.", "没有导入任何用户。")
        raise UnreadableFile(joined([nothing, *problems[:_MOST_PROBLEMS], *rest], "\n", "\n"))
    return Roster(list(people.values()), chart.new_groups())


class _Chart:
    """The groups there are and those that the file adds, by their names in lower case."""

    def __init__(self, tree: Tree) -> None:
        self._old = {group.name.lower() for group in tree.groups.values()}
        self._names = {group.name.lower(): group.name for group in tree.groups.values()}
        self._parents = {
            g.name.lower(): tree.groups[g.parent_id].name.lower() for g in tree.groups.values() if g.parent_id
        }

    def departments_in(self, cell: str) -> list[str]:
        parts = [one_line(part) for part in _BETWEEN_PATHS.split(cell)]
        paths = [path for part in parts if part.lower() not in _NO_DEPARTMENT for path in self._paths(part)]
        return [self._place(levels) for path in paths if (levels := _levels(path))]

    def new_groups(self) -> list[tuple[str, str | None]]:
        new = sorted((key for key in self._names if key not in self._old), key=lambda key: len(self._upwards(key)))
        return [(self._names[key], self._names.get(self._parents.get(key, ""))) for key in new]

    def _paths(self, part: str) -> list[str]:
        """A comma may divide two departments or belong to the name of one. Only what is known decides."""
        if all(name.lower() in self._old for name in _levels(part) if _COMMA.search(name)):
            return [part]
        pieces = [piece.strip() for piece in _COMMA.split(part) if piece.strip()]
        if len(pieces) < 2 or all(_BETWEEN_LEVELS.search(piece) or piece.lower() in self._old for piece in pieces):
            return pieces
        raise InvalidInput(
            Text(
                f"“{part[:80]}” may be one department or several. Put ; between several. If it is one, make it first"
                " with /group create.",
                f"“{part[:80]}”可能是一个部门，也可能是多个。"
                "多个部门请用 ; 分隔；若是一个，请先用 /group create 创建。",
            )
        )

    def _place(self, levels: Sequence[str]) -> str:
        """A path may begin at any level. It never moves a group, which would change who can see what."""
        above = None
        for name in (_checked(each) for each in levels):
            key = name.lower()
            self._names.setdefault(key, name)
            if above and self._parents.get(key) != above:
                if key in self._old or key in self._parents or key in self._upwards(above):
                    raise self._clash(key, above)
                self._parents[key] = above
            above = key
        if len(self._upwards(key)) > groups.DEEPEST:
            raise InvalidInput(groups.TOO_DEEP)
        return self._names[key]

    def _upwards(self, key: str) -> list[str]:
        found = [key]
        while found[-1] in self._parents and len(found) <= groups.DEEPEST:
            found.append(self._parents[found[-1]])
        return found

    def _clash(self, key: str, above: str) -> InvalidInput:
        name, parent = self._names[key], self._names[above]
        path = "/".join(self._names[each] for each in reversed(self._upwards(key)))
        return InvalidInput(
            Text(
                f"“{name}” cannot be under “{parent}”, because there is a group “{path}” and no two share a name."
                f" Call this one “{parent} {name}”, or move the other with /group move.",
                f"“{name}”不能位于“{parent}”之下：已有用户组“{path}”，而用户组不能重名。"
                f"请改名为“{parent}{name}”，或用 /group move 移动已有的组。",
            )
        )


def _person(row: NamedRow, chart: _Chart) -> Person:
    written, password = unicodedata.normalize("NFKC", row.cells["role"]).casefold(), row.cells["password"]
    if (role := next((role for role, names in _ROLES.items() if written in names), None)) is None:
        raise InvalidInput(
            Text(
                f"“{row.cells['role'][:40]}” is not a role. Write member, editor or admin.",
                f"“{row.cells['role'][:40]}”不是有效的角色。请写成员、编辑或管理员。",
            )
        )
    if 0 < len(password) < SHORTEST_PASSWORD:
        raise InvalidInput(
            Text(
                f"the password is too short. Use at least {SHORTEST_PASSWORD} characters, or leave it empty.",
                f"密码太短。请至少使用 {SHORTEST_PASSWORD} 个字符，或留空。",
            )
        )
    name = _checked(one_line(row.cells["name"]))
    return Person(row.number, name, role, chart.departments_in(row.cells["departments"]), password)


def _levels(path: str) -> list[str]:
    return [name for each in _BETWEEN_LEVELS.split(path) if (name := each.strip())]


def _checked(name: str) -> str:
    try:
        return checked_name(name)
    except InvalidInput as error:
        raise InvalidInput(
            joined([Text(f"“{name[:80]}” will not do.", f"不能使用“{name[:80]}”。"), error.message])
        ) from None
