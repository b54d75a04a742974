"""Runs a model's Python. Models write for notebooks, so the value of a last expression is printed."""

import ast
import sys
import traceback
import types
from pathlib import Path


def _run(path: str) -> None:
    tree = ast.parse(Path(path).read_bytes(), path)
    last = [tree.body.pop()] if tree.body and isinstance(tree.body[-1], ast.Expr) else []
    module = sys.modules["__main__"] = types.ModuleType("__main__")
    sys.argv, sys.path[0] = [path], "/workspace"
    exec(compile(tree, path, "exec"), vars(module))
    if last:
        exec(compile(ast.Interactive(last), path, "single"), vars(module))


def _main(path: str) -> None:
    try:
        _run(path)
    except Exception as error:  # noqa: BLE001 - shown as Python would, less the frames of this file
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != path:
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        sys.exit(1)


if __name__ == "__main__":
    _main(sys.argv[1])
