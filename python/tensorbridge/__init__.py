"""Takes a trained model to Fortran, and runs the result in Python.

>>> net = export(model, {"wind": wind}, "drag.tbm")
>>> net(wind=wind)["tendency"]
>>> generate("drag.tbm", name="drag")
"""

from typing import TYPE_CHECKING, Any

from ._error import Error
from ._generate import generate
from ._model import Model, Tensor, load

__all__ = ["Error", "Model", "Tensor", "export", "generate", "load"]

if TYPE_CHECKING:
    from ._export import export
else:

    def __getattr__(name: str) -> Any:
        # Those who only load a plan do not wait for what exporting imports.
        if name != "export":
            raise AttributeError(f"module 'tensorbridge' has no attribute {name!r}")
        from ._export import export

        return export

    def __dir__() -> list[str]:
        return __all__
