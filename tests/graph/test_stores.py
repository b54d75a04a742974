"""The contract that both stores keep, checked against a plain walk over the same facts."""

import random
from dataclasses import dataclass

import pytest

from sparkx.access.scope import load_scope
from sparkx.graph.recording import Mention, Relation, record
from sparkx.graph.stores.choosing import store_of
from sparkx.knowledge import bases
from tests.support.neo4j import caught_up, forbid_fallback

HOSTILE = ["'}) DETACH DELETE n //", '"; DROP TABLE graph_facts; --', "`x` $install %d %(ids)s \\u0060", "人物 🙂"]
TYPES = ["person", "team", *HOSTILE]
DOCUMENTS = [f"{number}.md" for number in range(8)]


@dataclass
class Oracle:
    """`facts` are (id, source, target) and `mentions` (entity, type), of the readable documents alone."""

    facts: list
    mentions: list

    def around(self, seeds, hops, limit):
        found, reached = [], set(seeds)
        for _ in range(hops):
            new = [fact for fact in self.facts if reached & set(fact[1:]) and fact not in found]
            found += sorted(new)
            reached |= {end for fact in new for end in fact[1:]}
        return [fact[0] for fact in found][:limit]

    def paths(self, start, end, most_hops, limit):
        walks = [([], [start])]
        for _ in range(most_hops):
            walks = [
                ([*facts, fact], [*passed, there])
                for facts, passed in walks
                for fact, *ends in self.facts
                for here, there in (ends, ends[::-1])
                if here == passed[-1] and there not in passed
            ]
            if arrived := [facts for facts, passed in walks if passed[-1] == end]:
                return sorted(arrived)[:limit]
        return []

    def of_type(self, wanted, limit):
        return sorted({entity for entity, kind in self.mentions if kind == wanted})[:limit]


async def oracle_for(db, documents):
    facts = "SELECT id, source_id, target_id FROM graph_facts WHERE document_id = ANY(%s) AND source_id <> target_id"
    mentions = "SELECT entity_id, type FROM graph_mentions WHERE document_id = ANY(%s)"
    return Oracle(await db.tuples(facts, [list(documents)]), await db.tuples(mentions, [list(documents)]))


async def add_documents(product, kb, names):
    """Returns each one's base, document and chunk."""
    await product.add(kb, {name: f"Notes {kb} {name}" for name in names})
    rows = await product.db.tuples(
        "SELECT d.name, kb_id, d.id, c.id FROM documents d JOIN chunks c ON c.version_id = d.live_version_id"
        " JOIN knowledge_bases b ON b.id = kb_id WHERE b.name = %s ORDER BY 1",
        [kb],
    )
    return {name: place for name, *place in rows}


async def state(db, place, pairs, types):
    mentions = [Mention(name, types[name]) for name in dict.fromkeys(name for pair in pairs for name in pair)]
    async with db.transaction() as tx:
        await bases.lock(tx, place[0])
        await record(tx, *place, mentions, [Relation(source, HOSTILE[0], target) for source, target in pairs])


@pytest.fixture
async def product(new_product, graph_settings, monkeypatch):
    product = await new_product(embedder="none", **graph_settings)
    forbid_fallback(monkeypatch)
    return product


async def test_random_graphs_are_walked_as_the_oracle_walks_them(product):
    db, store = product.db, store_of(product.db, product.services.models)
    shared, private = await add_documents(product, "shared", DOCUMENTS), await add_documents(product, "own", ["a.md"])
    for line in ("user create mia --role member", "kb share shared --user mia", "doc disable shared 7.md"):
        await product.run(line)
    for name in ("0.md", "1.md"):
        await product.run(f"doc restrict shared {name} --user admin")
    ids = [shared[name][1] for name in DOCUMENTS]
    admin, mia = [await load_scope(db, await product.principal(user)) for user in ("admin", "mia")]
    readers = [
        (admin, [*ids[:7], private["a.md"][1]]),
        (mia, ids[2:7]),
        (mia.within(ids[:5]), ids[2:5]),
        (admin.narrowed_to([private["a.md"][0]]), [private["a.md"][1]]),
        (admin.within([]), []),
    ]
    lengths, tied = set(), False
    for seed in range(3):
        dice = random.Random(seed)
        names = [f"{dice.choice(HOSTILE)} n{number}" for number in range(24)]
        types = {name: dice.choice(TYPES) for name in names}
        for place in (*shared.values(), *private.values()):
            # The first name is a hub. Loops and repeated facts come by chance.
            await state(db, place, [dice.choices(names, [6] + [1] * 23, k=2) for _ in range(6)], types)
        await caught_up(product)
        entities = await db.column("SELECT DISTINCT entity_id FROM graph_mentions ORDER BY 1")
        for scope, documents in readers:
            oracle = await oracle_for(db, documents)
            for _ in range(12 if len(documents) > 1 else 3):
                asked = dice.sample([*entities, -1], dice.randint(0, 3)), dice.randint(1, 2), dice.choice([0, 4, 9, 99])
                assert await store.around(scope, *asked) == oracle.around(*asked), (seed, asked)
                asked = *dice.choices(entities, k=2), dice.choice([1, 2, 4, 4, 4]), dice.choice([1, 3, 99])
                found = await store.paths(scope, *asked)
                assert found == oracle.paths(*asked), (seed, asked)
                lengths, tied = lengths | set(map(len, found)), tied or len(found) > 1
            for asked in [(kind, dice.choice([2, 99])) for kind in (*TYPES, "unknown", "\0")]:
                assert await store.of_type(scope, *asked) == oracle.of_type(*asked), (seed, asked)
    assert lengths >= {1, 2, 3}
    assert tied


async def test_a_walk_goes_round_what_is_hidden_and_through_a_hub(product):
    db, store = product.db, store_of(product.db, product.services.models)
    places = await add_documents(product, "kb", ["hub.md", "open.md", "secret.md"])
    spokes = [f"s{number}" for number in range(150)]
    types = dict.fromkeys(["ann", "bob", "cy", "hub", *spokes], "thing")
    # The hidden facts have the lowest ids, so a store that filtered after its limit would find nothing.
    await state(db, places["secret.md"], [("ann", "bob")] * 5 + [("ann", "cy")], types)
    await state(db, places["hub.md"], [("hub", spoke) for spoke in spokes], types)
    await state(db, places["open.md"], [("ann", "hub"), ("bob", spokes[-1]), ("cy", "s0")], types)
    for line in ("user create mia --role member", "kb share kb --user mia", "doc restrict kb secret.md --user admin"):
        await product.run(line)
    await caught_up(product)
    entity = dict(await db.tuples("SELECT name, entity_id FROM graph_mentions"))
    facts = await db.column("SELECT id FROM graph_facts ORDER BY id")
    secret, from_hub, (ann_hub, bob_spoke, _) = facts[:6], facts[6:-3], facts[-3:]
    admin, mia = [await load_scope(db, await product.principal(user)) for user in ("admin", "mia")]
    ann, bob = entity["ann"], entity["bob"]

    assert await store.paths(admin, ann, bob, 4, 2) == [secret[:1], secret[1:2]]
    assert await store.paths(mia, ann, bob, 4, 2) == [[ann_hub, from_hub[-1], bob_spoke]]
    assert await store.paths(mia, ann, bob, 2, 2) == []
    assert await store.paths(mia, ann, ann, 4, 2) == []
    assert await store.around(admin, [ann], 2, 3) == secret[:3]
    assert await store.around(mia, [ann], 2, 3) == [ann_hub, *from_hub[:2]]
    assert await store.around(mia, [ann], 2, 999) == [ann_hub, *from_hub]
