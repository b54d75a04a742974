"""The work of `scripts/in-venv`. It runs before anything is installed, so it uses the standard library alone."""

import ast
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
VENV = ROOT / ".venv"
BIN = VENV / "bin"
STAMP = VENV / "sparkx.stamp"
CONSTRAINTS = "constraints.txt"

# uv reads none of pip's settings, so those that say where packages come from are handed over.
UV_VARIABLES = {
    "index-url": "UV_INDEX_URL",
    "extra-index-url": "UV_EXTRA_INDEX_URL",
    "trusted-host": "UV_INSECURE_HOST",
    "cert": "SSL_CERT_FILE",
    "client-cert": "SSL_CLIENT_CERT",
    "proxy": "ALL_PROXY",
}


def in_users_language(en: str, zh: str) -> str:
    return zh if (os.environ.get("LC_ALL") or os.environ.get("LANG", "")).startswith("zh") else en


def wanted_stamp() -> str:
    definition = b"".join((ROOT / name).read_bytes() for name in ("pyproject.toml", CONSTRAINTS))
    return hashlib.sha256(definition).hexdigest()


def is_fresh() -> bool:
    return STAMP.exists() and STAMP.read_text().split() == [place(), wanted_stamp()] and (BIN / "python").exists()


def place() -> str:
    """A virtual environment holds absolute paths and compiled modules: it fits one folder and one Python."""
    config = VENV / "pyvenv.cfg"
    return hashlib.sha256(bytes(ROOT) + (config.read_bytes() if config.exists() else b"")).hexdigest()


def works(*command: str | Path) -> bool:
    try:
        return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, cwd=ROOT).returncode == 0
    except OSError:
        return False


def can_be_updated() -> bool:
    moved = STAMP.exists() and STAMP.read_text().split()[:1] != [place()]
    supported = "import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 14))"
    return not moved and works(BIN / "python", "-c", supported)


def find_pip() -> list[str] | None:
    python = str(BIN / "python")
    if works(python, "-m", "pip", "--version") or works(python, "-m", "ensurepip"):
        return [python, "-m", "pip"]
    # Debian's Python comes without ensurepip, but the system's pip can install into the environment.
    system_pip = [str((BIN / "python").resolve()), "-m", "pip", "--python", python]
    return system_pip if works(*system_pip, "--version") else None


def pip_settings(pip: list[str]) -> dict[str, str]:
    listing = subprocess.run([*pip, "config", "list"], capture_output=True, text=True).stdout
    entries = dict(line.split("=", 1) for line in listing.splitlines() if "=" in line)
    return {
        key.removeprefix(section): " ".join(ast.literal_eval(value).split())
        for section in ("global.", "install.", ":env:.")
        for key, value in entries.items()
        if key.startswith(section)
    }


def uv_environment(pip: dict[str, str]) -> dict[str, str]:
    """The user's own `UV_*` variables win."""
    handed_over = {variable: pip[name] for name, variable in UV_VARIABLES.items() if pip.get(name)}
    # pip passes over a folder that is not there, where uv stops.
    if links := [link for link in pip.get("find-links", "").split() if "://" in link or Path(link).exists()]:
        handed_over["UV_FIND_LINKS"] = ",".join(links)
    if "extra-index-url" in pip:
        handed_over["UV_INDEX_STRATEGY"] = "unsafe-best-match"
    if timeout := pip.get("timeout") or pip.get("default-timeout"):
        handed_over["UV_HTTP_TIMEOUT"] = str(round(float(timeout)))
    return handed_over | dict(os.environ)


def install(command: list[str], environment: dict[str, str] | None = None) -> None:
    # Standard input and output belong to the program that runs afterwards.
    if subprocess.run(command, cwd=ROOT, env=environment, stdin=subprocess.DEVNULL, stdout=sys.stderr).returncode:
        sys.exit(
            in_users_language(
                "Installing failed, for the reason above. If a download failed, check the network or PIP_INDEX_URL.",
                "依赖包安装失败，原因见上。若是下载失败，请检查网络或 PIP_INDEX_URL。",
            )
        )


def find_uv(pip: list[str] | None) -> str:
    if pip:
        install([*pip, "install", "--quiet", "--disable-pip-version-check", "--constraint", CONSTRAINTS, "uv"])
        return str(BIN / "uv")
    return shutil.which("uv") or sys.exit(
        in_users_language(
            "This Python has no pip. Add it (on Debian and Ubuntu: apt install python3-venv), then try again.",
            "此 Python 没有 pip。请先安装（Debian 和 Ubuntu：apt install python3-venv），然后重试。",
        )
    )


def set_up() -> None:
    print(in_users_language(f"Installing packages in {VENV} …", f"正在 {VENV} 中安装依赖包……"), file=sys.stderr)
    if not can_be_updated():
        venv.create(VENV, clear=True, symlinks=True)
    pip = find_pip()
    settings = pip_settings(pip) if pip else {}
    command = [find_uv(pip), "pip", "install", "--python", str(BIN / "python"), "--compile-bytecode"]
    command += ["--constraints", CONSTRAINTS, "--build-constraints", CONSTRAINTS, "--editable", ".[dev]"]
    if settings.get("no-index", "").lower() in ("1", "true", "yes", "on"):
        command.append("--no-index")
    if not sys.stderr.isatty():
        command.append("--quiet")
    install(command, uv_environment(settings))
    STAMP.write_text(f"{place()} {wanted_stamp()}\n")


def main(program: str, *arguments: str) -> None:
    if not is_fresh():
        # A second run waits here and then finds the work done. exec closes the descriptor, which releases the lock.
        fcntl.flock(os.open(__file__, os.O_RDONLY), fcntl.LOCK_EX)
        if not is_fresh():
            set_up()
    os.execv(BIN / program, [str(BIN / program), *arguments])


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except KeyboardInterrupt:
        sys.exit(130)
    except OSError as error:
        sys.exit(
            in_users_language(
                f"Cannot use {VENV}: {error}. Make sure that you can write there, or delete it, then try again.",
                f"无法使用 {VENV}：{error}。请确认对其有写权限，或将其删除，然后重试。",
            )
        )
