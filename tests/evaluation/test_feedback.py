from uuid import uuid4

import pytest

from sparkx.conversations import feedback, store
from sparkx.evaluation.topics import topics_of

pytestmark = pytest.mark.slow

QUESTIONS = [
    "How do I reset my VPN password?",
    "食堂几点开门？",
    "Is there parking for visitors?",
    "The VPN password expired, what now?",
    "食堂周末开门吗？",
    "Where is the parking garage for visitors?",
    "Who painted the lobby mural?",
]


async def dislike(product, question, user="admin", comment="", **fields):
    answer = await product.ask(question, user, **fields)
    await feedback.give(product.db, await product.principal(user), answer.message_id, liked=False, comment=comment)
    return answer


async def listed(product, user="admin", options=""):
    topics = (await product.run(f"feedback {options}", user=user)).data["topics"]
    return {question["question"]: question for topic in topics for question in topic["questions"]}


@pytest.mark.parametrize("by_meaning", [True, False])
async def test_questions_are_grouped_and_named_by_their_telling_words(embedder, by_meaning):
    topics = await topics_of(QUESTIONS, embedder if by_meaning else None)
    assert [topic.members for topic in topics] == [[0, 3], [1, 4], [2, 5], [6]]
    assert [set(topic.words) for topic in topics[:3]] == [
        {"VPN", "password"},
        {"食堂", "开门"},
        {"parking", "visitors"},
    ]


async def test_feedback_counts_misses_in_its_period_and_makes_a_set(hr):
    leave, regatta = "How many days of annual leave?", "Who won the zeppelin regatta?"
    disliked = await dislike(hr, leave, comment="Out of date")
    for question in (regatta, regatta, "What may a hotel cost?"):
        await hr.ask(question)
    found = await listed(hr)
    assert found == {
        regatta: {"question": regatta, "count": 2, "disliked": 0, "unanswered": 2, "comments": []},
        leave: {"question": leave, "count": 1, "disliked": 1, "unanswered": 0, "comments": ["Out of date"]},
    }
    form = await hr.run((await hr.run("feedback")).tables[0].rows[0].buttons[1].line)
    assert {field.name: field.value for field in form.fields}["question"] == regatta
    await hr.db.execute("UPDATE messages SET created_at = now() - interval '9 days'")
    assert list(await listed(hr, options="--days 7")) == [leave]

    assert [(await hr.run(f"eval collect bad --kind {k}")).data["added"] for k in ("disliked", "all", "all")] == [
        1,
        1,
        0,
    ]
    await store.delete(hr.db, await hr.principal(), disliked.conversation_id)
    assert [row["question"] for row in (await hr.run("eval show bad")).data["rows"]] == [regatta]


async def test_an_editor_is_shown_only_questions_that_touched_nothing_hidden_from_them(hr):
    await hr.add("board", {"plan.md": "The merger with Acme closes in May."})
    for line in (
        "user create eve --role editor",
        "user create max --role member",
        "kb share hr --user max --role reader",
    ):
        await hr.run(line)
    await hr.run("kb share hr --user eve --role editor")
    await hr.run("doc restrict hr leave.md --user max")
    await dislike(hr, "What may a hotel cost?", "max")
    await dislike(hr, "How many days of annual leave?", "max")
    await dislike(hr, "When does the merger with Acme close?")
    await hr.run("doc attach", user="max", files={"mine.md": "My salary is 90."}, conversation_id=(private := uuid4()))
    await dislike(hr, "What is my salary?", "max", conversation_id=private)

    assert len(await listed(hr)) == 3
    assert list(await listed(hr, "eve")) == ["What may a hotel cost?"]
    await hr.run("eval collect bad --kb hr")
    assert [row["question"] for row in (await hr.run("eval show bad", user="eve")).data["rows"]] == [
        "What may a hotel cost?"
    ]
    await hr.run("kb share hr --user eve --role reader")
    assert await listed(hr, "eve") == {}
