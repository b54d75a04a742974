"""Where a model is: a server's address as an admin gives it, or the source of a local model."""

import re
from pathlib import Path
from urllib.parse import urlsplit

from sparkx.core.errors import Forbidden, InvalidInput
from sparkx.core.text import Text
from sparkx.models.local.loading import HUB_NAME, LOCAL

# Ports 8000 and 8080 say nothing: vLLM and llama.cpp share them with any other server.
_PROFILE_BY_HOST = {
    "openai": re.compile(r"(\w+\.)?api\.openai\.com"),
    "deepseek": re.compile(r"api\.deepseek\.com"),
    "dashscope": re.compile(r"dashscope(-\w+)?\.aliyuncs\.com"),
    "ollama": re.compile(r".+:11434"),
}


def guess_profile(base_url: str) -> str:
    host = base_url.partition("://")[2].partition("/")[0].lower().removesuffix(":443")
    return next((name for name, hosts in _PROFILE_BY_HOST.items() if hosts.fullmatch(host)), "compatible")


def checked_base_url(given: str, kind: str) -> str:
    """Providers' pages often show the whole address of a call, so that is accepted too."""
    url = given.strip().rstrip("/").removesuffix("/chat/completions").removesuffix("/embeddings")
    if url.lower() == LOCAL:
        if kind in ("embedding", "rerank"):
            return LOCAL
        raise InvalidInput(
            Text(
                "Only embedding and rerank models run inside SparkX. Choose such a kind, or give a server's URL.",
                "只有向量模型和重排模型可以在 SparkX 内运行。请选择这两种类型之一，或填写服务的接口地址。",
            )
        )
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        plain = not (parts.username or parts.password or parts.query or parts.fragment or " " in url)
    except ValueError:
        usable = plain = False
    if not (usable and plain):
        raise InvalidInput(
            Text(
                "The base URL must look like https://api.example.com/v1, with no password or query in it.",
                "接口地址的格式应为 https://api.example.com/v1，且不能包含密码或查询参数。",
            )
        )
    return url


def checked_source(source: str, *, by_operator: bool) -> str:
    """A hub name, or a folder as an absolute path. The server's files are the operator's alone."""
    is_name = bool(HUB_NAME.fullmatch(source))
    if by_operator or is_name:
        folder = Path(source).expanduser()
        if not folder.is_dir():
            return source
        if by_operator:
            return str(folder.resolve())
    raise Forbidden(
        Text(
            "Give a Hugging Face name, as owner/model. A folder can be added only from the shell.",
            "请填写 Hugging Face 模型名称（owner/model）。文件夹只能在终端中添加。",
        )
    )
