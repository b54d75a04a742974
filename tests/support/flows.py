"""Writing flows in few words, and waiting for what they do."""

import asyncio

import yaml


def flow_of(first, heading=None, /, **nodes):
    """YAML with a start node that leads to `first`."""
    start = {"kind": "start", "next": first}
    return yaml.safe_dump((heading or {}) | {"nodes": {"start": start, **nodes}}, allow_unicode=True, sort_keys=False)


def node(kind, next=None, **settings):
    return {"kind": kind, **settings} | ({"next": next} if next else {})


def answer(text, next=None):
    return node("answer", next, text=text)


def when(value, test, to=""):
    return [{"value": value, "test": test, "to": to}]


async def publish(product, name, text, user="admin"):
    imported = await product.run(f"flow import {name}", files={"flow.yaml": text}, user=user)
    assert imported.data["faults"] == []
    await product.run(f"flow publish {name}", user=user)


async def nodes_of(product, reply, user="admin"):
    return {each["key"]: each for each in (await product.run(f"run show {reply.run_id}", user=user)).data["nodes"]}


async def until(is_so):
    async with asyncio.timeout(120):
        while not is_so():
            await asyncio.sleep(0.02)
