"""Whether what was found is enough to answer from."""

from sparkx.retrieval.found import Found

STRICT = 0.15
LENIENT = 0.05


def evidence_of(found: Found) -> float:
    signals = (max(hit.coverage or 0.0, (hit.closeness or 0.0) / 2) for hit in found.hits)
    return max(signals, default=0.0)
