"""The chat in surroundings that were set up for other programs, and behind a proxy."""

import asyncio
import os
import subprocess
import sys

import httpx
import pytest

from sparkx.chat.ui_folder import copy_ui
from tests.chat.client import ChatClient

PUBLIC_URL = "https://ask.example"

# Runs the real program, and says on the way out what Chainlit still holds.
COUNTING_SERVER = """
import atexit, sys
from sparkx.cli import main
atexit.register(lambda: print("held:", sys.modules["chainlit.chat_context"].chat_contexts))
sys.argv[1:] = ["serve"]
main()
"""


def test_a_copy_left_by_a_killed_process_is_removed(tmp_path):
    copies = copy_ui(tmp_path).parent
    with subprocess.Popen([sys.executable, "-c", ""]) as ended:
        pass
    for process_id in (ended.pid, os.getppid()):
        (copies / str(process_id)).mkdir()
    assert (copy_ui(tmp_path) / "public" / "theme.json").is_file()
    assert {folder.name for folder in copies.iterdir()} == {str(os.getpid()), str(os.getppid())}


@pytest.mark.slow
def test_other_programs_settings_have_no_effect_and_the_public_url_is_the_only_origin(new_server):
    foreign = {"DATABASE_URL": "none", "LITERAL_API_KEY": "none", "OAUTH_GITHUB_CLIENT_ID": "none", "PROJECT": "mine"}
    server = new_server(SPARKX_EMBEDDER="none", SPARKX_PUBLIC_URL=PUBLIC_URL, CHAINLIT_ROOT_PATH="/other", **foreign)
    (server.folder / ".env").write_text("CHAINLIT_AUTH_COOKIE_NAME=from_dotenv\n")
    server.start()
    login = {"username": "admin", "password": server.admin_password}
    with httpx.Client(base_url=server.url) as http:
        assert 'src="/assets/' in http.get("/").text
        assert http.get("/auth/config").json()["oauthProviders"] == []
        refused = http.post("/login", data=login, headers={"Origin": server.url})
        assert (refused.status_code, refused.json()["error"]["code"]) == (403, "wrong_origin")
        cookie = http.post("/login", data=login, headers={"Origin": PUBLIC_URL}).headers["set-cookie"]
    assert cookie.startswith("access_token=")
    assert {"HttpOnly", "Secure", "SameSite=lax"} <= set(cookie.split("; "))
    server.stop()
    assert {path.name for path in server.folder.iterdir()} == {".env", "home", "server.log"}
    assert not list(server.home.glob("chat/*/*"))


@pytest.mark.slow
async def test_chainlit_holds_no_messages_in_memory(new_server, monkeypatch):
    server = new_server(SPARKX_EMBEDDER="none")
    command, options = [sys.executable, "-c", COUNTING_SERVER], {"stdout": subprocess.PIPE, "text": True}
    monkeypatch.setattr(server, "spawn", lambda *_: subprocess.Popen(command, env=server.environment, **options))
    server.start()
    thread_id = ""
    for _ in ("new", "resumed"):
        client = ChatClient(server.url)
        await client.log_in("admin", server.admin_password)
        await client.connect(threadId=thread_id)
        await client.send("/help")
        thread_id = client.thread_id
        await client.close()
    await asyncio.to_thread(server.stop)
    with server.process.stdout as output:
        assert "held: {}" in output.read()
