"""Limits on how often something may happen, counted in fixed windows and shared by all processes."""

import hashlib
import math

from sparkx.core.errors import TooFrequent
from sparkx.core.text import Text
from sparkx.storage.database import Database

_COUNT = """
    INSERT INTO rate_counts AS r VALUES (%(bucket)s, now() + make_interval(secs => %(seconds)s), 1)
    ON CONFLICT (bucket) DO UPDATE SET
        count = CASE WHEN r.ends_at <= now() THEN 1 ELSE r.count + 1 END,
        ends_at = CASE WHEN r.ends_at <= now() THEN excluded.ends_at ELSE r.ends_at END
    RETURNING count, extract(epoch FROM ends_at - now())::float8
"""


async def admit(db: Database, bucket: str, most: int, seconds: float, cause: Text) -> None:
    """Counts one more in the bucket, and raises `TooFrequent` once its window holds over `most`."""
    [(count, left)] = await db.tuples(_COUNT, {"bucket": _digest(bucket), "seconds": seconds})
    if count > most:
        raise TooFrequent(cause, math.ceil(left))


async def refund(db: Database, bucket: str) -> None:
    await db.execute("UPDATE rate_counts SET count = count - 1 WHERE bucket = %s AND count > 0", [_digest(bucket)])


async def forget(db: Database, bucket: str) -> None:
    await db.execute("DELETE FROM rate_counts WHERE bucket = %s", [_digest(bucket)])


async def sweep(db: Database) -> None:
    await db.execute("DELETE FROM rate_counts WHERE ends_at < now()")


def _digest(bucket: str) -> bytes:
    """A bucket's name may hold whatever a stranger typed, such as a password in the place of a name."""
    return hashlib.sha256(bucket.encode(errors="replace")).digest()
