"""Who owns an agent, and the history of its settings."""

from alembic import op

revision = "0013"
down_revision = "0012"

SCHEMA = """
ALTER TABLE agents ADD COLUMN owner_id integer REFERENCES users ON DELETE SET NULL;
CREATE UNIQUE INDEX agents_name ON agents (lower(name));
CREATE TRIGGER drop_grants AFTER DELETE ON agents FOR EACH ROW EXECUTE FUNCTION drop_grants('agent');

CREATE TABLE agent_revisions (
    agent_id integer NOT NULL REFERENCES agents ON DELETE CASCADE,
    number integer NOT NULL,
    at timestamptz NOT NULL DEFAULT now(),
    author text,
    settings jsonb NOT NULL,  -- all that the agent itself set, after the change
    PRIMARY KEY (agent_id, number)
);
INSERT INTO agent_revisions (agent_id, number, settings) SELECT id, 1, settings FROM agents;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
