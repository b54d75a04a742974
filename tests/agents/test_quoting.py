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
