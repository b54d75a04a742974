"""The docs' links lead somewhere, and their examples run."""

import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from sparkx.commands.catalogue import build_registry
from sparkx.commands.events import Result
from sparkx.commands.parameters import bind
from sparkx.shell.door import line_from
from tests.support.documents import make_pdf
from tests.support.flows import publish
from tests.support.graph import plant
from tests.support.widget import connected_guest

ROOT = Path(__file__).parents[1]
READMES = [ROOT / "README.md", ROOT / "README.zh-CN.md"]
PAGES = sorted((ROOT / "docs").glob("*.md"))

_BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.S | re.M)
_LINK = re.compile(r"\]\((?!https?:|mailto:)([^)\s]+)\)")
# These need another server, a download, a place on the machine or the id of a run, so only their words are checked.
_NOT_RUN = re.compile(
    r"https?://|--base-url|--command|--model bge|[ =]/[a-z]+|\b(?:CALL|RUN)\b|\bdesk[.,]|=desk|manual"
)
_OUTSIDE_THE_REGISTRY = ("backup", "restore", "models")


def prose_of(path):
    return _BLOCK.sub("", path.read_text(encoding="utf-8"))


def blocks_of(path, language=None):
    found = _BLOCK.findall(path.read_text(encoding="utf-8"))
    return [text for kind, text in found if language in (None, kind)]


def commands_in(path):
    """Each with its door, and without the remark that follows it."""
    for line in (line.strip() for block in blocks_of(path) for line in block.splitlines()):
        typed = re.split(r"\s{2,}", line)[0]
        if typed.startswith("sparkx ") and (words := shlex.split(typed)[1:])[0] not in _OUTSIDE_THE_REGISTRY:
            yield "shell", line_from(words)
        elif re.match(r"/[a-z]+(?: |$)", typed):
            yield "chat", typed[1:]


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page in (*READMES, *PAGES):
        for link in _LINK.findall(re.sub("`[^`]*`", "", prose_of(page))):
            name, _, anchor = link.partition("#")
            target = page.parent / name if name else page
            headings = re.findall(r"^#+ (.*)", prose_of(target), re.M) if anchor and target.is_file() else ()
            anchors = {re.sub(r"[^\w\- ]", "", each.lower()).replace(" ", "-") for each in headings}
            broken += [f"{page.name}: {link}"] * (not target.exists() or anchor not in {"", *anchors})
    assert broken == []


def test_both_readmes_give_the_same_pages_commands_and_figures_and_no_page_is_lost():
    english, chinese = (each.read_text(encoding="utf-8") for each in READMES)
    assert re.findall(r"docs/[\w./-]+", english) == re.findall(r"docs/[\w./-]+", chinese)
    assert re.findall(r"^scripts/\w+", english, re.M) == re.findall(r"^scripts/\w+", chinese, re.M)
    assert sorted(re.findall(r"\d+\.\d+", english)) == sorted(re.findall(r"\d+\.\d+", chinese))
    listed = [ROOT / name for name in re.findall(r"docs/[\w-]+\.md", english)]
    linked = {Path(link.partition("#")[0]).name for page in listed for link in _LINK.findall(prose_of(page))}
    assert {page.name for page in PAGES} <= linked | {page.name for page in listed}


def test_every_command_in_an_example_exists_with_those_arguments():
    registry, lines = build_registry(), [line for page in PAGES for _, line in commands_in(page)]
    assert len(lines) > 50
    for line in lines:
        command, words = registry.find(line)
        bind(command.parameters, words, {}, assigns=command.assigns)


@pytest.fixture
async def office(new_product, chat_server, tmp_path, monkeypatch):
    """All that the examples take for granted."""
    product = await new_product(embedder="none")
    chat_server.responder = lambda *_: "OK"
    await product.add("hr", {"leave.md": "Staff get 10 days of annual leave."})
    await product.add(
        "kb", {"sales.md": "Big Blue, IBM, Atlas, Roadrunner and 张伟.", "staff.md": "张伟 works at ATLAS."}
    )
    for name in ("deepseek", "qwen-small"):
        line = f"model add {name} --base-url {chat_server.base_url} --model {chat_server.model} --no-check"
        await product.run(line, values={"key": chat_server.api_key})
        await product.run(f"model set {name} input_price=1 output_price=1")
    for line in (
        *("kb create handbook", "agent create desk", "group create staff", "user create ann", "user create mia"),
        "key create helpdesk --user mia",
    ):
        await product.run(line)
    (folder := tmp_path / "work" / "reports").mkdir(parents=True)
    monkeypatch.chdir(folder.parent)
    shutil.copytree(ROOT / "docs" / "examples" / "expense-check", "docs/examples/expense-check")
    (folder / "q3.md").write_text("Sales rose.")
    Path("sales.csv").write_text("month,sales\nMay,3\n")
    Path("cases.csv").write_text("question,documents\n" + "".join(f"Leave in year {n}?,leave.md\n" for n in range(12)))
    return product


@pytest.mark.slow
@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if any(not _NOT_RUN.search(line) for _, line in commands_in(page))],
    ids=lambda page: page.stem,
)
async def test_a_pages_commands_run_in_their_order(office, page):
    if page.stem == "graph-building":
        types = {"Big Blue": "company", "IBM": "company", "Atlas": "project", "ATLAS": "place", "张伟": "person"}
        await plant(office.db, "kb", types, {}, {"Atlas": ["Roadrunner"]})
    for door, line in commands_in(page):
        if not _NOT_RUN.search(line):
            outcome = await office.run(line, door=door)
            assert not (isinstance(outcome, Result) and outcome.tone == "error"), line


@pytest.mark.slow
async def test_the_example_files_are_accepted(office):
    def example(page, language, place=0):
        return blocks_of(ROOT / "docs" / f"{page}.md", language)[place]

    await publish(office, "claims", example("flows", "yaml"))
    await publish(office, "contracts", example("teams", "yaml"))
    configuration = example("agents", "yaml") + example("connectors", "yaml")
    for line, name, text in (
        ("user import", "people.csv", example("access", "csv")),
        ("doc add hr --records", "records.jsonl", example("formats", "json")),
        ("doc add handbook --records", "records.csv", example("formats", "csv")),
        ("kb import-words hr", "words.txt", blocks_of(ROOT / "docs" / "keywords.md")[1]),
        ("skill add", "SKILL.md", example("skills", "markdown")),
        ("config apply", "sparkx.yaml", configuration),
        ("intent import default", "intents.yaml", example("intents", "yaml")),
    ):
        assert (await office.run(line, files={name: text})).tone in ("success", "warning"), line


@pytest.mark.slow
async def test_the_programs_and_requests_work_against_a_server(new_server, tmp_path):
    server = new_server(SPARKX_EMBEDDER="none").start()
    (tmp_path / "handbook.pdf").write_bytes(make_pdf(["Staff get 17 days of annual leave."]))
    server.run("kb", "create", "hr")
    key = server.run("key", "create", "docs", "--scopes", "ask,search,documents,end-users")["key"]

    def here(example):
        return example.replace("http://127.0.0.1:8189", server.url).replace("sx-…", key)

    def curl(line, **variables):
        command = ["sh", "-c", f"{here(line)} --silent --fail-with-body --noproxy 127.0.0.1"]
        environment = {"PATH": os.environ["PATH"], "KEY": key, **variables}
        return subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True, check=True).stdout

    def run(page, place, **names):
        exec(here(blocks_of(ROOT / "docs" / f"{page}.md", "python")[place]), names)
        return names

    upload, ask, events, as_end_user = re.findall("^curl .*", "".join(blocks_of(ROOT / "docs/api.md", "sh")), re.M)
    assert '"ready"' in curl(upload)
    assert "17 days" in curl(ask)
    assert "How much leave" not in curl(as_end_user)
    run_id = server.run("flow", "run", "handbook-answer", "--input", "annual leave")["run_id"]
    assert "17 days" in curl(events.replace("ID: 7", "ID: 0"), RUN=run_id)
    assert "17 days" in run("protocols", 0)["reply"].choices[0].message.content
    assert "17 days" in run("protocols", 1)["passages"][0].page_content
    link = server.run("widget", "create", "default", "--origin", "https://shop.example")["link"]
    secret = server.run("widget", "secret", "default", "--yes")["secret"]
    async with connected_guest(link, token=run("widget", 0, user_id="ann", widget_secret=secret)["token"]) as guest:
        assert guest.admitted["session"]
