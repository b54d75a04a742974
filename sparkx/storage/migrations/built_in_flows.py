"""Stores a flow of `flows/`. Released migrations call this, so neither it nor a file that they name may change.

To improve a built-in flow, add a file and a migration that publishes it as the next version.
"""

import json
from pathlib import Path

import yaml
from alembic import op

FLOWS = Path(__file__).with_name("flows")

# What publishing a flow of format 1 stores for a key that its YAML leaves out. A limit that is not stored would be
# inherited from the default agent.
_HEADING = {
    "title": "",
    "description": "",
    "suggestions": [],
    "max_model_calls": 50,
    "max_tool_calls": 100,
    "max_run_tokens": 200_000,
    "max_searches": 50,
    "max_seconds": 600,
}
_ADD = """
    WITH agent AS (
        INSERT INTO agents (name, settings, is_example) VALUES (%(name)s, %(settings)s::jsonb, true)
        ON CONFLICT DO NOTHING RETURNING id
    ), flow AS (INSERT INTO flows (id, draft, published) SELECT id, %(text)s, 1 FROM agent RETURNING id)
    INSERT INTO flow_versions (flow_id, number, text, is_trusted) SELECT id, 1, %(text)s, true FROM flow
"""


def add_flow(name: str) -> None:
    text = (FLOWS / f"{name}.yaml").read_text(encoding="utf-8")
    given = yaml.safe_load(text)
    settings = {key: given.get(key, default) for key, default in _HEADING.items()}
    op.get_bind().exec_driver_sql(_ADD, {"name": name, "settings": json.dumps(settings), "text": text})
