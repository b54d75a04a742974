"""The account and the groups of a provider's user.

An account is found by issuer and subject alone. A name or an address is whatever its owner typed at the provider.
"""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sparkx.access import users
from sparkx.access.groups import Group
from sparkx.access.principal import Principal
from sparkx.access.sso.provider import Provider
from sparkx.core.errors import Conflict, Forbidden, InvalidInput, NotFound
from sparkx.core.names import checked_name
from sparkx.core.text import Text, storable
from sparkx.storage.database import Database

_SEEN = """
    INSERT INTO sso_identities (issuer, subject, claimed_name, seen_at) VALUES (%s, %s, %s, now())
    ON CONFLICT (issuer, subject) DO UPDATE SET claimed_name = excluded.claimed_name, seen_at = now() RETURNING user_id
"""
_FOLLOW = """
    WITH given AS (
        SELECT group_id FROM sso_groups WHERE claimed = ANY(%(claimed)s)
        UNION SELECT g.id FROM groups g JOIN unnest(%(claimed)s::text[]) c (value) ON lower(g.name) = lower(c.value)
        WHERE %(match)s AND c.value NOT IN (SELECT claimed FROM sso_groups)
    ), taken AS (
        DELETE FROM group_members WHERE user_id = %(user)s AND from_provider AND group_id NOT IN (TABLE given)
    )
    INSERT INTO group_members (user_id, group_id, from_provider) SELECT %(user)s, group_id, true FROM given
    ON CONFLICT DO NOTHING
"""


class AwaitsAdmin(Forbidden):
    code = "sso_waiting"


class Disabled(Forbidden):
    code = "sso_disabled"


@dataclass(frozen=True, slots=True)
class Identity:
    """Without a `user`, it waits for an admin to link it."""

    subject: str
    claimed_name: str
    seen_at: datetime | None
    user: str | None


async def log_in(db: Database, provider: Provider, claims: Mapping[str, Any]) -> tuple[Principal, bool]:
    """Also returns whether the account is new."""
    name, subject = _name_in(claims, provider), claims["sub"]
    async with db.transaction() as tx:
        # The row stays locked, so two first logins at once make one account.
        user_id = await tx.value(_SEEN, [provider.issuer, subject, name])
        is_new = user_id is None
        if is_new and name and provider.new_users == "create":
            user_id = await tx.value(
                "INSERT INTO users (name, role, logins_valid_from) VALUES (%s, 'member', 'epoch')"
                " ON CONFLICT DO NOTHING RETURNING id",
                [name],
            )
            await tx.execute(
                "UPDATE sso_identities SET user_id = %s WHERE issuer = %s AND subject = %s",
                [user_id, provider.issuer, subject],
            )
        if user_id is not None:
            claimed, match = _groups_in(claims, provider), provider.other_groups == "match"
            await tx.execute(_FOLLOW, {"user": user_id, "claimed": claimed, "match": match})
    if user_id is None:
        await db.execute("DELETE FROM sso_identities WHERE user_id IS NULL AND seen_at < now() - interval '30 days'")
        raise AwaitsAdmin(Text("An admin must link your account first.", "需要管理员先关联您的账号。"))
    if not await db.value("SELECT active FROM users WHERE id = %s", [user_id]):
        raise Disabled(Text("This account is disabled. Ask an admin.", "此账号已停用，请联系管理员。"))
    return await users.principal_of(db, user_id), is_new


async def identities(db: Database, provider: Provider) -> list[Identity]:
    """Those that wait come first."""
    return await db.records(
        Identity,
        'SELECT subject, claimed_name, seen_at, u.name AS "user" FROM sso_identities i'
        " LEFT JOIN users u ON u.id = i.user_id WHERE issuer = %s ORDER BY lower(u.name) NULLS FIRST, seen_at DESC",
        [provider.issuer],
    )


async def link(db: Database, provider: Provider, subject: str, user: users.User) -> None:
    async with db.transaction() as tx:
        await tx.execute("LOCK TABLE sso_identities IN SHARE ROW EXCLUSIVE MODE")
        for each in await identities(tx, provider):
            if each.user and (each.subject == subject) != (each.user == user.name):
                raise Conflict(
                    Text(
                        f"“{each.user}” is linked to “{each.subject}”. Undo that first, with /sso unlink.",
                        f"“{each.user}”已关联到“{each.subject}”。请先用 /sso unlink 解除。",
                    )
                )
        await tx.execute(
            "INSERT INTO sso_identities (issuer, subject, user_id) VALUES (%s, %s, %s)"
            " ON CONFLICT (issuer, subject) DO UPDATE SET user_id = excluded.user_id",
            [provider.issuer, subject, user.id],
        )


async def unlink(db: Database, provider: Provider, user: users.User, *, by: Principal) -> None:
    async with db.transaction() as tx:
        if not await tx.execute(
            "DELETE FROM sso_identities WHERE issuer = %s AND user_id = %s", [provider.issuer, user.id]
        ):
            raise NotFound(
                Text(
                    f"“{user.name}” is not linked. /sso users lists who is.",
                    f"“{user.name}”尚未关联。可用 /sso users 查看已关联的用户。",
                )
            )
        await _withdraw(tx, [user.id], by)


async def part_from(db: Database, provider: Provider, *, by: Principal) -> None:
    """For a provider that is no longer trusted. The links stay, in case it comes back."""
    linked = "SELECT user_id FROM sso_identities WHERE issuer = %s AND user_id IS NOT NULL"
    await _withdraw(db, await db.column(linked, [provider.issuer]), by)


async def mapped_groups(db: Database) -> list[tuple[str, str]]:
    """Pairs of a claimed value and a group's name."""
    return await db.tuples("SELECT claimed, name FROM sso_groups JOIN groups ON id = group_id ORDER BY claimed, name")


async def map_group(db: Database, claimed: str, group: Group) -> None:
    await db.execute("INSERT INTO sso_groups VALUES (%s, %s) ON CONFLICT DO NOTHING", [claimed, group.id])


async def unmap_group(db: Database, claimed: str, group: Group) -> None:
    if not await db.execute("DELETE FROM sso_groups WHERE claimed = %s AND group_id = %s", [claimed, group.id]):
        raise NotFound(
            Text(
                f"“{claimed}” is not mapped to “{group.name}”. /sso lists what is.",
                f"“{claimed}”没有映射到“{group.name}”。可用 /sso 查看现有映射。",
            )
        )


def claim_at(claims: Mapping[str, Any], name: str) -> Any:
    """Dots lead into nested claims, as in Keycloak's realm_access.roles, unless a claim has that very name."""
    head, dot, rest = name.partition(".")
    if name not in claims and dot and isinstance(inner := claims.get(head), Mapping):
        return claim_at(inner, rest)
    return claims.get(name)


async def _withdraw(db: Database, user_ids: list[int], by: Principal) -> None:
    await db.execute("DELETE FROM group_members WHERE from_provider AND user_id = ANY(%s)", [user_ids])
    await users.end_logins(db, user_ids, by=by)


def _name_in(claims: Mapping[str, Any], provider: Provider) -> str:
    for claim in (provider.name_claim, "email", "name", "sub"):
        if isinstance(name := claim_at(claims, claim), str):
            with suppress(InvalidInput):
                return checked_name(name)
    return ""


def _groups_in(claims: Mapping[str, Any], provider: Provider) -> list[str]:
    claimed = claim_at(claims, provider.groups_claim)
    values = claimed if isinstance(claimed, list) else [claimed]
    return [storable(str(value)) for value in values if isinstance(value, str | int)]
