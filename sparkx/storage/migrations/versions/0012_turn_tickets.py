"""The turns that are running or waiting in each conversation."""

from alembic import op

revision = "0012"
down_revision = "0011"

# Unlogged: a crash ends every turn, and a ticket must not cost a question a write to disk.
SCRIPT = """
CREATE UNLOGGED TABLE turn_tickets (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    conversation_id uuid NOT NULL,
    user_id integer NOT NULL,
    expires_at timestamptz NOT NULL
);
CREATE INDEX ON turn_tickets (conversation_id);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCRIPT, execution_options={"no_parameters": True})
