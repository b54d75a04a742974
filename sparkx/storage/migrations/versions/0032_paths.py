"""The way by which the graph led to a cited passage."""

from alembic import op

revision = "0032"
down_revision = "0031"

SCHEMA = """
-- A step's words come from its own chunk, and go with it.
CREATE TABLE path_steps (
    message_id uuid NOT NULL,
    n integer NOT NULL,
    position integer NOT NULL,
    path_length integer NOT NULL,
    source text NOT NULL,
    label text NOT NULL,
    target text NOT NULL,
    chunk_id integer NOT NULL REFERENCES chunks ON DELETE CASCADE,
    PRIMARY KEY (message_id, n, position),
    FOREIGN KEY (message_id, n) REFERENCES citations ON DELETE CASCADE
);
CREATE INDEX ON path_steps (chunk_id);

CREATE FUNCTION forget_steps_of_edited_chunk() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM path_steps WHERE chunk_id = NEW.id;
    RETURN NULL;
END $$;
CREATE TRIGGER forget_steps_of_edited_chunk AFTER UPDATE OF text ON chunks
FOR EACH ROW WHEN (OLD.text <> NEW.text) EXECUTE FUNCTION forget_steps_of_edited_chunk();
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
