"""Which extents of the inputs are free, and inputs of other sizes to try them on."""

import itertools
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from ._arrays import Arrays, by_name, shapes_text
from ._error import Error, explained

BATCH = "batch"
MOST_GUESSES = 64

# For each input, the names of its free axes.
Free = dict[str, dict[int, str]]


def stated(free: Any, inputs: Arrays) -> dict[str, dict[int, str | None]]:
    """Reads `free=`, where None keeps an axis fixed."""
    form = 'Write free={"q": {1: "levels"}}, where the name "batch" moves the batch, and None fixes an axis.'
    if free is False:
        return {name: dict.fromkeys(range(array.ndim)) for name, array in inputs.items()}
    if not isinstance(free, Mapping | None):
        raise Error(f"free is {free!r}. {form}")
    result: dict[str, dict[int, str | None]] = {name: {} for name in inputs}
    sizes: dict[str, int] = {}
    for name, axes in by_name(free or {}, inputs, "input").items():
        shape = inputs[name].shape
        if not isinstance(axes, Mapping | list | tuple):
            raise Error(f"free has {axes!r} for {name!r}. {form}")
        for axis, word in axes.items() if isinstance(axes, Mapping) else enumerate(axes):
            if not isinstance(axis, int) or not -len(shape) <= axis < len(shape):
                raise Error(f"free names axis {axis!r} of {name!r}, which has shape {list(shape)}. {form}")
            if word is not None and not (isinstance(word, str) and re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", word)):
                raise Error(f"{word!r} is no name for an extent. {form}")
            if word and sizes.setdefault(word, shape[axis]) != shape[axis]:
                raise Error(f"{word!r} is both {sizes[word]} and {shape[axis]} in the example. Use two names.")
            result[name][axis % len(shape)] = word
    return result


def _guesses(given: dict[str, dict[int, str | None]], inputs: Arrays) -> Iterator[Free]:
    """The batch is axis 0 of as many inputs of one length as can be, since a table may have that length by chance."""
    named = {name: {axis: word for axis, word in axes.items() if word} for name, axes in given.items()}
    sizes = {word: inputs[name].shape[axis] for name, axes in named.items() for axis, word in axes.items()}
    firsts = {axes[0] for axes in named.values() if 0 in axes}
    batch = BATCH if BATCH in sizes or len(firsts) != 1 else firsts.pop()
    open_ = [name for name, array in inputs.items() if array.ndim and 0 not in given[name]]
    open_ = [name for name in open_ if batch not in named[name].values()]
    open_.sort(key=lambda name: inputs[name].dtype.kind != "f")
    for size in [sizes[batch]] if batch in sizes else dict.fromkeys(len(inputs[name]) for name in open_):
        group = [name for name in open_ if len(inputs[name]) == size]
        subsets = (own for count in range(len(group), 0, -1) for own in itertools.combinations(group, count))
        for subset in itertools.islice(subsets, MOST_GUESSES):
            yield {name: {0: batch, **axes} if name in subset else axes for name, axes in named.items()}
    yield named


def _grown(inputs: Arrays, outputs: Arrays, free: Free) -> Iterator[Arrays]:
    """Extents grow apart if the model lets them. They may be tied, as levels and interfaces are, or be multiples."""
    sizes = {word: inputs[name].shape[axis] for name, axes in free.items() for axis, word in axes.items()}
    # A new size that equals another extent could broadcast against it by chance.
    taken = {size for array in [*inputs.values(), *outputs.values()] for size in array.shape}
    step = next(own for own in itertools.count(3) if taken.isdisjoint(size + own for size in sizes.values()))
    apart = {word: size + step + 2 * at for at, (word, size) in enumerate(sizes.items())}
    for new in (
        apart,
        {word: size + step for word, size in sizes.items()},
        {word: 2 * size for word, size in sizes.items()},
    ):
        arrays = dict(inputs)
        for name, axes in free.items():
            for axis, word in axes.items():
                arrays[name] = arrays[name].take(np.arange(new[word]) % sizes[word], axis)
        yield arrays


def _varied(inputs: Arrays, free: Free) -> Arrays:
    """Repeated rows would hide a mix-up of rows. Shrinking keeps signs, zeros and shares, and whole numbers stay."""
    random = np.random.default_rng(0)
    return {
        name: (array * random.uniform(0.95, 1, array.shape)).astype(array.dtype)
        if free[name] and array.dtype.kind == "f" and not np.array_equal(array, array.round(), equal_nan=True)
        else array
        for name, array in inputs.items()
    }


def freed(
    given: dict[str, dict[int, str | None]], inputs: Arrays, outputs: Arrays, run: Callable[[Arrays], Arrays]
) -> tuple[Free, Arrays | None]:
    """Asks the live model which extents may change. Also gives inputs that it takes, where all of those have."""
    fallback, failure = None, ""
    for free in _guesses(given, inputs):
        if not any(free.values()):
            return fallback or (free, None)
        for grown in _grown(inputs, outputs, free):
            try:
                results = run(grown)
            except Exception as error:
                failure = f"at {shapes_text(grown)}: {explained(error)}"
                continue
            try:
                varied = _varied(grown, free)
                trial = varied if all(np.isfinite(own).all() for own in run(varied).values()) else grown
            except Exception:
                trial = grown
            firsts = {(len(inputs[name]), len(grown[name])) for name, axes in free.items() if 0 in axes}
            if any(firsts & set(zip(outputs[name].shape, own.shape)) for name, own in results.items()):
                return free, trial
            # An edge list of shape [2, pairs] takes a third row too, but no output follows it.
            fallback = fallback or (free, trial)
            break
    if not fallback:
        raise Error(
            f"the model itself fails when its free extents change. Fix them, with None in `free`. It fails {failure}"
        )
    return fallback
