"""The command line, which does all compiling and generating."""

import contextlib
import functools
import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from ._bundle import command
from ._error import Error


class WrongUsage(Error):
    """The flags are at fault, so another route would fail too."""


@contextlib.contextmanager
def temporary_folder() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="tensorbridge-") as folder:
        yield Path(folder)


def _output_of(*words: str) -> str:
    # The command line looks for Keras and LibTorch in the first Python on PATH.
    path = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    done = subprocess.run(
        [*command(), *words],
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        env={**os.environ, "PATH": path},
    )
    told = re.sub(r"(?m)^(tensorbridge|error): ", "", done.stderr).strip()
    if done.returncode:
        kind = WrongUsage if done.returncode == 2 else Error
        raise kind(told or f"the command line ended with status {done.returncode}. It may have run out of memory.")
    print(done.stderr, end="", file=sys.stderr)
    return done.stdout


@functools.cache
def _all_flags() -> dict[str, dict[str, str]]:
    """For each command, whether each flag is a "switch", or takes a "value" or a "list"."""
    return dict(json.loads(_output_of("list-flags")))


def _text(value: Any) -> str:
    return ",".join(map(_text, value)) if isinstance(value, list | tuple) else str(value)


def flags_for(verb: str, keywords: Mapping[str, Any], without: tuple[str, ...] = ()) -> list[str]:
    """`keep_dropout=True` is --keep-dropout, `wrt=["a", "b"]` is --wrt a --wrt b, and `units={"q": "K"}` is --units q=K."""
    known = {flag: kind for flag, kind in _all_flags()[verb].items() if flag not in without}
    words = []
    for keyword, value in keywords.items():
        flag = keyword.removesuffix("_").replace("_", "-")
        if f"no-{flag}" in known and isinstance(value, bool):
            flag, value = f"no-{flag}", not value
        if flag not in known:
            names = ", ".join(sorted(own.removeprefix("no-").replace("-", "_") for own in known))
            raise Error(f"there is no keyword {keyword!r} among the flags of `tensorbridge {verb}`. Use {names}.")
        if value is None:
            continue
        if isinstance(value, bool) != (known[flag] == "switch"):
            wanted = "True or False" if known[flag] == "switch" else "a value"
            raise Error(f"{keyword} is {value!r}. Give it {wanted}: see `tensorbridge {verb} --help`.")
        if known[flag] == "switch":
            words += [f"--{flag}"] * value
        elif known[flag] == "list" and isinstance(value, Mapping):
            words += [f"--{flag}={key}={_text(item)}" for key, item in value.items()]
        elif known[flag] == "list" and isinstance(value, list | tuple | set):
            if not value:
                raise Error(f"{keyword} is empty. Name at least one, or leave it out.")
            words += [f"--{flag}={item}" for item in value]
        else:
            words.append(f"--{flag}={_text(value)}")
    return words


def run(verb: str, model: str | os.PathLike[str], *flags: str) -> str:
    """Gives what the command prints. Its notes go to standard error."""
    return _output_of(verb, *flags, "--", os.fspath(model))
