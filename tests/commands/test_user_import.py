import csv
import io

import openpyxl
import pytest

from sparkx.access import groups, users
from sparkx.access.groups import Group, Tree
from sparkx.commands.events import AskFiles
from sparkx.core.errors import Forbidden, UnreadableFile
from sparkx.ingest.named_table import NamedRow
from sparkx.operations import roster

STAFF = "name,role,departments,password\nann,Editor,Firm/Sales/East; Firm/Legal,ann-secret-1\nbo,,Sales,\n"


@pytest.fixture
async def office(new_product):
    return await new_product(worker=False)


async def accounts(product):
    return [(each.name, each.role, each.groups) for each in await users.everyone(product.db) if each.name != "admin"]


def planned(*departments):
    tree = Tree({1: Group(1, "Firm", None, []), 2: Group(2, "Risk, Audit", 1, []), 3: Group(3, "IT", 1, [])})
    cells = [{"name": f"p{n}", "role": "", "departments": each, "password": ""} for n, each in enumerate(departments)]
    plan = roster.checked([NamedRow(number, each) for number, each in enumerate(cells, 2)], tree)
    return [person.departments for person in plan.people], plan.new_groups


async def test_people_and_departments_are_created_and_passwords_shown_once(office):
    assert isinstance(await office.run("user import"), AskFiles)
    done = await office.run("user import", files={"staff.csv": STAFF})
    [act] = (await office.run("audit --containing ann")).data["acts"]
    assert (act["line"], act["details"]) == ("user create ann --role editor", {"groups": ["East", "Legal"]})
    assert await accounts(office) == [("ann", "editor", ["East", "Legal"]), ("bo", "member", ["Sales"])]
    paths = [each["path"] for each in (await office.run("group")).data["groups"]]
    assert paths == ["Firm", "Firm/Legal", "Firm/Sales", "Firm/Sales/East"]
    [made] = csv.DictReader(io.StringIO(done.body))
    assert (await users.log_in(office.db, "bo", made["password"])).name == made["name"]
    assert (await users.log_in(office.db, "ann", "ann-secret-1")).role == "editor"
    assert "ann-secret-1" not in str(done)

    again = await office.run("user import", files={"staff.csv": STAFF.replace("bo,", "BO,admin") + "cy,,,\n"})
    assert (again.data["existing"], [each["name"] for each in again.data["created"]]) == (["ann", "BO"], ["cy"])
    assert (await users.log_in(office.db, "bo", made["password"])).role == "member"
    with pytest.raises(Forbidden):
        await office.run("user import", user="ann", files={"staff.csv": STAFF})


async def test_chinese_files_read_alike_as_csv_and_xlsx(office, tmp_path):
    table = [
        ["员工名单"],
        [],
        ["工号", "用户名（必填）", "角色", "所属部门", "初始密码"],
        [7, "张三", "管理员", "总部＞研发部", 20250301],
    ]
    book = openpyxl.Workbook()
    for row in table:
        book.active.append(row)
    book.save(tmp_path / "staff.xlsx")
    await office.run(f"user import {tmp_path}/staff.xlsx", door="shell")
    text = "\r\n".join(";".join(map(str, row)) for row in table).replace("张三", "李四")
    await office.run("user import", files={"名单.csv": text.encode("gb18030")})
    assert sorted(await accounts(office)) == [("张三", "admin", ["研发部"]), ("李四", "admin", ["研发部"])]
    assert await users.log_in(office.db, "张三", "20250301")


async def test_every_bad_row_is_named_and_nothing_is_done(office):
    bad = STAFF + "cy,boss,,\nANN,,,\ndi,,,short\na/b,,,\ned,,Legal/East,\n"
    with pytest.raises(UnreadableFile) as raised:
        await office.run("user import", files={"staff.csv": bad})
    expected = ["Row 4: “boss”", "Row 5: “ANN” is in row 2", "Row 6: the password", "Row 7: “a/b”", "Row 8: “East”"]
    assert [
        line[: len(start)] for line, start in zip(str(raised.value).split("\n")[1:], expected, strict=True)
    ] == expected
    assert (await accounts(office), await groups.every_group(office.db)) == ([], [])


async def test_an_import_that_fails_half_way_leaves_nothing(office):
    call = await office.call(door="shell")
    events = office.registry.run(call, f"user import {office.write(STAFF)}")
    await anext(events)
    await office.run("group create East")
    with pytest.raises(UnreadableFile, match="Row 2"):
        [event async for event in events]
    assert (await accounts(office), len(await groups.every_group(office.db))) == ([], 1)


def test_paths_are_read_as_people_write_them():
    assert planned("/firm / it/", "Firm\\Risk, Audit", "Firm > IT，Firm->New", "-", "Desk", "IT/Desk") == (
        [["IT"], ["Risk, Audit"], ["IT", "New"], [], ["Desk"], ["Desk"]],
        [("New", "Firm"), ("Desk", "IT")],
    )


@pytest.mark.parametrize(
    ("departments", "message"),
    [
        (["Firm/Legal, Tax"], "one department or several"),
        (["Other/IT"], "there is a group “Firm/IT”"),
        (["Other/Firm"], "cannot be under"),
        (["A/B", "B/A"], "Row 3"),
        (["A/A"], "cannot be under"),
        (["/".join("abcdefghijklmnopq")], "levels deep"),
    ],
)
def test_a_doubtful_path_is_refused(departments, message):
    with pytest.raises(UnreadableFile, match=message):
        planned(*departments)
