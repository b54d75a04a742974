"""JSON as every route can take it, so that no route needs checks of its own."""

import json
import math
from typing import Any

from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text, mended

DEEPEST = 32

_TOO_DEEP = Text(
    f"The JSON is nested over {DEEPEST} levels deep. Flatten it.", f"JSON 嵌套超过 {DEEPEST} 层，请减少层级。"
)


def checked_json(body: bytes) -> bytes:
    """Refuses what is malformed, deep or infinite. NUL and lone surrogates become U+FFFD."""
    try:
        value = json.loads(body, parse_float=_finite, parse_constant=_finite)
    except RecursionError:
        raise InvalidInput(_TOO_DEEP) from None
    except ValueError as error:
        raise InvalidInput(
            Text(
                f"The body is not valid JSON in UTF-8 ({error}). Fix it, and send it again.",
                f"请求体不是有效的 UTF-8 JSON（{error}）。请修正后重发。",
            )
        ) from None
    clean = _mended(value, DEEPEST)
    return body if clean == value else json.dumps(clean).encode()


def _finite(written: str) -> float:
    if not math.isfinite(number := float(written)):
        raise ValueError(f"{written[:20]} is not a finite number")
    return number


def _mended(value: Any, room: int) -> Any:
    if isinstance(value, str):
        return mended(value)
    if not isinstance(value, list | dict):
        return value
    if not room:
        raise InvalidInput(_TOO_DEEP)
    if isinstance(value, list):
        return [_mended(each, room - 1) for each in value]
    return {mended(key): _mended(each, room - 1) for key, each in value.items()}
