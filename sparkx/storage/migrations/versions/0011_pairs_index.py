"""Finding a base's question-and-answer pairs without reading its other documents."""

from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    op.get_bind().exec_driver_sql("CREATE INDEX versions_of_pairs ON versions (document_id) WHERE format = 'qa'")
