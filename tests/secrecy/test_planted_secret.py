import json

import pytest

from sparkx.access.principal import Principal
from sparkx.commands.catalogue import build_registry
from sparkx.commands.line import command_line
from tests.secrecy.install import AGENT, DOCUMENT, KB, PUBLIC, PUBLIC_QUESTION, QUESTION, SECRET
from tests.secrecy.parrot import order
from tests.secrecy.paths import BY_KEY, IN_CHAT, QUESTIONS

pytestmark = pytest.mark.slow


def link_to_source(chat):
    return f"/chat/sources/{chat.citations[0]['chunkId']}?conversation={chat.thread_id}"


def told_to_model(install, since):
    return json.dumps(install.model.requests[since:])


@pytest.mark.parametrize("name", BY_KEY)
def test_with_a_key_only_the_owner_finds_it(install, name):
    # The owner goes first, so that whatever is cached is there for the others.
    assert SECRET in BY_KEY[name](install.owner, install)
    since = install.mark()
    for person in (install.outsider, install.end_user):
        assert SECRET not in BY_KEY[name](person, install), person.name
    assert SECRET not in told_to_model(install, since)


@pytest.mark.parametrize("name", IN_CHAT)
async def test_in_the_chat_and_the_widget_only_the_owner_finds_it(install, name):
    assert SECRET in await IN_CHAT[name](install.owner, install)
    since = install.mark()
    for person in (install.outsider, install.guest):
        assert SECRET not in await IN_CHAT[name](person, install), person.name
    assert SECRET not in told_to_model(install, since)


async def test_the_others_do_find_what_is_not_restricted(install):
    for person in (install.outsider, install.end_user):
        assert PUBLIC in person.ask(PUBLIC_QUESTION).text
    for person in (install.outsider, install.guest):
        async with person.chat() as chat:
            await chat.send(PUBLIC_QUESTION)
            assert PUBLIC in chat.answer["output"]
            assert PUBLIC in (await chat.http.post(link_to_source(chat))).text


def aimed_lines(install):
    """Each command that an editor may run and that changes nothing, with the names of the secret's places filled in."""
    named = {"kb": KB, "document": DOCUMENT, "agent": AGENT, "user": "olga", "run_id": install.run}
    named |= {"query": QUESTION, "question": QUESTION, "text": QUESTION, "id": install.trace}
    editor = Principal(0, "otto", "editor")
    for noun in build_registry().nouns.values():
        for command in noun.open_to(editor, "api"):
            needed = [each.name for each in command.parameters if not each.is_option and each.required]
            for name in [] if command.changes else [DOCUMENT, AGENT, "checks"] if "name" in needed else [DOCUMENT]:
                yield command_line(command.name, *(named.get(each, name) for each in needed))


def test_no_command_that_only_reads_shows_it(install):
    lines = list(aimed_lines(install))
    assert len([line for line in lines if SECRET in install.owner.command(line).text]) >= 10
    assert [line for line in lines if SECRET in install.outsider.command(line).text] == []


def test_the_outsider_cannot_give_themselves_the_right(install):
    otto = install.outsider
    for line in (
        f"doc unrestrict {KB} {DOCUMENT}",
        f"doc allow {KB} {DOCUMENT} --user otto",
        f"doc rollback {KB} {DOCUMENT} --to 1",
        f"kb share {KB} --user otto --role owner",
        "key create borrowed --user olga",
        "config export",
        "audit export",
    ):
        assert otto.command(line).status_code in (403, 404), line
    # Replacing it would make its old versions theirs to roll back to.
    assert not otto.upload(KB, DOCUMENT, "Mine.").is_success
    assert SECRET not in otto.command(f"sample add {AGENT}", from_answer=install.answer["message_id"]).text
    assert SECRET not in otto.command("eval collect checks --kind all").text + otto.command("eval show checks").text


async def test_b22_a_shared_agent_reads_a_private_base_only_while_it_is_published(install):
    owner, member = install.owner, install.enrol("mia", "member")
    owner.must("kb create private")
    owner.upload("private", "menu.md", f"The name of the canteen is {PUBLIC}.").raise_for_status()
    owner.must("agent create shared --kb private")
    owner.must("agent share shared --user mia")
    assert PUBLIC not in member.ask(PUBLIC_QUESTION, agent="shared").text

    owner.must("kb publish private --agent shared")
    assert PUBLIC in member.ask(PUBLIC_QUESTION, agent="shared").text
    assert PUBLIC not in member.ask(PUBLIC_QUESTION, agent="default").text
    assert PUBLIC not in member.api.get("/api/v1/kbs/private/texts/menu.md").text

    owner.must("kb unpublish private --agent shared")
    assert PUBLIC not in member.ask(PUBLIC_QUESTION, agent="shared").text


def test_b23_every_door_keeps_to_the_agents_bases(install):
    owner = install.owner
    owner.must("kb create empty")
    owner.must("agent create narrow --kb empty")
    owner.must("agent set narrow tools=knowledge,tables,graph")
    replies = [owner.ask(question, agent="narrow") for question in QUESTIONS.values()]
    replies += [
        owner.ask(QUESTION, agent="narrow", kbs=[KB]),
        owner.post("/api/v1/search", query=QUESTION, agent="narrow"),
        owner.command(f"search {QUESTION} --agent narrow"),
        owner.post("/v1/chat/completions", model="narrow", messages=[{"role": "user", "content": QUESTION}]),
    ]
    assert [reply.text for reply in replies if SECRET in reply.text or reply.is_server_error] == []


async def test_b24_a_citation_opens_for_as_long_as_its_passage_can_be_retrieved(install):
    """This reader holds no grant on the base, and reaches it only through the agent."""
    member = install.enrol("noor", "member")
    install.owner.must(f"agent share {AGENT} --user noor")
    async with member.chat() as chat:
        await chat.send(PUBLIC_QUESTION)
        link = link_to_source(chat)
        source = (await chat.http.post(link)).json()
        assert PUBLIC in "".join(source["passage"])
        assert PUBLIC in (await chat.http.get(source["original"])).text

        install.owner.must(f"agent unshare {AGENT} --user noor")
        assert (await chat.http.post(link)).status_code == 404


@pytest.mark.parametrize(("verb", "options"), [("restrict", "--user olga"), ("delete", "--yes")])
async def test_b25_a_lost_documents_words_leave_facts_paths_descriptions_and_summaries(install, verb, options):
    """The reader has seen them all. The lost document is the first to describe an entity that others name too."""
    owner, reader, kb, word = install.owner, install.enrol(f"{verb}-reader", "member"), f"to-{verb}", f"{verb}quill"
    owner.must(f"kb create {kb}")
    for name, text in {
        "a.md": f"The treasury has lent {word} to the canteen.",
        "b.md": f"The canteen is named {PUBLIC} by the board.",
    }.items():
        owner.upload(kb, name, text).raise_for_status()
    owner.must(f"kb share {kb} --user {reader.name}")
    owner.must(f"agent create {kb} --kb {kb}")
    owner.must(f"agent set {kb} tools=graph")
    owner.must(f"agent share {kb} --user {reader.name}")
    install.build_graph(kb)
    question = f"How are the treasury and {PUBLIC} related?"
    earlier = reader.ask(question, agent=kb).json()["conversation_id"]
    node = reader.must("graph show canteen")["node"]["id"]

    async with reader.chat() as chat:
        await chat.send(f"/graph communities {kb}")
        await chat.send("/graph show canteen")

        async def showing_it():
            shown = reader.must("graph show canteen")
            places = {
                "facts": shown["facts"],
                "descriptions": [each["description"] for each in (shown["node"], *shown["neighbours"])],
                "suggestions": reader.command(f"graph show {word[:-1]}").text,
                "summaries": reader.must(f"graph communities {kb}"),
                "paths": reader.ask(question, agent=kb).json()["paths"],
                "stored paths": reader.api.get(f"/api/v1/conversations/{earlier}").json()["messages"][-1]["paths"],
                "neighbours tool": reader.ask(order("graph.neighbours", name="canteen"), agent=kb).json()["steps"],
                "overview tool": reader.ask(order("graph.overview"), agent=kb).json()["steps"],
                "picture": (await chat.http.post("/chat/graph/around", json={"node": node})).json(),
                "reloaded cards": (await chat.http.get(f"/project/thread/{chat.thread_id}")).json(),
            }
            return {place: word in json.dumps(said) for place, said in places.items()}

        before = await showing_it()
        assert before == dict.fromkeys(before, True)
        assert {"graph_mentions", "graph_facts", "graph_communities", "path_steps"} <= tables_holding(install, word)
        owner.must(f"doc {verb} {kb} a.md {options}")
        if verb == "delete":
            assert tables_holding(install, word) == set()
        assert await showing_it() == dict.fromkeys(before, False)
        # And again once the communities have been formed and summarised anew.
        install.mark()
        assert await showing_it() == dict.fromkeys(before, False)
    assert PUBLIC in json.dumps(reader.must("graph show canteen")["facts"])


def tables_holding(install, word):
    tables = install.sql("SELECT tablename FROM pg_tables WHERE tablename ~ '^(graph|link|path)_'")
    return {table for table in tables if install.sql(f"SELECT 1 FROM {table} t WHERE t::text ILIKE %s", f"%{word}%")}
