"""Which key the stored secrets are encrypted with."""

from alembic import op

revision = "0037"
down_revision = "0036"

SCHEMA = """
CREATE TABLE key_check (
    is_only boolean PRIMARY KEY DEFAULT true CHECK (is_only),
    fingerprint text NOT NULL  -- derived from the key, which it does not reveal
);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
