"""Argon2 password hashes. Hashing is slow on purpose, so it runs on a thread."""

import asyncio
import secrets

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError

# OWASP's lowest recommended cost. The library's default takes 64 MB for each login in flight.
_HASHER = PasswordHasher(time_cost=2, memory_cost=19 * 1024, parallelism=1)
_UNMISTAKABLE = "abcdefghjkmnpqrstuvwxyzABCDEFGHJKMNPQRSTUVWXYZ23456789"


def random_password() -> str:
    return "".join(secrets.choice(_UNMISTAKABLE) for _ in range(16))


async def hash_password(password: str) -> str:
    return await asyncio.to_thread(_HASHER.hash, password)


async def matches(stored_hash: str | None, password: str) -> bool:
    if stored_hash is None:
        # Take as long as a real check, so that timing does not tell which names exist.
        await hash_password(password)
        return False
    try:
        return await asyncio.to_thread(_HASHER.verify, stored_hash, password)
    except VerificationError:
        return False
