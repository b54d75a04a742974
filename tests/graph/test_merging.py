import pytest

from sparkx.access.scope import load_scope
from sparkx.core.errors import Conflict, NotFound
from sparkx.graph import merging, reading
from sparkx.graph.recording import Mention, Relation, record
from sparkx.knowledge import bases


def org(name, *aliases):
    return Mention(name, "organization", aliases=aliases)


async def extract(product, **mentions):
    """A document for each keyword, whose one chunk has these mentions. The first is related to the others."""
    await product.add("kb", {f"{name}.md": f"About {name}." for name in mentions})
    for name, found in mentions.items():
        [place] = await product.db.tuples(
            "SELECT kb_id, d.id, c.id FROM documents d JOIN chunks c ON version_id = live_version_id WHERE name = %s",
            [f"{name}.md"],
        )
        async with product.db.transaction() as tx:
            await bases.lock(tx, place[0])
            new = await record(tx, *place, found, [Relation(found[0].name, "knows", each.name) for each in found[1:]])
        await merging.merge_alike(product.db, product.services.models, place[0], new)


async def entities(product, user="admin"):
    scope = await load_scope(product.db, await product.principal(user))
    found = await reading.entities(product.db, scope, await product.db.column("SELECT id FROM graph_entities"))
    return sorted("=".join(sorted(each.names)) for each in found.values())


async def test_names_aliases_and_vectors_merge_with_care(product):
    people = [Mention(name, "person") for name in ("张伟", "张伟明")]
    projects = [Mention(f"Project {letter}", "project") for letter in "AB"]
    await extract(
        product,
        a=[org("Acme Corp", "the Company"), org("IBM"), org("星河科技"), org("Jordan"), people[0], projects[0]],
        b=[org("Acme Corporation"), org("星河科技有限公司"), Mention("Jordan", "place"), people[1], projects[1]],
        c=[org("International Business Machines", "IBM"), org("Globex", "the Company"), org("acme corp")],
    )
    assert await entities(product) == [
        "Acme Corp=Acme Corporation=acme corp=the Company",
        "Globex=the Company",
        "IBM=International Business Machines",
        *("Jordan", "Jordan", "Project A", "Project B", "张伟", "张伟明", "星河科技=星河科技有限公司"),
    ]


async def test_a_merge_lasts_only_while_everyone_may_read_its_reason(new_product):
    product = await new_product(embedder="none")
    await extract(product, a=[org("Falcon")], b=[org("Globex")], secret=[org("Globex", "Falcon")])
    for line in ("user create eve", "kb share kb --user eve --role editor"):
        await product.run(line)
    for line, is_merged in [
        ("doc restrict kb secret.md --user admin", False),
        ("doc unrestrict kb secret.md", True),
        ("doc disable kb secret.md", False),
        ("doc enable kb secret.md", True),
        ("doc delete kb secret.md --yes", False),
    ]:
        await product.run(line)
        assert await entities(product, "eve") == (["Falcon=Globex"] if is_merged else ["Falcon", "Globex"]), line

    await extract(product, memo=[org("Nightjar", "Globex")])
    await product.run("doc restrict kb memo.md --user admin")
    assert await entities(product) == ["Falcon", "Globex=Nightjar"]
    with pytest.raises(NotFound) as missing:
        await product.run("graph merge kb Falcon Nightjars", user="eve")
    assert "Did you mean" not in str(missing.value)
    with pytest.raises(Conflict, match="only name"):
        await product.run("graph split kb Globex", user="eve")
    await extract(product, c=[org("Nightjar")])
    assert await entities(product, "eve") == ["Falcon", "Globex", "Nightjar"]


async def test_an_editors_merges_and_splits_outlast_later_extraction(new_product):
    product, zhang = await new_product(embedder="none"), Mention("张伟", "person")
    await extract(product, a=[zhang, org("Acme", "Roadrunner")], b=[zhang, org("Roadrunner"), org("Big Blue")])
    await extract(product, c=[org("IBM"), zhang])
    for line in ('merge kb "Big Blue" ibm', "split kb Roadrunner", "split kb 张伟 --document b.md"):
        await product.run(f"graph {line}")
    corrected = ["Acme", "Big Blue=IBM", "Roadrunner", "张伟", "张伟"]
    assert await entities(product) == corrected
    assert await product.db.value("SELECT count(DISTINCT source_id) FROM graph_facts") == 3

    await extract(product, b=[zhang, org("Roadrunner")], d=[org("Acme", "Roadrunner"), org("Big Blue"), zhang])
    assert await entities(product) == corrected
    with pytest.raises(Conflict, match="one entity already"):
        await product.run('graph merge kb IBM "Big Blue"')
    for line in ("merge kb 张伟", "merge kb Acme Roadrunner", "split kb Big Blue"):
        await product.run(f"graph {line}")
    assert await entities(product) == ["Acme=Roadrunner", "Big Blue", "IBM", "张伟"]


async def test_a_merge_leaves_out_a_name_that_differs_by_a_sign(new_product):
    product = await new_product(embedder="none")
    await extract(product, a=[org("C++"), org("C#"), org("Cpp")])
    with pytest.raises(NotFound):
        await product.run("graph merge kb C Cpp")
    await product.run("graph merge kb C++ Cpp")
    assert await entities(product) == ["C#", "C++=Cpp"]
