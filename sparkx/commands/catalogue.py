"""Every command, in the order in which help lists them."""

from types import ModuleType

from sparkx.commands import (
    agent,
    ask,
    chunk,
    config,
    doc,
    eval,
    feedback,
    files,
    group,
    intent,
    kb,
    key,
    mcp,
    memory,
    model,
    project,
    qa,
    run,
    sample,
    search,
    skill,
    source,
    status,
    tool,
    trace,
    usage,
    user,
    web,
    why,
)

# These add verbs to the nouns above.
from sparkx.commands import doc_adding, doc_changing, kb_reindex, kb_steps, kb_words  # noqa: F401  # isort: skip
from sparkx.commands import agent_changing, agent_sharing, kb_publishing  # noqa: F401  # isort: skip
from sparkx.commands import eval_cases, eval_comparing, eval_files, eval_making  # noqa: F401  # isort: skip
from sparkx.commands import eval_intent, intent_files, sample_files, sample_testing  # noqa: F401  # isort: skip
from sparkx.commands import mcp_changing, mcp_importing, mcp_trying, tool_sharing  # noqa: F401  # isort: skip
from sparkx.commands.help import help_for
from sparkx.commands.registry import Registry


def build_registry() -> Registry:
    modules: tuple[ModuleType, ...] = (
        *(kb, doc, chunk, qa, source, search, why, trace, ask),
        *(agent, intent, sample, skill, memory, eval, feedback),
        *(mcp, tool, web, project, files, run),
        *(model, usage, user, group, key, config, status),
    )
    registry = Registry([module.commands for module in modules])
    registry.nouns["help"] = help_for(registry)
    return registry
