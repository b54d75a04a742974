"""Keeps card numbers out of the index and out of answers. The original file still has them."""

import re

from sparkx.extend import IngestStep

CARD = re.compile(r"\b(?:\d{4}[ -]?){3}\d{4}\b")

step = IngestStep("redact cards", lambda text: CARD.sub("(card number)", text))
