"""Every command, in the order in which help lists them."""

from types import ModuleType

from sparkx.commands import (
    access,
    agent,
    ask,
    audit,
    backup,
    chunk,
    config,
    doc,
    doctor,
    eval,
    feedback,
    files,
    flow,
    graph,
    group,
    intent,
    kb,
    key,
    mcp,
    memory,
    model,
    password,
    project,
    qa,
    research,
    restore,
    retention,
    run,
    sample,
    search,
    secret,
    skill,
    source,
    sso,
    status,
    tool,
    trace,
    usage,
    user,
    web,
    why,
    widget,
)

# These add verbs to the nouns above.
from sparkx.commands import doc_adding, doc_changing, kb_reindex, kb_steps, kb_words  # noqa: F401  # isort: skip
from sparkx.commands import agent_changing, agent_sharing, kb_connectors, kb_publishing  # noqa: F401  # isort: skip
from sparkx.commands import eval_cases, eval_comparing, eval_files, eval_making  # noqa: F401  # isort: skip
from sparkx.commands import eval_intent, intent_files, sample_files, sample_testing  # noqa: F401  # isort: skip
from sparkx.commands import mcp_changing, mcp_importing, tool_sharing, tool_testing  # noqa: F401  # isort: skip
from sparkx.commands import doc_allowing, sso_accounts, user_erasing, user_importing  # noqa: F401  # isort: skip
from sparkx.commands import graph_communities, graph_showing, graph_sync  # noqa: F401  # isort: skip
from sparkx.commands import graph_building, graph_correcting, graph_status  # noqa: F401  # isort: skip
from sparkx.commands import flow_publishing, flow_running, run_exporting, run_teams  # noqa: F401  # isort: skip
from sparkx.commands import kb_archives  # noqa: F401  # isort: skip
from sparkx.commands.help import help_for
from sparkx.commands.registry import Registry


def build_registry() -> Registry:
    modules: tuple[ModuleType, ...] = (
        *(kb, doc, chunk, qa, source, graph, search, why, trace, ask, research),
        *(agent, widget, intent, sample, skill, memory, eval, feedback),
        *(mcp, tool, web, project, files, flow, run),
        *(model, usage, user, group, key, password, sso, config, status, doctor),
        *(access, audit, retention, backup, restore, secret),
    )
    registry = Registry([module.commands for module in modules])
    registry.nouns["help"] = help_for(registry)
    return registry
