"""The log of ingestion steps, and what managing documents and chunks needs."""

from alembic import op

revision = "0002"
down_revision = "0001"

SCRIPT = """
ALTER TABLE documents
    ADD enabled boolean NOT NULL DEFAULT true,
    ADD origin text NOT NULL DEFAULT '',
    ADD metadata jsonb NOT NULL DEFAULT '{}';

ALTER TABLE versions
    ADD metadata jsonb NOT NULL DEFAULT '{}',
    ADD summary text,
    ADD read_share real NOT NULL DEFAULT 0;
CREATE INDEX ON versions (id) WHERE status IN ('queued', 'reading', 'embedding');

ALTER TABLE parents ADD enhanced boolean NOT NULL DEFAULT false;

-- A hint is not the document's text. It is searched, and leads to its parent, but is never shown or quoted.
ALTER TABLE chunks
    ADD is_hint boolean NOT NULL DEFAULT false,
    ADD enabled boolean NOT NULL DEFAULT true,
    ADD edited boolean NOT NULL DEFAULT false;

CREATE TABLE ingestion_steps (
    version_id integer NOT NULL REFERENCES versions ON DELETE CASCADE,
    name text NOT NULL,
    status text NOT NULL,
    milliseconds double precision NOT NULL DEFAULT 0,
    counts jsonb NOT NULL DEFAULT '{}',
    warnings jsonb NOT NULL DEFAULT '[]',
    PRIMARY KEY (version_id, name)
);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCRIPT, execution_options={"no_parameters": True})
