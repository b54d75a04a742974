from sparkx.agents.settings import AgentSettings
from sparkx.agents.turn import Trial

UNGATED = AgentSettings(evidence="off")


async def test_the_sentence_that_answers_beats_those_that_only_name_the_subject(product):
    text = "# 青岚号渡轮\n\n青岚号渡轮是一艘客船。青岚号渡轮漆成白色。青岚号渡轮属于港务局。载客量为三百人。"
    await product.add("port", {"ferry.md": text})
    reply = await product.ask("青岚号渡轮能载多少客人？", trial=Trial(UNGATED))
    assert reply.citations[0].quote == "载客量为三百人。"


async def test_a_heading_or_a_stray_word_is_not_quoted(product):
    files = {"a.md": "# Parking permits", "b.txt": "Parking", "c.md": "Parking permits are issued at the front desk."}
    await product.add("office", files)
    reply = await product.ask("parking permits", trial=Trial(UNGATED))
    assert reply.text == "Quoted from your documents:\n\n> Parking permits are issued at the front desk. [1]"


async def test_a_row_far_down_a_table_in_another_language_is_found(product):
    items = "货币资金 应收票据 应收账款 预付款项 存货 固定资产 在建工程 无形资产 商誉 短期借款 应付票据 应付账款"
    items += " 预收款项 应交税费 应付利息 长期借款 应付债券 资本公积 盈余公积 员工人数"
    rows = [f"| {item} | {100 + n} |" for n, item in enumerate(items.split())]
    await product.add("filings", {"报表.md": "\n".join(["| 项目 | 期末 |", "|-|-|", *rows])})
    reply = await product.ask("How many employees are there?", trial=Trial(UNGATED))
    assert reply.citations[0].quote == "| 员工人数 | 119 |"
