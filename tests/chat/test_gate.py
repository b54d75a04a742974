"""What the chat's server refuses."""

import re
from uuid import uuid4

import pytest
from socketio.exceptions import ConnectionError as Refused

pytestmark = pytest.mark.slow

ELSEWHERE = "http://other.example"
THREADS = {"pagination": {"first": 10}, "filter": {}}


async def test_the_page_names_no_other_site_and_forbids_loading_from_one(visitor):
    page = await visitor.http.get("/login")
    assert "<title>SparkX</title>" in page.text
    assert not re.findall(r"https?://\S+", page.text)
    policy = page.headers["content-security-policy"]
    assert "default-src 'self'" in policy
    assert "img-src 'self' data: blob:;" in policy
    assert "frame-ancestors 'self'" in policy


@pytest.mark.parametrize(
    "route",
    [
        "POST /auth/jwt",
        "POST /auth/header",
        "GET /auth/oauth/github",
        "PUT /project/thread/share",
        "GET /project/share/{id}",
        "GET /share/{id}",
        "PUT /project/element",
        "DELETE /project/element",
        "GET /project/thread/{id}/element/{id}",
        "POST /project/action",
        "GET /project/file/{id}",
        "GET /copilot/index.js",
    ],
)
async def test_unused_chainlit_routes_do_not_exist(admin, route):
    method, path = route.format(id=uuid4()).split()
    reply = await admin.http.request(method, path, json={})
    assert (reply.status_code, reply.json()["error"]["code"]) == (404, "not_found")


async def test_risky_features_are_off(admin):
    features = (await admin.http.get("/project/settings")).json()["features"]
    assert not features["mcp"]["enabled"]
    assert not any(features[name] for name in ("edit_message", "allow_thread_sharing", "unsafe_allow_html"))


@pytest.mark.parametrize(
    "route",
    ["GET /user", "GET /project/settings", "POST /project/threads", "POST /project/file", "POST /chat/sources/1"],
)
@pytest.mark.parametrize("cookie", ["", "access_token=not.a.token"])
async def test_cookie_routes_need_a_login(visitor, route, cookie):
    assert (await visitor.http.request(*route.split(), headers={"Cookie": cookie})).status_code == 401


async def test_the_socket_needs_a_login(visitor):
    with pytest.raises(Refused):
        await visitor.connect()


async def test_a_wrong_password_gives_no_cookie(visitor):
    reply = await visitor.http.post("/login", data={"username": "admin", "password": "not the password"})
    assert (reply.status_code, dict(reply.cookies)) == (401, {})


@pytest.mark.parametrize(
    "headers",
    [{"Origin": ELSEWHERE}, {"Origin": "null"}, {"Origin": "http://127.0.0.1:1"}, {"Sec-Fetch-Site": "same-site"}],
)
async def test_another_site_cannot_use_the_cookie(admin, headers):
    for path in ("/project/threads", "/login", "/logout"):
        reply = await admin.http.post(path, json=THREADS, headers=headers)
        assert reply.status_code == 403
    assert "access-control-allow-origin" not in (await admin.http.get("/user", headers=headers)).headers


async def test_without_a_public_url_the_requests_own_host_is_valid(admin):
    cookie = f"access_token={admin.http.cookies['access_token']}"
    headers = {"Host": "wiki.example:8443", "Origin": "https://wiki.example:8443", "Cookie": cookie}
    assert (await admin.http.post("/project/threads", json=THREADS, headers=headers)).status_code == 200


async def test_the_socket_takes_only_its_own_origin(open_client):
    stranger, own = await open_client(connect=False), await open_client(connect=False)
    with pytest.raises(Refused):
        await stranger.connect({"Origin": ELSEWHERE})
    await own.connect({"Origin": own.url})
    polling = await own.http.get("/ws/socket.io/?EIO=4&transport=polling", headers={"Origin": ELSEWHERE})
    assert polling.status_code == 403


@pytest.mark.parametrize("session_id", ["not-a-uuid", "a/b", "", None])
async def test_a_session_id_must_be_a_uuid(open_client, session_id):
    client = await open_client(connect=False)
    with pytest.raises(Refused):
        await client.connect(sessionId=session_id)


async def test_a_session_cannot_be_taken_over(open_client, new_user):
    session_id = str(uuid4())
    await open_client(sessionId=session_id)
    with pytest.raises(Refused):
        await open_client(await new_user(), sessionId=session_id)


async def test_an_oversized_upload_is_refused_with_the_limit(admin):
    reply = await admin.http.post("/project/file", files={"file": ("big.txt", b"a" * (1024 * 1024 + 1))})
    assert reply.status_code == 413
    assert "1 MB" in reply.json()["detail"]


async def test_an_upload_is_not_served_back_nor_usable_by_another(admin, open_client, new_user):
    file_id = await admin.upload("page.html", b"<p>hello</p>", "text/html")
    assert (await admin.http.get(f"/project/file/{file_id}")).status_code == 404
    other = await open_client(await new_user())
    await other.send("", file_id)
    assert (other.card["tone"], other.props("Files")) == ("error", [])


async def test_editing_a_message_runs_nothing(admin):
    await admin.send("/kb list")
    [message] = [step for step in admin.steps.values() if step["type"] == "user_message"]
    await admin.socket.emit("edit_message", {"message": message | {"output": "/kb create edited"}})
    await admin.send("/kb list")
    assert len(admin.props("Card")) == 2
    assert "edited" not in str(admin.card)


async def test_a_malformed_message_gets_an_error(admin):
    await admin.send("/help", id="1")
    assert "could not read" in admin.card["text"]
