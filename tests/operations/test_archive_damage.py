import base64
import copy
import hashlib
import random
import zipfile
from pathlib import Path

import numpy as np
import pytest

from sparkx.core.errors import InvalidInput
from sparkx.storage.blobs import Blobs
from tests.support.archives import packed, unpacked

SOUND = Path(__file__).with_name("format-1.sparkx-kb").read_bytes()
OTHERS = b"Another base's secret."
WIDTH = unpacked(SOUND)["manifest.json"]["embedder"]["dimensions"]
ODD_VALUES = (None, True, -1, 0, 1, 3, 2**31, 1e308, float("nan"), "", "a\0b", "\ud800", "../x", [], [None], [9999], {})


def vector(value, width=WIDTH):
    return base64.b64encode(np.full(width, value, ">f2").tobytes()).decode()


def changed(part, row=0, **fields):
    members = unpacked(SOUND)
    (members["manifest.json"] if part == "manifest" else members[f"{part}.jsonl"][row]).update(fields)
    return packed(members)


def with_members(members):
    return packed(unpacked(SOUND) | members)


def refused():
    originals = unpacked(SOUND)["originals.bin"]
    return [
        (b"", "not a knowledge base's archive"),
        (SOUND[:-30], "cut short"),
        (packed(unpacked(SOUND), zipfile.ZIP_BZIP2), "not a knowledge base's archive"),
        (changed("manifest", version=2, novelty=1), "Upgrade SparkX"),
        (changed("manifest", settings={"mineru_url": "elsewhere"}), "settings"),
        (changed("manifest", settings={"chunk_size": 0}), "settings"),
        (changed("manifest", description="a\0"), "manifest"),
        (changed("manifest", name="../hr"), "name"),
        (changed("manifest", embedder={"identity": "a", "model": "b", "dimensions": 3, "url": "c"}), "embedder.url"),
        (with_members({"../outside": b"x"}), "manifest"),
        (with_members({"originals.bin": bytes(21 * 2**20)}), "SPARKX_MAX_UNPACKED_MB"),
        (with_members({"originals.bin": originals[:-1] + b"?"}), "originals"),
        (with_members({"originals.bin": originals + b"?"}), "originals"),
        (with_members({"words.jsonl": b" " * 17 * 2**20}), "words.jsonl:1"),
        (with_members({"words.jsonl": b"[" * 100_000 + b"\n"}), "words.jsonl:1"),
        (changed("versions", original=hashlib.sha256(OTHERS).hexdigest(), size=len(OTHERS)), "originals"),
        (changed("versions", original="../../secret.key"), "original"),
        (changed("versions", size=2**40), "SPARKX_MAX_FILE_MB"),
        (changed("versions", page_count=10**6), "SPARKX_MAX_PAGES"),
        (changed("versions", format="os"), "format"),
        (changed("versions", status="queued"), "status"),
        (changed("versions", is_latest=False), "versions"),
        (changed("documents", name="old.md"), "documents"),
        (changed("chunks", passage=9999), "passage"),
        (changed("chunks", id=9999), "id"),
        (changed("chunks", text="a\0b"), "chunks"),
        (changed("vectors", vector=vector(np.nan)), "vector"),
        (changed("vectors", vector=vector(0.01, WIDTH - 1)), "vector"),
        (changed("vectors", vector=vector(9)), "vector"),
        (changed("facts", target=unpacked(SOUND)["mentions.jsonl"][-1]["id"]), "facts"),
        (changed("test_cases", document=9999), "document"),
    ]


async def state(product):
    """Every row and file, but for the audit log."""
    tables = await product.db.column("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    rows = " UNION ALL ".join(f"SELECT '{name}' || t::text FROM {name} t" for name in tables if name != "audit_log")
    return sorted(await product.db.column(rows)), sorted(product.services.settings.home.rglob("*/*/*"))


@pytest.fixture
async def target(new_product):
    product = await new_product(worker=False, max_unpacked_mb=20)
    await product.run("kb create other")
    await product.run("doc add other", files={"secret.txt": OTHERS}, door="api")
    return product


async def test_each_kind_of_damage_is_named_and_changes_nothing(target):
    before = await state(target)
    for archive, said in refused():
        with pytest.raises(InvalidInput, match=said):
            await target.run("kb import", files={"a": archive})
        assert await state(target) == before, said


async def test_a_failure_while_storing_originals_takes_them_back(target, monkeypatch):
    before, put, room = await state(target), Blobs.put, iter(range(3))

    def filling_up(blobs, source):
        if next(room, None) is None:
            raise OSError("No space left on device")
        return put(blobs, source)

    monkeypatch.setattr(Blobs, "put", filling_up)
    with pytest.raises(OSError, match="No space"):
        await target.run("kb import", files={"a": SOUND})
    assert await state(target) == before


def with_damaged_bytes(chance):
    start = chance.randrange(len(SOUND))
    flipped = bytes([SOUND[start] ^ 1 << chance.randrange(8)]) + SOUND[start + 1 :]
    return SOUND[:start] + chance.choice([flipped, flipped, b"", SOUND[start + chance.randint(1, 500) :]])


def with_damaged_records(chance):
    members = unpacked(SOUND)
    rows = chance.choice([held for held in members.values() if isinstance(held, list)] + [[members["manifest.json"]]])
    row = chance.choice(rows)
    match chance.randrange(6):
        case 0:
            rows.remove(row)
        case 1:
            rows.append(copy.deepcopy(row))
        case _:
            row[chance.choice(list(row))] = chance.choice(ODD_VALUES)
    return packed(members)


@pytest.mark.slow
@pytest.mark.parametrize(("damage", "rounds"), [(with_damaged_bytes, 150), (with_damaged_records, 80)])
async def test_any_damage_is_refused_without_trace_or_leaves_a_working_base(target, damage, rounds):
    before, refusals = await state(target), 0
    for seed in range(rounds):
        archive = damage(random.Random(seed))
        try:
            await target.run("kb import --name hr", files={"a": archive})
        except InvalidInput:
            refusals += 1
            assert await state(target) == before, seed
            continue
        # A zip has bytes that say nothing of its content, such as dates.
        assert damage is with_damaged_records or unpacked(archive) == unpacked(SOUND), seed
        assert await target.search("Who runs Atlas?", kb="hr"), seed
        for line in ("kb show hr", "doc list hr", "kb delete hr --yes"):
            await target.run(line)
        before = await state(target)
    assert refusals > rounds / 2
