"""Why a request to a server failed. No cause names the address, since members and models read them too."""

from sparkx.core.text import Text

REFUSED = Text("Nothing answers at its address. Start it, or check the URL.", "该地址无法连接。请启动服务或检查地址。")
UNTRUSTED = Text("Its TLS certificate is not trusted. Check the certificate.", "其 TLS 证书不受信任。请检查证书。")
SILENT = Text("It did not answer in time. Check that it is running.", "它没有及时响应。请检查它是否在运行。")
STARTING = Text("It has not answered yet. Try again in a moment.", "它尚未响应。请稍后重试。")
CLOSED = Text("The connection was lost. Check its log.", "连接已断开。请查看它的日志。")
NOT_MCP = Text("Its answer is not MCP. Check the address.", "它的响应不符合 MCP 协议。请检查地址。")
NO_PROGRAM = Text("Its program could not be started. Check the command.", "无法启动它的程序。请检查命令。")
EXITED = Text("Its program ended. Run the command by hand to see why.", "它的程序已退出。请手动运行该命令查看原因。")


class Failure(Exception):
    """Unless it is a `NotRun`, the server may have acted on the request."""

    def __init__(self, cause: Text) -> None:
        super().__init__(cause.en)
        self.cause = cause


class NotRun(Failure):
    """The server turned the request away, or never got it."""


class NoSession(NotRun):
    """A new session may fare better."""


class Rejected(Failure):
    """The server answered with a JSON-RPC error."""


def of_status(status: int) -> Failure:
    if status in (401, 403):
        return NotRun(
            Text(
                f"It refused the credentials (HTTP {status}). An admin can enter a token with /mcp set.",
                f"它拒绝了凭据（HTTP {status}）。管理员可用 /mcp set 输入令牌。",
            )
        )
    if status < 400 or status in (400, 404, 405):
        # The protocol's word for an unknown session is 404, but many servers say 400.
        return NoSession(
            Text(
                f"It answered HTTP {status}. Check the URL, which often ends in /mcp or /sse.",
                f"它返回了 HTTP {status}。请检查地址，通常以 /mcp 或 /sse 结尾。",
            )
        )
    cause = Text(f"It answered HTTP {status}. Check its log.", f"它返回了 HTTP {status}。请查看它的日志。")
    return NotRun(cause) if status < 500 and status != 408 else Failure(cause)
