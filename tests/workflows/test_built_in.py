import hashlib

from sparkx.agents.settings import load_agent
from sparkx.storage.migrations.built_in_flows import FLOWS

RELEASED = {
    "expense-approval": "10309c3507e1c023",
    "handbook-answer": "92b05c388b121499",
    "research": "92523fa3d299d67e",
    "support-triage": "cb39c5c7e0da499d",
}


def test_what_a_released_migration_reads_never_changes():
    texts = {name: (FLOWS / f"{name}.yaml").read_text(encoding="utf-8") for name in RELEASED}
    assert {name: hashlib.sha256(text.encode()).hexdigest()[:16] for name, text in texts.items()} == RELEASED


async def test_a_built_in_flow_has_the_budget_of_its_published_copy(new_product):
    product = await new_product(embedder="none", worker=False)
    await product.run("agent set default max_searches=1 max_run_tokens=500 suggestions=Why?")
    for name in RELEASED:
        await product.run(f"flow create my-{name} --copy {name}")
        await product.run(f"flow publish my-{name}")
        built_in = await load_agent(product.db, name)
        assert (built_in.max_searches, built_in.max_tool_calls) == (50, 100)
        assert built_in == await load_agent(product.db, f"my-{name}")
