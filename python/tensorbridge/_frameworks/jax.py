"""JAX, and so Flax and Equinox."""

import functools
import inspect
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from .._arrays import Arrays
from .._extents import BATCH, Free
from .._names import bindings
from .live import LiveModel, Route

# Enough for a stencil's slices to have lengths that JAX can tell.
LEAST_EXTENT = 8


def _in_evaluation_mode(model: Any) -> Any:
    """A copy, so the model's own mode and state never change."""
    nnx, equinox = sys.modules.get("flax.nnx"), sys.modules.get("equinox")
    if nnx and isinstance(model, nnx.Module):
        model = nnx.clone(model)
        model.eval()
    return equinox.nn.inference_mode(model) if equinox and isinstance(model, equinox.Module) else model


class JaxFunction(LiveModel):
    derivative_hint = " JAX leaves stop_gradient, custom_jvp and custom_vjp out of what it exports."
    failure_hint = "\nIf it takes one row, as Equinox's layers do, export jax.vmap(model)."

    def __init__(self, model: Any, example: Mapping[str, Any]) -> None:
        super().__init__(_in_evaluation_mode(model), example, bindings(inspect.signature(model), example.keys()))

    def typed(self, inputs: Arrays) -> list[Arrays]:
        return [{name: own.astype(jax.dtypes.canonicalize_dtype(own.dtype)) for name, own in inputs.items()}]

    def run(self, inputs: Arrays) -> Arrays:
        with jax.default_matmul_precision("highest"):
            return {name: np.array(own) for name, own in self.call(jax.device_put(inputs)).items()}

    def adjoint(self, inputs: Arrays, weights: Arrays) -> Arrays:
        def total(reals: Arrays) -> Any:
            outputs = self.call(jax.device_put(inputs) | reals)
            return sum((outputs[name] * weight).sum() for name, weight in weights.items())

        reals = {name: own for name, own in inputs.items() if own.dtype.kind == "f"}
        with jax.default_matmul_precision("highest"):
            try:
                gradient = jax.grad(total)(reals)
            except ValueError:  # a while_loop has only a tangent
                gradient = jax.jacfwd(total)(reals)
        return {name: np.array(own) for name, own in gradient.items()}

    def routes(self) -> dict[str, Route]:
        return {
            "jax.export": self.by_export,
            "jax.export of larger extents": functools.partial(self.by_export, bound=True),
        }

    def by_export(self, folder: Path, inputs: Arrays, free: Free, bound: bool = False) -> Path:
        sizes = {word: self.inputs[name].shape[axis] for name, axes in free.items() for axis, word in axes.items()}
        least = [f"{word} >= {min(size, LEAST_EXTENT)}" for word, size in sizes.items() if bound and word != BATCH]
        scope = jax.export.SymbolicScope(least)

        def spec(name: str) -> Any:
            shape = ", ".join(free[name].get(axis, str(size)) for axis, size in enumerate(inputs[name].shape))
            return jax.ShapeDtypeStruct(jax.export.symbolic_shape(shape, scope=scope), inputs[name].dtype)

        function = jax.jit(lambda inputs: self.call(inputs), keep_unused=True)
        exported = jax.export.export(function, platforms=["cpu"])({name: spec(name) for name in inputs})
        (folder / "model.jax").write_bytes(exported.serialize())
        return folder / "model.jax"
