"""How today's tables give each kind of record, and which tables of a base stay behind."""

from sparkx.operations.archive import records

EXPORTED = {
    *("knowledge_bases", "lexicon_entries", "documents", "versions", "ingestion_steps", "parents", "chunks"),
    *("vectors", "staged_vectors", "link_subjects", "picture_descriptions", "eval_sets", "eval_cases"),
    *("graph_entities", "graph_namesakes", "graph_mentions", "graph_facts", "graph_ties", "graph_extracted"),
    *("graph_replies", "graph_communities"),
}
LEFT_OUT = {
    "made again from what is exported": {
        *("keyword_entries", "keyword_segments", "postings", "lexicon_terms", "link_mentions", "spreadsheet_tables"),
    },
    "work that waits in this install": {"graph_changes", "graph_loosened", "graph_outdated"},
    "addresses, secrets and who pays": {"connectors", "sync_sources", "sync_claims", "graph_builds"},
    "part of a conversation or an agent": {"citations", "path_steps", "eval_runs", "eval_results", "sample_sources"},
}

_OF_BASE = "JOIN documents d ON d.id = document_id WHERE d.kb_id = %(base)s"
_OF_VERSIONS = "JOIN versions v ON v.id = version_id JOIN documents d ON d.id = v.document_id WHERE d.kb_id = %(base)s"
# Postgres sends four bytes of header, then big-endian halves.
_PACKED = "translate(encode(substr(halfvec_send(embedding), 5), 'base64'), E'\\n', '')"

QUERIES: dict[type[records.Record], str] = {
    records.Word: "SELECT words FROM lexicon_entries WHERE kb_id = %(base)s ORDER BY id",
    records.Document: """
        SELECT id, name, restricted, enabled, origin, metadata, created_at AS added_at
        FROM documents WHERE kb_id = %(base)s ORDER BY id
    """,
    # No job goes along, so what is still being read arrives as cancelled.
    records.Version: f"""
        SELECT v.id, d.id AS document, number, v.id IS NOT DISTINCT FROM live_version_id AS is_live,
               v.id = latest_version_id AS is_latest, blob AS original, size, format,
               CASE WHEN status = 'embedding' AND v.id = live_version_id THEN 'ready'
                    WHEN status IN ('queued', 'reading', 'embedding') THEN 'cancelled' ELSE status END AS status,
               error, warnings, title, summary, v.metadata, page_count, unread_pages, chunk_count,
               v.created_at AS added_at, ARRAY(
                   SELECT to_jsonb(s) FROM (
                       SELECT name, milliseconds, counts, warnings,
                              CASE WHEN status IN ('waiting', 'running') THEN 'cancelled' ELSE status END AS status
                       FROM ingestion_steps WHERE version_id = v.id ORDER BY name
                   ) s
               ) AS steps, markdown
        FROM versions v {_OF_BASE} ORDER BY v.id
    """,
    records.Passage: f"""
        SELECT p.id, version_id AS version, position, headings, text, enhanced
        FROM parents p {_OF_VERSIONS} ORDER BY p.id
    """,
    records.Title: f"""
        SELECT d.id AS document, s.name FROM link_subjects s {_OF_BASE} AND chunk_id IS NULL ORDER BY 1, 2
    """,
    records.Chunk: f"""
        SELECT c.id, parent_id AS passage, position, text, places, is_hint, c.enabled, edited
        FROM chunks c {_OF_VERSIONS} ORDER BY c.id
    """,
    records.Vector: f"""
        SELECT c.id AS chunk, {_PACKED} AS vector FROM chunks c CROSS JOIN LATERAL (
            SELECT embedding FROM vectors WHERE chunk_id = c.id AND space_id = %(space)s
            UNION ALL SELECT embedding FROM staged_vectors WHERE chunk_id = c.id AND space_id = %(space)s LIMIT 1
        ) x {_OF_VERSIONS} ORDER BY c.id
    """,
    records.Picture: f"""
        SELECT d.id AS document, encode(digest, 'hex') AS digest, text FROM picture_descriptions {_OF_BASE}
        ORDER BY 1, 2
    """,
    records.Entity: "SELECT id FROM graph_entities WHERE kb_id = %(base)s ORDER BY id",
    records.Mention: """
        SELECT id, entity_id AS entity, chunk_id AS chunk, name, type, description, CASE WHEN is_alias THEN coalesce((
            SELECT min(name) FROM graph_mentions WHERE chunk_id = m.chunk_id AND node = m.of_node
        ), name) END AS alias_of
        FROM graph_mentions m WHERE kb_id = %(base)s ORDER BY id
    """,
    records.Fact: """
        SELECT id, source_mention AS source, label, target_mention AS target
        FROM graph_facts WHERE kb_id = %(base)s ORDER BY id
    """,
    records.Extracted: "SELECT chunk_id AS chunk, is_failed FROM graph_extracted WHERE kb_id = %(base)s ORDER BY 1",
    records.Reply: f"""
        SELECT d.id AS document, encode(digest, 'hex') AS digest, reply FROM graph_replies {_OF_BASE} ORDER BY 1, 2
    """,
    # Until its next refresh, a community may name an entity or a document that has since been merged or deleted.
    records.Community: f"""
        SELECT id, (SELECT id FROM documents WHERE id = layer) AS restricted_document, ARRAY(
                   SELECT e.id FROM unnest(entity_ids) WITH ORDINALITY listed (id, n) JOIN graph_entities e USING (id)
                   ORDER BY n
               ) AS entities, chunk_ids AS chunks, members, material, title, summary, due_at IS NULL AS is_written,
               CASE WHEN space_id = %(space)s THEN {_PACKED} END AS vector
        FROM graph_communities WHERE kb_id = %(base)s ORDER BY id
    """,
    records.CaseSet: "SELECT id, name FROM eval_sets WHERE kb_id = %(base)s ORDER BY id",
    # A case drawn from a conversation, or from another base's document, has readers that an archive cannot keep.
    records.Case: """
        SELECT e.id, set_id AS test_set, document_id AS document, question, grades, answers, answerable, history,
               model_labelled, tool, arguments
        FROM eval_cases e JOIN eval_sets s ON s.id = set_id LEFT JOIN documents d ON d.id = document_id
        WHERE s.kb_id = %(base)s AND message_id IS NULL AND coalesce(d.kb_id, s.kb_id) = s.kb_id ORDER BY e.id
    """,
}

ORIGINALS = f"""
    SELECT blob, size, min(d.name) FROM versions {_OF_BASE} GROUP BY blob, size ORDER BY blob COLLATE "C", size
"""
