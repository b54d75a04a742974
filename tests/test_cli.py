"""The `sparkx` program, as an operator meets it."""

import json
import os
import pty
import re
import signal
import socket
import subprocess
import sys

import httpx
import pytest

from tests.support.server import free_port

pytestmark = pytest.mark.slow


def only_line(finished):
    assert finished.returncode == 1
    assert finished.stdout == ""
    (line,) = finished.stderr.splitlines()
    return line


def test_first_start_then_kill_then_restart_on_the_embedded_database(new_server):
    server = new_server(SPARKX_DATABASE_URL="", SPARKX_ADMIN_PASSWORD="", SPARKX_EMBEDDER="none")
    server.environment["SPARKX_HOME"] = str(server.folder / "my 数据")
    (server.folder / "leave.md").write_text("Staff get ten days of leave.")
    server.run("kb", "create", "hr")
    server.start()
    assert server.url in server.log
    password = re.search(r"once\): (\S+)", server.log)[1]
    assert server.run("doc", "add", "hr", "leave.md", "--wait")["documents"][0]["status"] == "ready"

    server.process.kill()
    server.process.wait()
    server.start()
    assert server.log.count("once)") == 1
    assert httpx.post(f"{server.url}/login", data={"username": "admin", "password": password}).is_success
    assert "ten days" in server.client().post("/api/v1/ask", json={"question": "How much leave?"}).json()["answer"]
    server.stop()
    assert server.process.returncode == 0
    assert "Traceback" not in server.log
    assert list(server.folder.rglob("postmaster.pid")) == []


def test_a_separate_worker_takes_the_jobs_and_a_client_that_hangs_up_stops_the_model(new_server, chat_server):
    server = new_server(SPARKX_EMBEDDER="none", **chat_server.environment).start("--no-worker")
    server.run("kb", "create", "hr")
    client, files = server.client(), {"file": ("a.md", b"Staff get ten days of leave.")}
    assert client.post("/api/v1/kbs/hr/documents", files=files).json()["status"] == "queued"
    worker = server.spawn("worker")
    try:
        assert client.post("/api/v1/kbs/hr/documents?wait=true", files=files).json()["status"] == "ready"
    finally:
        worker.terminate()
    assert worker.wait(30) == 0

    chat_server.reply_endlessly()
    with client.stream("POST", "/api/v1/ask", json={"question": "How much leave?", "stream": True}) as reply:
        next(line for line in reply.iter_lines() if line == "event: token")
    chat_server.wait_for_disconnect()
    server.stop()
    assert "Traceback" not in server.log


def test_failures_are_one_line_with_the_fix(new_server):
    server = new_server()
    with socket.create_server(("127.0.0.1", server.port)):
        assert "SPARKX_PORT" in only_line(server.shell("serve"))
    nowhere = f"postgresql://me:hunter2@127.0.0.1:{free_port()}/x"
    unreachable = only_line(server.shell("status", SPARKX_DATABASE_URL=nowhere))
    assert "SPARKX_DATABASE_URL" in unreachable
    assert "hunter2" not in unreachable
    assert "SPARKX_PORT" in only_line(server.shell("status", SPARKX_PORT="eighty"))
    assert "Did you mean /kb" in only_line(server.shell("kv", "list"))
    assert "\x1b" not in only_line(server.shell("kv\x1b[2J", "list"))
    server.run("kb", "create", "hr")
    assert "--yes" in only_line(server.shell("kb", "delete", "hr", "--json"))


def test_a_failed_file_sets_the_exit_status_and_json_stands_alone(new_server):
    server = new_server(SPARKX_EMBEDDER="none")
    server.run("kb", "create", "hr")
    finished = server.shell("doc", "add", "hr", "[red]missing.pdf", "--json")
    assert finished.returncode == 1
    assert json.loads(finished.stdout)["documents"][0]["status"] == "failed"
    assert "[red]missing.pdf" in finished.stderr


def test_a_flow_runs_with_no_worker_and_ends_quietly(new_server):
    server = new_server(SPARKX_EMBEDDER="none")
    finished = server.shell("flow", "run", "expense-approval", "--input", "Taxi 5", "--wait", "--json")
    assert (json.loads(finished.stdout)["status"], finished.stderr) == ("finished", "")


def at_a_prompt(server, line, prompt, typed=None):
    """Runs a command at a terminal, and types when the prompt shows. Without `typed` it presses Ctrl-C."""
    keyboard, terminal = pty.openpty()
    command = [*server.program, *line.split()]
    with subprocess.Popen(command, env=server.environment, stdin=terminal, stderr=subprocess.PIPE) as process:
        try:
            shown = b""
            while prompt not in shown:
                shown += (more := process.stderr.read1())
                assert more, shown
            if typed:
                os.write(keyboard, typed)
            else:
                process.send_signal(signal.SIGINT)
            assert b"Traceback" not in process.communicate(timeout=60)[1]
        finally:
            process.kill()
            os.close(keyboard)
            os.close(terminal)
    return process.returncode


def test_a_prompt_shows_its_choices_and_can_be_left_with_ctrl_c_or_ctrl_d(new_server):
    server = new_server(SPARKX_EMBEDDER="none")
    server.run("kb", "create", "hr")
    server.run("eval", "create", "leave")
    assert at_a_prompt(server, "kb delete hr", b"[y/n]") == 130
    assert at_a_prompt(server, "kb delete hr", b"[y/n]", b"\x04") == 1
    assert at_a_prompt(server, "eval set leave", b"[hr]", b"hr\n\n") == 0
    assert server.run("eval", "show", "leave")["kb"] == "hr"


def test_plain_commands_import_neither_chainlit_nor_a_model():
    code = "import sys, sparkx.cli; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"chainlit", "onnxruntime", "langchain_core", "openai", "fastapi", "sqlalchemy"} & set(imported)
