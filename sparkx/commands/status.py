"""/status: whether SparkX can answer, and with what."""

from sparkx import __version__
from sparkx.access.principal import ROLE_LABELS
from sparkx.commands.call import Call
from sparkx.commands.events import Button, Result, Row, Table
from sparkx.commands.graph_sync import store_status
from sparkx.commands.line import command_line
from sparkx.commands.registry import Noun
from sparkx.commands.status_load import load_tables
from sparkx.core.text import Text, joined
from sparkx.knowledge import bases
from sparkx.models.attention import needing_admin
from sparkx.storage import jobs

commands = Noun("status", Text("Show the state of SparkX", "查看 SparkX 的状态"), "activity")


@commands.verb("", commands.summary, role="member", changes=False)
async def status(call: Call) -> Result:
    scope, is_admin = await call.scope(), call.principal.is_admin
    contents = (await bases.contents(call.db, scope)).values()
    chat_model, has_worker = await call.services.models.chats.describe(), await jobs.worker_is_alive(call.db)
    embedder, search_row = await _search(call)
    # A shell need not have the variables that hold the server's keys.
    problems = await needing_admin(call.services.models, read_keys=call.door != "shell") if is_admin else {}
    no_sandbox = await call.services.tools.sandbox.problem()
    neo4j, graph_rows = await store_status(call)
    data = {
        "version": __version__,
        "user": call.principal.name,
        "role": call.principal.role,
        "chat_model": chat_model,
        "embedder": embedder,
        "models_needing_admin": list(problems),
        "worker": has_worker,
        "sandbox": no_sandbox is None,
        "neo4j": neo4j,
        "redis": call.db.peers.is_up if is_admin and call.db.peers.is_configured else None,
        "kbs": len(await bases.readable(call.db, scope)),
        "documents": sum(each.documents for each in contents),
        "indexing": sum(each.indexing for each in contents),
        "failed": sum(each.failed for each in contents),
    }
    counts = Text(
        f"{data['documents']:,} ({data['indexing']:,} being indexed, {data['failed']:,} failed)",
        f"{data['documents']}（{data['indexing']} 个正在索引，{data['failed']} 个失败）",
    )
    no_model = Text("None: answers quote the documents", "未配置：回答直接引用文档原文")
    worker = (
        Text("Running", "运行中") if has_worker else Text("Not running: new files wait", "未运行：新文件将排队等待")
    )
    rows = [
        Row([Text("You", "当前用户"), joined([call.principal.name, ROLE_LABELS[call.principal.role]], " · ", " · ")]),
        Row([Text("Knowledge bases", "知识库"), str(data["kbs"])]),
        Row([Text("Documents", "文档"), counts], tone="warning" if data["failed"] else "plain"),
        Row([Text("Chat model", "对话模型"), chat_model or no_model], tone="plain" if chat_model else "warning"),
        *(_problem_row(name, problem) for name, problem in problems.items()),
        search_row,
        *graph_rows,
        Row([Text("Indexing worker", "后台索引"), worker], tone="plain" if has_worker else "warning"),
        _sandbox_row(no_sandbox, is_admin),
        *(await _operator_rows(call) if is_admin else []),
    ]
    add_model = Button(Text("Connect a chat model", "接入对话模型"), "model add", "primary")
    tables, buttons = [Table([], rows)], [add_model] * (is_admin and not chat_model)
    if is_admin:
        figures, more = await load_tables(call)
        data, tables = data | figures, [*tables, *more]
        buttons += [Button(Text("Doctor", "诊断"), "doctor"), Button(Text("Usage", "用量"), "usage")]
    return Result("", data, f"SparkX {__version__}", tables=tables, buttons=buttons)


def _problem_row(name: str, problem: Text) -> Row:
    test = Button(Text("Test again", "重新测试"), command_line("model test", name))
    return Row([Text("Needs an admin", "需要管理员处理"), problem], [test], "error")


def _sandbox_row(problem: Text | None, is_admin: bool) -> Row:
    label = Text("Sandbox", "沙箱")
    if problem is None:
        return Row([label, Text("Ready", "可用")])
    off = Text("Off: agents cannot run code.", "已关闭：智能体无法运行代码。")
    return Row([label, joined([off, *[problem] * is_admin])], tone="warning")


async def _search(call: Call) -> tuple[str | None, Row]:
    label, models = Text("Search", "检索"), call.services.models
    names = await models.embedders.names()
    # A shell command does not load a model just to name it.
    if names and (call.door == "shell" or await models.embedders.default() is not None):
        built_in = call.services.settings.embedder.rstrip("/").rpartition("/")[2]
        name = names[0] if await models.store.first("embedding") else built_in
        how = [Text(f"Keywords and meaning ({name})", f"关键词与语义（{name}）")]
        if reranker := await models.store.first("rerank"):
            how.append(Text(f"reranked by {reranker.name}", f"由 {reranker.name} 重排"))
        return name, Row([label, joined(how, ", ", "，")])
    problem = models.embedders.problem if call.principal.is_admin else None
    return None, Row([label, joined([Text("Keywords only.", "仅关键词。"), problem or ""])], tone="warning")


async def _operator_rows(call: Call) -> list[Row]:
    settings = call.services.settings
    version = (await call.db.value("SHOW server_version")).split()[0]
    peers = call.db.peers
    down = Text("Down: each process works alone meanwhile.", "不可用，期间各进程独立工作。")
    redis = Text("Connected", "已连接") if peers.is_up else down
    where = Text("outside", "外部") if settings.database_url else Text("embedded", "内置")
    return [
        Row(
            [Text("Database", "数据库"), Text(f"PostgreSQL {version}, {where.en}", f"PostgreSQL {version}，{where.zh}")]
        ),
        Row([Text("Data folder", "数据目录"), str(settings.home)]),
        *[Row(["Redis", redis], tone="plain" if peers.is_up else "warning")] * peers.is_configured,
    ]
