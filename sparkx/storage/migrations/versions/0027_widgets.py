"""Widgets: an agent on other people's web pages."""

from alembic import op

revision = "0027"
down_revision = "0026"

SCHEMA = """
CREATE TABLE widgets (
    id text PRIMARY KEY,
    name text NOT NULL,
    agent_id integer NOT NULL REFERENCES agents ON DELETE CASCADE,
    settings jsonb NOT NULL,
    -- Encrypted. The host site signs its visitors' tokens with it.
    secret text
);
CREATE UNIQUE INDEX widgets_name ON widgets (lower(name));
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
