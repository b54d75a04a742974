import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sparkx.commands.line import command_line, is_command, split
from sparkx.core.errors import InvalidInput
from sparkx.shell.door import line_from

AWKWARD = st.text(alphabet="ab -—=\"'“”‘’「」\\/\n　年", max_size=12)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("/kb create hr", ["kb", "create", "hr"]),
        ("／kb　create　“人事 制度”", ["kb", "create", "人事 制度"]),
        ("kb create 「人事 制度」", ["kb", "create", "人事 制度"]),
        ("kb create ”a b”", ["kb", "create", "a b"]),
        ("search what's the policy —kb hr", ["search", "what's", "the", "policy", "--kb", "hr"]),
        ("search “年假”怎么算", ["search", "“年假”怎么算"]),
        ("/kb，list", ["kb", "list"]),
        ("/status.", ["status"]),
        ("search 'tis", ["search", "'tis"]),
        (r'doc add hr "C:\My Files\a.pdf"', ["doc", "add", "hr", r"C:\My Files\a.pdf"]),
        ('kb create hr --description="a b"', ["kb", "create", "hr", "--description=a b"]),
    ],
)
def test_lines_split_as_people_mean_them(line, words):
    assert [word.text for word in split(line)] == words


def test_an_unclosed_quote_is_named():
    with pytest.raises(InvalidInput, match="never closed"):
        split('kb create "hr')


@pytest.mark.parametrize("text", ["/kb", " ／kb list", "/", "/知识库", "/?", "/kb。", "/help？", "/status."])
def test_commands_are_recognised(text):
    assert is_command(text)


@pytest.mark.parametrize(
    "text", ["what is /kb", "/etc/hosts is wrong?", "/v1.2 changes", "// a comment", "/24 subnets"]
)
def test_questions_are_not_commands(text):
    assert not is_command(text)


@settings(derandomize=True, max_examples=1000, deadline=None)
@given(AWKWARD, AWKWARD)
def test_any_name_stays_one_word_of_data(name, value):
    words = split(command_line("doc show", name, user=value))
    assert [word.text for word in words] == ["doc", "show", name, "--user", value]
    assert [word.is_option for word in words] == [False, False, False, True, False]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(AWKWARD)
def test_the_shells_words_are_kept(value):
    arguments = ["search", f"x{value}", f"--kb={value}"]
    assert [word.text for word in split(line_from(arguments))] == arguments
