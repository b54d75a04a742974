"""What a check found."""

import asyncio
import logging
from collections.abc import Awaitable
from dataclasses import dataclass
from typing import Literal

from sparkx.core.errors import SparkXError
from sparkx.core.text import Text

logger = logging.getLogger(__name__)

State = Literal["ok", "off", "warning", "broken"]
Verdict = tuple[State, Text | str]

LABELS = {
    "startup": Text("Start-up", "启动"),
    "database": Text("Database", "数据库"),
    "disk": Text("Disk", "磁盘"),
    "workers": Text("Workers", "后台任务"),
    "secrets": Text("Secret key", "加密密钥"),
    "redis": Text("Redis", "Redis"),
    "s3": Text("S3", "S3"),
    "neo4j": Text("Neo4j", "Neo4j"),
    "embedder": Text("Local embedder", "本地向量模型"),
    "model": Text("Model", "模型"),
    "mcp": Text("MCP server", "MCP 服务"),
    "connector": Text("Connector", "外部服务"),
    "web": Text("Web search", "网页搜索"),
    "mineru": Text("MinerU", "MinerU"),
    "sandbox": Text("Sandbox", "沙箱"),
    "libreoffice": Text("LibreOffice", "LibreOffice"),
    "postings": Text("Keyword index", "关键词索引"),
    "links": Text("Link index", "关联索引"),
    "vectors": Text("Vectors", "向量"),
    "blobs": Text("Original files", "原始文件"),
}
ANSWERS: Verdict = "ok", Text("Answers", "响应正常")
NOT_SET_UP: Verdict = "off", Text("Not set up", "未配置")

_PATIENT_SECONDS = 150


@dataclass(frozen=True, slots=True)
class Finding:
    """`check` is a key of `LABELS`, and `name` tells several of a kind apart.

    "off" is something optional that is absent. The `detail` of a fault ends with its fix, and `command` runs that.
    """

    check: str
    state: State
    detail: Text | str
    name: str = ""
    command: str = ""


async def tried(
    check: str, trial: Awaitable[Verdict], name: str = "", seconds: float | None = _PATIENT_SECONDS
) -> Finding:
    """However one check fails, the others are still reported."""
    try:
        async with asyncio.timeout(seconds):
            return Finding(check, *await trial, name)
    except Exception as error:  # noqa: BLE001
        return Finding(check, "broken", cause_of(error), name)


def cause_of(error: Exception) -> Text:
    if isinstance(error, SparkXError):
        return error.message
    if isinstance(error, TimeoutError):
        return Text("It did not answer in time. Check that it is running.", "未能及时响应。请确认它正在运行。")
    logger.error("A check failed", exc_info=error)
    kind = type(error).__name__
    return Text(f"The check failed ({kind}). The log says where.", f"检查失败（{kind}）。详情见日志。")
