"""Writes a model's inputs, and the outputs that its own framework gives, beside it."""

import json
from pathlib import Path

import numpy as np

BATCH = 3


def sample(shape, dtype="float32", seed=0):
    """Values that are short in JSON. The first free extent is the batch, and the others are 8."""
    extents = [(8 if axis else BATCH) if extent is None else extent for axis, extent in enumerate(shape)]
    generator = np.random.default_rng(seed)
    if dtype.startswith("int"):
        return generator.integers(0, 5, extents).astype(dtype)
    return np.asarray(np.round(generator.normal(size=extents) * 64) / 32, dtype)


def describe(arrays):
    def entry(array):
        array = np.asarray(array)
        values = [float(str(value)) if array.dtype.kind == "f" else int(value) for value in array.ravel()]
        return {"dtype": array.dtype.name, "shape": array.shape, "values": values}

    return {name: entry(array) for name, array in arrays.items()}


def write_case(folder: Path, model: str, inputs, outputs, **more):
    case = {"model": model, "inputs": describe(inputs), "outputs": describe(outputs)}
    case |= {name: describe(arrays) for name, arrays in more.items()}
    (folder / "case.json").write_text(json.dumps(case, separators=(",", ":")) + "\n")
