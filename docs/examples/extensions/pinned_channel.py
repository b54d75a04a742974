"""Brings up the document that an editor has chosen for a word, even if it lacks that word."""

from sparkx.extend import Channel

PINNED = {"newcomer": "welcome.md"}


def find(question):
    return {document: 1.0 for word, document in PINNED.items() if word in question.lower()}


channel = Channel("pinned", find)
