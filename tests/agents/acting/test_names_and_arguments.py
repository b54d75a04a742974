import random
import re

import pytest

from sparkx.agents.acting.naming import model_names
from sparkx.core.errors import InvalidInput
from sparkx.runs.decisions import arguments_from
from sparkx.tools.arguments import check, fitted
from sparkx.tools.tool import Tool


def test_every_name_is_valid_for_a_provider_and_none_is_shared():
    chance = random.Random(7)

    def part():
        return "".join(chance.choices("ab_-1 订单é/", k=chance.choice([1, 2, 3, 80])))

    names = {f"{part()}.{part()}" for _ in range(3000)} | {"a.b_c", "a_b.c", "desk.look_up"}
    given = model_names(names)
    assert len(set(given.values())) == len(names)
    assert all(re.fullmatch(r"[A-Za-z_][\w-]{0,63}", name, re.ASCII) for name in given.values())
    assert given["desk.look_up"] == "desk_look_up"


def test_arguments_are_mended_only_where_the_schema_says_what_was_meant():
    properties = {"count": {"anyOf": [{"type": "integer"}, {"type": "null"}]}, "code": {"type": "string"}}
    properties |= {"urgent": {"type": "boolean"}, "note": {"type": "string"}, "any": {}}
    tool = Tool("a.b", "", {"type": "object", "properties": properties}, None)
    given = {"count": "3", "code": 7, "urgent": "false", "note": None, "any": "1"}
    assert fitted(tool, given) == {"count": 3, "code": "7", "urgent": False, "any": "1"}
    with pytest.raises(InvalidInput, match="urgent: '1' is not of type 'boolean'"):
        check(tool, fitted(tool, {"urgent": "1"}))


@pytest.mark.parametrize("text", ["[1]", '{"a": NaN}', '{"a": "\\ud800"}', '{"a": 1', '{"a":' + "[" * 5000, "null"])
def test_what_could_not_be_shown_exactly_is_refused(text):
    with pytest.raises(InvalidInput, match="one JSON object"):
        arguments_from(text)
