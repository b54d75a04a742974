"""Runs and their tool calls, what admins say about tools, and what is published through an agent."""

from alembic import op

revision = "0017"
down_revision = "0016"

SCHEMA = """
CREATE TABLE publications (
    agent_id integer NOT NULL REFERENCES agents ON DELETE CASCADE,
    resource_kind text NOT NULL,
    resource_id integer NOT NULL,
    PRIMARY KEY (agent_id, resource_kind, resource_id)
);
CREATE OR REPLACE FUNCTION drop_grants() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM grants WHERE resource_kind = TG_ARGV[0] AND resource_id = OLD.id;
    DELETE FROM publications WHERE resource_kind = TG_ARGV[0] AND resource_id = OLD.id;
    RETURN NULL;
END $$;

CREATE TABLE tool_marks (
    name text PRIMARY KEY,
    fingerprint text NOT NULL,  -- of the definition that the admin saw
    enabled boolean NOT NULL,
    safe boolean,
    idempotent boolean
);

CREATE TABLE runs (
    id uuid PRIMARY KEY,
    kind text NOT NULL DEFAULT 'agent',
    user_id integer NOT NULL REFERENCES users ON DELETE CASCADE,
    conversation_id uuid REFERENCES conversations ON DELETE CASCADE,
    agent text NOT NULL,
    title text NOT NULL,
    status text NOT NULL,
    message_id uuid,  -- the answer that it is writing
    limits jsonb NOT NULL,
    spent jsonb NOT NULL DEFAULT '{}',
    state jsonb NOT NULL DEFAULT '{}',  -- all that going on needs; emptied at the end
    epoch integer NOT NULL DEFAULT 1,  -- raised by whoever takes it over, which shuts out the one before
    recoveries integer NOT NULL DEFAULT 0,
    stop_wanted boolean NOT NULL DEFAULT false,
    lease_until timestamptz NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON runs (user_id, created_at);
CREATE INDEX ON runs (conversation_id);
CREATE INDEX ON runs (lease_until) WHERE status = 'running';

CREATE TABLE tool_calls (
    id uuid PRIMARY KEY,  -- also its idempotency key
    run_id uuid NOT NULL REFERENCES runs ON DELETE CASCADE,
    position bigint GENERATED ALWAYS AS IDENTITY,
    message_id uuid,
    tool text NOT NULL,
    -- json, which unlike jsonb keeps the order of keys and the spelling of numbers.
    arguments json NOT NULL,
    status text NOT NULL,
    result text NOT NULL DEFAULT '',
    files text[] NOT NULL DEFAULT '{}',
    documents integer[] NOT NULL DEFAULT '{}',
    milliseconds real,
    is_edited boolean NOT NULL DEFAULT false,
    is_uncertain boolean NOT NULL DEFAULT false
);
CREATE INDEX ON tool_calls (run_id, position);
CREATE INDEX ON tool_calls (message_id);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
