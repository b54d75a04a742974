"""The MCP servers of a configuration file. Credentials and the marks of tools never enter or leave by it."""

from collections.abc import Mapping
from typing import Any

from sparkx.agents.revisions import difference
from sparkx.core.errors import InvalidInput
from sparkx.core.text import Text
from sparkx.operations.config_file import listed, word
from sparkx.operations.config_section import Applied, Section, Work
from sparkx.tools.mcp import store
from sparkx.tools.mcp.drafts import Draft
from sparkx.tools.mcp.store import Server

_KEYS = ("url", "transport", "command", "folder", "identity_header", "timeout", "enabled")
_SWITCH = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}


async def _exported(work: Work) -> list[dict[str, Any]]:
    return [_entry(server) for server in await store.every(work.db)]


def _entry(server: Server) -> dict[str, Any]:
    return {key: value for key in ("name", *_KEYS) if (value := getattr(server, key)) not in ("", [], "auto")}


async def _apply(work: Work, name: str, entry: Mapping[str, Any]) -> Applied:
    given = {key: word(value, key) for key, value in entry.items() if key != "command"}
    if ("url" in entry) == ("command" in entry):
        raise InvalidInput(Text("Give either url or command.", "请填写 url 或 command，二者选一。"))
    if (is_enabled := _SWITCH.get(given.get("enabled", "true").lower())) is None:
        raise InvalidInput(Text("enabled must be true or false.", "enabled 须为 true 或 false。"))
    before, secrets, by_operator = await store.named(work.db, name), work.services.secrets, work.by_operator
    draft = (
        Draft(before, secrets, by_operator=by_operator) if before else Draft.new(name, secrets, by_operator=by_operator)
    )
    if "url" in given:
        draft.set_url(given["url"])
    else:
        words = [each if isinstance(each, str) else word(each, "command") for each in listed(entry["command"])]
        draft.set_command(words, given.get("folder", ""))
    draft.set_transport(given.get("transport", "auto" if "url" in given else "stdio"))
    draft.set_identity_header(given.get("identity_header", ""))
    timeout = given.get("timeout", str(Server.timeout))
    draft.set_timeout(int(timeout) if timeout.isdecimal() and len(timeout) < 10 else 0)
    draft.set_enabled(is_enabled)
    after = await draft.save(work.db)
    if before is None:
        return Applied(True, [])
    return Applied(
        False, [*difference(_entry(before), _entry(after)), *["credentials"] * (before.sealed != after.sealed)]
    )


MCP = Section(Text("MCP server", "MCP 服务"), _KEYS, _exported, _apply)
