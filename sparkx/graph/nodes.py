"""A node is one name of one type in one base. Its mentions always share an entity, and merging joins nodes."""

import hashlib
import re
from uuid import UUID

from sparkx.knowledge.names import key_of

_PADDING = re.compile(
    r"\b(?:inc|ltd|llc|plc|gmbh|co|corp|corporation|company|limited|of|the|and|system|project|team|department|dept)\b"
    r"|(?: (?:股 份|有 限|责 任|公 司|系 统|项 目|团 队|部 门|部))+$"
    r"|(?<=[a-z]{3})(?<!s)s\b"
)


def node_of(base_id: int, name: str, entity_type: str) -> UUID:
    return _hashed(base_id, key_of(name), _signs(name), entity_type)


def namesake_of(node: UUID, document_id: int) -> UUID:
    return _hashed(node, document_id)


def core_of(base_id: int, name: str, entity_type: str) -> UUID | None:
    """What is left without legal forms, plurals and words like "team". Only names that share it may merge by vector.

    Embedders put 张伟 beside 张伟明 and Project A beside Project B, so nearness alone proves nothing.
    """
    core = " ".join(_PADDING.sub("", key_of(name)).split())
    return _hashed(base_id, core, _signs(name), entity_type) if len(core) > 2 and entity_type != "person" else None


def signed_key(name: str) -> str:
    """The same for two names of one type exactly when they are one node."""
    return key_of(name) + _signs(name)


def _signs(name: str) -> str:
    """A key has no punctuation, and C++ is not C#."""
    return "".join(re.findall(r"[+#]+$", name))


def _hashed(*parts: object) -> UUID:
    return UUID(bytes=hashlib.sha256("\n".join(map(str, parts)).encode()).digest()[:16])
