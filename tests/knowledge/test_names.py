import random

import pytest

from sparkx.knowledge import names


@pytest.mark.parametrize(
    ("text", "wanted", "unwanted"),
    [
        ("In Kenya, Holm Jølsen joined the Bank of Africa.", ["Kenya", "Holm Jølsen", "Bank of Africa"], ["In Kenya"]),
        ("Shooting began in May under R. G. Springsteen.", ["R. G. Springsteen"], ["Shooting", "May"]),
        ("See Acme's form HR-POL-012 or GB/T 7714-2015.", ["Acme", "HR-POL-012", "GB/T 7714-2015"], ["Acme's"]),
        ("依据《差旅管理办法》（云发〔2024〕12号）执行。", ["差旅管理办法", "云发〔2024〕12号"], ["执行"]),
        ("星河系统由数据平台组维护，负责人是欧阳岚。", ["星河系统", "数据平台组", "欧阳岚"], ["由数据平台组"]),
        ("參見《差旅管理辦法》，由張偉審批。", ["差旅管理办法", "张伟"], []),
    ],
)
def test_names_in_both_languages(text, wanted, unwanted):
    found = names.mentioned(text)
    assert [name for name in wanted if names.key_of(name) not in found] == []
    assert [name for name in unwanted if names.key_of(name) in found] == []


@pytest.mark.parametrize(
    ("text", "term"),
    [
        ("客户关系管理系统（以下简称“天枢”）", "天枢"),
        ("本办法所称核心数据，是指影响经营的数据。", "核心数据"),
        ('Acme Ltd (the "Supplier") delivers.', "Supplier"),
        ("“Working Day” means a day on which banks open.", "Working Day"),
        ("the service level agreement (SLA) applies", "SLA"),
    ],
)
def test_defined_terms(text, term):
    assert list(names.defined(text).values()) == [term]


@pytest.mark.parametrize(
    ("file_name", "title", "opening", "wanted"),
    [
        ("HR-012 差旅管理办法（2024版）.docx", "HR-012 差旅管理办法（2024版）", "第一条", ["差旅管理办法", "HR-012"]),
        ("scan001.pdf", "scan001", "采购管理办法\n文件编号：CG-2024-01\n第一条", ["采购管理办法", "CG-2024-01"]),
        (
            "03_travel_policy_v2.pdf",
            "03_travel_policy_v2 Going Places",
            "Book early.",
            ["Travel Policy", "Going Places"],
        ),
        ("", "", "Algiers (film)\n\nIt was made in 1938.", ["Algiers", "Algiers (film)"]),
        ("", "", "Prison Break. It ran for five seasons.", ["Prison Break"]),
        ("", "Visit", "Harbour Point is a warehouse.", ["Harbour Point"]),
    ],
)
def test_what_a_document_may_be_called(file_name, title, opening, wanted):
    assert {names.key_of(name) for name in wanted} <= names.titles(file_name, title, opening).keys()


@pytest.mark.parametrize("seed", range(5))
def test_any_text_gives_keys_that_can_be_stored_and_found_again(seed):
    rng = random.Random(seed)
    pieces = [*'《》“”"()（）|{},.-\n 张伟部的是ＡéŁ7', "Bank ", " of ", "The ", "HR-", "简称", "系统", "\u0301", "🙂"]
    for _ in range(100):
        text = "".join(rng.choices(pieces, k=rng.randint(0, 200)))
        found = names.mentioned(text) | names.titles(text[:20], text[:30], text) | names.headed(text[:9])
        for key, written in found.items():
            assert key == names.key_of(written)
            assert "|" not in key
            assert 0 < len(key) <= names.LONGEST_KEY
            assert not names.anchor_of(key) or names.anchor_of(key) in names.anchors_in(f"before {key} after")
