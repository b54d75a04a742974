"""A route or a command with no stated access rule fails here. So does one that is newly open to all."""

import json
import re
import subprocess
import sys
from inspect import signature
from typing import get_args
from unittest.mock import Mock

import httpx
import pytest

from sparkx.access.principal import Principal, Role
from sparkx.api.application import build_api
from sparkx.api.caller import Needs, open_to_all
from sparkx.commands.catalogue import build_registry
from sparkx.commands.registry import Noun
from sparkx.core.errors import Forbidden
from tests.secrecy.routes import routes_of

OPEN_API = {"/healthz", "/readyz", "/api/v1/openapi.json", "/api/{rest:path}", "/v1/{rest:path}"}
_PAGE = {"/", "/public/{filename:path}", "/assets/{filename:path}", "/avatars/{avatar_id:str}", "/favicon", "/logo"}
_LOGGING_IN = {"/logout", "/auth/config", "/auth/sso/callback", "/auth/oauth/{_label:path}"}
# SparkX's own route stands before these two of Chainlit's.
_LOGGING_IN |= {"/auth/oauth/{provider_id}", "/auth/oauth/{provider_id}/callback"}
_WIDGET = {"/widget/copilot-1.js", "/widget/{widget_id}.js", "/widget/{widget_id}", "/widget/{widget_id}/session"}
OPEN_CHAT = _PAGE | _LOGGING_IN | _WIDGET | {"/project/translations", "/set-session-cookie"}
SHUT_TO_GUESTS = ["GET /widget/{widget_id}/chat/sources/{chunk_id}/original"]
COMMANDS = [command for noun in build_registry().nouns.values() for command in noun.verbs.values()]


def rules_of(dependant):
    own = [dependant.call] if isinstance(dependant.call, Needs) or dependant.call is open_to_all else []
    return own + [rule for each in dependant.dependencies for rule in rules_of(each)]


def api_rules(app):
    """The specification is FastAPI's own route, which takes no dependencies."""
    return {
        (method, route.path): [open_to_all] if route.path == app.openapi_url else rules_of(route.dependant)
        for method, route in routes_of(app)
    }


def filled(path):
    return re.sub(r"\{[^}]+\}", "1", path)


def test_each_api_route_states_one_rule():
    app = build_api(Mock())
    rules = api_rules(app)
    assert [route for route, stated in rules.items() if len(stated) != 1] == []
    assert {path for (_, path), stated in rules.items() if stated == [open_to_all]} == OPEN_API

    app.get("/forgotten")(lambda: None)
    assert api_rules(app)["GET", "/forgotten"] == []


async def test_each_api_route_keeps_its_rule(product):
    searcher, asker = await product.client(scopes=["search"]), await product.client(scopes=["ask"])
    for (method, path), [rule] in api_rules(build_api(product.services)).items():
        if rule is not open_to_all:
            reply = await searcher.request(method, filled(path), headers={"Authorization": ""})
            assert reply.status_code == 401, (method, path)
            if rule.scope:
                lacking = asker if rule.scope == "search" else searcher
                assert (await lacking.request(method, filled(path))).status_code == 403, (method, path)


async def test_each_command_states_a_role_and_keeps_it(product):
    role = signature(Noun.verb).parameters["role"]
    assert role.default is role.empty
    assert {command.role for command in COMMANDS} == set(get_args(Role))

    await product.run("user create mia --role member")
    await product.run("user create eve --role editor")
    guest = Principal(0, "guest", "member", realm="widget/1", only_agent=1)
    for person in (await product.principal("mia"), await product.principal("eve"), guest):
        for command in COMMANDS:
            if person is guest or not person.has_role(command.role):
                with pytest.raises(Forbidden):
                    await product.run(command.name, user=person, door=command.doors[0])


@pytest.mark.slow
def test_each_chat_route_is_listed_at_the_gate_or_shut(new_server, tmp_path):
    server = new_server(SPARKX_EMBEDDER="none").start()
    listed = subprocess.run([sys.executable, "-m", "tests.secrecy.routes", tmp_path], capture_output=True, check=True)
    routes = json.loads(listed.stdout)
    with httpx.Client(base_url=server.url, headers={"Connection": "close"}, timeout=60) as nobody:
        shut = nobody.get("/no/such/page").text
        replies = {route: nobody.request(*filled(route).split()) for route in routes["own"] + routes["chainlit"]}

    assert [route for route, reply in replies.items() if reply.is_server_error] == []
    assert [route for route in routes["own"] if replies[route].text == shut] == SHUT_TO_GUESTS
    reached = [route for route, reply in replies.items() if reply.text != shut and reply.status_code != 401]
    # A refusal of HEAD has no body to tell it by.
    reached = [route for route in reached if replies[route].text or replies[route].status_code != 404]
    assert {re.sub(r"-[\d.]+\.js", "-1.js", route.split()[1]) for route in reached} == OPEN_CHAT
