"""What differs between frameworks. Each is imported only when a model of its own is passed."""

import functools
import inspect
import sys
from collections.abc import Mapping
from typing import Any

from .._arrays import Arrays
from .._error import Error, listed
from .._names import named_inputs
from .live import LiveModel


def _is_from(value: object, *packages: str) -> bool:
    names = [value.__name__] if inspect.ismodule(value) else [kind.__module__ for kind in type(value).__mro__]
    return any(name.partition(".")[0] in packages for name in names)


def _held_by(function: Any) -> dict[str, Any]:
    """What a function may call: itself, its object, or what it closes over."""
    if isinstance(function, functools.partial):
        return _held_by(function.func) | {f"args_{at}": own for at, own in enumerate(function.args)} | function.keywords
    if inspect.isfunction(function):
        variables = inspect.getclosurevars(function)
        return {**variables.globals, **variables.nonlocals}
    return {"model": getattr(function, "__self__", function)}


def live_model(model: Any, example: Mapping[str, Any]) -> LiveModel:
    if isinstance(model, type):
        raise Error(f"{model.__name__} is a class. Export a model that you have made of it.")
    if _is_from(model, "sklearn", "xgboost", "lightgbm"):
        from .estimators import Estimator

        return Estimator(model, example)
    if _is_from(model, "keras", "tf_keras"):
        from .keras import keras_model

        return keras_model(model, example)
    held = _held_by(model)
    is_torch = any(_is_from(own, "torch") for own in [*held.values(), *named_inputs(example).values()])
    if callable(model) and "torch" in sys.modules and (is_torch or "jax" not in sys.modules):
        from .torch import TorchModel

        return TorchModel(model, example, held)
    if callable(model) and "jax" in sys.modules:
        from .jax import JaxFunction

        return JaxFunction(model, example)
    raise Error(
        f"a {type(model).__name__} cannot be exported. Give a PyTorch module, a Keras model, a JAX function, "
        "a scikit-learn, XGBoost or LightGBM model, or a file's path."
    )


def copy_weights(weights: Arrays, model: object) -> None:
    if _is_from(model, "keras", "tf_keras"):
        from .keras import assign, places_for

        places = places_for(weights, model)
    elif _is_from(model, "torch"):
        from .torch import assign, places_in

        places = places_in(model)
    else:
        raise Error(f"only PyTorch and Keras name their weights. For a {type(model).__name__}, see `weights()`.")
    if homeless := [name for name in weights if name not in places]:
        raise Error(f"nothing was copied, as the model has no weight {listed(homeless)}. It has {listed(places)}.")
    for name, array in weights.items():
        if (shape := list(places[name].shape)) != list(array.shape):
            raise Error(
                f"nothing was copied, as {name!r} is {list(array.shape)} in the plan, and {shape} in the model."
            )
    for name, array in weights.items():
        assign(places[name], array)
