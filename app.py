"""Chainlit's entry. The chat itself is in sparkx/chat."""

from sparkx.chat.entry import register_hooks

register_hooks()
