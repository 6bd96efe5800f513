"""From a plan to a Fortran module."""

from pathlib import Path
from typing import Any

from ._error import public
from ._model import Model, PathLike


@public
def generate(model: PathLike | Model, name: str, out: PathLike = ".", **flags: Any) -> Path:
    """Writes the Fortran module `out/NAME_mod.f90` for a plan or a model's file, and gives its path.

    The keywords are the flags of `tensorbridge generate`, as in `grid=2`, `axes="same"` or `guards=True`.
    """
    from ._command import flags_for, run

    path = model.path if isinstance(model, Model) else model
    run("generate", path, *flags_for("generate", {"name": name, "out": Path(out), **flags}))
    return Path(out, f"{name}_mod.f90")
