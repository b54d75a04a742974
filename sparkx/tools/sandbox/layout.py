"""What a sandbox sees of this machine, as bubblewrap's command line. Everything here blocks."""

import os
import site
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

SCRIPTS = "/opt/scripts"
JOB = "/opt/job"
NOBODY = 65534

ENVIRONMENT = {
    "PATH": f"{JOB}/python/bin:/usr/local/bin:/usr/bin:/bin",
    "HOME": "/tmp",
    "USER": "sandbox",
    "LANG": "C.UTF-8",
    "PYTHONUNBUFFERED": "1",
    "PYTHONDONTWRITEBYTECODE": "1",
    "MPLBACKEND": "module://saved_charts",
    "MPLCONFIGDIR": "/tmp/.matplotlib",
    # A thread for each core would use up the cap on processes.
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
}

_OUR_SCRIPTS = Path(__file__).with_name("scripts")
_PROGRAM_FOLDERS = ("bin", "sbin", "lib", "lib64", "libexec", "share")
_SYSTEM = (
    *(Path(root, name) for root in ("/", "/usr", "/usr/local") for name in _PROGRAM_FOLDERS),
    *(Path("/etc", name) for name in ("ld.so.cache", "alternatives", "fonts")),
)
_ISOLATION = (
    *("--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL", "--uid", "1000", "--gid", "1000"),
    *("--hostname", "sandbox", "--clearenv", "--new-session", "--die-with-parent", "--as-pid-1"),
)


def command_line(
    bubblewrap: str, job: Path, mounts: Mapping[str, Path], disks: Mapping[str, int], private: Sequence[Path]
) -> list[str]:
    """`mounts` are read-only and `disks` writable, up to their sizes. `private` folders are never shown."""
    python = os.path.realpath(sys.executable)
    packages = {f"/opt/packages/{number}": folder for number, folder in enumerate(_package_folders())}
    _write_environment(job / "python", python, [*packages, SCRIPTS])
    shown = {str(path): path for path in _SYSTEM if path.exists() and not path.is_symlink()}
    shown |= {str(path): path for path in _interpreter(python) if not any(map(path.is_relative_to, shown))}
    shown |= {**packages, SCRIPTS: _OUR_SCRIPTS}
    # A shared mapping of /dev/zero is memory that no cap sees. /dev/full reads the same, and cannot be mapped.
    line = [bubblewrap, *_ISOLATION, "--proc", "/proc", "--dev", "/dev", "--dev-bind", "/dev/full", "/dev/zero"]
    for place, size in disks.items():
        line += ["--size", str(size), "--tmpfs", place]
    for link in filter(Path.is_symlink, _SYSTEM):
        line += ["--symlink", os.readlink(link), str(link)]
    for place, source in {**shown, JOB: job, **mounts}.items():
        line += ["--ro-bind", str(source), place]
    for place in _places_of(private, shown):
        line += ["--tmpfs", place, "--remount-ro", place]
    line += ["--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/workspace"]
    line += ["--", python, "-I", "-S", f"{SCRIPTS}/supervisor.py"]
    if os.getuid() != 0:
        return line
    for path in (job, *job.rglob("*")):
        os.lchown(path, NOBODY, NOBODY)
    return [python, "-I", "-S", str(_OUR_SCRIPTS / "leave_root.py"), str(NOBODY), *line]


def _package_folders() -> list[Path]:
    folders = [site.getusersitepackages()] * bool(site.ENABLE_USER_SITE) + site.getsitepackages()
    return [Path(folder) for folder in folders if os.path.isdir(folder)]


def _interpreter(python: str) -> list[Path]:
    """Not its whole prefix, which may be a folder such as ~/.local."""
    prefixes = dict.fromkeys([Path(sys.base_prefix), Path(sys.base_prefix).resolve()])
    libraries = dict.fromkeys(prefix / name for prefix in prefixes for name in ("lib", sys.platlibdir))
    return [Path(python), *(folder for folder in libraries if folder.is_dir() and not folder.is_symlink())]


def _write_environment(folder: Path, python: str, packages: Sequence[str]) -> None:
    """A virtual environment of its own, because SparkX's may share a folder with the operator's files."""
    found_in = folder / "lib" / f"python{sys.version_info.major}.{sys.version_info.minor}" / "site-packages"
    found_in.mkdir(parents=True)
    (found_in / "sandbox.pth").write_text("\n".join(packages))
    (folder / "pyvenv.cfg").write_text(f"home = {os.path.dirname(python)}\ninclude-system-site-packages = false\n")
    (folder / "bin").mkdir()
    for name in ("python", "python3"):
        (folder / "bin" / name).symlink_to(python)


def _places_of(private: Sequence[Path], shown: Mapping[str, Path]) -> list[str]:
    """Where private folders would show through. One inside another goes with it."""
    sources = {place: source.resolve() for place, source in shown.items()}
    places = {
        Path(place, folder.relative_to(source))
        for folder in map(Path.resolve, filter(os.path.isdir, private))
        for place, source in sources.items()
        if source in folder.parents
    }
    return [str(place) for place in places if not places.intersection(place.parents)]
