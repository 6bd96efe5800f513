"""Takes a trained model to Fortran, and runs the result in Python."""

from ._error import Error

__all__ = ["Error"]
