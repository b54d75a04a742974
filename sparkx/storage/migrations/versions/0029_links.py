"""The link index. The worker fills it for chunks that are indexed already."""

from alembic import op

revision = "0029"
down_revision = "0028"

SCHEMA = """
CREATE TABLE link_mentions (
    kb_id integer NOT NULL,
    name text COLLATE "C" NOT NULL,
    document_id integer NOT NULL,
    chunk_id integer NOT NULL REFERENCES keyword_entries ON DELETE CASCADE
);
CREATE INDEX ON link_mentions (name, kb_id) INCLUDE (document_id, chunk_id);
CREATE INDEX ON link_mentions (chunk_id);

CREATE TABLE link_subjects (
    kb_id integer NOT NULL,
    name text COLLATE "C" NOT NULL,
    anchor text COLLATE "C",
    document_id integer NOT NULL REFERENCES documents ON DELETE CASCADE,
    chunk_id integer REFERENCES keyword_entries ON DELETE CASCADE  -- null for a title of the whole document
);
CREATE INDEX ON link_subjects (name, kb_id);
CREATE INDEX ON link_subjects (anchor);
CREATE INDEX ON link_subjects (document_id, chunk_id);
CREATE INDEX ON link_subjects (chunk_id) WHERE chunk_id IS NOT NULL;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
