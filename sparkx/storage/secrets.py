"""The install's secret key, and encryption of stored secrets with it."""

import base64
import hmac
import os
import secrets
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from cryptography.fernet import Fernet, InvalidToken

from sparkx.core.errors import InvalidInput, Unavailable
from sparkx.core.settings import Settings
from sparkx.core.text import Text
from sparkx.storage.disk import draft_in, sync_file, sync_folder

KEY_FILE = "secret.key"

_BAD_KEY = Text(
    "The key has a space or a character that keys never have. Copy it again.",
    "密钥中含有空格或不应出现的字符，请重新复制。",
)


def pasted_key(pasted: str) -> str:
    """A service's API key, without what tends to be copied along with it."""
    key = pasted.strip().removeprefix("Bearer ")
    if not (key.isascii() and key.isprintable()) or " " in key:
        raise InvalidInput(_BAD_KEY)
    return key


class Secrets:
    """The key lives in a setting or the data folder, not the database, so a database dump alone reveals no secret."""

    def __init__(self, home: Path, key: bytes | None = None) -> None:
        self._file, self._given = home / KEY_FILE, key

    @classmethod
    def of(cls, settings: Settings) -> "Secrets":
        return cls(settings.home, settings.secret_key.get_secret_value().encode() if settings.secret_key else None)

    @property
    def exists(self) -> bool:
        """If not, the first use makes a key."""
        return self._given is not None or self._file.exists()

    @cached_property
    def key(self) -> bytes:
        return self._given.strip() if self._given else _read_or_create(self._file)

    @property
    def fingerprint(self) -> str:
        return self.derive("key check").hex()

    @cached_property
    def _fernet(self) -> Fernet:
        return self._for("stored secrets")

    def opens(self, token: str) -> bool:
        try:
            self.decrypt(token)
        except Unavailable:
            return False
        return True

    def derive(self, purpose: str) -> bytes:
        return hmac.digest(self.key, purpose.encode(), "sha256")

    def encrypt(self, secret: str) -> str:
        return self._fernet.encrypt(secret.encode()).decode()

    def decrypt(self, token: str) -> str:
        try:
            return self._fernet.decrypt(token).decode()
        except InvalidToken:
            raise Unavailable(
                Text(
                    f"A stored key cannot be decrypted. Restore {KEY_FILE} in the data folder, or enter the key again.",
                    f"无法解密已保存的密钥。请恢复数据目录中的 {KEY_FILE}，或重新输入密钥。",
                )
            ) from None

    def seal(self, secret: str, purpose: str) -> str:
        """For a secret that leaves the server and comes back soon. It opens only for the same purpose."""
        return self._for(purpose).encrypt(secret.encode()).decode()

    def unseal(self, token: str, purpose: str, seconds: int) -> str | None:
        """None if it is older than `seconds`, or was sealed for another purpose."""
        try:
            return self._for(purpose).decrypt(token.encode(), seconds).decode()
        except InvalidToken:
            return None

    def _for(self, purpose: str) -> Fernet:
        return Fernet(base64.urlsafe_b64encode(self.derive(purpose)))


def new_key() -> bytes:
    return secrets.token_urlsafe(32).encode()


def _read_or_create(path: Path) -> bytes:
    if not path.exists():
        # Linking a finished file fails if another process got there first, so all of them read the same whole key.
        with draft_in(path.parent) as (draft, file), suppress(FileExistsError):
            file.write(new_key())
            sync_file(file)
            os.link(draft, path)
        sync_folder(path.parent)
    return path.read_bytes().strip()
