"""MinerU's three APIs. Each takes a PDF, reports the pages done at each poll, and gives its list of content."""

import asyncio
import io
import json
import zipfile
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import quote

import httpx

from sparkx.core.errors import Unavailable, UnreadableFile
from sparkx.ingest.mineru.connection import MOST_ANSWER_BYTES, NOT_MINERU, TOO_MUCH, WRONG_TOKEN, Connection, poll

Report = Callable[[int], None]
Protocol = Callable[[Connection, str, bytes, Report], Awaitable[Any]]

_CLOUD_PATH = "/api/v4"
_TOKEN_CODES = ("A0202", "A0211")
# Wrong type, unreadable, empty, too large, too many pages.
_FILE_CODES = ("-60002", "-60003", "-60004", "-60005", "-60006")


def api_root(url: str) -> str:
    """People give the address with or without the path of the API."""
    address = httpx.URL(url)
    if address.host in ("mineru.net", "www.mineru.net"):
        return str(address.copy_with(path=_CLOUD_PATH))
    return url.removesuffix("/docs").removesuffix("/file_parse").removesuffix("/tasks").removesuffix("/v1")


def is_cloud(root: str) -> bool:
    return root.endswith(_CLOUD_PATH)


async def detect(connection: Connection) -> Protocol:
    if is_cloud(connection.url):
        return _cloud
    for path, protocol in (("/v1/health", _version_4), ("/health", _version_3)):
        answer = await connection.call("GET", path)
        if answer.status >= 500:
            raise connection.refusal(f"HTTP {answer.status}")
        if answer.status == 200 and b'"version"' in answer.body:
            return protocol
    raise Unavailable(NOT_MINERU)


async def _finished_task(connection: Connection, path: str, report: Report) -> Any:
    """Self-hosted servers do not say how far they are."""

    def is_over(task: Any) -> bool:
        report(0)
        return task["status"] in ("completed", "partial", "failed", "canceled")

    return await poll(lambda: connection.ask("GET", path), is_over)


async def _version_3(connection: Connection, name: str, pdf: bytes, report: Report) -> Any:
    # The server's default backend needs a graphics card, and this one runs anywhere.
    options = {"backend": "pipeline", "return_md": "false", "return_content_list": "true"}
    task = await connection.ask("POST", "/tasks", data=options, files={"files": (name, pdf, "application/pdf")})
    path = f"/tasks/{quote(task['task_id'], safe='')}"
    task = await _finished_task(connection, path, report)
    if task["status"] != "completed":
        raise connection.bad_file(task.get("error") or task["status"])
    [result] = (await connection.ask("GET", f"{path}/result"))["results"].values()
    return await asyncio.to_thread(json.loads, result.get("content_list") or "[]")


async def _version_4(connection: Connection, name: str, pdf: bytes, report: Report) -> Any:
    options = {"output_formats": "structured_content"}
    task = await connection.ask("POST", "/v1/tasks", params=options, files={"files": (name, pdf, "application/pdf")})
    path = f"/v1/tasks/{quote(task['task_id'], safe='')}"
    task = await _finished_task(connection, path, report)
    if task["status"] not in ("completed", "partial"):
        error: dict[str, Any] = next((file["error"] for file in task["files"] if file.get("error")), {})
        reason = error.get("message") or task["status"]
        raise connection.bad_file(reason) if error.get("code") == "parse_failed" else connection.refusal(reason)
    [file] = (await connection.ask("GET", f"{path}/result"))["files"]
    return file["content"].get("structured_content", [])


async def _cloud(connection: Connection, name: str, pdf: bytes, report: Report) -> Any:
    # The cloud reads no scans unless it is told to.
    request = {"files": [{"name": name, "is_ocr": True}], "model_version": "vlm"}
    batch = await _cloud_data(connection, "POST", "/file-urls/batch", json=request)
    # The address is signed for a request with no Content-Type.
    await connection.transfer("PUT", batch["file_urls"][0], pdf)

    async def state() -> Any:
        data = await _cloud_data(connection, "GET", f"/extract-results/batch/{quote(batch['batch_id'], safe='')}")
        return (data["extract_result"] or [{"state": "pending"}])[0]

    def is_over(file: Any) -> bool:
        report(int((file.get("extract_progress") or {}).get("extracted_pages", 0)))
        return file["state"] in ("done", "failed")

    file = await poll(state, is_over)
    if file["state"] == "failed":
        raise connection.bad_file(file.get("err_msg") or "failed")
    return await asyncio.to_thread(_unpacked, await connection.transfer("GET", file["full_zip_url"]))


async def _cloud_data(connection: Connection, method: str, path: str, **request: Any) -> Any:
    """The cloud reports most failures with status 200."""
    answer = await connection.ask(method, path, **request)
    code = str(answer.get("msgCode") or answer["code"])
    if code == "0":
        return answer["data"]
    if code in _TOKEN_CODES:
        raise Unavailable(WRONG_TOKEN)
    reason = f"{code} {answer.get('msg', '')}"
    raise connection.bad_file(reason) if code in _FILE_CODES else connection.refusal(reason)


def _unpacked(archive: bytes | bytearray) -> Any:
    with zipfile.ZipFile(io.BytesIO(archive)) as members:
        for member in members.infolist():
            if member.filename.endswith(("content_list.json", "structured_content.json")):
                if member.file_size > MOST_ANSWER_BYTES:
                    raise UnreadableFile(TOO_MUCH)
                return json.loads(members.read(member))
    raise Unavailable(NOT_MINERU)
