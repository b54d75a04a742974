import json
from decimal import Decimal
from urllib.parse import parse_qs, unquote, urlsplit

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparkx.core.errors import InvalidInput
from sparkx.core.text import storable
from sparkx.workflows import placing, templates, values
from sparkx.workflows.conditions import Condition

NASTY = st.text(st.sampled_from(list("\"\\/?#&=%{}\r\n\x00 .,:'a文😀")) | st.characters(), max_size=12)
ORDER = {"order": {"items": [{"name": "tea", "price": 0.1}, {"name": "茶杯", "price": "0.2"}], "paid": True}}


@pytest.mark.parametrize(
    ("source", "written"),
    [
        ("{{ order.items | pluck('price') | sum }} {{ 0.1 + 0.2 }} {{ '2.675' | round(2) }}", "0.3 0.3 2.68"),
        ("{% for each in order.items %}{{ loop.index }}.{{ each.name }} {% endfor %}", "1.tea 2.茶杯 "),
        ("{{ order.paid }}|{{ skipped.text }}|{{ order.note | default('none') }}", "true||none"),
        ("{{ order.items | join('/', 'name') | replace('/', ' & ') }}", "tea & 茶杯"),
        ("{{ '19.99' | number == 19.99 }} {{ 0.3 - 0.2 >= 0.1 }} {{ 0.1 * 1 in [0.1] }}", "true true true"),
        ("{{ '9' < '10' }} {{ 'b' > 'a' }} {{ '007' == '7' }} {{ '9 10' | split | max }}", "true true false 10"),
        ("{{ 'a' ~ none ~ (order.paid ~ 1) }} {{ none | default('b') }} {{ '-1.5' | abs }}", "atrue1 b 1.5"),
        ("{{ (order.items | max(attribute='price')).name }}", "茶杯"),
        ("{{ '2 nights,1200 and 5k' | numbers }}", "[2, 1200, null]"),
        ("{{ order.__class__ }}{{ ''.__class__.__mro__ }}{{ order['keys'] }}{{ lipsum }}{{ self._x }}", ""),
    ],
)
def test_rendering(source, written):
    assert templates.text(source, ORDER) == written


@pytest.mark.parametrize(
    "source",
    [
        "{{ order.keys() }}",
        "{{ 'a' * 1000000000 }}",
        "{{ 9 ** 9 ** 9 }}",
        "{{ '%999999999s' % 1 }}",
        "{{ 'a' | center(999999999) }}",
        "{{ order | attr('keys') }}",
        "{{ 1 | _place }}",
        "{% set a = 1 %}",
        "{% include 'x' %}",
        "{% for a in long %}{% for b in long %}{% endfor %}{% endfor %}",
        "{{ long | replace('a', long) }}",
        "{{ 1 / 0 }}",
        "{{ " + "(" * 2000,
    ],
)
def test_what_could_reach_python_or_run_for_long_is_refused(source):
    with pytest.raises(InvalidInput):
        templates.text(source, ORDER | {"long": "a" * 5000})


@settings(derandomize=True, max_examples=150, deadline=None)
@given(NASTY)
def test_a_value_stays_data_wherever_it_is_put(text):
    given, kept = {"x": text}, storable(text)
    assert templates.text("<{{ x }}>", given) == f"<{kept}>"
    body = placing.json_body('{"a": {{ x }}, "b": "\\"{{ x }}\\\\", "c": [{{ x | length }}]}', given)
    assert json.loads(body) == {"a": kept, "b": f'"{kept}\\', "c": [len(kept)]}
    parts = urlsplit(placing.url("https://h.test/a/x{{ x }}/b?q={{ x }}&r=1", given))
    assert (parts.netloc, [unquote(each) for each in parts.path.split("/")]) == ("h.test", ["", "a", f"x{kept}", "b"])
    assert parse_qs(parts.query, keep_blank_values=True) == {"q": [kept], "r": ["1"]}
    assert not {"\r", "\n", "\0"} & set(placing.header("a{{ x }}b", given))


def test_a_value_cannot_climb_out_of_its_path():
    with pytest.raises(InvalidInput, match="another page"):
        placing.url("https://h.test/orders/{{ x }}/status", {"x": ".."})


@pytest.mark.parametrize(
    ("value", "test", "to", "holds"),
    [
        ("500.00", "equals", "500", True),
        ("500.01", "at_most", "500", False),
        (0.1, "equals", "0.10", True),
        ("9", "below", "10", True),
        ("￥１,２００.５", "above", "1200.49", True),
        ("1 200 €", "equals", "1200", True),
        ("-3", "at_least", "-2.5", False),
        (" ＹＥＳ ", "is", "yes", True),
        ("007", "is", "7", False),
        ("退款申请", "length_is", "4", True),
        (["a", "b"], "longer_than", "1", True),
        (["Refund"], "contains", "fund", False),
        ("Refund", "contains", "FUND", True),
        (None, "is_empty", "", True),
    ],
)
def test_conditions(value, test, to, holds):
    assert Condition(value="{{ x }}", test=test, to=to).holds({"x": value}) is holds


@pytest.mark.parametrize("value", ["", "ten", "1,5", "NaN", "1e9", True, "5\n3", "12元5"])
def test_what_is_no_number_is_an_error_and_not_the_else_branch(value):
    with pytest.raises(InvalidInput, match="A number was expected"):
        Condition(value="{{ x }}", test="above", to="1").holds({"x": value})


@pytest.mark.parametrize(
    ("text", "number"),
    [
        *(("Taxi A-1042, 48.50.", "48.50"), ("酒店１２００元，3晚", "1200"), ("USD1,200 then", "1200"), ("5kg", "5")),
        *(("1,5", None), ("1.200,50 for 2", None), ("3万元", None), ("1万2", None), ("5k", None)),
    ],
)
def test_a_number_is_found_in_a_sentence(text, number):
    assert values.first_number(text) == (number and Decimal(number))
