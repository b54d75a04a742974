import pytest

from sparkx.agents.checking import check
from sparkx.agents.history import stored_answers
from sparkx.agents.sentences import sentences_in
from sparkx.chat.markdown import with_flags
from sparkx.core.events import Token
from sparkx.knowledge.sources import Source

LEAVE = "Staff get 10 days of annual leave. Sick leave is paid for 5 days. Requests go to Maria Keller."
PETS = "Dogs are welcome in the office on Fridays. Cats stay at home."
SALES = "| Region | Revenue (millions) |\n|-|-|\n| East | 1.2 |\n| West | 3.4 |"
TRAVEL = "出差住宿费每晚不得超过五百元。报销须在返回后两周内提交。"
QUESTION = "How much leave do staff get?"


def source(number, text):
    fields = {"is_hint": False, "origin": "", "kb": "hr", "title": "", "headings": [], "places": (), "blob": ""}
    fields |= {"format": "md", "page_count": None, "is_current": True, "is_enabled": True, "document": "notes.md"}
    return Source(chunk_id=number, parent_id=number, document_id=number, text=text, passage=text, **fields)


async def checked(answer, question=QUESTION, embedder=None, passages=(LEAVE, PETS, SALES), **options):
    sources = [source(number, text) for number, text in enumerate(passages)]
    sentences = sentences_in(sources, {each.parent_id: each.parent_id for each in sources})
    return await check(answer, sentences, question, embedder, **options)


@pytest.mark.parametrize(
    ("written", "corrected"),
    [
        ("Staff get ten days of leave [1].", None),
        ("Staff get 10 days. [1] Dogs are welcome on Fridays. [2]", None),
        ("Staff get 10 days of leave [1] and dogs are welcome on Fridays [2].", None),
        ("The East had revenue of 1,200,000 [3].", None),
        ("Staff get 10 days of leave [2].", "Staff get 10 days of leave [1]."),
        ("Staff get 10 days of leave [2][1].", "Staff get 10 days of leave [1]."),
        ("- Cats stay at home.\n- **Sick leave**: 5 days", "- Cats stay at home [2].\n- **Sick leave**: 5 days [1]"),
        ("| Kind | Days |\n|-|-|\n| Sick leave | 5 |", "| Kind | Days |\n|-|-|\n| Sick leave | 5 [1] |"),
        (
            "Sick leave is paid for 5 days, and the West had revenue of 3.4 million.",
            "Sick leave is paid for 5 days, and the West had revenue of 3.4 million [1][3].",
        ),
        ("The sources do not mention parrots, but cats stay at home [2].", None),
    ],
)
async def test_markers_are_kept_moved_dropped_and_added(written, corrected):
    result = await checked(written)
    assert (result.text, result.unsupported, result.declined) == (corrected or written, (), False)


@pytest.mark.parametrize(
    "claim",
    [
        "Staff get 12 days of annual leave",
        "Staff get 5 days of annual leave",
        "Staff get 10 weeks of annual leave",
        "The East had revenue of 3.4 million",
        "Requests go to Peter Brandt",
        "Dogs are not welcome in the office on Fridays",
        "The canteen serves free lobster",
    ],
)
async def test_an_unsupported_claim_loses_its_marker_and_is_named(claim, embedder):
    result = await checked(f"Cats stay at home [2]. {claim} [1].", embedder=embedder)
    assert result.text == f"Cats stay at home [2]. {claim}."
    assert (result.unsupported, result.checked) == ((f"{claim}.",), 2)
    assert [(each.n, each.quote) for each in result.citations] == [(2, "Cats stay at home.")]


async def test_sentences_that_claim_nothing_are_left_alone():
    answer = (
        "## Rules in 2031\n\nHere are the 4 points that matter:\n\n```python\nfee = rates[1] * 99\n```\n\n"
        "Would you like the figures for 2030? Let me know if anything remains unclear."
    )
    result = await checked(answer)
    assert (result.text, result.unsupported, result.checked) == (answer, (), 0)


async def test_a_figure_from_the_question_may_be_repeated_but_not_passed_off_as_the_answer():
    reasoned = await checked("After 7 years you get 10 days of annual leave [1].", "What leave do I get after 7 years?")
    echoed = await checked("Staff get 15 days of annual leave [1].", "Do staff get 15 days of annual leave?")
    assert (len(reasoned.unsupported), len(echoed.unsupported)) == (0, 1)


@pytest.mark.parametrize(
    ("question", "claim", "ours", "theirs"),
    [
        ("What was the revenue of Norvik?", "The revenue of Norvik was {}", "Norvik", "Haldane"),
        ("东北电气的营业收入是多少？", "东北电气的本期营业收入为{}", "东北电气发展股份有限公司", "青岚渡轮"),
    ],
)
async def test_a_figure_from_the_report_of_another_firm_is_flagged(question, claim, ours, theirs):
    row = "Revenue" if ours.isascii() else "本期营业收入"
    reports = [
        f"{firm}\n\n| 项目 | Q1 |\n|-|-|\n| {row} | {sum_} |" for firm, sum_ in ((ours, "4,755"), (theirs, "9,120"))
    ]

    async def flags(figure, n, passages):
        return len((await checked(f"{claim.format(figure)} [{n}].", question, passages=passages)).unsupported)

    assert (await flags("4,755", 1, reports), await flags("9,120", 2, reports)) == (0, 1)
    # A passage need not repeat the name, so long as no source with the name says otherwise.
    assert await flags("9,120", 2, [f"{ours}\n\n{PETS}", reports[1].removeprefix(theirs)]) == 0


async def test_the_quote_covers_every_claim_on_its_source():
    result = await checked("Sick leave is paid for 5 days [1]. Annual leave is 10 days [1].")
    assert result.citations[0].quote == "Staff get 10 days of annual leave. Sick leave is paid for 5 days."


async def test_across_languages_meaning_and_figures_decide(embedder):
    async def verdict(answer, embedder=embedder):
        result = await checked(answer, "What are the travel rules?", embedder, (PETS, TRAVEL))
        return [each.quote for each in result.citations], len(result.unsupported)

    hotel = "出差住宿费每晚不得超过五百元。"
    assert await verdict("Hotels on a business trip may cost up to 500 yuan a night [1].") == ([hotel], 0)
    assert await verdict("Hotels on a business trip may cost up to 600 yuan a night [2].") == ([], 1)
    assert await verdict("The canteen serves free lobster [2].") == ([], 1)
    assert await verdict("周五可以带狗来办公室[2]。") == (["Dogs are welcome in the office on Fridays."], 0)
    assert await verdict("Hotels may cost up to 500 yuan a night [2].", None) == ([hotel], 0)


async def test_a_rewording_is_recognised_by_its_meaning(embedder):
    result = await checked("You can bring your puppy to work every Friday [2].", "What about pets?", embedder)
    assert ([each.n for each in result.citations], result.unsupported) == ([2], ())


@pytest.mark.parametrize(
    "refusal",
    [
        "The sources do not cover this.",
        "I'm sorry, the provided documents don't mention parrots [1]. Please contact your manager.",
        "There is no information about parrots in the sources.",
        "I don't know.",
        "抱歉，提供的资料中没有提到鹦鹉[2]。建议您咨询人事部门。",
        "根据现有资料，无法回答这个问题。",
    ],
)
async def test_a_refusal_has_no_citation_and_no_mark(refusal):
    result = await checked(refusal)
    assert (result.declined, result.citations, result.unsupported, "[" in result.text) == (True, (), (), False)


async def test_a_negative_fact_is_no_refusal():
    result = await checked("The policy does not cover dental care [1].", passages=["Dental care is not covered."])
    assert (result.declined, len(result.citations)) == (False, 1)


async def test_what_a_picture_or_the_conversation_gave_is_not_marked():
    said = "The blue van has 6 seats."
    assert (await checked(said)).unsupported == (said,)
    assert (await checked(said, has_other_sources=True)).unsupported == ()
    assert (await checked(said, earlier=["Our blue van has six seats"])).unsupported == ()


def test_a_flag_follows_its_own_sentence_and_stays_inside_a_table():
    text = "On Mondays It rains. It rains [1]. | a | 7 |"
    assert with_flags(text, ["| a | 7 |"], "!") == "On Mondays It rains. It rains [1]. | a | 7 `!`  |"
    assert with_flags("At ten 5 left. 5 left.", ["5 left."], "!") == "At ten 5 left. 5 left. `!` "


async def test_a_turn_streams_at_once_then_corrects_stores_and_reports(product_with_model, chat_server):
    product = product_with_model
    await product.add("hr", {"leave.md": LEAVE, "pets.md": PETS})
    written = "Staff get ten days of annual leave [2]. Sick leave is paid for 8 days [1]."
    chat_server.reply(written)
    events = [event async for event in await product.turn(QUESTION)]
    reply = events[-1]
    assert "".join(each.text for each in events if isinstance(each, Token)) == written
    assert reply.text == "Staff get ten days of annual leave [1]. Sick leave is paid for 8 days."
    assert [(each.document, each.quote) for each in reply.citations] == [("leave.md", LEAVE[:34])]
    data = reply.as_data("zh")
    assert data["unsupported"] == ["Sick leave is paid for 8 days."]
    assert data["notices"][0]["message"].endswith("请核实：“Sick leave is paid for 8 days.”")
    stored = await stored_answers(product.db, await product.principal(), reply.conversation_id)
    assert (stored[reply.message_id].answer, reply.usage.model_calls) == (reply, 1)

    chat_server.reply("The sources do not say whether leave carries over [1].")
    declined = await product.ask("Does annual leave carry over?")
    assert (declined.status, declined.citations) == ("no_evidence", ())
    assert [notice.code for notice in declined.notices] == ["nearest"]


@pytest.mark.parametrize(
    ("claim", "holds"),
    [
        ("| Tier 2 | $160 | $45 |", True),
        ("| Tier 2 | $220 | $45 |", False),
        ("Tier 2 has a hotel limit of $220.", False),
        ("Tier 1 has a hotel limit of $160.", False),
        ("The hotel limit is $220 in Tier 1 and $160 in Tier 2.", True),
    ],
)
async def test_a_figure_must_come_from_the_numbered_row_that_is_named(claim, holds):
    limits = "| City | Hotel limit | Meals |\n|-|-|-|\n| Tier 1 | $220 | $60 |\n| Tier 2 | $160 | $45 |"
    result = await checked(claim, "What are the hotel limits?", passages=[limits])
    assert result.unsupported == (() if holds else (claim,))
