"""What exporting needs of a model in any framework."""

import abc
import contextlib
import itertools
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .._arrays import Arrays
from .._error import Error, explained
from .._extents import Free
from .._names import Binding, named_inputs, named_outputs, with_inputs

# Saves the model in a folder, given inputs to trace it on, and gives the file.
Route = Callable[[Path, Arrays, Free], Path]


class LiveModel(abc.ABC):
    derivative_hint = ""
    failure_hint = ""
    # Whether a named tuple's fields name the outputs.
    names_fields = True
    keeps_dropout = False
    # The example's inputs, once `settle` has found their types.
    inputs: Arrays

    def __init__(self, function: Any, example: Mapping[str, Any], bindings: list[Binding]) -> None:
        self.function, self.example, self.bindings = function, example, bindings
        self.title = getattr(function, "__name__", type(function).__name__)

    @abc.abstractmethod
    def run(self, inputs: Arrays) -> Arrays:
        """The model's own outputs, in new arrays."""

    @abc.abstractmethod
    def adjoint(self, inputs: Arrays, weights: Arrays) -> Arrays:
        """The framework's own gradient of a weighted sum of the outputs, by each real input."""

    @abc.abstractmethod
    def routes(self) -> dict[str, Route]:
        """The ways to save it, with the best first."""

    def evaluating(self) -> contextlib.AbstractContextManager[None]:
        """Sets evaluation mode. Afterwards the mode is as it was, and so is any state."""
        return contextlib.nullcontext()

    def typed(self, inputs: Arrays) -> list[Arrays]:
        """The types to try the example in. NumPy's float64 is often there by chance."""
        kinds = (np.float32, np.float64)
        return [
            inputs,
            *({n: own.astype(k) if own.dtype.kind == "f" else own for n, own in inputs.items()} for k in kinds),
        ]

    def declared_free(self, name: str, shape: tuple[int, ...]) -> dict[int, str | None]:
        """What the model itself says of an input's axes."""
        return {}

    def call(self, tensors: Mapping[str, Any], function: Any = None) -> dict[str, Any]:
        """The model as a function from the framework's tensors to others, by name."""
        arguments = with_inputs(self.example, lambda name, _: tensors[name])
        return named_outputs(
            self.bindings[0](self.function if function is None else function, arguments), self.names_fields
        )

    def settle(self, inputs: Arrays) -> Arrays:
        """Finds the types, and the way of passing them, in which the model takes the example. Gives its outputs."""
        if empty := [name for name, array in inputs.items() if not array.size]:
            raise Error(f"the example's {empty[0]!r} is empty. Give at least one row.")
        # Python's own numbers have no precision, so they take that of the arrays.
        plain = {name for name, value in named_inputs(self.example).items() if not hasattr(value, "dtype")}
        reals = [own.dtype for name, own in inputs.items() if own.dtype.kind == "f" and name not in plain]
        for name in plain:
            if reals and inputs[name].dtype.kind == "f":
                inputs[name] = inputs[name].astype(reals[0])
        native = {name: np.array(own, own.dtype.newbyteorder("="), order="C") for name, own in inputs.items()}
        failures = []
        for binding, typed in itertools.product(self.bindings, self.typed(native)):
            self.bindings = [binding]
            try:
                with self.evaluating():
                    self.inputs = typed
                    return self.run(typed)
            except Error:
                raise
            except Exception as error:
                failures.append(error)
        raise Error(
            f"{self.title} itself fails on the example: {explained(failures[0])}{self.failure_hint}"
        ) from failures[0]
