"""The web search provider, and spreadsheets as typed tables."""

from alembic import op

revision = "0021"
down_revision = "0020"

SCHEMA = """
CREATE TABLE web_search (
    is_only boolean PRIMARY KEY DEFAULT true CHECK (is_only),
    kind text NOT NULL,
    url text NOT NULL,
    encrypted_key text
);

-- A cache, which goes with the version or the workspace file that it was read from.
CREATE TABLE spreadsheet_tables (
    version_id integer REFERENCES versions ON DELETE CASCADE,
    project_id integer,
    path text COLLATE "C",
    blob text NOT NULL,
    position integer NOT NULL,
    description jsonb NOT NULL,
    parquet bytea NOT NULL,
    FOREIGN KEY (project_id, path) REFERENCES workspace_files MATCH FULL ON DELETE CASCADE ON UPDATE CASCADE,
    CHECK (num_nonnulls(version_id, project_id) = 1),
    UNIQUE (version_id, position),
    UNIQUE (project_id, path, blob, position)
);
CREATE INDEX ON spreadsheet_tables (blob);
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
