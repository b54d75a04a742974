"""No command takes a secret in its line, but people try."""

import re

_TYPED_SECRET = re.compile(
    r"(?i)((?:(?<!\sreset)[-—–－]{1,2}(?:api[-_]?)?(?:key|password|token|secret)(?:\s+|=))"
    r"|\b(?:\w*key|\w*secret|password|\w*token|sig|signature)=)"
    r"(?:\"[^\"]*\"|“[^”]*”|\S+)|\bs[kx]-[\w-]{12,}|(?<=://)(?:[^\s/:@]*:\S*|[^\s/@]+)(?=@)"
)
_AFTER_PASSWORD = re.compile(r"(?is)^(\W*password\s+)\S.*")
_PASTED_JSON = re.compile(r"(?is)(\bmcp\s+import\s+)[^{]*\{.*")


def redacted(line: str) -> str:
    """The line as it may be stored."""
    line = _AFTER_PASSWORD.sub(r"\1***", line)
    return _TYPED_SECRET.sub(lambda match: f"{match[1] or ''}***", _PASTED_JSON.sub(r"\1***", line))
