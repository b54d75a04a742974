"""A knowledge base that has something of everything, and ways to take its archive apart."""

import hashlib
import io
import json
import zipfile

from psycopg.types.json import Jsonb

from sparkx.commands.line import command_line
from sparkx.graph.communities import queue_refresh
from sparkx.graph.communities.storing import regroup
from tests.support.graph import plant

FILES = {
    "Atlas.md": "# Atlas\n\nAtlas is run by Mira Chen for Borealis Ltd.\n\n## Backups\n\nA copy is kept for 30 days."
    + " Tapes rest." * 150,
    "Mira Chen.md": "# Mira Chen\n\nMira Chen, or MC, works in Oslo and answers for Atlas.",
    "twin-b.txt": "Parking permits cost 40 euros in Oslo.",
    "twin-a.txt": "Parking permits cost 40 euros in Oslo.",
    "leave.md": "# Leave\n\nStaff get 10 days of annual leave.",
    "年假.md": "# 年假制度\n\n员工每年享有十天带薪年假，由星火平台记录。",
    "merger.md": "Borealis Ltd buys Zephyr in Oslo. The password is marzipan.",
    "old.md": "Parking was free in 2019.",
    "prices.csv": "item,price\npermit,40\nbadge,5\n",
}
TYPES = {"Atlas": "system", "Mira Chen": "person", "Borealis Ltd": "organization", "Oslo": "place", "Zephyr": "product"}
FACTS = {
    "Atlas.md": [("Mira Chen", "runs", "Atlas"), ("Atlas", "serves", "Borealis Ltd")],
    "Mira Chen.md": [("Mira Chen", "works in", "Oslo")],
    "merger.md": [("Borealis Ltd", "buys", "Zephyr"), ("Zephyr", "is in", "Oslo")],
}
CASES = json.dumps({"question": "How much leave is there?", "documents": ["leave.md"]}) + "\n"


async def furnish(product, kb="hr"):
    await product.add(kb, FILES)
    await product.add(kb, {"leave.md": "# Leave\n\nStaff get 12 days of annual leave, known as holiday."})
    db, base_id = product.db, await product.db.value("SELECT id FROM knowledge_bases WHERE name = %s", [kb])
    for line in (
        "user create mia --role member",
        f"doc restrict {kb} merger.md --user mia",
        f"doc disable {kb} old.md",
        f"doc set {kb} leave.md date=2024-03-01",
        f"chunk edit {kb} prices.csv 1 --text “A permit costs 45 and a badge 5.”",
        f"chunk disable {kb} Atlas.md 2",
        f"kb set {kb} chunk_size=300",
        command_line("qa add", kb, question="Who waters the plants?", answer="The caretaker.", wait=True),
        f"kb add-words {kb} 星火平台",
        f"kb add-synonyms {kb} vacation, annual leave",
    ):
        assert (await product.run(line)).tone != "error", line
    await product.run(f"eval import checks --kb {kb}", files={"cases.jsonl": CASES})
    await plant(db, kb, TYPES, FACTS, {"Mira Chen": ["MC"]})
    await db.execute("INSERT INTO graph_builds (kb_id, state) VALUES (%s, 'stopped')", [base_id])
    await db.execute("UPDATE knowledge_bases SET entity_types = %s WHERE id = %s", [sorted(TYPES.values()), base_id])
    await product.run(f"graph split {kb} Oslo --document twin-a.txt")
    await product.run(f"graph merge {kb} Atlas Zephyr")
    await idle(product)
    await regroup(db, base_id)
    await db.execute("UPDATE graph_communities SET title = 'Atlas', summary = 'Who runs Atlas.', due_at = NULL")
    said = {"entities": [{"name": "Atlas", "type": "system", "description": "", "aliases": []}], "relations": []}
    first = "FROM documents WHERE name = 'Atlas.md'"
    await db.execute(f"INSERT INTO graph_replies SELECT id, sha256('a'), %s {first}", [Jsonb(said)])
    await db.execute(f"INSERT INTO picture_descriptions SELECT id, sha256('b'), 'A chart.' {first}")
    await refresh(product, base_id)


async def refresh(product, base_id):
    await product.db.execute("DELETE FROM graph_outdated")
    await queue_refresh(product.db, base_id)
    await idle(product)


async def idle(product):
    await product.until("SELECT NOT EXISTS (SELECT FROM procrastinate_jobs)")


async def exported(product, kb="hr"):
    path = product.write("")
    path.unlink()
    await product.run(command_line("kb export", kb, str(path)), door="shell")
    return path.read_bytes()


def unpacked(archive):
    """Each part as a list of records, the manifest as an object, and the originals as bytes."""
    with zipfile.ZipFile(io.BytesIO(archive)) as opened:
        members = {name: opened.read(name) for name in opened.namelist()}
    parts = {n: [*map(json.loads, data.splitlines())] for n, data in members.items() if n.endswith(".jsonl")}
    return members | parts | {"manifest.json": json.loads(members["manifest.json"])}


def packed(members, method=zipfile.ZIP_DEFLATED):
    """With true checksums, as somebody would make it who means harm."""
    contents = {
        name: data if isinstance(data, bytes) else "".join(json.dumps(each) + "\n" for each in data).encode()
        for name, data in members.items()
        if name != "manifest.json"
    }
    sums = {name: {"size": len(data), "sha256": hashlib.sha256(data).hexdigest()} for name, data in contents.items()}
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        archive.writestr("manifest.json", json.dumps(members["manifest.json"] | {"members": sums}))
        for name, data in contents.items():
            archive.writestr(name, data)
    return file.getvalue()
