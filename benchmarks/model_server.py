"""A chat model that costs almost no processor: python -m benchmarks.model_server PORT

It repeats the sources of its prompt, so that checking its citations is real work. A question with the word "briefly"
gets a few words at once. Any other gets 150 tokens at 30 a second, the first after 500 ms.
"""

import asyncio
import itertools
import json
import re
import subprocess
import sys
import time
from contextlib import suppress

from tests.support.process import Restartable

FIRST_TOKEN_SECONDS, TOKENS_A_SECOND, TOKENS, FEW_TOKENS = 0.5, 30, 150, 20


class ModelServer(Restartable):
    def __init__(self, port):
        self.port = port
        self.environment = {"SPARKX_LLM_BASE_URL": f"http://127.0.0.1:{port}/v1", "SPARKX_LLM_MODEL": "bench"}

    def launch(self):
        return subprocess.Popen([sys.executable, "-m", "benchmarks.model_server", str(self.port)])


def _event(delta=None, finish_reason=None, **fields):
    choices = [] if delta is None else [{"index": 0, "delta": delta, "finish_reason": finish_reason}]
    return _chunk(
        json.dumps({"id": "1", "object": "chat.completion.chunk", "model": "bench", "choices": choices} | fields)
    )


def _chunk(data):
    event = f"data: {data}\n\n".encode()
    return b"%x\r\n%s\r\n" % (len(event), event)


def _tokens(prompt):
    first = re.search(r"<source>\n.*?\n(.*?)</source>", prompt, re.DOTALL)
    text = re.sub(r"([.。])", r" [1]\1", re.sub(r"#.*", "", first[1])) if first else f"{prompt} "
    return itertools.cycle(re.findall(r"\s*(?:[\x21-\x7e]+|\S{1,2})", text) or ["Yes."])


async def _serve(reader, writer):
    with suppress(asyncio.IncompleteReadError, ConnectionError):
        while head := await reader.readuntil(b"\r\n\r\n"):
            body = json.loads(await reader.readexactly(int(re.search(rb"(?i)content-length: *(\d+)", head)[1])))
            began, prompt = time.monotonic(), body["messages"][-1]["content"]
            is_brief = "briefly" in prompt[-200:]
            writer.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n")
            for number, token in zip(range(FEW_TOKENS if is_brief else TOKENS), _tokens(prompt), strict=False):
                if not is_brief:
                    await asyncio.sleep(began + FIRST_TOKEN_SECONDS + number / TOKENS_A_SECOND - time.monotonic())
                writer.write(_event({"content": token}))
                await writer.drain()
            usage = {"prompt_tokens": len(prompt) // 4, "completion_tokens": number + 1, "total_tokens": 0}
            writer.write(_event({}, "stop") + _event(usage=usage) + _chunk("[DONE]") + b"0\r\n\r\n")
    writer.close()


async def main(port):
    await (await asyncio.start_server(_serve, "127.0.0.1", port, backlog=1024)).serve_forever()


if __name__ == "__main__":
    asyncio.run(main(int(sys.argv[1])))
