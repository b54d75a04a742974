"""Retention periods, and what listing the audit log needs."""

from alembic import op

revision = "0026"
down_revision = "0025"

SCHEMA = """
-- A kind without a row is kept for ever.
CREATE TABLE retention_periods (kind text PRIMARY KEY, days integer NOT NULL CHECK (days > 0));
CREATE INDEX ON conversations (updated_at);
CREATE INDEX ON traces (created_at);
CREATE INDEX ON runs (updated_at) WHERE conversation_id IS NULL;

CREATE INDEX ON audit_log (at);
CREATE INDEX ON audit_log (lower(actor), id);
-- Admins can now read the log, and the names of people's own files and projects are not for them.
UPDATE audit_log SET arguments = jsonb_build_object('line', action)
WHERE action = 'doc attach' OR split_part(action, ' ', 1) IN ('files', 'project');
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
