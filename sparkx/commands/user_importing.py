"""/user import."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import AsyncGenerator, Mapping, Sequence

from sparkx.access import audit, groups, passwords, users
from sparkx.access.principal import ROLE_LABELS
from sparkx.commands.call import Call
from sparkx.commands.common import first_names
from sparkx.commands.events import AskFiles, Button, CommandEvent, Progress, Result
from sparkx.commands.line import command_line
from sparkx.commands.table_files import File, given_table
from sparkx.commands.user import commands
from sparkx.core.csv_cells import as_csv
from sparkx.core.errors import Conflict, InvalidInput
from sparkx.core.text import Text, counted, joined
from sparkx.ingest.named_table import NamedRow, bad_row
from sparkx.operations import roster
from sparkx.operations.roster import Person
from sparkx.storage.database import Database

_MOST_NAMED = 10
_CHOOSE_FILE = Text(
    "Choose one CSV or xlsx file with the column name, and if you like role, departments (as Sales/East) and password.",
    "请选择一个 CSV 或 xlsx 文件：须有“用户名”列，可另有“角色”“部门”（如 销售部/华东）和“密码”列。",
)
_SHOWN_ONCE = Text("Save their passwords now: they are shown only once.", "请立即保存这些密码，它们只显示这一次。")


@commands.verb("import", Text("Create users from a table", "从表格导入用户"), role="admin", doors=("chat", "shell"))
async def import_users(call: Call, file: File | None = None) -> AsyncGenerator[CommandEvent, None]:
    if not call.attachments and not file:
        yield AskFiles(_CHOOSE_FILE, call.line)
        return
    rows = await given_table(call, file, roster.COLUMNS, _CHOOSE_FILE)
    people = (await asyncio.to_thread(roster.checked, rows, await groups.tree(call.db))).people
    known = {user.name.lower() for user in await users.everyone(call.db)}
    new = [person for person in people if person.name.lower() not in known]
    generated = {person.name: passwords.random_password() for person in new if not person.password}
    ids = {}
    async with call.db.transaction() as tx:
        for done, person in enumerate(new):
            yield Progress(Text("Creating the accounts", "正在创建账号"), done, len(new))
            try:
                user = await users.create(tx, person.name, person.role, person.password or generated[person.name])
            except (Conflict, InvalidInput) as error:
                raise bad_row(person.row, error.message) from error
            ids[person.name] = user.id
            # The file is not kept, so its name alone would not tell who was made an admin.
            named = {"line": command_line("user create", user.name, role=user.role), "groups": list(person.departments)}
            await audit.record(tx, call.principal, door=call.door, action="user create", arguments=named, outcome="ok")
        new_groups = await _join_departments(tx, rows, ids)
    yield _report(new, [person.name for person in people if person.name not in ids], new_groups, generated)


async def _join_departments(tx: Database, rows: Sequence[NamedRow], ids: Mapping[str, int]) -> list[str]:
    """Checked again, since the tree may have changed while the passwords were hashed."""
    async with groups.reshaping(tx):
        plan = await asyncio.to_thread(roster.checked, rows, await groups.tree(tx))
        for name, parent in plan.new_groups:
            await groups.create(tx, name, parent)
        members = defaultdict(list)
        for person in (each for each in plan.people if each.name in ids):
            for department in person.departments:
                members[department].append(ids[person.name])
        for department, user_ids in members.items():
            await groups.add_members(tx, await groups.get(tx, department), user_ids)
    return [name for name, _ in plan.new_groups]


def _report(new: Sequence[Person], existing: list[str], new_groups: list[str], generated: Mapping[str, str]) -> Result:
    roles = Counter(person.role for person in new)
    made = [Text(counted(n, role), f"{n} 名{ROLE_LABELS[role].zh}") for role, n in roles.items()]
    made += [Text(counted(len(new_groups), "group"), f"{len(new_groups)} 个用户组")] * bool(new_groups)
    what, names = (
        joined(made, ", ", "、"),
        first_names(existing, _MOST_NAMED),
    )
    said = [Text(f"Created {what.en}.", f"已创建 {what.zh}。")] * bool(made)
    if existing:
        said.append(
            Text(
                f"{counted(len(existing), 'account')} existed already, and kept their role, groups and password:"
                f" {names.en}.",
                f"{len(existing)} 个账号已经存在，其角色、用户组和密码均未改动：{names.zh}。",
            )
        )
    created = [
        {"name": p.name, "role": p.role, "groups": list(p.departments), "password": generated.get(p.name)} for p in new
    ]
    return Result(
        joined([*said, *[_SHOWN_ONCE] * bool(generated)]),
        {"created": created, "existing": existing, "new_groups": new_groups},
        tone="success",
        body=as_csv([("name", "password"), *generated.items()]) if generated else "",
        save_as="passwords.csv",
        buttons=[Button(Text("Users", "用户"), "user list"), Button(Text("Groups", "用户组"), "group list")],
    )
