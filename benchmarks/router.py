"""python -m benchmarks.router [ROUNDS]: what the router costs against a server that takes 200 ms.

Each round makes one call of each kind, in a shuffled order, so that all kinds meet the same load on the machine.
"""

import asyncio
import random
import statistics
import sys
import time

import httpx2
import openai

from sparkx.models.breaker import Breaker
from sparkx.models.chat.client import connect
from sparkx.models.endpoint import Endpoint
from sparkx.models.router.candidate import Candidate
from sparkx.models.router.model import Router
from tests.support.fault_server import HEALTHY_TEXT, FaultServer

SERVER_SECONDS = 0.2
WARM_UP_ROUNDS = 3
MESSAGES = [
    {"role": "system", "content": "Answer from the sources."},
    {"role": "user", "content": f"<source>{'Staff get ten days of leave. ' * 40}</source>\n\n" * 8 + "How much leave?"},
]


class UnsavedHealth:
    """Real breakers without their table, which no call waits for."""

    def __init__(self):
        self.breakers = {}

    def breaker(self, endpoint):
        if endpoint not in self.breakers:
            self.breakers[endpoint] = Breaker(endpoint)
        return self.breakers[endpoint]


async def direct(client):
    stream = await client.chat.completions.create(
        model=FaultServer.model, messages=MESSAGES, stream=True, stream_options={"include_usage": True}
    )
    async for chunk in stream:
        yield (chunk.choices[0].delta.content or "") if chunk.choices else ""


async def routed(candidates):
    async for chunk in Router(candidates=candidates).astream(MESSAGES, resettable=True):
        yield chunk.text


async def timed(pieces):
    """Milliseconds to the first token and to the end."""
    start, first, text = time.perf_counter(), None, ""
    async for piece in pieces:
        text += piece
        if text and first is None:
            first = time.perf_counter()
    assert text == HEALTHY_TEXT, text
    return (first - start) * 1000, (time.perf_counter() - start) * 1000


async def measure(healthy, hanging, rounds):
    health = UnsavedHealth()
    up = Candidate(connect(Endpoint("up", healthy.base_url, healthy.model)), health)
    stuck = Endpoint("down", hanging.base_url, hanging.model, first_token_seconds=0.5, open_seconds=3600)
    down = Candidate(connect(stuck), health)
    client = openai.AsyncOpenAI(
        base_url=healthy.base_url, api_key="none", http_client=httpx2.AsyncClient(trust_env=False)
    )
    kinds = {
        "openai client": lambda: direct(client),
        "router": lambda: routed([up]),
        "router, breaker open": lambda: routed([down, up]),
    }
    times, rng = {kind: [] for kind in kinds}, random.Random(0)
    for _ in range(WARM_UP_ROUNDS + rounds):
        for kind in rng.sample(list(kinds), len(kinds)):
            times[kind].append(await timed(kinds[kind]()))
    assert (down.breaker.state, down.breaker.calls) == ("open", 2)
    await asyncio.gather(client.close(), up.client.aclose(), down.client.aclose())
    return {
        kind: [statistics.median(column) for column in zip(*rows[WARM_UP_ROUNDS:], strict=True)]
        for kind, rows in times.items()
    }


def main(rounds):
    healthy, hanging = FaultServer(delay=SERVER_SECONDS), FaultServer("hang")
    try:
        medians = asyncio.run(measure(healthy, hanging, rounds))
    finally:
        healthy.close()
        hanging.close()
    print(f"{f'median of {rounds}':22} {'first token':>12} {'whole answer':>13}")
    for kind, (first, whole) in medians.items():
        print(f"{kind:22} {first:9.1f} ms {whole:10.1f} ms")
    when_open = medians["router, breaker open"][0] / medians["router"][0]
    overhead = medians["router"][1] / medians["openai client"][1]
    print(f"first token, breaker open / healthy: {when_open:.3f} (at most 1.1)")
    print(f"whole answer, router / openai client: {overhead:.3f} (at most 1.05)")
    return 0 if when_open <= 1.1 and overhead <= 1.05 else 1


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1]) if sys.argv[1:] else 50))
