"""Flows, their versions, and the record of their runs."""

from alembic import op

from sparkx.storage.migrations.built_in_flows import add_flow

revision = "0035"
down_revision = "0034"

SCHEMA = """
ALTER TABLE agents ADD is_example boolean NOT NULL DEFAULT false;  -- everybody may use it

CREATE TABLE flows (
    id integer PRIMARY KEY REFERENCES agents ON DELETE CASCADE,
    draft text NOT NULL,
    revision integer NOT NULL DEFAULT 1,
    published integer
);
CREATE TABLE flow_versions (
    flow_id integer NOT NULL REFERENCES flows ON DELETE CASCADE,
    number integer NOT NULL,
    text text NOT NULL,
    author_id integer REFERENCES users ON DELETE SET NULL,
    is_trusted boolean NOT NULL,  -- an admin published it
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (flow_id, number)
);
CREATE TABLE flow_secrets (
    flow_id integer NOT NULL REFERENCES flows ON DELETE CASCADE,
    origin text NOT NULL,
    header text NOT NULL,
    secret text NOT NULL,
    PRIMARY KEY (flow_id, origin, header)
);

CREATE TABLE flow_runs (
    run_id uuid PRIMARY KEY REFERENCES runs ON DELETE CASCADE,
    begun json NOT NULL,  -- the question and the flow's version, kept after the end so that it can be resumed
    subflows json,
    sources integer[] NOT NULL DEFAULT '{}'  -- the chunk of each marker
);
CREATE TABLE flow_steps (
    run_id uuid NOT NULL REFERENCES runs ON DELETE CASCADE,
    key text NOT NULL,  -- the node's name, after those of the loops and sub-flows round it
    position bigint GENERATED ALWAYS AS IDENTITY,
    kind text NOT NULL,
    title text NOT NULL,
    message_id uuid NOT NULL,
    status text NOT NULL,
    port text,
    input json,
    output json,
    state json,
    failures integer NOT NULL,
    milliseconds float8 NOT NULL,
    model_calls integer NOT NULL,
    tokens bigint NOT NULL,
    cost float8,
    PRIMARY KEY (run_id, key)
);

CREATE FUNCTION erase_steps() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE flow_steps SET input = NULL, output = NULL, state = NULL
    WHERE run_id IN (SELECT id FROM runs WHERE documents && ARRAY(SELECT id FROM gone));
    RETURN NULL;
END $$;
CREATE TRIGGER erase_steps AFTER DELETE ON documents REFERENCING OLD TABLE AS gone
FOR EACH STATEMENT EXECUTE FUNCTION erase_steps();
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
    for name in ("expense-approval", "handbook-answer", "support-triage"):
        add_flow(name)
