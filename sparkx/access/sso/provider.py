"""The one OpenID provider. It is read for each login, so a change needs no restart."""

from dataclasses import asdict, dataclass, field, fields
from typing import Literal

from sparkx.core.errors import NotFound
from sparkx.core.text import Text
from sparkx.storage.database import Database

NewUsers = Literal["create", "wait"]
OtherGroups = Literal["ignore", "match"]

CALLBACK_PATH = "/auth/sso/callback"


@dataclass(frozen=True, slots=True)
class Provider:
    """Without a secret, SparkX is a public client. `other_groups` is for claimed groups that nobody has mapped."""

    issuer: str
    client_id: str
    encrypted_secret: str | None = field(default=None, repr=False)
    label: str = "SSO"
    scopes: str = "openid profile email"
    name_claim: str = "preferred_username"
    groups_claim: str = "groups"
    new_users: NewUsers = "create"
    other_groups: OtherGroups = "ignore"


_COLUMNS = ", ".join(each.name for each in fields(Provider))
_VALUES = ", ".join(f"%({each.name})s" for each in fields(Provider))


async def find(db: Database) -> Provider | None:
    return await db.record(Provider, f"SELECT {_COLUMNS} FROM sso_provider")


async def get(db: Database) -> Provider:
    if (provider := await find(db)) is None:
        raise NotFound(
            Text(
                "Single sign-on is not set up. An admin can do that with /sso set.",
                "尚未设置单点登录。管理员可用 /sso set 设置。",
            )
        )
    return provider


async def save(db: Database, provider: Provider) -> None:
    await db.execute(
        f"INSERT INTO sso_provider ({_COLUMNS}) VALUES ({_VALUES})"
        f" ON CONFLICT (only_row) DO UPDATE SET ({_COLUMNS}) = ({_VALUES})",
        asdict(provider),
    )


async def remove(db: Database) -> None:
    await db.execute("DELETE FROM sso_provider")
