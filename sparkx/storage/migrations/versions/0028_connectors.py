"""Knowledge bases that are searched live in another service."""

from alembic import op

revision = "0028"
down_revision = "0027"

SCHEMA = """
ALTER TABLE knowledge_bases ADD connector text;  -- its kind

CREATE TABLE connectors (
    kb_id integer PRIMARY KEY REFERENCES knowledge_bases ON DELETE CASCADE,
    -- Stands for all that the service holds. It has no live version, so no list of documents shows it.
    document_id integer NOT NULL UNIQUE REFERENCES documents ON DELETE CASCADE,
    url text NOT NULL,
    options jsonb NOT NULL,
    sealed_key text NOT NULL,
    seconds integer NOT NULL,
    sealed_token text,
    token_until timestamptz,
    paused_until timestamptz,  -- as the service asked
    problem jsonb  -- why the last search failed
);

-- Each passage that a service returned is a version of its connector's document, with no original under blobs/.
ALTER TABLE versions ADD remote_name text, ADD remote_url text, ADD kept_until timestamptz;
CREATE INDEX ON versions (kept_until) WHERE kept_until IS NOT NULL;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
