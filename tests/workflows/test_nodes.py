"""Every kind of node, on a real worker."""

import json

import pytest

from sparkx.core.events import Token
from sparkx.workflows.actions.http import without_keys
from tests.support.flows import answer, flow_of, node, nodes_of, publish, when
from tests.support.graph import plant

HANDBOOK = {"leave.md": "Staff get 10 days of annual leave.", "parking.md": "Parking permits cost 40 euros a month."}


async def test_branches_run_side_by_side_and_a_join_waits_for_those_taken_alone(product, service):
    cases = [{"name": "big", "when": when("{{ input }}", "above", "9.99")}]
    text = flow_of(
        ["left", "right", "size"],
        left=node("http", "join", url=f"{service.url}/left?held"),
        right=node("http", "join", url=f"{service.url}/right?held"),
        size=node("switch", cases=cases, branches={"big": "big", "else": "small"}),
        big=node("template", "join", text="big"),
        small=node("template", "further", text="small"),
        further=node("template", "join", text="{{ small.text }}er"),
        join=answer("{{ left.status }} {{ right.json.method }} {{ big.text }}{{ further.text }}"),
    )
    await publish(product, "both", text)
    run_id = (await product.run("flow run both --input 10", door="api")).data["run_id"]
    await product.until("SELECT count(*) = 2 FROM tool_calls WHERE status = 'running'")
    service.release.set()
    await product.until("SELECT status = 'finished' FROM runs")
    assert (await product.run(f"run show {run_id}")).data["output"] == "200 GET big"
    ran = (await product.run("flow run both --input 9.990 --wait", door="api")).data
    assert (ran["status"], ran["output"]) == ("finished", "200 GET smaller")
    await product.until("SELECT count(*) = 0 FROM checkpoints")


async def test_a_model_writes_from_a_search_as_the_reader_watches_and_its_sources_are_checked(product, chat_server):
    await product.add("hr", HANDBOOK)
    text = flow_of(
        "one",
        one=node("search", "two", query="parking permits", top_k=1),
        two=node("search", "write", top_k=1),
        write=node("llm", "say", prompt="{{ one.text }}\n{{ two.text }}\n{{ input }}", history=True),
        say=answer("{{ write.text }}"),
    )
    await publish(product, "rag", text)
    chat_server.reply(["Staff get 10 days of annual leave [2].", " Permits cost 90 euros a month [1]."], delay=0.6)
    events = [event async for event in await product.turn("How much annual leave?", agent="rag")]
    reply, tokens = events[-1], [event.text for event in events if isinstance(event, Token)]
    assert (len(tokens), reply.route, reply.usage.model_calls) == (2, "flow", 1)
    assert [(each.n, each.document) for each in reply.citations] == [(2, "leave.md")]
    assert reply.unsupported == ("Permits cost 90 euros a month.",)
    written = (await nodes_of(product, reply))["write"]
    assert (written["tokens"], written["milliseconds"] > 1000) == (132, True)
    assert "[2] leave.md" in written["input"]["prompt"]

    chat_server.reply("Yes.")
    await product.ask("Is annual leave paid?", agent="rag", conversation_id=reply.conversation_id)
    assert chat_server.requests[-1]["messages"][0]["content"] == "How much annual leave?"
    assert await product.db.value("SELECT count(*) FROM model_calls WHERE agent = 'rag'") == 2


async def test_fields_and_intents_come_from_a_model(product, chat_server):
    intents = [{"name": "refund", "description": "Money back"}, {"name": "praise"}]
    text = flow_of(
        "sort",
        sort=node("classifier", intents=intents, branches={"refund": "pick", "other": "shrug"}),
        pick=node("llm", "say", prompt="{{ input }}", fields={"amount": "In euros"}),
        say=answer("{{ sort.intent }} {{ pick.amount * 2 }}"),
        shrug=answer("?"),
    )
    await publish(product, "sorting", text)
    for reply in ('{"intent": "nonsense"}', '{"intent": "refund"}', '{"amount": "1.10"}', '{"intent": "praise"}'):
        chat_server.reply(reply)
    assert (await product.ask("It broke", agent="sorting")).text == "refund 2.20"
    assert (await product.ask("Lovely", agent="sorting")).status == "no_evidence"


async def test_the_graph_node_gives_a_paths_facts(product):
    facts = {"a.md": [("Orla", "leads", "Harbour")], "b.md": [("Harbour", "runs", "Ledger")]}
    await product.add("hr", {name: " ".join(stated[0]) + "." for name, stated in facts.items()})
    await plant(product.db, "hr", {"Orla": "person", "Harbour": "team", "Ledger": "system"}, facts)
    said = answer("{{ walk.facts | join(' ', 'label') }}\n\n{{ walk.quotes }}")
    await publish(product, "ties", flow_of("walk", walk=node("graph_search", "say", mode="local"), say=said))
    reply = await product.ask("How are Orla and Ledger related?", agent="ties")
    assert reply.text.startswith("leads runs")
    assert {each.document for each in reply.citations} == facts.keys()


async def test_loops_nest_and_a_sub_flow_can_ask_its_person_in_each_round(product):
    inner = flow_of("ask", ask=node("ask", "say", question="{{ input }}?"), say=answer("{{ input }}={{ ask.text }}"))
    await publish(product, "asker", inner)
    doubling = {"initial": "{{ each.item }}", "output": "{{ twice.value }}", "times": 4}
    text = flow_of(
        "each",
        each=node("for_each", "say", items="{{ input | split }}", output="{{ sub.text }}", branches={"each": "grow"}),
        grow=node("loop", "sub", **doubling, until=when("{{ grow.value }}", "above", "50"), branches={"each": "twice"}),
        twice=node("template", "grow", text="{{ grow.value * 2 }}"),
        sub=node("subflow", flow="asker", input="{{ grow.value }}/{{ grow.rounds }}/{{ grow.finished }}"),
        say=answer("{{ each.results | join(' ') }}"),
    )
    await publish(product, "nested", text)
    first = await product.ask("1 30", agent="nested")
    assert (first.status, first.text) == ("needs_input", "16/4/false?")
    for name in ("nested", "asker"):
        await publish(product, name, flow_of("say", say=answer("a later version")))
    second = await product.ask("a", agent="nested", conversation_id=first.conversation_id)
    assert (second.run_id, second.text) == (first.run_id, "60/1/true?")
    last = (await product.run(f"run resume {first.run_id} --input b --wait", door="api")).data
    assert (last["status"], last["output"]) == ("finished", "16/4/false=a 60/1/true=b")
    assert (await product.ask("1", agent="nested", conversation_id=first.conversation_id)).text == "a later version"


async def test_a_request_carries_values_as_data_and_a_key_that_is_kept_out_of_every_record(product, service):
    request = {
        "url": service.url + "/o/{{ input }}",
        "headers": {"X-Note": "{{ input }}"},
        "body": '{"n": "{{ input }}"}',
    }
    text = flow_of("send", send=node("http", "say", method="POST", **request), say=answer("{{ send.text }}"))
    await publish(product, "poster", text)
    await product.run(f"flow secret poster {service.url}", values={"key": "Bearer hunter2-token"})
    reply = await product.ask(nasty := '../a?b#"\nX-Evil: 1', agent="poster")
    [sent] = service.requests
    assert (sent.path, json.loads(sent.body)) == ("/o/..%2Fa%3Fb%23%22%0AX-Evil%3A%201", {"n": nasty})
    assert (sent.headers["authorization"], "x-evil" in sent.headers) == ("Bearer hunter2-token", False)
    assert sent.headers["idempotency-key"] == str(reply.steps[0].id)
    for table in ("flow_steps", "flow_secrets", "tool_calls", "messages", "run_events", "audit_log"):
        assert not await product.db.value(f"SELECT 1 FROM {table} t WHERE t::text LIKE '%hunter2%'")


@pytest.mark.parametrize("echo", ["Bearer a/b+c=", "a/b+c=", r"a\/b+c=", "a%2Fb%2Bc%3D"])
def test_a_key_that_a_server_repeats_is_hidden(echo):
    assert without_keys(f'"{echo}"', ["Bearer a/b+c="]) == '"***"'


async def test_a_failed_loop_withdraws_its_questions_and_a_dot_is_no_choice(product):
    text = flow_of(
        "each",
        each=node("for_each", items="{{ input | split }}", branches={"each": "read"}, on_error="pay"),
        read=node("template", "ask", text="{{ each.item * 1 }}"),
        ask=node("ask", question="{{ each.item }}?"),
        pay=node("ask", question="Pay?", choices=["Pay"], branches={"Pay": "yes", "other": "no"}),
        yes=answer("paid"),
        no=answer("not paid"),
    )
    await publish(product, "items", text)
    asked = await product.ask("1 x", agent="items")
    assert asked.text == "Pay?"
    assert (await product.ask("...", agent="items", conversation_id=asked.conversation_id)).text == "not paid"


async def test_an_error_branch_reads_the_status_of_a_refused_request(product, service):
    get = node("http", url=f"{service.url}/?fail=1&status=404", on_error="say")
    await publish(product, "orders", flow_of("get", get=get, say=answer("{{ get.status }}")))
    assert (await product.ask("A-1", agent="orders")).text == "404"


async def test_a_private_address_needs_the_operators_leave(new_product, service):
    product = await new_product(embedder="none")
    await publish(product, "near", flow_of("get", get=node("http", "say", url=service.url), say=answer("ok")))
    reply = await product.ask("go", agent="near")
    assert (reply.status, service.requests) == ("stopped", [])
    assert "get: 127.0.0.1 is a private address" in reply.notices[0].text.en


async def test_retries_a_timeout_and_an_error_branch(product, service):
    text = flow_of(
        "flaky",
        flaky=node("http", "slow", url=f"{service.url}/flaky?fail=2", retries=2),
        slow=node("http", "never", url=f"{service.url}/slow?held", timeout=1, on_error="say"),
        never=answer("never"),
        say=answer("{{ flaky.status }} {{ slow.error }}"),
    )
    await publish(product, "sturdy", text)
    reply = await product.ask("go", agent="sturdy")
    assert (reply.text, service.counts) == ("200 It took more than 1 seconds.", {"/flaky": 3, "/slow": 1})
    found = await nodes_of(product, reply)
    assert (found["flaky"]["failures"], found["slow"]["port"], "never" in found) == (2, "error", False)


async def test_a_write_that_may_have_taken_effect_is_retried_only_on_the_persons_word(product, service):
    send = node("http", "say", method="POST", url=f"{service.url}/pay?fail=1&status=504", retries=3)
    await publish(product, "payer", flow_of("send", send=send, say=answer("paid")))
    [step] = (await product.ask("go", agent="payer")).steps
    assert (step.status, len(service.requests)) == ("needs_checking", 1)
    assert (await product.decide(step, "retry")).text == "paid"
    assert {each.headers["idempotency-key"] for each in service.requests} == {str(step.id)}


async def test_code_runs_in_the_sandbox_on_inputs_that_are_data(product):
    code = "def main(words, n):\n    print('hi')\n    return {'longest': max(words, key=len), 'share': 1 / n}"
    inputs = {"words": "{{ input | split }}", "n": "{{ input | number }}"}
    text = flow_of(
        "run",
        run=node("code", "say", code=code, inputs=inputs, on_error="say"),
        say=answer("{{ run.result.longest }} {{ run.result.share }} {{ run.printed }}{{ run.error }}"),
    )
    await publish(product, "coder", text)
    assert (await product.ask("4 '''+exit()#", agent="coder")).text == "'''+exit()# 0.25 hi"
    assert "ZeroDivisionError" in (await product.ask("0", agent="coder")).text


async def test_a_tool_waits_for_approval_and_a_rejection_takes_the_error_branch(product, lab):
    await lab.add_to(product, "lab")
    write = node("tool", "say", tool="lab.write", arguments={"text": "{{ input }}", "seconds": "0"}, on_error="say")
    text = flow_of(
        "hello", hello=answer("Hello.", "write"), write=write, say=answer("{{ write.error | default('ok') }}")
    )
    await publish(product, "writer", text)
    [step] = (await product.ask("one", agent="writer")).steps
    assert (step.status, step.arguments, lab.writes) == ("waiting", {"text": "one", "seconds": 0}, [])
    assert (await product.decide(step, arguments={"text": "two"})).text == "Hello.\n\nok"
    [step] = (await product.ask("three", agent="writer")).steps
    assert "did not allow" in (await product.decide(step, "reject")).text
    assert len(lab.writes) == 1
    assert "two" in str(lab.writes)


async def test_an_agent_node_pauses_for_its_calls_and_spends_the_flows_budget(product, chat_server, lab):
    await lab.add_to(product, "lab")
    await product.add("hr", HANDBOOK)
    for line in ("agent create clerk", "agent set clerk tools=lab.write"):
        await product.run(line)
    nodes = {
        "first": node("search", "clerk", query="parking permits", top_k=1),
        "clerk": node("agent", "sum", agent="clerk"),
        "sum": node("llm", "say", prompt="{{ clerk.text }}"),
        "say": answer("{{ clerk.text }} {{ sum.text }}"),
    }
    await publish(product, "desk", flow_of("first", {"max_model_calls": 2}, **nodes))
    chat_server.call(("lab_write", {"text": "noted"}))
    waiting = await product.ask("Note how much annual leave staff get", agent="desk")
    assert (waiting.status, lab.writes) == ("needs_input", [])
    chat_server.reply("Staff get 10 days of annual leave [1].")
    cut = await product.decide(waiting.steps[0])
    assert ([each.code for each in cut.notices], len(lab.writes)) == (["budget_model_calls"], 1)

    chat_server.reply("Done.")
    resumed = (await product.run(f"run resume {cut.run_id} --wait", door="api")).data
    assert resumed["output"] == "Staff get 10 days of annual leave [2]. Done."
    assert [each["document"] for each in resumed["citations"]] == ["leave.md"]
    assert (len(lab.writes), await product.db.value("SELECT count(*) FROM model_calls WHERE agent = 'desk'")) == (1, 3)


async def test_the_examples_work_for_a_member_with_no_chat_model(new_product):
    product = await new_product()
    await product.add("hr", HANDBOOK | {"refunds.md": "To get a refund, send your invoice to the billing desk."})
    for line in ("user create mia --role member", "kb share hr --user mia"):
        await product.run(line)

    async def ask(flow, text, **fields):
        return await product.ask(text, "mia", agent=flow, **fields)

    quoted = await ask("handbook-answer", "How many days of annual leave do staff get?")
    assert ("10 days" in quoted.text, quoted.citations[0].document, quoted.unsupported) == (True, "leave.md", ())
    assert (await ask("handbook-answer", "火星上有几座火山？")).text == "文档中没有找到相关内容。"
    assert "billing desk" in (await ask("support-triage", "How can I get a refund?")).text
    asked = await ask("support-triage", "The app crashes when I log in.")
    assert "- A red box" in (await ask("support-triage", "A red box", conversation_id=asked.conversation_id)).text
    assert (await ask("expense-approval", "Taxi 500.00")).text == "Approved: 500.00"
    for unclear in ("Taxi", "Hotel, 2 nights, 1200", "Hotel 1.200,50"):
        assert "with its amount" in (await ask("expense-approval", unclear)).text
    for word, said in (("批准", "已批准：1200"), ("do not approve", "未批准：1200")):
        asked = await ask("expense-approval", "酒店住宿 1200 元")
        assert [each.label for each in asked.replies] == ["Approve 批准", "Reject 拒绝"]
        assert (await ask("expense-approval", word, conversation_id=asked.conversation_id)).text == said


@pytest.mark.slow
async def test_a_flow_runs_on_llama_cpp(new_product, llama_server):
    product = await new_product(embedder="none", llm_base_url=llama_server.base_url, llm_model=llama_server.model)
    pick = node("llm", "say", prompt="{{ input }}", fields={"city": "The city"}, temperature=0, max_tokens=40)
    await publish(product, "real", flow_of("pick", pick=pick, say=answer("{{ pick.city | upper }}")))
    reply = await product.ask("Maria lives in Lisbon.", agent="real")
    assert (reply.text, reply.usage.output_tokens > 0) == ("LISBON", True)
