"""Every command, in the order in which help lists them."""

from sparkx.commands import ask, doc, group, kb, key, model, search, status, user
from sparkx.commands.help import help_for
from sparkx.commands.registry import Registry


def build_registry() -> Registry:
    registry = Registry([module.commands for module in (kb, doc, search, ask, model, user, group, key, status)])
    registry.nouns["help"] = help_for(registry)
    return registry
