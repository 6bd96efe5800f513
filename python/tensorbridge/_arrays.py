"""From whatever holds numbers to NumPy's arrays, by name."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from ._error import Error, explained, listed

Array = np.ndarray[Any, np.dtype[Any]]
Arrays = dict[str, Array]


def as_array(value: Any, name: str) -> Array:
    """A view, where there is memory to view."""
    if type(value) is not np.ndarray:
        try:
            if hasattr(value, "requires_grad"):
                value = value.detach()
            if isinstance(value, np.ndarray) and np.ma.is_masked(value):
                raise Error("it has masked elements. Fill them, and leave their rows out with `where`.")
            is_foreign = hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray)
            value = np.from_dlpack(value) if is_foreign else np.asarray(value)
        except Exception as error:
            raise Error(f"{name!r} cannot be read as an array in the CPU's memory: {explained(error)}") from error
    if value.dtype.kind not in "biufc":
        raise Error(f"{name!r} holds {value.dtype}, and not numbers. Give an array.")
    array: Array = value
    return array


def as_type(value: Any, dtype: np.dtype[Any], name: str) -> Array:
    """An array that the library takes for a tensor of this type. It converts between the two real kinds itself."""
    array = as_array(value, name)
    if array.flags.aligned and (
        array.dtype == dtype or (dtype.kind == "f" and array.dtype in (np.float32, np.float64))
    ):
        return array
    if array.dtype.kind != "c" or dtype.kind == "c":
        with np.errstate(invalid="ignore"):
            converted = array.astype(dtype)
        if dtype.kind in "fc" or np.array_equal(converted, array):
            return converted
    raise Error(f"{name!r} is {array.dtype}, with values that the model's {dtype} cannot hold. Convert it first.")


def by_name(given: Any, names: Collection[str], role: str) -> Mapping[str, Any]:
    """A lone tensor needs no name."""
    if not isinstance(given, Mapping):
        if len(names) != 1:
            raise Error(f"give the {role}s as a dictionary, with keys among {listed(names)}.")
        return dict.fromkeys(names, given)
    if unknown := [name for name in given if name not in names]:
        raise Error(f"the model has no {role} {listed(unknown)}. It has {listed(names)}.")
    return given


def as_in_plan(arrays: Arrays) -> Arrays:
    """For wide unsigned integers, a plan has the signed ones of the same bits."""
    is_wide = {name: own.dtype.kind == "u" and own.itemsize > 1 for name, own in arrays.items()}
    return {name: own.view(f"i{own.itemsize}") if is_wide[name] else own for name, own in arrays.items()}


def shapes_text(arrays: Arrays) -> str:
    return ", ".join(f"{name}{list(own.shape)}" for name, own in arrays.items())
