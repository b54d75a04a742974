"""The change feed that keeps Neo4j in step."""

from alembic import op

revision = "0033"
down_revision = "0032"

SCHEMA = """
-- One row, once Neo4j has been reached. Neo4j holds the same stamp for as long as it has had every change.
CREATE TABLE graph_mirror (
    one boolean PRIMARY KEY DEFAULT true CHECK (one),
    seed uuid NOT NULL DEFAULT gen_random_uuid(),
    stamp text,
    followed_at timestamptz NOT NULL DEFAULT now()
);

-- Chunks whose part of the graph Neo4j has yet to get. With the writer in the key, no writer waits for another.
CREATE TABLE graph_changes (
    kb_id integer NOT NULL,
    chunk_id integer NOT NULL,
    writer xid8 NOT NULL DEFAULT pg_current_xact_id(),
    PRIMARY KEY (kb_id, chunk_id, writer)
);

CREATE FUNCTION note_graph_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO graph_changes (kb_id, chunk_id)
    SELECT * FROM (VALUES (OLD.kb_id, OLD.chunk_id), (NEW.kb_id, NEW.chunk_id)) changed (kb_id, chunk_id)
    WHERE chunk_id IS NOT NULL AND (
        TG_TABLE_NAME <> 'keyword_entries' OR EXISTS (SELECT FROM graph_mentions m WHERE m.chunk_id = changed.chunk_id)
    ) ON CONFLICT DO NOTHING;
    RETURN NULL;
END $$;
CREATE TRIGGER note_graph_change AFTER INSERT OR UPDATE OR DELETE ON graph_mentions
FOR EACH ROW EXECUTE FUNCTION note_graph_change();
CREATE TRIGGER note_graph_change AFTER INSERT OR UPDATE OR DELETE ON graph_facts
FOR EACH ROW EXECUTE FUNCTION note_graph_change();
CREATE TRIGGER note_graph_change AFTER INSERT OR DELETE ON keyword_entries
FOR EACH ROW EXECUTE FUNCTION note_graph_change();

-- Off until there is a Neo4j to feed.
ALTER TABLE graph_mentions DISABLE TRIGGER note_graph_change;
ALTER TABLE graph_facts DISABLE TRIGGER note_graph_change;
ALTER TABLE keyword_entries DISABLE TRIGGER note_graph_change;
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
