"""The one exception of the package."""


class Error(Exception):
    """Any failure of tensorbridge. Its message names the cause and the remedy."""

    __module__ = "tensorbridge"
