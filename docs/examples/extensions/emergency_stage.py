"""Answers a report of a gas leak at once, with no search and no model."""

from sparkx.extend import TurnStage

REPLIES = {"en": "Leave the building, then call the emergency number.", "zh": "请先离开建筑，再拨打急救电话。"}


def reply(message, language):
    return REPLIES[language] if "smell gas" in message.lower() or "煤气泄漏" in message else None


stage = TurnStage("emergencies", reply)
