import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparkx.knowledge.terms import terms


@pytest.mark.parametrize(
    ("question", "text"),
    [
        ("报销", "员工报销流程如下"),
        ("年假", "每年享有十天年假"),
        ("年假", "员工年假为十二天"),
        ("ERR_1042", "出现ERR_1042错误时"),
        ("gpt-4o", "模型为ＧＰＴ－４ｏ。"),
        ("v2.3.1", "Upgrade to v2.3.1."),
        ("2.3.1", "升级到V2.3.1-beta后"),
        ("2.3", "since v2.3"),
        ("GB/T7714-2015", "依据GB/T 7714—2015著录"),
        ("GB/T 7714", "依据ＧＢ／Ｔ７７１４－２０１５"),
        ("iso9001", "ISO 9001:2015"),
        ("A100", "使用Ａ１００显卡"),
        ("软件开发", "軟件開發流程"),
        ("報銷", "员工报销流程"),
        ("卫生", "衞生署"),
        ("policies", "The company's policy"),
        ("1200", "a limit of 1,200.00 yuan"),
        ("cafe", "the Café"),
        ("C++", "written in C++, mostly"),
        ("すみ", "東京にすみます"),
    ],
)
def test_every_term_of_the_question_is_found_in_the_text(question, text):
    assert set() < set(terms(question)) <= set(terms(text))


def test_versions_that_differ_by_a_zero_stay_apart():
    assert not set(terms("3.10")) & set(terms("3.1"))


def test_simplified_text_is_not_converted():
    assert terms("乾隆 著名 什么") == ["乾隆", "著名"]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.text() | st.text(alphabet="年假报销aZ09-_./, \n"))
def test_terms_are_short_words_without_spaces(text):
    assert all(0 < len(term) <= 64 and " " not in term and "\0" not in term for term in terms(text))
