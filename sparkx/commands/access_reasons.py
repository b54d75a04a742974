"""The reasons behind the verdict of /access, each told only as far as the asker may know it."""

from collections.abc import Sequence
from dataclasses import dataclass

from sparkx.access import publications
from sparkx.access.grants import Level, Resource
from sparkx.access.principal import ROLE_LABELS
from sparkx.access.users import User
from sparkx.agents import store
from sparkx.agents.reach import Held, Reach, held_by
from sparkx.commands.call import Call
from sparkx.commands.common import BASE, DOCUMENT, ROLE
from sparkx.commands.events import Button
from sparkx.commands.line import command_line
from sparkx.core.text import Text, joined
from sparkx.knowledge.documents import Document

_RESTRICTION = Text("Restriction", "文档限制")
_PUBLISHED = Text("Published", "发布")


@dataclass(frozen=True, slots=True)
class Reason:
    topic: Text
    text: Text
    hinders: bool = False
    fixes: Sequence[Button] = ()


@dataclass(frozen=True, slots=True)
class Inquiry:
    """An asker who is not an owner of the base asks about themselves. The last two are the person's."""

    call: Call
    is_owner: bool
    person: User
    document: Document
    reach: Reach
    sees_through: Sequence[str]

    @property
    def _base(self) -> Resource:
        return Resource("kb", self.document.kb_id)

    @property
    def _level(self) -> Level | None:
        return self.reach.own.levels.get(self.document.kb_id)

    async def reasons(self) -> list[Reason]:
        rights = [*await self._grants(), await self._restriction(), *await self._publications()]
        return [*self._account(), *rights, *self._state()]

    def _account(self) -> list[Reason]:
        person, role = self.person, ROLE_LABELS[self.person.role]
        effect = (
            Text("who owns every knowledge base", "拥有所有知识库")
            if person.role == "admin"
            else Text("which opens no knowledge base by itself", "该角色本身不开放任何知识库")
        )
        reasons = [Reason(ROLE, Text(f"{role.en}, {effect.en}.", f"{role.zh}，{effect.zh}。"))]
        if not person.active:
            fix = Button(Text("Enable the account", "启用账号"), command_line("user enable", person.name), "primary")
            said = Text("Disabled, so no right below counts.", "已停用，以下权限均不生效。")
            reasons.insert(0, Reason(Text("Account", "账号"), said, True, [fix] * self.call.principal.is_admin))
        return reasons

    async def _grants(self) -> list[Reason]:
        kb, name = self.document.kb, self.person.name
        if self._level is None:
            said = Text(
                f"“{kb}” is not shared with them, nor with a group that they are in or below.",
                f"“{kb}”未共享给此人，也未共享给其所在或上级的用户组。",
            )
            fix = Button(
                Text(f"Share {kb} with {name}", f"把 {kb} 共享给 {name}"),
                command_line("kb share", kb, user=name),
                "primary",
            )
            return [Reason(BASE, said, not self.sees_through, [fix] * (self.is_owner and not self.sees_through))]
        return [
            Reason(
                BASE,
                joined(
                    [Text(f"{each.level.label.en} of “{kb}”", f"“{kb}”：{each.level.label.zh}"), self._way(each)],
                    ", ",
                    "，",
                ),
            )
            for each in await held_by(self.call.db, self.person, self._base)
        ]

    async def _restriction(self) -> Reason:
        document, name = self.document, self.person.name
        if not document.restricted:
            return Reason(_RESTRICTION, Text("None.", "无。"))
        if self._level == Level.OWNER:
            return Reason(
                _RESTRICTION, Text("Restricted, but never for its base's owners.", "受限，但知识库的所有者不受限制。")
            )
        if held := await held_by(self.call.db, self.person, document.resource):
            return Reason(
                _RESTRICTION,
                joined([Text("Restricted, and open to them", "受限，但对此人开放"), self._way(held[0])], " ", "，"),
            )
        line = command_line("doc allow", document.kb, document.name, user=name)
        fix = Button(Text(f"Let {name} see this document", f"允许 {name} 查看此文档"), line, "primary")
        return Reason(
            _RESTRICTION, Text("Restricted to other people.", "仅限其他人查看。"), True, [fix] * self.is_owner
        )

    async def _publications(self) -> list[Reason]:
        published = await publications.agents_of(self.call.db, self._base)
        # Only an owner may know of the agents that they cannot use themselves.
        known = [agent for agent in published if self.is_owner or agent in self.reach.through]
        askers = await store.usable_agents(self.call.db, self.call.principal) if known else []
        owned = {each.name for each in askers if each.level == Level.OWNER and self.call.principal.has_role("editor")}
        return [self._publication(agent, agent in owned) for agent in known]

    def _publication(self, agent: str, may_share: bool) -> Reason:
        scope, name, fixes = self.reach.through.get(agent), self.person.name, []
        if scope is None:
            effect = Text("which they may not use", "但此人无权使用它")
            if may_share and self._level is None and not self.sees_through:
                label = Text(f"Or share the agent {agent}", f"或共享智能体 {agent}")
                fixes.append(Button(label, command_line("agent share", agent, user=name)))
        elif agent in self.sees_through:
            effect = Text("which they may use", "此人可以使用它")
        elif self.document.id in scope.hidden_documents:
            effect = Text("which they may use, but that lifts no restriction", "此人可以使用它，但发布不会解除文档限制")
        else:
            effect = Text("whose knowledge setting leaves this document out", "但它的知识范围不含此文档")
        said = Text(f"Through the agent “{agent}”, {effect.en}.", f"已通过智能体“{agent}”发布，{effect.zh}。")
        return Reason(_PUBLISHED, said, self._level is None and not self.sees_through, fixes)

    def _state(self) -> list[Reason]:
        document = self.document
        if not document.enabled:
            line = command_line("doc enable", document.kb, document.name)
            may_enable = self.is_owner or (self._level or Level.READER) >= Level.EDITOR
            said = Text("Disabled, so no search or answer finds it.", "已停用，检索和回答都不会用到它。")
            return [Reason(DOCUMENT, said, True, [Button(Text("Enable the document", "启用文档"), line)] * may_enable)]
        said = Text(
            "Not indexed, so no search finds it. /doc show says why.",
            "尚未完成索引，检索不到。可用 /doc show 查看原因。",
        )
        return [Reason(DOCUMENT, said, True)] * (document.live_version_id is None)

    def _way(self, held: Held) -> Text:
        if not held.chain:
            return Text("by name.", "直接授予本人。")
        asker, holder = self.call.principal, held.holder.name
        # A member who owns a base knows whom it is shared with, but may not see the names of other groups.
        if len(held.chain) == 1 or not (asker.has_role("editor") or asker.id == self.person.id):
            return Text(f"through the group “{holder}”.", f"来自用户组“{holder}”。")
        chain = " › ".join(reversed(held.chain))
        return Text(f"through the group “{holder}”: they are in {chain}.", f"来自用户组“{holder}”：此人属于 {chain}。")
