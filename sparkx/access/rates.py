"""Limits on how often something may happen, counted in fixed windows and shared by all processes.

They are counted in Redis while it answers, and otherwise in PostgreSQL. A change between the two starts windows afresh.
"""

import hashlib
import ipaddress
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
_COUNT_IN_REDIS = """
    local count = redis.call('INCR', KEYS[1])
    if redis.call('PTTL', KEYS[1]) < 0 then redis.call('PEXPIRE', KEYS[1], ARGV[1]) end
    return {count, redis.call('PTTL', KEYS[1])}
"""
_REFUND_IN_REDIS = "return tonumber(redis.call('GET', KEYS[1]) or 0) > 0 and redis.call('DECR', KEYS[1]) or 0"


async def admit(db: Database, bucket: str, most: int, seconds: float, cause: Text) -> None:
    """Counts one more in the bucket, and raises `TooFrequent` once its window holds over `most`."""
    if counted := await db.peers.ask("EVAL", _COUNT_IN_REDIS, 1, _key(db, bucket), math.ceil(1000 * seconds)):
        count, left = counted[0], counted[1] / 1000
    else:
        [(count, left)] = await db.tuples(_COUNT, {"bucket": _digest(bucket), "seconds": seconds})
    if count > most:
        raise TooFrequent(cause, math.ceil(left))


async def refund(db: Database, bucket: str) -> None:
    if await db.peers.ask("EVAL", _REFUND_IN_REDIS, 1, _key(db, bucket)) is None:
        await db.execute("UPDATE rate_counts SET count = count - 1 WHERE bucket = %s AND count > 0", [_digest(bucket)])


async def sweep(db: Database) -> None:
    await db.execute("DELETE FROM rate_counts WHERE ends_at < now()")


def network_of(address: str) -> str:
    """What to count an address as: one IPv6 customer has a whole /64."""
    try:
        parsed = ipaddress.IPv6Address(address)
    except ValueError:
        return address
    return str(parsed.ipv4_mapped or ipaddress.IPv6Network((int(parsed), 64), strict=False))


def _key(db: Database, bucket: str) -> str:
    return db.peers.key(f"rate:{_digest(bucket).hex()}")


def _digest(bucket: str) -> bytes:
    """A bucket's name may hold whatever a stranger typed, such as a password in the place of a name."""
    return hashlib.sha256(bucket.encode(errors="replace")).digest()
