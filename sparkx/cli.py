"""The `sparkx` program: serve, work, or run one command."""

import argparse
import asyncio
import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from typing import NoReturn

from sparkx import __version__
from sparkx.access.principal import Principal
from sparkx.commands import doctor
from sparkx.commands.catalogue import build_registry
from sparkx.commands.help import help_card
from sparkx.commands.maintenance import START_WITH_ANY_KEY
from sparkx.commands.registry import Registry
from sparkx.core.errors import SparkXError
from sparkx.core.logs import configure_logs
from sparkx.core.settings import Settings, load_settings
from sparkx.core.text import Language, Text, language_of_locale, say
from sparkx.services import open_services
from sparkx.shell.door import Terminal, line_from, printable
from sparkx.shell.fetching import fetch_models
from sparkx.storage.startup import ready_database

_USAGE = Text(
    """\
sparkx [serve] [--host HOST] [--port N] [--no-worker]   the chat, the API and a worker
sparkx worker                                           a worker alone
sparkx models fetch [FOLDER] [--reranker]               local models for an install with no internet
sparkx COMMAND … [--json]                               one command; `sparkx help COMMAND` lists its forms
""",
    """\
sparkx [serve] [--host HOST] [--port N] [--no-worker]   启动聊天、API 和后台任务
sparkx worker                                           只启动后台任务
sparkx models fetch [FOLDER] [--reranker]               为离线安装准备本地模型
sparkx COMMAND … [--json]                               运行一条命令；用 `sparkx help COMMAND` 查看用法
""",
)
_INTERRUPTED = 130


def main() -> NoReturn:
    configure_logs()
    language = language_of_locale(os.environ.get("LC_ALL") or os.environ.get("LC_MESSAGES") or os.environ.get("LANG"))
    try:
        sys.exit(_dispatch(sys.argv[1:], language))
    except SparkXError as error:
        sys.exit(f"sparkx: {printable(error.message, language)}")
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)


def _dispatch(arguments: Sequence[str], language: Language) -> int:
    first = arguments[0] if arguments else "serve"
    if first == "--version":
        print(f"sparkx {__version__}")
    elif first == "help" and arguments[1:2] and arguments[1] in ("serve", "worker", "models"):
        print(say(_USAGE, language))
    elif first in ("serve", "worker"):
        _serve(first, arguments[1:], language)
    elif first.partition("=")[0] in ("--host", "--port", "--no-worker"):
        _serve("serve", arguments, language)
    elif first in ("models", "model") and list(arguments[1:2]) == ["fetch"]:
        fetch_models(arguments[2:], language)
    else:
        return _run_command(arguments, language)
    return 0


def _serve(mode: str, arguments: Sequence[str], language: Language) -> None:
    parser = argparse.ArgumentParser(prog=f"sparkx {mode}")
    if mode == "serve":
        parser.add_argument("--host", default=argparse.SUPPRESS, help="the address to listen on (SPARKX_HOST)")
        parser.add_argument("--port", default=argparse.SUPPRESS, type=int, help="the port to listen on (SPARKX_PORT)")
        parser.add_argument("--no-worker", action="store_true", help="leave jobs to `sparkx worker`")
    options = vars(parser.parse_args(arguments))
    with_worker = not options.pop("no_worker", False)
    settings = load_settings(**options)
    configure_logs(settings.log_format, settings.log_level)
    # Imported here, so that a plain command does not load the web framework.
    from sparkx import server

    if mode == "serve":
        server.serve(settings, language, with_worker=with_worker)
    else:
        server.work(settings, language)


def _run_command(arguments: Sequence[str], language: Language) -> int:
    as_json = "--json" in arguments
    terminal, registry = Terminal(language, as_json=as_json), build_registry()
    line = line_from([argument for argument in arguments if argument != "--json"])
    # Help and typos are answered without starting a database.
    command, words = registry.find(line)
    if command.name == "help":
        if not words and not as_json:
            print(say(_USAGE, language))
        terminal.show(help_card(registry, Principal(0, "", "admin"), "shell", [word.text for word in words]))
        return 0
    settings = load_settings()
    with ExitStack() as stack:
        try:
            conninfo = stack.enter_context(ready_database(settings, any_key=command.name in START_WITH_ANY_KEY))
        except SparkXError as error:
            if command.name != "doctor":
                raise
            terminal.show(asyncio.run(doctor.without_database(settings, error, language)))
            return 1
        return asyncio.run(_run_line(settings, conninfo, terminal, registry, line))


async def _run_line(settings: Settings, conninfo: str, terminal: Terminal, registry: Registry, line: str) -> int:
    async with open_services(settings, conninfo) as services:
        return await terminal.run(registry, services, line)
