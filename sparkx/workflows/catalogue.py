"""The kinds of node, described for the editor and for a model that drafts a flow."""

from typing import Any

from sparkx.core.text import Language, say
from sparkx.workflows.definition import Heading
from sparkx.workflows.kinds import KINDS, Looping


def for_editor(language: Language) -> dict[str, Any]:
    kinds = {
        name: {
            "label": say(kind.label, language),
            "about": say(kind.about, language),
            "branching": kind.branching,
            "isLoop": issubclass(kind, Looping),
            "schema": kind.model_json_schema(),
        }
        for name, kind in KINDS.items()
    }
    return {"kinds": kinds, "heading": Heading.model_json_schema()}


def for_a_model() -> str:
    lines = []
    for name, kind in KINDS.items():
        schema = kind.model_json_schema()
        inside = f" In its body: {', '.join(kind.inside)}." if issubclass(kind, Looping) else ""
        ways = f" Branches: its {kind.branching[0]}, and {kind.branching[1]}." if kind.branching else ""
        settings = _settings(schema, schema.get("$defs", {})) or "none"
        lines.append(f"- {name}: {kind.about.en}. Settings: {settings}. Gives: {', '.join(kind.gives)}.{inside}{ways}")
    return "\n".join(lines)


def _settings(schema: dict[str, Any], others: dict[str, Any]) -> str:
    described = []
    for name, field in schema["properties"].items():
        if "label" not in field or field.get("folded"):
            continue
        if inner := field.get("items", {}).get("$ref"):
            name += f" (list of {{{_settings(others[inner.rpartition('/')[2]], others)}}})"
        elif field.get("type") in ("array", "object") or "enum" in field:
            name += f" ({'|'.join(field.get('enum', ())) or {'array': 'list', 'object': 'mapping'}[field['type']]})"
        described.append(name)
    return ", ".join(described)
