"""compose.yaml, and its topology as plain processes."""

import asyncio
import json
import subprocess
from contextlib import aclosing
from pathlib import Path

import httpx
import psutil
import pytest

from sparkx.core.settings import Settings
from tests.chat.client import ChatClient
from tests.support.browser import ChatPage
from tests.support.chat_server import ChatServer
from tests.support.cluster import cluster_in
from tests.support.flows import answer, flow_of, node, until
from tests.support.outside import PROGRAMS
from tests.support.postgres import run_sql

pytestmark = pytest.mark.slow

QUESTION = "How many days of leave do staff get?"


def parsed_compose(**environment):
    if not (PROGRAMS / "docker-compose").exists():
        pytest.skip("Compose is not installed: run scripts/install-servers")
    command = [PROGRAMS / "docker-compose", "--env-file", "/dev/null", "--profile", "*", "config", "--format", "json"]
    return subprocess.run(command, cwd=Path(__file__).parents[1], env=environment, capture_output=True, text=True)


def test_compose_reads_the_file_and_sparkx_knows_each_of_its_settings():
    assert "in .env" in parsed_compose().stderr
    required = {"SPARKX_SECRET_KEY": "k" * 40, "SERVICE_PASSWORD": "password", "S3_IMAGE": "minio"}
    services = json.loads(parsed_compose(**required).stdout)["services"]
    assert set(services) == {"web-1", "web-2", "worker", "proxy", "postgres", "redis", "s3", "neo4j"}
    assert [name for name, each in services.items() if "ports" in each] == ["proxy"]
    given = services["worker"]["environment"].items()
    Settings(**{name[7:].lower(): value for name, value in given if name.startswith("SPARKX_") and value})


@pytest.fixture(scope="module")
def model():
    yield (scripted := ChatServer())
    scripted.close()


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, model):
    with cluster_in(tmp_path_factory.mktemp("cluster"), SPARKX_EMBEDDER="none", **model.environment) as running:
        key = running.webs[0].run("key", "create", "tests", "--user", "admin")["key"]
        with httpx.Client(base_url=running.url, headers={"Authorization": f"Bearer {key}"}, timeout=120) as running.api:
            running.api.post("/api/v1/commands", json={"line": "kb create hr"}).raise_for_status()
            leave = {"file": ("leave.md", "Staff get 25 days of leave.")}
            assert running.api.post("/api/v1/kbs/hr/documents?wait=true", files=leave).json()["status"] == "ready"
            yield running


class Tab(ChatClient):
    aclose = ChatClient.close

    @classmethod
    async def on(cls, web, **auth):
        await (tab := cls(web.url)).log_in("admin", web.admin_password)
        await tab.connect(**auth)
        return tab


def test_what_one_process_takes_in_every_other_serves(cluster):
    for web in cluster.webs:
        original = httpx.get(f"{web.url}/api/v1/kbs/hr/originals/leave.md", headers=cluster.api.headers)
        assert original.text == "Staff get 25 days of leave."
    assert list(cluster.s3.folder.glob("data/sparkx/*"))


async def test_a_tab_on_another_process_sees_a_reply_and_can_stop_it(cluster, model):
    async with aclosing(await Tab.on(cluster.webs[0])) as first:
        model.reply("25 days [1].")
        await first.send(QUESTION)
        async with aclosing(await Tab.on(cluster.webs[1], threadId=first.thread_id)) as second:
            seen = len(second.events)
            model.reply_endlessly(first=["And more: "])
            await first.send("Tell me more about leave", until="stream_start")
            await second.wait(lambda: ("task_start", {}) in second.events[seen:])
            await second.emit("stop", until="resume_thread")
            assert second.answer["output"].startswith("And more:")
    await asyncio.to_thread(model.wait_for_disconnect)


async def test_sigterm_lets_an_answer_finish_and_a_browser_moves_on_to_the_other_process(cluster, model, browser):
    chat = await ChatPage.log_in(browser, cluster.url, "admin", cluster.webs[0].admin_password)
    callers, may_finish = [], []

    def held(call):
        callers.append(call.client_address[1])
        while not may_finish:
            call.pause(0.02)
        call.stream(["Staff get 25 days [1]."], 0, True)

    model.steps.append(held)
    await chat.start(QUESTION)
    await until(lambda: callers)
    [leaving] = [web for web in cluster.webs if callers[0] in _ports_of(web)]
    leaving.process.terminate()
    await until(lambda: not _is_ready(leaving))
    may_finish.append(True)
    assert await asyncio.to_thread(leaving.process.wait, 60) == 0
    await chat.answers.get_by_text("Staff get 25 days").wait_for()

    model.reply("Still 25 days [1].")
    await chat.send("How many days of leave do new staff get?")
    await chat.answers.get_by_text("Still 25 days").wait_for()
    assert run_sql(
        cluster.postgres.url, "SELECT count(DISTINCT conversation_id) FROM messages WHERE text ~ '(Staff get|Still) 25'"
    ) == [(1,)]
    await asyncio.to_thread(leaving.start, "--no-worker")


def test_without_redis_questions_flows_and_rate_limits_go_on(cluster, model, tmp_path):
    (path := tmp_path / "echo.yaml").write_text(
        flow_of("a", a=node("template", "b", text="{{ input }}"), b=answer("{{ a.text }}"))
    )
    cluster.webs[0].run("flow", "import", "echo", path)
    cluster.api.post("/api/v1/commands", json={"line": "flow publish echo"}).raise_for_status()
    limited = cluster.api.post("/api/v1/commands", json={"line": "key create slow --per-minute 2"}).json()["data"][
        "key"
    ]
    cluster.redis.kill()
    model.reply("25 days [1].")
    assert cluster.api.post("/api/v1/ask", json={"question": QUESTION}).json()["answer"] == "25 days [1]."
    assert cluster.api.post("/api/v1/ask", json={"question": "ping", "agent": "echo"}).json()["answer"] == "ping"
    search = {"json": {"query": "leave"}, "headers": {"Authorization": f"Bearer {limited}"}}
    assert [httpx.post(f"{web.url}/api/v1/search", **search).status_code for web in cluster.webs * 2] == [
        200,
        200,
        429,
        429,
    ]
    cluster.redis.start()
    asyncio.run(until(lambda: all("Redis answers again" in each.log for each in (*cluster.webs, *cluster.workers))))


def _ports_of(web):
    return {each.laddr.port for each in psutil.Process(web.process.pid).net_connections("tcp")}


def _is_ready(web):
    try:
        return httpx.get(f"{web.url}/readyz").is_success
    except httpx.TransportError:
        return False
