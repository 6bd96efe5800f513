"""Writes a JAX model that takes and gives its state, and has a loop that ends on the data, and an example for it."""

from pathlib import Path

import jax
import numpy as np


def root(a):
    return jax.lax.while_loop(lambda r: abs(r * r - a).max() > 1e-5, lambda r: (r + a / r) / 2, a)


def memory(x, h):
    return {"y": jax.vmap(root)(x) + h, "h_next": h + 1}


rows = jax.ShapeDtypeStruct(jax.export.symbolic_shape("n, 3"), "float32")
Path("memory.jax").write_bytes(jax.export.export(jax.jit(memory))(rows, rows).serialize())
x = np.float32([[1, 1, 1], [4, 4, 4]])
np.savez("case.npz", x=x, h=x, **memory(x, x))
np.savez("seen.npz", x=x)
