"""Writes a case as one line of JSON: the exported function, its inputs, and JAX's own results."""

import base64
import json

import jax
import numpy as np
from jax import export

SIGNED = {"uint16": "int16", "uint32": "int32", "uint64": "int64"}


def encoded(array):
    array = np.asarray(array)
    dtype = SIGNED.get(array.dtype.name, array.dtype.name)
    return {"dtype": dtype, "shape": array.shape, "data": base64.b64encode(array.tobytes()).decode()}


def write(file, name, function, arguments, shapes=None, **more):
    """`shapes` has, for each argument, its extents as JAX's `symbolic_args_specs` takes them."""
    jitted = jax.jit(function)
    specs = export.symbolic_args_specs(arguments, shapes) if shapes else arguments
    exported = export.export(jitted)(*specs)
    leaves = jax.tree.leaves(arguments)
    case = {
        "name": name,
        "model": base64.b64encode(exported.serialize()).decode(),
        "inputs": [encoded(leaves[at]) for at in exported.module_kept_var_idx],
        "outputs": [encoded(leaf) for leaf in jax.tree.leaves(jitted(*arguments))],
    }
    print(json.dumps(case | more), file=file, flush=True)
