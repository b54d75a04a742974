"""What each process last saw of each model."""

from alembic import op

revision = "0004"
down_revision = "0003"

SCRIPT = """
-- By name, because the model of SPARKX_LLM_* has no row.
CREATE TABLE model_health (
    name text PRIMARY KEY,
    state jsonb NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now()
);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCRIPT, execution_options={"no_parameters": True})
