from sparkx.agents.settings import AgentSettings
from sparkx.agents.turn import Trial

UNGATED = AgentSettings(evidence="off")


async def test_the_sentence_that_answers_beats_those_that_only_name_the_subject(product):
    text = "# 青岚号渡轮\n\n青岚号渡轮是一艘客船。青岚号渡轮漆成白色。青岚号渡轮属于港务局。载客量为三百人。"
    await product.add("port", {"ferry.md": text})
    reply = await product.ask("青岚号渡轮能载多少客人？", trial=Trial(UNGATED))
    assert reply.citations[0].quote == "载客量为三百人。"


async def test_a_synonym_passes_the_gate_and_picks_the_sentence(new_product):
    product = await new_product(embedder="none")
    answers = {"How much PTO?": "Annual leave is twelve days.", "胸卡丢了怎么办？": "工牌遗失后到前台补办。"}
    others = "The office opens at nine. Lunch is free. Visitors sign in. 食堂七点开门。停车场在地下。"
    files = {f"{n}.txt": f"Room {n} seats six people." for n in range(9)}
    await product.add("hr", files | {"rules.txt": " ".join([others, *answers.values()])})
    assert (await product.ask("How much PTO?")).status == "no_evidence"
    await product.run("kb add-synonyms hr PTO, annual leave --wait")
    await product.run("kb add-synonyms hr 胸卡, 工牌 --wait")
    assert {question: (await product.ask(question)).citations[0].quote for question in answers} == answers


async def test_only_a_small_table_is_quoted_whole(product):
    def table(head, cities):
        rows = (
            f"| {city} | {'Rooms must be booked through the travel desk. ' * 4} | 4{n}0 |"
            for n, city in enumerate(cities)
        )
        return "\n".join([f"| {head} | Note | Limit |", "|-|-|-|", *rows])

    cities = ["Oslo", "Lima", "Cairo", "Perth", "Quito", "Hanoi", "Accra", "Porto", "Dakar", "Osaka"]
    await product.add("travel", {"hotels.md": table("City", cities), "camps.md": table("Camp", ["Birch", "Cedar"])})
    assert [city for city in cities if city in (await product.ask("Lima", trial=Trial(UNGATED))).text] == ["Lima"]
    assert "Birch" in (await product.ask("Cedar", trial=Trial(UNGATED))).text


async def test_a_row_too_wide_for_a_table_is_quoted_whole(product):
    goods = [
        f"Sales of {each}"
        for each in ["pumps", "valves", "hoses", "filters", "gauges", "motors", "belts", "seals", "fans", "drums"]
    ]
    columns = [f"{each} in {half}" for each in goods for half in ("H1", "H2")]
    rows = [[region, *(f"{n}{m:02},500" for m in range(20))] for n, region in enumerate(["Tasmania", "Bavaria"], 1)]
    await product.add("sales", {"sales.csv": "\n".join(map(";".join, [["Region", *columns], *rows]))})
    reply = await product.ask("What were Bavaria's sales of valves?", trial=Trial(UNGATED))
    assert "> Region: Bavaria\n> Sales of pumps in H1: 200,500" in reply.text
    assert "Sales of valves in H2: 203,500" in reply.text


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
