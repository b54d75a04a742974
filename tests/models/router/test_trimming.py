import random

from sparkx.models.chat.request import tokens_in
from sparkx.models.router.trimming import trim

QUESTION = "Question: How much leave?\n\nAnd for interns?"


def source(n, words=100):
    return f"<source>\n[{n}] {'word ' * words}end\n</source>"


def prompt(exchanges, sources):
    messages = [{"role": "system", "content": "Be brief."}]
    for n in range(exchanges):
        messages += [{"role": role, "content": f"{n} {'word ' * 50}"} for role in ("user", "assistant")]
    return [*messages, {"role": "user", "content": "\n\n".join([*sources, QUESTION])}]


def test_the_oldest_history_goes_first_then_the_last_sources():
    sources = [source(n) for n in (1, 2, 3)]
    whole = prompt(2, sources)
    assert trim(whole, tokens_in(whole)) == whole
    assert trim(whole, tokens_in(whole) - 1) == [whole[0], *whole[3:]]
    assert trim(whole, tokens_in(prompt(0, sources)) - 1) == prompt(0, sources[:2])


def test_the_first_source_loses_only_its_middle():
    content = trim(prompt(1, [source(1, 1000), source(2)]), 200)[-1]["content"]
    assert content.startswith("<source>\n[1] word")
    assert content.endswith(f"end\n</source>\n\n{QUESTION}")
    assert content.count("<source>") == content.count("…") == 1


def test_a_long_tool_result_is_shortened_and_keeps_its_call():
    call = {"role": "assistant", "content": "", "tool_calls": [{"id": "c1"}]}
    messages = [{"role": "user", "content": "Leave?"}, call, {"role": "tool", "content": "word " * 1000}]
    trimmed = trim(messages, 200)
    assert trimmed[:2] == messages[:2]
    assert 150 < tokens_in(trimmed) < 210


def test_any_prompt_fits_and_keeps_its_system_message_and_question():
    rng = random.Random(4)
    for _ in range(200):
        whole = prompt(rng.randrange(4), [source(n, rng.randrange(400)) for n in range(rng.randrange(1, 6))])
        tokens = rng.randrange(80, 1500)
        trimmed = trim(whole, tokens)
        assert trimmed[0] == whole[0]
        assert trimmed[-1]["content"].endswith(QUESTION)
        assert tokens_in(trimmed) <= tokens + 10
