"""Building the graph: its cap, what has been paid for, and why entities are one or two."""

from alembic import op

revision = "0031"
down_revision = "0030"

SCHEMA = """
ALTER TABLE knowledge_bases ADD entity_types text[];

CREATE TABLE graph_builds (
    kb_id integer PRIMARY KEY REFERENCES knowledge_bases ON DELETE CASCADE,
    state text NOT NULL DEFAULT 'on' CHECK (state IN ('on', 'stopped', 'capped')),
    model text,
    user_id integer REFERENCES users ON DELETE SET NULL,  -- whose quota pays
    key_id integer REFERENCES api_keys ON DELETE SET NULL,
    most_calls bigint,
    most_tokens bigint,
    most_cost float8,
    calls bigint NOT NULL DEFAULT 0,
    tokens bigint NOT NULL DEFAULT 0,
    cost float8 NOT NULL DEFAULT 0,
    problem jsonb,
    setbacks integer NOT NULL DEFAULT 0,  -- pauses in a row
    misfits integer NOT NULL DEFAULT 0,  -- unusable replies in a row
    due_at timestamptz NOT NULL DEFAULT now(),
    is_changed boolean NOT NULL DEFAULT false,  -- since extraction last caught up
    lease uuid,
    leased_until timestamptz
);

-- What a model said of a text, so that the same text in another version costs nothing. NULL was of no use.
CREATE TABLE graph_replies (
    document_id integer NOT NULL REFERENCES documents ON DELETE CASCADE,
    digest bytea NOT NULL,
    reply jsonb,
    PRIMARY KEY (document_id, digest)
);

CREATE TABLE graph_extracted (
    chunk_id integer PRIMARY KEY REFERENCES chunks ON DELETE CASCADE,
    kb_id integer NOT NULL,
    is_failed boolean NOT NULL DEFAULT false
);
CREATE INDEX ON graph_extracted (kb_id);

-- A node is the hash of a base, a name and a type, so what is said of nodes keeps no text of a deleted document.
ALTER TABLE graph_mentions
    ADD node uuid,
    ADD of_node uuid,  -- for an alias, the node that it stands for; else its own
    ADD core uuid,  -- shared by the names that a vector may merge
    ADD standing text;  -- of an alias's chunk, when its entity was last grouped
CREATE INDEX ON graph_mentions (node);
CREATE INDEX ON graph_mentions (core, node) WHERE core IS NOT NULL;
CREATE INDEX ON graph_mentions (kb_id, document_id) WHERE is_alias;

CREATE TABLE graph_ties (
    kb_id integer NOT NULL REFERENCES knowledge_bases ON DELETE CASCADE,
    one uuid NOT NULL,
    other uuid NOT NULL,
    kind text NOT NULL CHECK (kind IN ('merged', 'split', 'alike')),
    PRIMARY KEY (one, other),
    CHECK (one < other)
);
CREATE INDEX ON graph_ties (other);
CREATE INDEX ON graph_ties (kb_id);

-- In this document the name means somebody else.
CREATE TABLE graph_namesakes (
    document_id integer NOT NULL REFERENCES documents ON DELETE CASCADE,
    node uuid NOT NULL,
    PRIMARY KEY (document_id, node)
);

-- Nodes that a deleted alias may have held together.
CREATE TABLE graph_loosened (kb_id integer NOT NULL, node uuid NOT NULL);
CREATE INDEX ON graph_loosened (kb_id);

CREATE FUNCTION loosen_alias() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO graph_loosened
    SELECT id, unnest(ARRAY[OLD.node, OLD.of_node]) FROM knowledge_bases WHERE id = OLD.kb_id;
    RETURN NULL;
END $$;
CREATE TRIGGER loosen_alias AFTER DELETE ON graph_mentions
FOR EACH ROW WHEN (OLD.is_alias AND OLD.node IS NOT NULL) EXECUTE FUNCTION loosen_alias();

CREATE FUNCTION extract_edited_chunk() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM graph_extracted WHERE chunk_id = NEW.id;
    RETURN NULL;
END $$;
CREATE TRIGGER extract_edited_chunk AFTER UPDATE OF text ON chunks
FOR EACH ROW WHEN (OLD.text <> NEW.text) EXECUTE FUNCTION extract_edited_chunk();
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
