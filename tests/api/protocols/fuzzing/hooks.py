"""Loaded by Schemathesis. It keeps requests harmless, and leads most of them past the first look-up of a name."""

import json
import os
import random

import schemathesis

# None of these takes an address. What is generated can only become their arguments.
COMMANDS = ["kb create", "agent create", "doc list hr", "doc text hr", "doc set hr handbook.pdf", "search", "help"]
REAL = json.loads(os.environ["FUZZ_REAL"])

chance = random.Random(0)


@schemathesis.hook
def before_call(context, case, kwargs):
    kwargs["allow_redirects"] = False
    body = case.body = dict(case.body) if isinstance(case.body, dict) else case.body
    if isinstance(body, dict) and isinstance(body.get("line"), str):
        body["line"] = f"{chance.choice(COMMANDS)} {body['line']}"
    if chance.random() < 0.25:
        return
    # A new end user has nothing to read.
    case.headers.pop("X-SparkX-User", None)
    if case.method != "DELETE":
        case.path_parameters = _with_real_names(case.path_parameters)
    if isinstance(body, dict):
        case.body = _with_real_names(body)
        if isinstance(messages := body.get("messages"), list):
            case.body["messages"] = [*messages, {"role": "user", "content": "How much annual leave do staff get?"}]


def _with_real_names(fields):
    return {name: REAL.get(name, value) if value else value for name, value in fields.items()}
