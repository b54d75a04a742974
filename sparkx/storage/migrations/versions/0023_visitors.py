"""Visitors, departments, what a key may do, and counts for rate limits."""

from alembic import op

revision = "0023"
down_revision = "0022"

SCHEMA = """
-- A user with a realm is a visitor: a widget's guest, held to one agent, or the end user of a sponsor's application.
ALTER TABLE users
    ADD realm text,
    ADD external_id text,
    ADD sponsor_id integer REFERENCES users ON DELETE CASCADE,
    ADD only_agent_id integer REFERENCES agents ON DELETE CASCADE,
    ADD CHECK (num_nonnulls(realm, external_id, coalesce(sponsor_id, only_agent_id)) IN (0, 3));
DROP INDEX users_name;
CREATE UNIQUE INDEX users_name ON users (lower(name)) WHERE realm IS NULL;
CREATE UNIQUE INDEX users_visitor ON users (realm, external_id) WHERE realm IS NOT NULL;
CREATE INDEX ON users (sponsor_id) WHERE sponsor_id IS NOT NULL;

ALTER TABLE model_calls ADD realm text;
CREATE INDEX ON model_calls (realm, at) WHERE realm IS NOT NULL;

ALTER TABLE groups ADD parent_id integer REFERENCES groups ON DELETE SET NULL;

ALTER TABLE api_keys
    ADD scopes text[] NOT NULL DEFAULT '{search,ask,documents,commands}',
    ADD expires_at timestamptz,
    ADD per_minute integer NOT NULL DEFAULT 6000;

-- Unlogged: counting a request must not cost it a write to disk, and a crash only starts the counts afresh.
CREATE UNLOGGED TABLE rate_counts (
    bucket bytea PRIMARY KEY,
    ends_at timestamptz NOT NULL,
    count integer NOT NULL
);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
