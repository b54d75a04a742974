"""A base's move from one embedder to another."""

from alembic import op

revision = "0005"
down_revision = "0004"

SCRIPT = """
-- The model's id on its server, or the hub name or folder of a local one.
ALTER TABLE vector_spaces ADD model text NOT NULL DEFAULT '';

ALTER TABLE knowledge_bases
    ADD next_space_id integer REFERENCES vector_spaces,
    ADD reindex_error jsonb;  -- why the move is paused

-- Until now every base used the one embedder of the settings, whose space is the newest that the base has vectors in.
UPDATE knowledge_bases b SET space_id = (SELECT max(space_id) FROM vectors WHERE kb_id = b.id);

CREATE INDEX versions_without_vectors ON versions (id) WHERE status = 'ready' AND embedded_count < chunk_count;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCRIPT, execution_options={"no_parameters": True})
