"""The stored connectors."""

from collections.abc import Mapping
from typing import Any

from psycopg.types.json import Jsonb

from sparkx.access.principal import Principal
from sparkx.access.scope import Scope, visible
from sparkx.connectors.connector import Connector, Link
from sparkx.core.text import Text
from sparkx.knowledge import bases
from sparkx.models.embedders import Space
from sparkx.storage.database import Database

_LONGEST_PAUSE = 600
# Each change seals the key afresh, so a search that began before it writes nothing over it.
_AS_IT_WAS = "kb_id = %(base_id)s AND sealed_key = %(sealed_key)s"


async def in_scope(db: Database, scope: Scope) -> list[Connector]:
    """A scope that is narrowed to some documents holds a connector only if it holds that whole base."""
    return await _select(db, visible("kb_id", "document_id"), scope.params)


async def every(db: Database) -> list[Connector]:
    return await _select(db, "true", {})


async def named(db: Database, name: str) -> Connector | None:
    return next(iter(await _select(db, "lower(b.name) = lower(%(name)s)", {"name": name})), None)


async def _select(db: Database, condition: str, params: Mapping[str, Any]) -> list[Connector]:
    rows = await db.rows(
        f"""
        SELECT b.name, b.connector AS kind, url, options, sealed_key, seconds, kb_id AS base_id, document_id, problem,
               description, CASE WHEN token_until > now() THEN sealed_token END AS sealed_token,
               coalesce(paused_until > now(), false) AS is_paused
        FROM connectors JOIN knowledge_bases b ON b.id = kb_id WHERE {condition} ORDER BY kb_id
        """,
        params,
    )
    return [Connector(problem=Text.from_json(said) if (said := row.pop("problem")) else None, **row) for row in rows]


async def add(db: Database, owner: Principal, connector: Connector, space: Space | None) -> None:
    async with db.transaction() as tx:
        base = await bases.create(tx, owner, connector.name, connector.description)
        await tx.execute(
            """
            WITH base AS (UPDATE knowledge_bases SET connector = %(kind)s, space_id = %(space)s WHERE id = %(base_id)s),
            whole AS (INSERT INTO documents (kb_id, name) VALUES (%(base_id)s, %(name)s) RETURNING id)
            INSERT INTO connectors (kb_id, document_id, url, options, sealed_key, seconds)
            SELECT %(base_id)s, id, %(url)s, %(options)s, %(sealed_key)s, %(seconds)s FROM whole
            """,
            _params(connector, space) | {"base_id": base.id},
        )


async def change(db: Database, connector: Connector, space: Space | None) -> None:
    await db.execute(
        """
        WITH base AS (
            UPDATE knowledge_bases SET space_id = %(space)s, description = %(description)s WHERE id = %(base_id)s
        )
        UPDATE connectors SET url = %(url)s, options = %(options)s, sealed_key = %(sealed_key)s, seconds = %(seconds)s,
            sealed_token = NULL, token_until = NULL, paused_until = NULL, problem = NULL
        WHERE kb_id = %(base_id)s
        """,
        _params(connector, space),
    )


async def keep_token(link: Link, token: str, seconds: int) -> None:
    """For every process to use."""
    await link.db.execute(
        "UPDATE connectors SET sealed_token = %(token)s, token_until = now() + make_interval(secs => %(lasts)s)"
        f" WHERE {_AS_IT_WAS}",
        vars(link.connector) | {"token": link.secrets.encrypt(token), "lasts": seconds},
    )


async def note_outcome(link: Link, problem: Text | None, pause: float = 0) -> None:
    """A success ends a pause."""
    if pause or problem != link.connector.problem:
        await link.db.execute(
            "UPDATE connectors SET problem = %(problem)s, paused_until = CASE WHEN %(has_failed)s THEN"
            f" greatest(paused_until, now() + make_interval(secs => %(pause)s)) END WHERE {_AS_IT_WAS}",
            vars(link.connector)
            | {"problem": problem and Jsonb(problem.to_json()), "has_failed": problem is not None}
            | {"pause": min(pause, _LONGEST_PAUSE)},
        )


def _params(connector: Connector, space: Space | None) -> dict[str, object]:
    return vars(connector) | {"options": Jsonb(dict(connector.options)), "space": space and space.id}
