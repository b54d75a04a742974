"""A base's move from one embedder to another."""

from alembic import op

revision = "0005"
down_revision = "0004"

SCRIPT = """
ALTER TABLE knowledge_bases ADD next_space_id integer REFERENCES vector_spaces;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCRIPT, execution_options={"no_parameters": True})
