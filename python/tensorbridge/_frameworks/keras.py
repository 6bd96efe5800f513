"""Keras, on any of its back ends."""

import contextlib
import functools
import importlib
import inspect
import itertools
import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np

from .._arrays import Array, Arrays
from .._error import Error, listed
from .._names import bindings, named_inputs, with_inputs
from .live import LiveModel


def keras_of(model: object) -> Any:
    is_old = any(kind.__module__.startswith("tf_keras.") for kind in type(model).__mro__)
    return importlib.import_module("tf_keras" if is_old else "keras")


def _renumbered(paths: Collection[str]) -> list[str]:
    """Keras numbers layers through the whole process, so a model's dense and dense_1 may be its twin's dense_4 and dense_5."""

    def parts_of(path: str) -> list[tuple[str, int]]:
        return [(stem, int(number or 0)) for stem, number in re.findall(r"([^/]+?)(?:_(\d+))?(?:/|$)", path)]

    ordered = sorted({part for path in paths for part in parts_of(path)})
    ranks = {part: rank for _, own in itertools.groupby(ordered, lambda part: part[0]) for rank, part in enumerate(own)}
    return ["/".join(f"{part[0]}#{ranks[part]}" for part in parts_of(path)) for path in paths]


def places_for(wanted: Collection[str], model: Any) -> dict[str, Any]:
    """A SavedModel names a variable by its path or, if two share that, by its place."""
    paths = [getattr(own, "path", own.name).removesuffix(":0") for own in model.variables]
    names = [path if paths.count(path) == 1 else f"variables/{at}" for at, path in enumerate(paths)]
    places = dict(zip(names, model.variables))
    reals = {name: own for name, own in places.items() if "float" in str(own.dtype)}
    twins = dict(zip(_renumbered(reals), reals.values()))
    if twins.keys() == set(_renumbered(wanted)):
        return {name: twins[twin] for name, twin in zip(wanted, _renumbered(wanted))}
    return places


def assign(place: Any, array: Array) -> None:
    place.assign(array)


class KerasModel(LiveModel):
    """What does not depend on the back end."""

    def __init__(self, model: Any, example: Mapping[str, Any]) -> None:
        self.owner, self.keras = model, keras_of(model)
        self.declared: dict[str, Any] = {}
        if getattr(model, "inputs", None):
            ways = [self._binding(model, list(named_inputs(example)))]
        else:
            ways = bindings(inspect.signature(model.call), example.keys())
        LiveModel.__init__(self, model, example, ways)

    def _binding(self, model: Any, keys: list[str]) -> Any:
        """A functional model's inputs go by their keys, or else by their layers' names."""
        inputs = model.inputs[0] if isinstance(model, self.keras.Sequential) else model.input
        structure = inputs if isinstance(inputs, Mapping) else {"": inputs}
        tensors = named_inputs(structure)
        names = {place: place if structure is inputs else own.name for place, own in tensors.items()}
        if len(keys) == len(names) == 1:
            names = dict(zip(names, keys))
        if sorted(names.values()) != sorted(keys):
            raise Error(
                f"the example has {listed(keys)}, but the model's inputs are {listed(names.values())}. "
                "Use those names as the keys: nothing is matched by position."
            )
        self.declared = {names[place]: own for place, own in tensors.items()}

        def binding(call: Any, values: dict[str, Any]) -> Any:
            given = named_inputs(values)
            filled = with_inputs(structure, lambda place, _: given[names[place]])
            return call(filled if structure is inputs else filled[""])

        return binding

    def typed(self, inputs: Arrays) -> list[Arrays]:
        def dtype_of(name: str) -> Any:
            real = self.owner.dtype if inputs[name].dtype.kind == "f" else inputs[name].dtype
            dtype = self.declared[name].dtype if self.declared else real
            return getattr(dtype, "name", dtype)

        return [{name: array.astype(dtype_of(name)) for name, array in inputs.items()}]

    def declared_free(self, name: str, shape: tuple[int, ...]) -> dict[int, str | None]:
        extents = list(self.declared[name].shape)[: len(shape)] if self.declared else []
        number = list(self.declared).index(name) if extents else 0
        return {axis: f"n{number or ''}{axis}" for axis, extent in enumerate(extents) if axis and extent is None}

    def call(self, tensors: Mapping[str, Any], function: Any = None) -> dict[str, Any]:
        # None leaves each layer the mode that the model gives it.
        outputs = LiveModel.call(
            self, tensors, functools.partial(self.owner, training=None if self.keeps_dropout else False)
        )
        layers = getattr(self.owner, "output_names", None) or []
        if len(set(layers)) == len(outputs) and list(outputs) == [f"output_{at}" for at in range(len(outputs))]:
            return dict(zip(layers, outputs.values()))
        return outputs

    @contextlib.contextmanager
    def evaluating(self) -> Iterator[None]:
        convert = self.keras.ops.convert_to_numpy if hasattr(self.keras, "ops") else np.array
        # Keras 3 leaves a stateful layer's states out of the model's variables.
        states = named_inputs({"": [getattr(layer, "states", None) for layer in self.owner._flatten_layers()]})
        variables = [*self.owner.variables, *(own for own in states.values() if hasattr(own, "assign"))]
        before = [(variable, np.array(convert(variable))) for variable in variables]
        try:
            yield
        finally:
            for variable, value in before:
                variable.assign(value)


def keras_model(model: Any, example: Mapping[str, Any]) -> LiveModel:
    if not model.built:
        raise Error("the model has no weights yet. Train it, or load its weights, first.")
    backend = keras_of(model).backend.backend()
    base: type[LiveModel]
    if backend == "jax":
        from .jax import JaxFunction as base
    elif backend == "torch":
        from .torch import TorchModel as base
    else:
        from .tensorflow import OnTensorFlow as base
    made: LiveModel = type("Keras", (KerasModel, base), {})(model, example)
    return made
