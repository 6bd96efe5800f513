"""The names of tensors in nested arguments and results, which are those that the command line gives."""

import dataclasses
import inspect
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from ._error import Error, listed


def _parts(value: Any, names_fields: bool = True) -> Mapping[Any, Any] | None:
    if dataclasses.is_dataclass(value) and not isinstance(value, Mapping):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if isinstance(value, list | tuple):
        return dict(zip(value._fields, value) if names_fields and hasattr(value, "_fields") else enumerate(value))
    return value if isinstance(value, Mapping) else None


def _is_numbers(value: Any) -> bool:
    """A list of Python's numbers is an array, where one of arrays is several."""
    return isinstance(value, list) and all(isinstance(item, int | float) or _is_numbers(item) for item in value)


def with_inputs(example: Mapping[str, Any], replace: Callable[[str, Any], Any], prefix: str = "") -> dict[str, Any]:
    """The example with each input replaced. None and text are settings, and no inputs."""

    def rebuilt(name: str, value: Any) -> Any:
        if value is None or isinstance(value, str):
            return value
        parts = None if _is_numbers(value) else _parts(value)
        if parts is None:
            return replace(name, value)
        new = with_inputs(parts, replace, f"{name}_")
        if isinstance(value, Mapping):
            return new
        if isinstance(next(iter(new), 0), str):
            return type(value)(**new)
        return tuple(new.values()) if isinstance(value, tuple) else list(new.values())

    return {key: rebuilt(f"{prefix}{key}", value) for key, value in example.items()}


def named_inputs(example: Mapping[str, Any]) -> dict[str, Any]:
    found: list[tuple[str, Any]] = []
    with_inputs(example, lambda name, value: found.append((name, value)))
    return _distinct(found)


def named_outputs(result: Any, names_fields: bool) -> dict[str, Any]:
    """Under a key or a field, names are the keys and subscripts. Elsewhere, results are numbered."""

    def leaves(value: Any, name: str) -> Iterator[tuple[str, Any]]:
        parts = _parts(value, names_fields)
        if parts is None and value is not None:
            yield name, value
        for key, part in (parts or {}).items():
            is_numbered = isinstance(key, int) and not isinstance(value, Mapping)
            yield from leaves(part, f"{name}_{key}" if name else "" if is_numbered else str(key))

    found = list(leaves(result, ""))
    if not found:
        raise Error("the model returns no tensor. Have it return its results.")
    numbers = iter(range(len(found)))
    return _distinct([(name or f"output_{next(numbers)}", value) for name, value in found])


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    names = [name for name, _ in pairs]
    if repeated := {name for name in names if names.count(name) > 1}:
        raise Error(f"two tensors would be called {listed(repeated)}. Give one another key.")
    return dict(pairs)


# Calls a function with the example's values.
Binding = Callable[[Callable[..., Any], dict[str, Any]], Any]


def bindings(signature: inspect.Signature, keys: Collection[str]) -> list[Binding]:
    """The ways to pass the example that take nothing by position: by name, as the lone argument, or as a dictionary."""
    every = list(signature.parameters.values())
    named = {own.name: own for own in every if own.kind not in (own.VAR_POSITIONAL, own.VAR_KEYWORD)}
    needed = [name for name, own in named.items() if own.default is own.empty]

    def by_name(call: Callable[..., Any], values: dict[str, Any]) -> Any:
        bound = inspect.BoundArguments(signature, {name: values[name] for name in named if name in values})
        return call(*bound.args, **bound.kwargs, **{key: value for key, value in values.items() if key not in named})

    def as_dictionary(call: Callable[..., Any], values: dict[str, Any]) -> Any:
        return call(values)

    ways: list[Binding] = []
    takes_any = any(own.kind == own.VAR_KEYWORD for own in every)
    if all(name in keys for name in needed) and (takes_any or all(key in named for key in keys)):
        ways.append(by_name)
    if every and needed in ([], [every[0].name]) and not any(key in named for key in keys):
        ways += [lambda call, values: call(*values.values())] if len(keys) == 1 else []
        ways.append(as_dictionary)
    elif ways and every and list(keys) == [every[0].name]:
        ways.append(as_dictionary)
    if not ways:
        raise Error(
            f"the example has {listed(keys)}, but the model's arguments are {listed(named)}. "
            "Use those names as the keys: nothing is matched by position."
        )
    return ways
