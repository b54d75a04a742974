import pytest

from sparkx.agents.followups import leans_on_history, questions_in
from sparkx.agents.smalltalk import small_talk_reply


@pytest.mark.parametrize(
    ("reply", "messages"),
    [
        (
            "Hello",
            ["hi", "Hello there!", "ＨＩ", "good morning 🙂", "你好", "您好！在吗？", "早上好呀", "hey, how are you?"],
        ),
        ("You're welcome", ["thanks", "OK, thank you so much.", "谢谢", "好的，谢谢你！", "非常感谢您的帮助", "謝謝"]),
        ("Goodbye", ["bye", "Thanks, see you later", "再见", "好的 拜拜~", "That’s all for now"]),
    ],
)
def test_a_message_that_is_only_small_talk(reply, messages):
    for message in messages:
        assert small_talk_reply(message).en.startswith(reply), message


@pytest.mark.parametrize(
    "message",
    [
        *(
            "你好，年假怎么算",
            "报销",
            "hiring policy",
            "实时汇率怎么入账",
            "history",
            "Hi, who approves leave?",
            "type",
        ),
        *("thanksgiving", "bye-laws", "早退", "感谢信", "谢总", "morning shift", "ok", "好", "?", "hi 2024", "all"),
    ],
)
def test_anything_more_is_a_question(message):
    assert small_talk_reply(message) is None


def test_follow_ups_are_told_from_questions_that_stand_alone():
    for message in ("And for managers?", "When does it lapse?", "Why?", "那病假呢？", "它什么时候过期", "多少天"):
        assert leans_on_history(message), message
    for message in (
        "How many days of leave do staff get this year?",
        "Is there a dress code for visitors?",
        "出差应该在几天内报销",
    ):
        assert not leans_on_history(message), message


@pytest.mark.parametrize(
    ("message", "questions"),
    [
        ("How long is leave? Who approves travel?", ["How long is leave?", "Who approves travel?"]),
        ("What is the budget, and who owns the lab?", ["What is the budget", "who owns the lab?"]),
        ("年假有几天？另外，报销找谁审批？", ["年假有几天？", "报销找谁审批？"]),
        ("年假有几天，报销找谁", ["年假有几天", "报销找谁"]),
        *(
            (each, [each])
            for each in ("你好，年假怎么算", "If I am ill, what do I do?", "Who are Tom and Ann?", "What? Why?")
        ),
    ],
)
def test_several_questions_are_split(message, questions):
    assert questions_in(message) == questions
