"""Every command, in the order in which help lists them."""

from sparkx.commands import (
    agent,
    ask,
    chunk,
    doc,
    group,
    kb,
    key,
    model,
    qa,
    search,
    source,
    status,
    trace,
    usage,
    user,
    why,
)

# These add verbs to /doc and /kb.
from sparkx.commands import doc_adding, doc_changing, kb_reindex, kb_steps, kb_words  # noqa: F401  # isort: skip
from sparkx.commands.help import help_for
from sparkx.commands.registry import Registry


def build_registry() -> Registry:
    modules = (kb, doc, chunk, qa, source, search, why, trace, ask, agent, model, usage, user, group, key, status)
    registry = Registry([module.commands for module in modules])
    registry.nouns["help"] = help_for(registry)
    return registry
