"""The messages of agent teams, the flow behind /research, and the call that a test case expects."""

from alembic import op

from sparkx.storage.migrations.built_in_flows import add_flow

revision = "0036"
down_revision = "0035"

SCHEMA = """
CREATE TABLE team_messages (
    id uuid PRIMARY KEY,
    run_id uuid NOT NULL REFERENCES runs ON DELETE CASCADE,
    team text NOT NULL,  -- the key of its step
    position bigint GENERATED ALWAYS AS IDENTITY,
    sender text NOT NULL,
    receivers text[] NOT NULL,
    text text NOT NULL,
    is_mail boolean NOT NULL,  -- false for one that reached its receiver as the result of a call
    sent_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX ON team_messages (run_id, position);

CREATE FUNCTION erase_team_messages() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE team_messages SET text = ''
    WHERE run_id IN (SELECT id FROM runs WHERE documents && ARRAY(SELECT id FROM gone));
    RETURN NULL;
END $$;
CREATE TRIGGER erase_team_messages AFTER DELETE ON documents REFERENCING OLD TABLE AS gone
FOR EACH STATEMENT EXECUTE FUNCTION erase_team_messages();

ALTER TABLE eval_cases ADD tool text NOT NULL DEFAULT '', ADD arguments jsonb NOT NULL DEFAULT '{}';
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
    add_flow("research")
