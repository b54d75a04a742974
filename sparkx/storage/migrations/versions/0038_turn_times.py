"""How long each turn took."""

from alembic import op

revision = "0038"
down_revision = "0037"

SCHEMA = """
-- Null for a search on its own.
ALTER TABLE traces ADD milliseconds real, ADD first_token_ms real;
CREATE INDEX traces_of_turns ON traces (created_at) WHERE milliseconds IS NOT NULL;
CREATE INDEX runs_under_way ON runs (updated_at) WHERE status IN ('queued', 'running');
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
