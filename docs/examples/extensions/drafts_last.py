"""Puts the passages of drafts behind all others."""

from sparkx.extend import PostProcessor


def choose(question, passages):
    return sorted(passages, key=lambda passage: "draft" in passage.document.lower())


post_processor = PostProcessor("drafts last", choose)
