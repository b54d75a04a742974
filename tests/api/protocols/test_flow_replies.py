"""A flow that asks a question, over OpenAI's protocol, which has no conversations."""

from tests.support.flows import answer, flow_of, node, publish

ASKING = flow_of(
    "which",
    which=node("ask", "why", question="Which order?"),
    why=node("ask", "say", question="Why?"),
    say=answer("{{ input }}, {{ which.text }}, {{ why.text }}"),
)


async def test_a_reply_goes_on_with_the_run_that_was_told_the_same_and_no_other(new_product):
    product = await new_product(embedder="none")
    await publish(product, "orders", ASKING)
    await product.run("kb create hr")
    await product.run("user create eve --role admin")
    client, other = await product.client(), await product.client("eve")

    async def say(*texts, by=client, **fields):
        messages = [{"role": ("user", "assistant")[n % 2], "content": text} for n, text in enumerate(texts)]
        reply = await by.post("/v1/chat/completions", json={"model": "orders", "messages": messages, **fields})
        return reply.raise_for_status().json()["choices"][0]["message"]["content"]

    ann, bob = ("Hi", "Hello, Ann", "Cancel", "Which order?"), ("Return", "Which order?")
    assert await say(*ann[:3]) == await say(bob[0]) == "Which order?"
    assert await say(*ann[2:], "A-1") == "Which order?"
    assert await say("Hi", "Hello, Bob", *ann[2:], "A-1") == "Which order?"
    assert await say(bob[0], "Something else", "A-2") == "Which order?"
    assert await say(*bob, "A-2", by=other) == await say(*bob, "A-2", kbs=["hr"]) == "Which order?"
    assert await say(*ann, "A-1") == await say(*bob, "A-2") == "Why?"
    assert await say(*ann, "A-1", "Why?", "late") == "Cancel, A-1, late"
    assert await say(*bob, "A-2", "Why?", "bent") == "Return, A-2, bent"
