"""The agents, tools, bases, models and flows that a flow names, as one person can reach them."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sparkx.access import publications
from sparkx.access.principal import Principal
from sparkx.access.scope import load_scope
from sparkx.agents import store as agents
from sparkx.agents.acting.offer import offer_for
from sparkx.agents.store import Agent
from sparkx.agents.turn_state import Runtime
from sparkx.core.errors import SparkXError
from sparkx.core.names import did_you_mean
from sparkx.core.text import Text, joined
from sparkx.knowledge import bases
from sparkx.tools.tool import BUILT_IN, FLOWS, Tool
from sparkx.workflows import checking, definition, kinds, pinning
from sparkx.workflows.definition import Fault
from sparkx.workflows.fields import Settings

# These have nodes of their own, or work only inside an agent's loop.
NOT_FOR_A_NODE = (FLOWS, "person", "skills", "tools")

_NOUNS = {
    "agents": ("agent", Text("agent", "智能体")),
    "flows": ("flow", Text("published flow", "已发布的流程")),
    "kbs": ("kb", Text("knowledge base", "知识库")),
    "models": ("model", Text("chat model", "对话模型")),
    "tools": ("tool", Text("tool", "工具")),
}


@dataclass(frozen=True)
class Author:
    runtime: Runtime
    principal: Principal
    flow: Agent | None = None

    async def names(self) -> dict[str, list[str]]:
        """All but the tools, for which servers must be asked."""
        db, own = self.runtime.db, self.flow.name if self.flow else None
        askable = await agents.askable(db, self.principal)
        scope = await load_scope(db, self.principal, agent=own)
        return {
            "agents": [each.name for each in askable if not each.is_flow],
            "flows": [each.name for each in askable if each.is_flow],
            "kbs": [base.name for base in await bases.readable(db, scope)],
            "models": [each.name for each in await self.runtime.models.chats.store.all() if each.kind == "chat"],
        }

    async def tools(self, names: Sequence[str] | None = None) -> dict[str, Tool]:
        db, toolbox, flow_id = self.runtime.db, self.runtime.tools, self.flow.id if self.flow else 0
        if names is None:
            theirs = await publications.reachable(db, self.principal, "mcp", flow_id)
            names = [
                *BUILT_IN,
                *(each.name for each in await toolbox.mcp.servers() if theirs is None or each.id in theirs),
            ]
        wanted = [name for name in names if name.partition(".")[0].casefold() not in NOT_FOR_A_NODE]
        return (await offer_for(db, toolbox, self.principal, flow_id, wanted)).tools

    async def faults(self, text: str) -> list[Fault]:
        """Raises `InvalidInput` if it is no flow at all."""
        flow = await asyncio.to_thread(definition.read, text)
        found, known = await asyncio.to_thread(checking.faults_of, flow), await self.names()
        servers = {node.tool.partition(".")[0] for node in flow.nodes.values() if isinstance(node, kinds.Tool)}
        known["tools"] = list(await self.tools(sorted(servers - {""})))
        for name, node in flow.nodes.items():
            missing = [
                Fault(name, f"missing_{_NOUNS[kind][0]}", _missing(kind, wanted, known[kind]))
                for kind, wanted in _named_by(node)
                if wanted and wanted.casefold() not in map(str.casefold, known[kind])
            ]
            found += missing or await self._of_subflow(name, node)
        return found

    async def _of_subflow(self, name: str, node: kinds.Node) -> list[Fault]:
        try:
            if isinstance(node, kinds.Subflow) and node.flow:
                await pinning.pinned(
                    self.runtime.db, self.principal, [node.flow], [self.flow.name] if self.flow else []
                )
        except SparkXError as error:
            return [Fault(name, "bad_subflow", error.message)]
        return []


def _named_by(node: Settings) -> Iterator[tuple[str, str]]:
    for setting, field in type(node).model_fields.items():
        if isinstance(listed := getattr(node, setting), list):
            yield from (pair for each in listed if isinstance(each, Settings) for pair in _named_by(each))
        if isinstance(extra := field.json_schema_extra, dict) and (kind := extra.get("choices")):
            value = getattr(node, setting)
            yield from ((str(kind), each) for each in (value if isinstance(value, list) else [value]))


def _missing(kind: str, name: str, known: Sequence[str]) -> Text:
    command, noun = _NOUNS[kind]
    said = Text(f"You have no {noun.en} “{name[:80]}”.", f"您没有名为“{name[:80]}”的{noun.zh}。")
    return joined([said, did_you_mean(name, known, Text(f"/{command} lists them.", f"可用 /{command} 查看。"))])
