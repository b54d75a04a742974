"""A fictional company's documents, with model-labelled entities, facts and questions."""

from pathlib import Path

import yaml

from tests.support.graph import plant

_HERE = Path(__file__).parent
DOCUMENTS = {path.name: path.read_text("utf-8") for path in sorted((_HERE / "documents").iterdir())}
GRAPH = yaml.safe_load((_HERE / "graph.yaml").read_text("utf-8"))
QUESTIONS = yaml.safe_load((_HERE / "questions.yaml").read_text("utf-8"))
TYPES = {name: kind for kind, names in GRAPH["entities"].items() for name in names}


async def load(product):
    await product.add("company", DOCUMENTS)
    facts = GRAPH["facts"]
    await plant(product.db, "company", TYPES, facts, GRAPH["aliases"])
    assert await product.db.value("SELECT count(*) FROM graph_facts") >= sum(map(len, facts.values()))


def is_answered(question, hits):
    text, documents = "".join(hit.source.passage for hit in hits), {hit.source.document for hit in hits}
    has_names = all(name in text for name in question.get("names", ()))
    return has_names and documents >= {f"{name}.md" for name in question.get("documents", ())}
