"""The event log of runs, and idempotency keys."""

from alembic import op

revision = "0025"
down_revision = "0024"

SCHEMA = """
ALTER TABLE runs
    ADD last_event integer NOT NULL DEFAULT 0,
    ADD documents integer[] NOT NULL DEFAULT '{}',  -- all that its events may quote
    ADD error jsonb;  -- why it was ended from outside
CREATE INDEX ON runs USING gin (documents);
CREATE INDEX ON runs (user_id) WHERE status = 'queued';

CREATE TABLE run_events (
    run_id uuid NOT NULL REFERENCES runs ON DELETE CASCADE,
    number integer NOT NULL,
    kind text NOT NULL,
    data json NOT NULL,
    may_quote boolean NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (run_id, number)
);
CREATE INDEX ON run_events (created_at);

CREATE FUNCTION erase_events() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM run_events WHERE may_quote
    AND run_id IN (SELECT id FROM runs WHERE documents && ARRAY(SELECT id FROM gone));
    RETURN NULL;
END $$;
CREATE TRIGGER erase_events AFTER DELETE ON documents REFERENCING OLD TABLE AS gone
FOR EACH STATEMENT EXECUTE FUNCTION erase_events();

CREATE TABLE idempotency_keys (
    user_id integer NOT NULL REFERENCES users ON DELETE CASCADE,
    key_id integer NOT NULL REFERENCES api_keys ON DELETE CASCADE,
    name bytea NOT NULL,
    request bytea NOT NULL,
    note json,  -- what has been done for it
    holder uuid NOT NULL,
    held_until timestamptz NOT NULL,
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (user_id, key_id, name)
);
CREATE INDEX ON idempotency_keys (expires_at);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
