"""Pictures that people ask about in a conversation."""

from alembic import op

revision = "0007"
down_revision = "0006"

SCRIPT = """
-- As they are sent to the vision model, so that a follow-up can show them again.
CREATE TABLE question_pictures (
    message_id uuid NOT NULL REFERENCES messages ON DELETE CASCADE,
    position integer NOT NULL,
    jpeg bytea NOT NULL,
    PRIMARY KEY (message_id, position)
);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCRIPT, execution_options={"no_parameters": True})
