import pytest

from sparkx.core.errors import InvalidInput
from sparkx.graph import extracting, types
from sparkx.graph.nodes import core_of, node_of
from sparkx.graph.recording import Relation
from tests.graph.extractor import reply_of

WHOLE = reply_of([("Ada", "person"), ("Atlas", "system")], [("Ada", "runs", "Atlas")])


def believed(reply, passage="Ada runs Atlas."):
    return extracting.borne_out(extracting.parsed(reply, types.DEFAULT), passage)


@pytest.mark.parametrize(
    ("reply", "names", "facts"),
    [
        (WHOLE, ["Ada", "Atlas"], 1),
        (f"Here it is:\n```json\n{WHOLE}\n```", ["Ada", "Atlas"], 1),
        (WHOLE.replace('"', "'"), ["Ada", "Atlas"], 1),
        (WHOLE[:-12], ["Ada", "Atlas"], 0),
        (WHOLE.replace('"system"', '"Systems"').replace('"person"', '"人物"'), ["Ada", "Atlas"], 1),
        (WHOLE.replace('"system"', '"planet"'), ["Ada"], 0),
        (WHOLE.replace('"Ada", "type"', '7, "type"').replace("[]", "null"), ["Atlas"], 0),
        (WHOLE.replace('""', '"a } and \\u0000 \\ud800"'), ["Ada", "Atlas"], 1),
        ('{"entities": [], "relations": []}', [], 0),
    ],
)
def test_what_is_usable_of_a_malformed_reply_is_kept(reply, names, facts):
    mentions, relations = believed(reply)
    assert ([each.name for each in mentions], len(relations)) == (names, facts)
    assert all(each.description.isprintable() for each in mentions)


@pytest.mark.parametrize("reply", ["", "I cannot help.", "[1, 2]", '{"entities": [{"name": "Ad', "{" * 5000])
def test_a_reply_with_nothing_usable_is_told_from_an_empty_one(reply):
    assert extracting.parsed(reply, types.DEFAULT) is None


def test_what_the_passage_lacks_is_dropped():
    entities = [
        ("张伟明", "person", "张伟", "老张", "Atlas"),
        ("ATLAS", "system"),
        ("Ada", "person"),
        ("Zeus", "system"),
    ]
    relations = [("老张", "负责", "atlas"), ("张伟明", "负责", "Zeus"), ("张伟明", "是", "老张")]
    mentions, kept = believed(reply_of(entities, relations), "张伟明（老张）负责Atlas，与Adam合作。")
    assert [(each.name, each.aliases) for each in mentions] == [("张伟明", ["老张"]), ("ATLAS", [])]
    assert kept == [Relation("张伟明", "负责", "ATLAS")]


def test_only_names_that_differ_by_padding_may_merge_by_vector():
    def may(one, other, kind="project"):
        return core_of(1, one, kind) is not None and core_of(1, one, kind) == core_of(1, other, kind)

    assert may("Acme Corp.", "Acme Corporation")
    assert may("星河科技有限公司", "星河科技")
    assert may("Department of Finance", "Finance Department")
    for pair in [("张伟", "张伟明"), ("Project A", "Project B"), ("Gateway 1", "Gateway 2"), ("研发一部", "研发二部")]:
        assert not may(*pair)
    assert not may("Bob Adam", "Bob Adams", "person")
    assert node_of(1, "C++", "product") != node_of(1, "C#", "product")


def test_types_have_one_key_in_both_languages():
    assert types.parse("People，系统、Drugs, 合同, person") == ["person", "system", "drugs", "合同"]
    assert [types.matching(word, types.DEFAULT) for word in ("Policies", "部门", "cats")] == ["policy", "team", None]
    assert types.matching("drug", ["drugs"]) == "drugs"
    assert types.matching("suppliers", ["organization", "supplier"]) == "supplier"
    with pytest.raises(InvalidInput, match="1 to 20 types"):
        types.parse(", ;")


def test_names_that_differ_by_a_sign_keep_their_own_facts():
    entities = [("Ada", "person"), ("Bo", "person"), *((name, "product") for name in ("C++", "C#", "F#"))]
    relations = [("Ada", "writes", "c++"), ("Bo", "writes", "C#")]
    mentions, kept = believed(reply_of(entities, relations), "Ada writes C++ and Bo writes C#, in block F.")
    assert [each.name for each in mentions] == ["Ada", "Bo", "C++", "C#"]
    assert kept == [Relation("Ada", "writes", "C++"), Relation("Bo", "writes", "C#")]


def test_a_type_or_a_first_name_stands_for_a_name_only_where_one_entity_has_it():
    entities = [("Ada Li", "person"), ("Globex", "organization"), ("Atlas", "system"), ("Ghost", "system")]
    relations = [("person", "works for", "organization"), ("person", "runs", "system"), ("Ada", "runs", "Atlas")]
    _, kept = believed(reply_of(entities, relations), "Ada Li works for Globex, and runs Atlas.")
    assert kept == [Relation("Ada Li", "works for", "Globex"), Relation("Ada Li", "runs", "Atlas")]
