"""Lists, paths and the graph's tools, as a person meets them in a conversation."""

import re

import pytest

from sparkx.access.scope import load_scope
from sparkx.core.tracing import Trace
from sparkx.graph.communities.storing import regroup
from sparkx.retrieval.search import search
from sparkx.retrieval.settings import RetrievalSettings
from tests.graph import company
from tests.support.graph import plant

SYSTEMS = company.GRAPH["entities"]["system"]


async def found(product, question, user="admin", **settings):
    scope, trace = await load_scope(product.db, await product.principal(user)), Trace()
    result = await search(product.db, product.services.models, scope, question, RetrievalSettings(**settings), trace)
    return result, [span.name for span in trace.spans]


def prompted(chat_server):
    return chat_server.requests[-1]["messages"][-1]["content"]


async def test_lists_and_paths_are_quoted_whole_under_the_readers_rights(product):
    await company.load(product)
    listed = await product.ask("有哪些系统？")
    assert (listed.status, [name for name in SYSTEMS if name not in listed.text]) == ("answered", [])
    assert len(listed.citations) > 5

    asked = "沈若岚和贺临川之间有什么联系？"
    related = await product.ask(asked)
    assert [each.document for each in related.citations] == ["转岗公告.md", "导师结对名单.md", "转正公告.md"]
    result, _ = await found(product, "“沈若岚”和“贺临川”有什么关系")
    assert [edge.label for edge in result.needed[0].path] == ["汇报给", "指导", "汇报给"]
    assert all(hit.path for hit in (await found(product, asked))[0].hits[:3])

    # A type or a name alone is no reason to answer.
    for unanswerable in ("哪些系统支持量子加密通信？", "金桥的吉祥物叫什么名字？"):
        assert not (await found(product, unanswerable))[0].needed

    await product.run("user create ann --role member")
    await product.run("kb share company --user ann --role reader")
    await product.run("doc restrict company 导师结对名单.md --user admin")
    assert not [
        edge for hit in (await found(product, asked, "ann"))[0].needed for edge in hit.path if edge.label == "指导"
    ]
    assert "指导" not in (await product.ask(asked, "ann")).text

    await regroup(product.db, await product.db.value("SELECT id FROM knowledge_bases WHERE name = 'company'"))
    survey = "这些资料主要涉及哪些主题？"
    needs = {
        mode: [bool((await found(product, each, graph=mode))[0].needed) for each in (asked, survey)]
        for mode in ("off", "local", "global", "hybrid")
    }
    assert needs == {"off": [False] * 2, "local": [True, False], "global": [False, True], "hybrid": [True] * 2}


@pytest.fixture
async def keyword_product(new_product, chat_server):
    model = {"llm_base_url": chat_server.base_url, "llm_model": chat_server.model, "llm_api_key": chat_server.api_key}
    return await new_product(embedder="none", **model)


async def test_a_long_list_reaches_the_model_whole_or_says_that_it_did_not(keyword_product, chat_server, monkeypatch):
    product, names = keyword_product, [f"Falcon{n:02}" for n in range(25)]
    filler = "Nothing of note happened during the long and quiet quarter under review. " * 8
    await product.add("it", {f"{n}.md": f"{filler}Ops runs {name}. {filler}" for n, name in enumerate(names)})

    async def refused(*_):
        pytest.fail("a base with no graph was asked for entities")

    with monkeypatch.context() as patch:
        patch.setattr("sparkx.graph.reading.named", refused)
        assert "graph" not in (await found(product, "List every system"))[1]
    facts = {f"{n}.md": [("Ops", "runs", name)] for n, name in enumerate(names)}
    await plant(product.db, "it", dict.fromkeys(names, "system") | {"Ops": "team"}, facts)

    def cite_the_last(call):
        call.stream([f"Ops runs {re.findall('Falcon..', prompted(chat_server))[-1]} [25]."], 0, True)

    await product.run("agent set default evidence=strict")
    for question in ("List every system", "Which services does Ops run?"):
        chat_server.steps.append(cite_the_last)
        reply = await product.ask(question)
        assert set(re.findall(r"Falcon\d+", prompted(chat_server))) == set(names)
        assert (reply.status, len(reply.citations), list(reply.notices)) == ("answered", 1, [])

    monkeypatch.setattr("sparkx.agents.prompts._MOST_EVIDENCE_TOKENS", 200)
    chat_server.reply("Ops runs Falcon00 [1].")
    assert "graph_incomplete" in [each.code for each in (await product.ask("List every system")).notices]


async def test_an_agent_walks_the_graph_and_cites_what_it_finds(keyword_product, chat_server):
    product = keyword_product
    await company.load(product)
    await regroup(product.db, await product.db.value("SELECT id FROM knowledge_bases WHERE name = 'company'"))
    await product.run("agent set default tools=graph")
    chat_server.call(
        ("graph_path", {"start": "观星台", "end": "金桥"}),
        ("graph_list", {"type": "systems"}),
        ("graph_list", {"type": "系统", "of": "安全组"}),
        ("graph_neighbours", {"name": "keystone"}),
        ("graph_overview", {}),
        ("graph_list", {"type": "starship"}),
        ("graph_neighbours", {"name": "nobody'; --"}),
    )
    chat_server.reply("观星台依赖深潭中的汇总表 [1]。")
    reply = await product.ask("Zxqv?")
    path, every, narrowed, neighbours, overview, no_type, no_name = chat_server.results
    assert re.findall(r"\[\d+\] (\w+)\.md", path) == ["观星台", "深潭", "算盘"]
    assert all(name in every for name in SYSTEMS)
    assert re.findall(r"\[\d+\] (\w+)\.md", narrowed) in (["玄武", "门神"], ["门神", "玄武"])
    assert "密钥管理细则" in neighbours
    assert overview.count("<source>") > 3
    assert ("person, policy, system, team" in no_type, "no single entity" in no_name) == (True, True)
    assert (reply.status, len(reply.citations)) == ("answered", 1)


async def test_a_long_chinese_title_is_known_in_a_question(new_product):
    product, title = (
        await new_product(embedder="none"),
        "关于进一步加强集团境外分支机构数据安全与个人信息保护工作的通知",
    )
    await product.add("kb", {"a.md": f"法务部起草了《{title}》。"})
    await plant(product.db, "kb", {title: "policy", "法务部": "team"}, {"a.md": [("法务部", "起草", title)]})
    result, _ = await found(product, f"哪个部门起草了《{title}》？")
    assert [edge.source for hit in result.needed for edge in hit.path] == ["法务部"]
