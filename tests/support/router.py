"""Routers over test servers, with real breakers."""

import pytest

from sparkx.models.endpoint import Endpoint
from sparkx.models.health import Health
from sparkx.storage.database import open_database


def endpoint_of(server, name="main", **options):
    return Endpoint(name, server.base_url, server.model, getattr(server, "api_key", None), **options)


@pytest.fixture
async def health(database_url):
    async with open_database(database_url) as db:
        health = Health(db)
        yield health
        await health.aclose()


@pytest.fixture
async def route(health, monkeypatch):
    """`route(*endpoints, meter=None)` gives a router that tries them in that order, and hardly waits to retry."""
    from sparkx.models.chat.client import connect
    from sparkx.models.router.candidate import Candidate
    from sparkx.models.router.model import Router

    monkeypatch.setattr("sparkx.models.router.plan.BACKOFF_SECONDS", 0.01)
    clients = []

    def make(*endpoints, meter=None):
        candidates = [Candidate(connect(endpoint), health) for endpoint in endpoints]
        clients.extend(candidate.client for candidate in candidates)
        return Router(candidates=candidates, meter=meter)

    yield make
    for client in clients:
        await client.aclose()
