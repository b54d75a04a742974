"""People with no account: a widget's guests and an application's end users.

Each gets a row among the users, so their conversations, memory and files stay apart as everyone's do. They cannot log
in, hold a grant or run a command, and no list of users shows them.
"""

import unicodedata
from dataclasses import replace

from sparkx.access.principal import Principal
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text
from sparkx.storage.database import Database

LONGEST_ID = 200

_FIND = "SELECT id FROM users WHERE realm = %(realm)s AND external_id = %(id)s"
_ADD = """
    INSERT INTO users (name, role, realm, external_id, sponsor_id, only_agent_id, logins_valid_from)
    VALUES (%(name)s, 'member', %(realm)s, %(id)s, %(sponsor)s, %(agent)s, 'epoch') ON CONFLICT DO NOTHING
"""


def realm_of_widget(widget: str) -> str:
    return f"widget/{widget}"


def realm_of_key(owner: str, key: str) -> str:
    """By the key's name, so that an application keeps its end users when its key is replaced."""
    return f"app/{owner}/{key}"


async def guest(db: Database, realm: str, external_id: str, agent_id: int) -> Principal:
    """Reaches that agent alone, and what is published through it."""
    return await _enrolled(db, Principal(0, "", "member", realm=realm, only_agent=agent_id), external_id)


async def end_user(db: Database, sponsor: Principal, realm: str, external_id: str) -> Principal:
    """Reads what the sponsor reads, but owns none of it. The sponsor and their key pay."""
    unnamed = Principal(0, "", "member", sponsor.key_id, realm=realm, sponsor=sponsor)
    return await _enrolled(db, unnamed, external_id)


async def _enrolled(db: Database, unnamed: Principal, external_id: str) -> Principal:
    if not 0 < len(external_id) <= LONGEST_ID or any(unicodedata.category(c) in ("Cc", "Cs") for c in external_id):
        raise InvalidInput(
            Text(
                f"A visitor's id must have 1 to {LONGEST_ID} characters, and no control characters.",
                f"访客标识须为 1 到 {LONGEST_ID} 个字符，且不含控制字符。",
            )
        )
    name = f"{unnamed.realm}/{external_id}"
    row = {"realm": unnamed.realm, "id": external_id, "name": name, "agent": unnamed.only_agent}
    while (user_id := await db.value(_FIND, row)) is None:
        await db.execute(_ADD, row | {"sponsor": unnamed.sponsor and unnamed.sponsor.id})
    return replace(unnamed, id=user_id, name=name)
