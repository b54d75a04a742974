"""An order desk as an MCP server, to try SparkX's tools with and to copy from.

python order_desk.py --port 8765
sparkx mcp add desk --url http://127.0.0.1:8765/mcp --identity-header X-User
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from mcp.server.fastmcp import Context, FastMCP
from mcp.types import ToolAnnotations

Record = dict[str, Any]

ORDERS = {
    "A-1001": {"item": "Standing desk", "total": 420.0, "status": "shipped"},
    "A-1002": {"item": "Desk lamp", "total": 35.5, "status": "packing"},
    "A-1003": {"item": "Office chair", "total": 189.0, "status": "delivered"},
}
READ_ONLY = ToolAnnotations(readOnlyHint=True)

parser = argparse.ArgumentParser(description="An order desk as an MCP server.")
parser.add_argument("--transport", choices=["http", "sse", "stdio"], default="http")
parser.add_argument("--port", type=int, default=8765)
parser.add_argument("--state", type=Path, default=Path("order-desk.json"), help="the file that holds its records")
options = parser.parse_args()
desk = FastMCP("Order desk", port=options.port, log_level="WARNING")


def load() -> Record:
    if options.state.exists():
        return dict(json.loads(options.state.read_text()))
    return {"orders": {key: dict(order) for key, order in ORDERS.items()}, "tickets": [], "answers": {}}


def order_in(state: Record, order_id: str) -> Record:
    if order_id not in state["orders"]:
        raise ValueError(f"There is no order {order_id}.")
    order: Record = state["orders"][order_id]
    return order


def asking_user(context: Context) -> str:
    """SparkX sets this itself, percent-encoded. Over stdio there are no headers, and the name is in `_meta`."""
    if request := context.request_context.request:
        return unquote(request.headers.get("X-User", "unknown"))
    return getattr(context.request_context.meta, "sparkx/user", "unknown")


def once(context: Context, change: Callable[[Record], str]) -> str:
    """A repeated call has the same key. It gets the first answer again, and changes nothing."""
    state, key = load(), getattr(context.request_context.meta, "sparkx/idempotency-key", None)
    if key in state["answers"]:
        return str(state["answers"][key])
    answer = change(state)
    if key:
        state["answers"][key] = answer
    draft = options.state.with_suffix(".draft")
    draft.write_text(json.dumps(state, indent=2))
    draft.replace(options.state)
    return answer


@desk.tool(annotations=READ_ONLY)
def look_up_order(order_id: str) -> Record:
    """Get the item, total and status of one order, such as A-1001."""
    return {"order_id": order_id} | order_in(load(), order_id)


@desk.tool(annotations=READ_ONLY)
def list_orders() -> Record:
    """List all orders."""
    return dict(load()["orders"])


@desk.tool()
def file_ticket(order_id: str, summary: str, context: Context) -> str:
    """File a support ticket about an order."""

    def file(state: Record) -> str:
        order_in(state, order_id)
        ticket = f"T-{len(state['tickets']) + 1}"
        state["tickets"].append({"id": ticket, "order_id": order_id, "summary": summary, "by": asking_user(context)})
        return f"Filed ticket {ticket} for order {order_id}."

    return once(context, file)


@desk.tool(annotations=ToolAnnotations(destructiveHint=True))
def cancel_order(order_id: str, context: Context) -> str:
    """Cancel an order that has not been shipped."""

    def cancel(state: Record) -> str:
        order = order_in(state, order_id)
        if order["status"] != "packing":
            raise ValueError(f"Order {order_id} is {order['status']}, and cannot be cancelled.")
        order.update(status="cancelled", cancelled_by=asking_user(context))
        return f"Cancelled order {order_id}."

    return once(context, cancel)


desk.run("streamable-http" if options.transport == "http" else options.transport)
