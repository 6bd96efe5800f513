"""The one exception of the package."""

import functools
from collections.abc import Callable, Iterable
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")


class Error(Exception):
    """Any failure of tensorbridge. Its message names the cause and the remedy."""

    __module__ = "tensorbridge"


def explained(error: Exception) -> str:
    """Our own message whole, or the start of a framework's, which may run to pages."""
    if isinstance(error, Error):
        return str(error)
    lines = [line.strip() for line in str(error).splitlines() if line.strip()]
    return f"{type(error).__name__}: {' '.join(lines[:4])[:600]}"


def public(function: Callable[P, R]) -> Callable[P, R]:
    """Makes every failure of the function an `Error`, whose cause is what was raised."""

    @functools.wraps(function)
    def guarded(*args: P.args, **kwargs: P.kwargs) -> R:
        try:
            return function(*args, **kwargs)
        except Error:
            raise
        except Exception as error:
            raise Error(f"{function.__name__} failed: {explained(error)}") from error

    return guarded


def listed(names: Iterable[object]) -> str:
    return ", ".join(map(repr, names)) or "none"
