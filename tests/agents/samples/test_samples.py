import pytest

from sparkx.core.errors import Forbidden, SparkXError

pytestmark = pytest.mark.slow

QUESTION = "How many days of annual leave do staff get?"
ADD = f'sample add default --question "{QUESTION}" --answer "Ten."'


async def listed(product, agent="default", **options):
    return (await product.run(f"sample list {agent}", **options)).data["samples"]


@pytest.fixture
async def office(product):
    await product.add("hr", {"leave.md": "Staff get 10 days of annual leave."})
    return product


async def test_a_hit_names_its_question_is_counted_and_can_be_passed_over(office):
    await office.run(ADD)
    hit = await office.ask("how many days of annual leave do employees get")
    assert (hit.route, hit.text, hit.usage.model_calls) == ("sample", "Ten.", 0)
    assert QUESTION in hit.notices[0].text.en
    searched = await office.ask(hit.replies[0].message, conversation_id=hit.conversation_id)
    assert (searched.route, searched.citations[0].document) == ("knowledge", "leave.md")
    assert await office.db.value("SELECT hits FROM samples") == 1
    await office.run("agent set default samples=off")
    assert (await office.ask(QUESTION)).route == "knowledge"


async def test_a_near_miss_is_answered_normally_with_the_sample_as_a_related_question(office):
    await office.run(ADD)
    twin = "How many days of sick leave do staff get?"
    miss = await office.ask(twin)
    assert (miss.route, [reply.message for reply in miss.replies]) == ("knowledge", [QUESTION])
    assert "sick" in (await office.run(f"sample test default {twin}")).data["matches"][0]["reason"]


async def test_rewordings_counter_examples_and_expiry(office):
    plural = "How many days of annual leave do employees get?"
    number = (await office.run(f'{ADD} --rewording "年假有几天" --counter-example "{plural}"')).data["id"]
    assert [(await office.ask(each)).route for each in ("年假有多少天？", plural)] == ["sample", "knowledge"]
    await office.run(f"sample set default {number} expires=2020-01-01")
    assert (await office.ask(QUESTION)).route == "knowledge"


async def test_a_singular_option_adds_and_a_plural_replaces(product):
    async def lists_after(line):
        data = (await product.run(line)).data
        return data["rewordings"], data["counter_examples"]

    assert await lists_after(f"{ADD} --rewording One --rewording Two --counter-example No") == (["One", "Two"], ["No"])
    change = f"sample set default {(await listed(product))[0]['id']}"
    assert await lists_after(f"{change} --rewording Three") == (["One", "Two", "Three"], ["No"])
    assert await lists_after(f'{change} rewordings=Four counter_examples="" --rewording No') == (["Four", "No"], [])


async def test_a_saved_answer_follows_its_document_and_the_right_to_read_it(office):
    for line in ("user create bob --role member", "user create eve --role member", "kb share hr --user bob"):
        await office.run(line)
    answer = await office.ask(QUESTION)
    number = (await office.run(f"sample add default --from-answer {answer.message_id}")).data["id"]
    hit = await office.ask(QUESTION, user="bob")
    assert (hit.route, hit.text, hit.citations[0].document) == ("sample", answer.text, "leave.md")
    outsider = await office.ask(QUESTION, user="eve")
    assert (outsider.status, outsider.replies) == ("no_evidence", ())
    with pytest.raises(Forbidden):
        await listed(office, user="bob")

    await office.add("hr", {"leave.md": "Staff get 12 days of annual leave."})
    assert "12 days" in (await office.ask(QUESTION)).text
    assert (await listed(office))[0]["status"] == "suspended"
    await office.run(f"sample resume default {number}")
    assert (await office.ask(QUESTION)).route == "sample"


async def test_an_export_holds_no_formula_and_imports_back_whole(product):
    await product.run(
        "sample import default", files={"faq.csv": '问题,答案\n食堂在哪里？,"=1+1, 三楼"\n'.encode("gbk")}
    )
    await product.run(f'{ADD} --rewording "Leave allowance?" --expires 2099-01-31')
    table = (await product.run("sample export default")).data["csv"]
    assert "'=1+1" in table
    await product.run("agent create copy")
    await product.run("sample import copy", files={"faq.csv": table})
    before, after = [[each | {"id": 0} for each in await listed(product, name)] for name in ("default", "copy")]
    assert before == after
    assert "=1+1, 三楼" in [each["answer"] for each in after]


@pytest.mark.parametrize(
    ("name", "content", "row"),
    [
        ("faq.csv", "question,answer\nWhere?,Here\nWhen?,\n", "3"),
        ("faq.jsonl", '{"question": "Where?", "answer": "Here"}\n{"question": \n', "2"),
    ],
)
async def test_a_bad_import_names_the_row_and_changes_nothing(product, name, content, row):
    with pytest.raises(SparkXError, match=f"(?i)(row|line) {row}"):
        await product.run("sample import default", files={name: content})
    assert await listed(product) == []


async def test_searching_instead_does_not_show_the_model_the_stored_answer(product_with_model, chat_server):
    await product_with_model.add("hr", {"leave.md": "Staff get 10 days of annual leave."})
    await product_with_model.run(ADD)
    hit = await product_with_model.ask(QUESTION)
    chat_server.reply("Staff get 10 days [1].")
    await product_with_model.ask(hit.replies[0].message, conversation_id=hit.conversation_id)
    assert "Ten." not in str(chat_server.requests)


async def test_an_answer_that_cites_nothing_is_not_saved_for_everyone(product_with_model, chat_server):
    await product_with_model.add("hr", {"leave.md": "Staff get 10 days of annual leave."})
    chat_server.reply("Do you mean this year or next?")
    answer = await product_with_model.ask(QUESTION)
    assert (answer.status, answer.citations) == ("answered", ())
    with pytest.raises(SparkXError, match="cites nothing"):
        await product_with_model.run(f"sample add default --from-answer {answer.message_id}")
