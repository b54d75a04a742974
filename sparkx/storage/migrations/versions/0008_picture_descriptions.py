"""What a vision model wrote of each picture, so that none is paid for twice."""

from alembic import op

revision = "0008"
down_revision = "0007"

SCRIPT = """
-- A row for each document that shows the picture: it is forgotten with the last of them.
CREATE TABLE picture_descriptions (
    document_id integer REFERENCES documents ON DELETE CASCADE,
    digest bytea,
    text text NOT NULL,
    PRIMARY KEY (document_id, digest)
);
CREATE INDEX ON picture_descriptions (digest);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCRIPT, execution_options={"no_parameters": True})
