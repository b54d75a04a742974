"""Taking a port."""

import errno
import socket

from sparkx.core.errors import Unavailable
from sparkx.core.text import Text


def listen_on(host: str, port: int, setting: str) -> socket.socket:
    """Listening already, so a visitor who comes during start-up waits. `setting` names the port's variable."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        in_use = Text(
            f"Port {port} is in use. Stop the program that has it, or set {setting} to another.",
            f"端口 {port} 已被占用。请停止占用它的程序，或用 {setting} 指定其他端口。",
        )
        refused = Text(
            f"Cannot listen on {host}:{port}: {error.strerror}. Check SPARKX_HOST and {setting}.",
            f"无法监听 {host}:{port}：{error.strerror}。请检查 SPARKX_HOST 和 {setting}。",
        )
        raise Unavailable(in_use if error.errno == errno.EADDRINUSE else refused) from None
    # Connections inherit this. Without it, the last packet of a reply waits 40 ms for an acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
