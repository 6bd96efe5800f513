"""Where the command line and the C library are. A package carries them in _files, and a checkout builds them."""

import os
import sys
from pathlib import Path

from ._error import Error

_FILES = Path(__file__).resolve().parent / "_files"
_ROOT = _FILES if _FILES.is_dir() else _FILES.parents[2]
_CORE = "libtensorbridge" + {"win32": ".dll", "darwin": ".dylib"}.get(sys.platform, ".so")


def _node() -> str:
    import shutil

    # A conda environment has its own, whether or not it is active.
    folders = [str(_ROOT), os.path.join(sys.prefix, "bin"), sys.prefix, *os.get_exec_path()]
    node = shutil.which("node", path=os.pathsep.join(folders))
    if not node:
        raise Error("this copy of tensorbridge carries no Node. Put Node 20.12 or later on PATH, or install the wheel.")
    return node


def command() -> list[str]:
    """The words that start the command line."""
    return [_node(), str(_ROOT / "bin" / "tensorbridge.js")]


def library() -> Path:
    """The shared core, with the plug-in for devices where it looks for that."""
    return _ROOT / "prebuilt" / "lib" / _CORE if _ROOT is _FILES else _built_in_checkout()


def _built_in_checkout() -> Path:
    """Starting Node takes longer than a load, so its answer is kept until a C source or a setting changes."""
    record = _ROOT / "build" / "python-core"
    changed = max(
        os.stat(os.path.join(folder, name)).st_mtime_ns
        for folder, _, names in os.walk(_ROOT / "c-shim")
        for name in [".", *names]
    )
    key = repr([changed, *map(os.environ.get, ["XDG_CACHE_HOME", "HOME", "CC"])])
    known, _, path = record.read_text("utf-8").partition("\n") if record.is_file() else ("", "", "")
    if known == key and os.path.isfile(path):
        return Path(path)

    import contextlib
    import subprocess

    script = _ROOT / "dist" / "toolchain" / "print-core.js"
    if not script.is_file():
        raise Error(f"the checkout in {_ROOT} has not been built. Run 'make' there.")
    done = subprocess.run([_node(), script], capture_output=True, encoding="utf-8")
    if done.returncode:
        raise Error(done.stderr.strip())
    with contextlib.suppress(OSError):  # the checkout may be read-only
        record.parent.mkdir(exist_ok=True)
        record.write_text(f"{key}\n{done.stdout}", "utf-8")
    return Path(done.stdout)
