import pytest

from sparkx.agents.intents.arguments import by_rules
from sparkx.agents.intents.choosing import chosen, named_in
from sparkx.agents.intents.tree import Argument, Intent

BOOKING = [
    Argument(name="city", description="城市"),
    Argument(name="day", type="date"),
    Argument(name="guests", type="number"),
    Argument(name="email", type="email"),
    Argument(name="room", choices=["suite", "junior suite"]),
]


@pytest.mark.parametrize(
    ("message", "values"),
    [
        ("A junior suite for 3 on 2027-01-05", {"room": "junior suite", "guests": "3", "day": "2027-01-05"}),
        ("city: Porto, mail a1@b.org", {"city": "Porto", "email": "a1@b.org"}),
        ("城市是杭州，３月５日２个人", {"city": "杭州", "day": "3月5日", "guests": "2"}),
        ("Either 2 or 3 of us, in a nice city", {}),
    ],
)
def test_rules_take_only_what_is_clear(message, values):
    assert by_rules(BOOKING, message) == values


@pytest.mark.parametrize(
    ("typed", "index"),
    [
        ("2", 1),
        ("第一个", 0),
        ("the second one", 1),
        ("请假", 0),
        ("报销吧", 1),
        ("人事", None),
        ("7", None),
        ("", None),
    ],
)
def test_a_choice_is_a_name_a_part_of_one_or_a_number(typed, index):
    assert chosen(typed, ["人事 › 请假", "人事 › 差旅报销"]) == index


@pytest.mark.parametrize(
    ("question", "name"),
    [("IT password", "IT/Accounts"), ("Is it my account?", None), ("hr accounts", "HR/Accounts"), ("HR or IT", None)],
)
def test_a_question_names_a_reading_by_what_sets_it_apart(question, name):
    named = named_in(question, [Intent(name="HR/Accounts"), Intent(name="IT/Accounts")])
    assert (named and named.name) == name
