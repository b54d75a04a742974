"""The base `hr`, with something in each part of its archive."""

from tests.graph.extractor import reply_of
from tests.support.figures import photo
from tests.support.lookups import call_tool
from tests.support.scans import saved

HANDBOOK = "# Leave\n\nStaff get ten days of paid leave a year.\n\n# Travel\n\nTrains are booked in second class.\n"
DOCUMENTS = {
    "handbook.md": HANDBOOK,
    "食堂.md": "# 食堂\n\n员工食堂中午十二点开门，用星火卡付款。\n",
    "errors.txt": "ERR_1042 means a full tray.\tSee C:\\printer\n\\.\nThen press Start.",
    "prices.csv": "item,price\ntea,2\ncoffee,3\n",
    "pay.md": "The director's salary is confidential.",
    "atlas.md": "Ada runs Atlas and Borealis, and Bo helps.",
    "bo.md": "Bo runs Borealis and Zephyr.",
    "old.md": "Ada once ran Zephyr, when parking was free.",
    "disc.png": saved(photo("red")),
}
CASES = """\
question,documents,answer,answerable,history,tool,arguments
How much paid leave is there?,handbook.md,ten days|10 days,yes,"[{""role"": ""user"", ""content"": ""Hi""}]",,
谁是冠军？,,,no,,,
Where is order A-1?,,,yes,,desk.track,"{""order"": ""A-1""}"
"""
_TYPES = {"Ada": "person", "Bo ": "person", "Atlas": "system", "Borealis": "system", "Zephyr": "system"}


def reading(system, passage):
    """The models' part in `fill`."""
    if not isinstance(passage, str):
        return "A crimson disc."
    if "knowledge graph from one passage" not in system:
        return "Systems\n\nAda runs Atlas."
    found = [(name.strip(), kind) for name, kind in _TYPES.items() if name in passage]
    return reply_of(found, [(found[0][0], "runs", name) for name, kind in found if kind == "system"])


async def fill(product, run):
    await run("kb create hr --description “Rules for staff”", "kb set hr ocr=off pictures=on chunk_size=300 --yes")
    await product.add("hr", {"handbook.md": "Staff get five days of leave."})
    await product.add("hr", DOCUMENTS)
    await run(
        "kb share hr --group staff --role reader",
        "doc restrict hr pay.md --user admin",
        "doc set hr handbook.md owner=people",
        "chunk edit hr prices.csv 1 --text “Tea costs 2, and cocoa 4.”",
        "qa add hr --question “Who waters the plants?” --answer “The caretaker.” --wait",
        "kb add-words hr 星火卡 --wait",
        "kb add-synonyms hr “railway, trains” --wait",
        "graph build hr --wait --yes",
        "graph split hr Ada --document old.md",
        "graph merge hr Borealis Zephyr",
        "doc disable hr old.md",
    )
    await product.run("eval import quiz --kb hr", files={"cases.csv": CASES})
    await call_tool(product, "tables.list")


async def check(product, data):
    """What both a backup and an archive bring back."""
    for query, document in (
        ("paid leave", "handbook.md"),
        ("食堂几点开门", "食堂.md"),
        ("ERR_1042", "errors.txt"),
        ("crimson", "disc.png"),
        ("cocoa", "prices.csv"),
        ("railway", "handbook.md"),
        ("caretaker", "Q: Who waters the plants?"),
    ):
        assert (await product.search(query, kb="hr", mode="keyword"))[0] == document
    assert (await product.search("holiday", kb="hr", mode="vector"))[0] == "handbook.md"
    assert "old.md" not in await product.search("parking", kb="hr")
    assert (await data("kb show hr"))["description"] == "Rules for staff"
    assert (await data("doc show hr pay.md"))["restricted"]
    assert (await data("doc show hr handbook.md"))["metadata"]["owner"] == "people"
    assert [each["live"] for each in (await data("doc versions hr handbook.md"))["versions"]] == [True, False]
    live = "SELECT blob FROM versions v JOIN documents d ON live_version_id = v.id WHERE d.name = 'handbook.md'"
    assert (await product.services.blobs.fetch(await product.db.value(live))).read_text() == HANDBOOK
    words = await data("kb words hr")
    assert (words["words"], words["synonyms"]) == (["星火卡"], [["railway", "trains"]])

    graph = await data("graph status hr")
    assert (graph["entities"], graph["facts"]) == (4, 4)
    [community] = (await data("graph communities hr"))["communities"]
    assert (community["summary"], sorted(community["members"])) == (
        "Ada runs Atlas.",
        ["Ada", "Atlas", "Bo", "Borealis"],
    )
    await check_cases(data)


async def check_cases(data):
    leave, refused, call = (await data("eval show quiz"))["rows"]
    assert (leave["documents"], leave["answers"]) == ({"handbook.md": 1}, ["ten days", "10 days"])
    assert leave["history"][0] == {"role": "user", "content": "Hi"}
    assert (refused["question"], refused["answerable"]) == ("谁是冠军？", False)
    assert (call["tool"], call["arguments"]) == ("desk.track", {"order": "A-1"})


async def fill_from_outside(product, run, outside):
    await product.run(
        "kb connect wiki --kind dify", values={"url": outside.url, "key": outside.key, "dataset": "Handbook"}
    )
    assert await product.search("parking permit", kb="wiki")
    await run("kb create news", f"source add news {outside.url}/news.html --name site --every 1d --wait")


async def check_install(product, data):
    """What an archive leaves out."""
    assert "pay.md" in await product.search("salary", kb="hr")
    assert "pay.md" not in await product.search("salary", "mia", kb="hr")
    assert "coffee" in (await call_tool(product, "tables.query", sql="SELECT item FROM prices")).text
    assert await product.search("parking permit", kb="wiki") == ["parking.md"]
    assert await product.search("office moves", kb="news")
    await data("source sync site --wait")
    source = await data("source show site")
    assert (source["every"], source["documents"], source["error"]) == ("1d", 1, None)
    [scored] = (await data("eval runs quiz"))["runs"]
    assert (await data("eval report quiz"))["run"] == scored["run"]
