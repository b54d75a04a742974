"""The graph, into today's tables. Triggers tell a Neo4j mirror of it, as they do after extraction."""

from uuid import UUID

from sparkx.graph import merging
from sparkx.graph.communities import grouping
from sparkx.graph.nodes import core_of, namesake_of, node_of
from sparkx.knowledge.names import key_of
from sparkx.knowledge.terms import terms
from sparkx.operations.archive.loading import Loading, Rows

_DOCUMENTS = "SELECT c.id, document_id FROM chunks c JOIN versions v ON v.id = version_id WHERE c.id = ANY(%b::int[])"
_TOUCHING = """
    SELECT DISTINCT source_id, label, target_id
    FROM graph_facts f JOIN documents d ON d.id = f.document_id JOIN keyword_entries live ON live.chunk_id = f.chunk_id
    WHERE (source_id = ANY(%(entities)b::int[]) OR target_id = ANY(%(entities)b::int[])) AND source_id <> target_id
      AND CASE WHEN d.restricted THEN d.id ELSE 0 END = %(layer)s
"""
_COMMUNITY = """
    INSERT INTO graph_communities (id, kb_id, layer, entity_ids, surroundings, digest, chunk_ids, document_ids, members,
                                   material, title, summary, terms, space_id, embedding, due_at)
    VALUES (%(id)s, %(base)s, %(layer)s, %(entities)b::int[], %(surroundings)s, %(digest)s, %(chunks)b::int[],
            %(documents)b::int[], %(members)s::text[], %(material)s, %(title)s, %(summary)s, %(terms)s::text[],
            %(space)s, %(vector)b::halfvec, CASE WHEN NOT %(is_written)s THEN now() END)
"""


async def entities(into: Loading, rows: Rows) -> None:
    await into.store("INSERT INTO graph_entities (id, kb_id) SELECT id, %(base)s FROM r", "id int", rows)


async def namesakes(into: Loading, rows: Rows) -> None:
    await into.store(
        "INSERT INTO graph_namesakes (document_id, node) TABLE r",
        "document int, node uuid",
        [row | {"node": str(node_of(into.base.id, row["name"], row["type"]))} for row in rows],
    )


async def mentions(into: Loading, rows: Rows) -> None:
    document_of = dict(await into.tx.tuples(_DOCUMENTS, [[row["chunk"] for row in rows]]))
    query = "SELECT node, document_id FROM graph_namesakes WHERE document_id = ANY(%b::int[])"
    apart = set(await into.tx.tuples(query, [list(set(document_of.values()))]))
    for row in rows:
        document, is_alias = document_of[row["chunk"]], row["alias_of"] is not None
        own, meant = (
            node_of(into.base.id, name, row["type"]) for name in (row["name"], row["alias_of"] or row["name"])
        )
        core = None if is_alias or (own, document) in apart else core_of(into.base.id, row["name"], row["type"])
        own, meant = (namesake_of(node, document) if (node, document) in apart else node for node in (own, meant))
        row |= {"document_id": document, "chunk_id": row["chunk"], "key": key_of(row["name"]), "is_alias": is_alias}
        row |= {"node": str(own), "of_node": str(meant), "core": core and str(core)}
    await into.store(
        "INSERT INTO graph_mentions (id, entity_id, document_id, chunk_id, name, key, is_alias, type, description,"
        " node, of_node, core, kb_id, standing)"
        f" SELECT m.*, %(base)s, CASE WHEN is_alias THEN {merging.STANDING} END FROM r m",
        "id int, entity int, document_id int, chunk_id int, name text, key text, is_alias bool, type text,"
        " description text, node uuid, of_node uuid, core uuid",
        rows,
    )


async def facts(into: Loading, rows: Rows) -> None:
    await into.store(
        """INSERT INTO graph_facts
               (id, kb_id, document_id, chunk_id, source_mention, source_id, label, target_mention, target_id)
           SELECT r.id, %(base)s, s.document_id, s.chunk_id, s.id, s.entity_id, label, t.id, t.entity_id
           FROM r, LATERAL (SELECT * FROM graph_mentions WHERE id = source OFFSET 0) s,
                   LATERAL (SELECT * FROM graph_mentions WHERE id = target OFFSET 0) t
           WHERE s.chunk_id = t.chunk_id""",
        "id int, source int, label text, target int",
        rows,
    )


async def ties(into: Loading, rows: Rows) -> None:
    def node(name: str, entity_type: str, document: int | None) -> UUID:
        plain = node_of(into.base.id, name, entity_type)
        return namesake_of(plain, document) if document else plain

    for row in rows:
        one, other = (node(row[f"{e}name"], row[f"{e}type"], row[f"{e}document"]) for e in ("", "other_"))
        await merging.tie(into.tx, into.base.id, [(one, other)], row["kind"])


async def extracted(into: Loading, rows: Rows) -> None:
    await into.store(
        "INSERT INTO graph_extracted (kb_id, chunk_id, is_failed) SELECT %(base)s, * FROM r",
        "chunk int, is_failed bool",
        rows,
    )


async def replies(into: Loading, rows: Rows) -> None:
    await into.store(
        "INSERT INTO graph_replies (document_id, digest, reply) SELECT document, decode(digest, 'hex'), reply FROM r",
        "document int, digest text, reply jsonb",
        rows,
    )


async def communities(into: Loading, rows: Rows) -> None:
    """Their digests hold ids. Made anew, they let the next refresh see that no summary needs writing again."""
    for row in rows:
        row["layer"] = row["restricted_document"] or 0
        vector = None if row["vector"] is None else into.vector(row["vector"])
        is_embedded = vector is not None and into.space_id is not None
        derived = {
            "base": into.base.id,
            "surroundings": grouping.digest_of(sorted(await into.tx.tuples(_TOUCHING, row))),
            "digest": grouping.digest_of([row["layer"], *sorted(row["material"].split("\n"))]),
            "documents": sorted({document for _, document in await into.tx.tuples(_DOCUMENTS, [row["chunks"]])}),
            "terms": [*set(terms(f"{row['title']}\n{row['summary']}\n{row['material']}"))],
            "space": into.space_id if is_embedded else None,
            "vector": vector if is_embedded else None,
        }
        await into.tx.execute(_COMMUNITY, row | derived)
