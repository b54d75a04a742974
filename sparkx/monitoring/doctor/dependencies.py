"""The checks of the database, and of the services that it names. Each service gets one real call."""

import asyncio

from sparkx.connectors import asking
from sparkx.connectors import store as connectors
from sparkx.connectors.connector import Connector, Link
from sparkx.core.errors import Unavailable
from sparkx.core.text import Text, counted, joined
from sparkx.graph.stores.choosing import mirror_of
from sparkx.knowledge import spaces
from sparkx.models import registration
from sparkx.models.embedders import BUILT_IN
from sparkx.models.store import ModelRecord
from sparkx.monitoring import load
from sparkx.monitoring.doctor.findings import ANSWERS, NOT_SET_UP, Finding, Verdict, tried
from sparkx.services import Services
from sparkx.storage import jobs
from sparkx.storage.database import Database
from sparkx.storage.key_check import ENCRYPTED_COLUMNS
from sparkx.tools.mcp.store import Server
from sparkx.tools.web import providers
from sparkx.tools.web.searching import search_through

_NEGLECTED_SECONDS = 300
# The commands that take each table's secrets again.
_ENTERED_WITH = {
    "connectors": "/kb reconnect",
    "flow_secrets": "/flow secret",
    "mcp_servers": "/mcp delete, /mcp add",
    "models": "/model set",
    "sso_provider": "/sso set",
    "sync_sources": "/source delete, /source add",
    "web_search": "/web set",
    "widgets": "/widget secret",
}
_NO_CHAT_MODEL = Text(
    "No chat model, so answers quote the documents. /model add connects one.",
    "未配置对话模型，回答将直接引用文档原文。可用 /model add 接入。",
)


async def examine_core(services: Services) -> list[Finding]:
    return [
        await tried("database", _database(services.db)),
        await tried("workers", _workers(services.db)),
        await tried("secrets", _secrets(services)),
    ]


async def examine_services(services: Services) -> list[Finding]:
    records, servers = await services.models.store.all(), await services.tools.mcp.servers()
    connected = await connectors.every(services.db)
    found = await asyncio.gather(
        # It may have to be downloaded.
        tried("embedder", _embedder(services), seconds=None),
        *(tried("model", _model(services, each), each.name) for each in records),
        *(tried("mcp", _mcp(services, each), each.name) for each in servers),
        *(tried("connector", _connector(services, each), each.name) for each in connected),
        tried("web", _web(services)),
        tried("neo4j", _neo4j(services)),
    )
    absent = [Finding("model", "off", _NO_CHAT_MODEL)] * all(each.kind != "chat" for each in records)
    absent += [Finding(check, *NOT_SET_UP) for check, some in (("mcp", servers), ("connector", connected)) if not some]
    return [*found, *absent]


async def _database(db: Database) -> Verdict:
    postgres = (await db.value("SHOW server_version")).split()[0]
    pgvector = await db.value("SELECT extversion FROM pg_extension WHERE extname = 'vector'")
    if await db.value("SHOW transaction_read_only") == "on":
        return "broken", Text(
            "It is read-only. Point SPARKX_DATABASE_URL at the primary, or turn off default_transaction_read_only.",
            "数据库为只读。请将 SPARKX_DATABASE_URL 指向主库，或关闭 default_transaction_read_only。",
        )
    return "ok", f"PostgreSQL {postgres}, pgvector {pgvector}"


async def _workers(db: Database) -> Verdict:
    """An install that is only stopped is not broken."""
    queue = await load.all_jobs(db)
    waiting = Text(f"{counted(queue.waiting, 'job')} waiting.", f"{queue.waiting} 个任务在排队。")
    if await jobs.worker_is_alive(db):
        return "ok", joined([Text("Running.", "运行中。"), waiting])
    start = Text("Start `sparkx` or `sparkx worker`.", "请启动 `sparkx` 或 `sparkx worker`。")
    detail = joined([Text("None is running.", "未运行。"), waiting, start])
    return "broken" if queue.oldest_seconds > _NEGLECTED_SECONDS else "warning", detail


async def _secrets(services: Services) -> Verdict:
    total, shut = 0, []
    for table, column in ENCRYPTED_COLUMNS:
        tokens = await services.db.column(f"SELECT {column} FROM {table} WHERE {column} <> ''")
        total += len(tokens)
        shut += [_ENTERED_WITH.get(table, table) for token in tokens if not services.secrets.opens(token)]
    if not shut:
        return "ok", Text(f"Opens every stored secret ({total})", f"可解密全部已保存的密钥（{total} 个）")
    commands = "; ".join(dict.fromkeys(shut))
    return "broken", Text(
        f"It does not open {len(shut)} of {counted(total, 'stored secret')}. Enter them again: {commands}.",
        f"{total} 个已保存的密钥中有 {len(shut)} 个无法解密。请重新输入：{commands}。",
    )


async def _embedder(services: Services) -> Verdict:
    """The built-in one, and those that bases were embedded with and still need."""
    embedders = services.models.embedders
    for space_id in await services.db.column("SELECT DISTINCT space_id FROM knowledge_bases WHERE space_id > 0"):
        if space := await spaces.get(services.db, space_id):
            await embedders.of_space(space)
    if BUILT_IN not in await embedders.names():
        return "off", Text("SPARKX_EMBEDDER is none", "SPARKX_EMBEDDER 为 none")
    embedder = await embedders.named(BUILT_IN)
    await embedder.embed_queries(["A short test."])
    return "ok", embedder.model


async def _model(services: Services, record: ModelRecord) -> Verdict:
    seconds = (await registration.examine(services.models, record)).seconds
    return "ok", Text(f"Answered in {seconds:.2f} s", f"{seconds:.2f} 秒内响应")


async def _mcp(services: Services, server: Server) -> Verdict:
    health = await services.tools.mcp.check(server, is_patient=True)
    if health.problem is None:
        return "ok", Text(counted(len(health.tools), "tool"), f"{len(health.tools)} 个工具")
    if not server.enabled:
        return "off", health.problem
    fix = Text(
        f"Start it, correct it with /mcp set {server.name}, or switch it off with /mcp disable {server.name}.",
        f"请启动它，或用 /mcp set {server.name} 修正，或用 /mcp disable {server.name} 停用。",
    )
    return "broken", joined([health.problem, fix])


async def _connector(services: Services, connector: Connector) -> Verdict:
    if connector.is_untried and connector.trouble:
        return "warning", connector.trouble
    embedder = await services.models.embedders.of_base(connector.base_id) if connector.searches_by_vector else None
    try:
        await asking.checked(Link(services.db, services.secrets, connector), embedder)
    except Unavailable as error:
        fix = Text("/kb reconnect changes its address or key.", "可用 /kb reconnect 更改其地址或密钥。")
        return "broken", joined([error.message, fix])
    return ANSWERS


async def _web(services: Services) -> Verdict:
    if (provider := await providers.current(services.db)) is None:
        return NOT_SET_UP
    await search_through(provider, services.secrets, "weather", 1)
    return "ok", provider.name


async def _neo4j(services: Services) -> Verdict:
    if (mirror := mirror_of(services.models)) is None:
        return NOT_SET_UP
    state = await mirror.state()
    if state.problem:
        return "broken", state.problem
    if state.name == "current":
        return ANSWERS
    return "warning", Text(
        "It is behind PostgreSQL. A worker brings it up to date, and /graph sync rebuilds it.",
        "它落后于 PostgreSQL。后台任务会自动同步，也可用 /graph sync 重建。",
    )
