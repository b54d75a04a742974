import pytest

from sparkx.agents import revisions

FILES = {
    "leave.md": "# Leave\n\nStaff get 10 days of annual leave. Unused days lapse in March.",
    "报销.md": "# 报销\n\n出差结束后十个工作日内提交发票，由部门主管审批。",
}
UNRELATED = "Who painted the ceiling of the Sistine Chapel?"


async def test_without_a_model_only_what_the_documents_cover_is_answered(product):
    await product.add("hr", FILES)
    for question in (
        "How much annual leave do I get?",
        "员工每年有几天假期？",
        "发票什么时候提交",
        "报销",
        "How much leave?",
    ):
        assert (await product.ask(question)).status == "answered", question
    for question in (UNRELATED, "What is the VPN password?", "食堂几点开门？", "珠穆朗玛峰有多高"):
        reply = await product.ask(question)
        assert (reply.status, reply.citations) == ("no_evidence", ()), question
        assert [notice.code for notice in reply.notices] == ["nearest"]
    assert "leave.md" in reply.notices[0].text.en
    await revisions.change(product.db, "default", {"evidence": "off"})
    assert (await product.ask(UNRELATED)).status == "answered"


@pytest.fixture
async def writer(product_with_model):
    await product_with_model.add("hr", FILES)
    return product_with_model


async def test_a_hopeless_question_costs_no_call_and_a_doubtful_one_goes_to_the_model(writer, chat_server):
    refused = await writer.ask(UNRELATED)
    assert (refused.status, refused.usage.model_calls) == ("no_evidence", 0)
    chat_server.reply("The sources do not say who approves leave.")
    declined = await writer.ask("Who approves sick leave?")
    assert (declined.status, declined.usage.model_calls) == ("no_evidence", 1)
    assert [notice.code for notice in declined.notices] == ["nearest"]


async def test_a_fixed_text_replaces_both_kinds_of_refusal(writer, chat_server):
    await revisions.change(writer.db, "default", {"fallback": "text", "fallback_text": "Call extension 12."})
    chat_server.reply("The sources do not say who approves leave.")
    for question in (UNRELATED, "Who approves sick leave?"):
        reply = await writer.ask(question)
        assert (reply.text, reply.status) == ("Call extension 12.", "no_evidence")


async def test_the_models_own_knowledge_is_marked_and_cites_nothing(writer, chat_server):
    await revisions.change(writer.db, "default", {"fallback": "model"})
    chat_server.reply("Michelangelo did [1].")
    reply = await writer.ask(UNRELATED)
    assert reply.text.startswith("**Not from your documents.**")
    assert reply.text.endswith("Michelangelo did.")
    assert (reply.status, reply.citations) == ("no_evidence", ())
    assert "annual leave" not in str(chat_server.requests[-1])


async def test_a_passage_in_another_language_counts_behind_an_unrelated_first_hit(product_with_model, chat_server):
    files = {"leave.md": FILES["leave.md"], "账期.md": "# 账期\n\n应收账款的周转天数每年有多少天，由财务部统计。"}
    await product_with_model.add("hr", files)
    chat_server.reply("每年有 10 天年假 [1]。")
    assert (await product_with_model.ask("年假有多少天？")).usage.model_calls == 1
