"""`sparkx models fetch`, which needs no database and so is no command of the registry."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from sparkx.commands.events import Result
from sparkx.core.errors import InvalidInput
from sparkx.core.settings import DEFAULT_RERANKER, load_settings
from sparkx.core.text import Language, Text, joined
from sparkx.shell.door import Terminal


def fetch_models(arguments: Sequence[str], language: Language) -> None:
    options = _parser().parse_args(arguments)
    settings = load_settings(**{"model_cache": options.folder} if options.folder else {})
    embedders = options.embedder or [each for each in [settings.embedder] if each.strip().lower() != "none"]
    rerankers = [options.reranker_model or DEFAULT_RERANKER] if options.reranker or options.reranker_model else []
    _require_hub_names(names := [*embedders, *rerankers])
    from sparkx.models.local.embedder import load_embedder
    from sparkx.models.local.reranker import load_reranker

    # Loading converts a model, and proves that the result runs.
    for name in embedders:
        load_embedder(settings, name).close()
    for name in rerankers:
        load_reranker(settings, name).close()
    folder, listed = settings.model_cache, joined(names, ", ", "、")
    text = Text(
        f"{folder} holds {listed.en}. Copy it to the other machine, and name the copy in SPARKX_MODEL_CACHE.",
        f"{folder} 中已有 {listed.zh}。请将它复制到目标机器，并用 SPARKX_MODEL_CACHE 指向副本。",
    )
    Terminal(language, as_json=options.json).show(Result(text, {"folder": str(folder), "models": names}))


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="sparkx models fetch", description="Download and convert local models for an install with no internet."
    )
    parser.add_argument("folder", nargs="?", metavar="FOLDER", help="where to put them (SPARKX_MODEL_CACHE)")
    parser.add_argument("--embedder", action="append", metavar="NAME", help="in place of SPARKX_EMBEDDER; may repeat")
    parser.add_argument("--reranker", action="store_true", help="also the local reranker")
    parser.add_argument("--reranker-model", metavar="NAME", help="also this reranker, in place of the usual one")
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    return parser


def _require_hub_names(names: Sequence[str]) -> None:
    if not names:
        raise InvalidInput(
            Text(
                "SPARKX_EMBEDDER is none, so there is nothing to fetch. Name a model with --embedder.",
                "SPARKX_EMBEDDER 为 none，没有可下载的模型。请用 --embedder 指定模型。",
            )
        )
    for name in names:
        # Its conversion is filed under its path and times, which a copy would not share.
        if Path(name).expanduser().is_dir():
            raise InvalidInput(
                Text(
                    f"{name} is a folder already. Copy that folder: SparkX converts it with no internet.",
                    f"{name} 已是本地文件夹。直接复制它即可，SparkX 无需联网就能转换。",
                )
            )
