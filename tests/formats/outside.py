"""Every service that a stored install names, on one loopback port. Each refuses a request without its secret."""

import json
import re

from tests.support.connector_servers import Dify

MCP_TOKEN, HOOK_TOKEN, SEARCH_KEY = "mcp-token", "hook-token", "search-key"

_SECRETS = {"/mcp": MCP_TOKEN, "/hook": HOOK_TOKEN, "/search": SEARCH_KEY}
_ADDRESS = r"http://127\.0\.0\.1:\d+"
_JSON = {"Content-Type": "application/json"}
_ORDER = {"type": "object", "properties": {"order": {"type": "string"}}, "required": ["order"]}
_TOOLS = [
    {"name": "track", "description": "Says where an order is.", "inputSchema": _ORDER},
    {"name": "cancel", "description": "Cancels an order.", "inputSchema": _ORDER},
]
_PLACES = (
    ("mcp_servers", "url"),
    ("connectors", "url"),
    ("web_search", "url"),
    ("sso_provider", "issuer"),
    ("sso_identities", "issuer"),
    ("sync_sources", "location"),
    ("flow_secrets", "origin"),
    ("flows", "draft"),
    ("flow_versions", "text"),
)


class Outside(Dify):
    """Also an MCP server, Tavily, an OpenID provider's description, a web page and a web hook."""

    def __init__(self):
        super().__init__()
        self.segments, self.called = [("parking.md", "A parking permit costs 40 euros.")], []

    def moved(self, text):
        return re.sub(_ADDRESS, self.url, text)

    async def take_over(self, product, chat_server):
        """The servers that were there when the install was stored are gone, and their ports may be anybody's."""
        db, secrets = product.db, product.services.secrets
        await db.execute("UPDATE models SET base_url = %s", [chat_server.base_url])
        for table, column in _PLACES:
            await db.execute(
                f"UPDATE {table} SET {column} = regexp_replace({column}, %s, %s, 'g')", [_ADDRESS, self.url]
            )
        location = self.moved(secrets.decrypt(await db.value("SELECT sealed_location FROM sync_sources")))
        # Long overdue, its sync would begin in the middle of the check.
        await db.execute("UPDATE sync_sources SET sealed_location = %s, synced_at = now()", [secrets.encrypt(location)])

    def answer(self, method, path, fields, headers):
        if path in _SECRETS and headers["Authorization"] != f"Bearer {_SECRETS[path]}":
            return 401, {}
        match path:
            case "/mcp":
                return self._mcp(fields) if method == "POST" else (405, "")
            case "/hook":
                return 200, "noted"
            case "/search":
                return 200, {"results": [{"title": "Tides", "url": "https://example.org/", "content": "At noon."}]}
            case "/.well-known/openid-configuration":
                places = ("issuer", "authorization_endpoint", "token_endpoint", "jwks_uri")
                return 200, dict.fromkeys(places, self.url), _JSON
            case "/news.html":
                return 200, "<title>News</title><p>The office moves in May.</p>", {"Content-Type": "text/html"}
        return super().answer(method, path, fields, headers)

    def _mcp(self, message):
        given = message.get("params", {})
        match message["method"]:
            case "initialize":
                result = {"protocolVersion": given["protocolVersion"], "capabilities": {"tools": {}}}
                result["serverInfo"] = {"name": "desk", "version": "1"}
            case "tools/list":
                result = {"tools": _TOOLS}
            case "tools/call":
                self.called.append((given["name"], given["arguments"]["order"]))
                result = {"content": [{"type": "text", "text": "done"}]}
            case _:
                result = {}
        reply = {"jsonrpc": "2.0", "id": message.get("id"), "result": result}
        return (200, json.dumps(reply), _JSON) if "id" in message else (202, "")
