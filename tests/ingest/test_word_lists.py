import pytest

from sparkx.ingest import word_lists


@pytest.mark.parametrize(
    "text",
    [
        "云计算\nPTO, annual leave, 年假",
        "# ours\r\n\r\n云计算\r\nPTO，annual  leave、年假\r\n",
        'word,synonyms\n云计算,\nPTO,"annual leave; 年假"\n,\n',
        'sep=;\n"云计算";"";""\n"PTO";"annual leave";"年假"\n',
        "词语\t同义词1\t同义词2\n云计算\t\t\nPTO\tannual leave\t年假\n",
        "Our glossary,,,\nNo.,Name,Synonyms,Remarks\n1,云计算,,checked\n2,PTO,annual leave、年假,checked",
        "云计算 5 n\nPTO => annual leave, 年假, pto",
    ],
)
def test_a_list_reads_the_same_however_it_is_saved(text):
    assert word_lists.read(text) == [("云计算",), ("PTO", "annual leave", "年假")]


def test_a_number_in_a_name_is_kept():
    assert word_lists.read("Windows 11\n星火 2") == [("Windows 11",), ("星火 2",)]
