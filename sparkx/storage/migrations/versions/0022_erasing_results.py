"""A deleted document's text goes from the tool results and the waiting prompts that hold it."""

from alembic import op

revision = "0022"
down_revision = "0021"

SCHEMA = """
CREATE INDEX ON tool_calls USING gin (documents);
CREATE INDEX ON runs (user_id) WHERE status = 'needs_input';
CREATE FUNCTION erase_results() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE runs SET state = state || '{"opening": []}' WHERE status = 'needs_input' AND EXISTS (
        SELECT FROM jsonb_array_elements(state -> 'documents') read JOIN gone ON gone.id = read::integer
    );
    UPDATE tool_calls SET result = '' WHERE documents && ARRAY(SELECT id FROM gone);
    RETURN NULL;
END $$;
CREATE TRIGGER erase_results AFTER DELETE ON documents REFERENCING OLD TABLE AS gone
FOR EACH STATEMENT EXECUTE FUNCTION erase_results();
"""


def upgrade() -> None:
    op.get_bind().exec_driver_sql(SCHEMA)
