"""`models.py FILE` writes small models with free extents, as JAX's users write them, with their derivatives."""

import sys

import jax
import jax.numpy as jnp
import numpy as np
from cases import encoded, write
from jax import lax

RANDOM = np.random.default_rng(1)


def sample(*shape):
    return RANDOM.normal(size=shape).astype(np.float32)


W, U, B, K = sample(4, 6), sample(6, 6) / 3, sample(6), sample(3, 4, 5)
TABLE = np.sort(sample(9))
MATRIX = sample(4, 4)


def dense(state, forcing):
    with jax.named_scope("hidden"):
        hidden = jax.nn.gelu(jnp.concatenate([state, forcing["sun"]], 1) @ W + B)
    share = jax.nn.softmax(jax.nn.standardize(hidden) @ U)
    return {"flux": [jax.nn.silu(hidden)], "share": share}


def activations(x):
    names = ["relu", "relu6", "sigmoid", "softplus", "silu", "elu", "mish", "log_sigmoid", "log_softmax"]
    return jnp.stack([*(getattr(jax.nn, name)(x) for name in names), jax.nn.gelu(x, approximate=False)], 1)


def recurrent(x):
    def cell(state, entry):
        state = jnp.tanh(entry @ W + state @ U) * jax.nn.sigmoid(state + B)
        return state, state

    start = jnp.zeros((x.shape[0], 6))
    return sum(lax.scan(cell, start, x.swapaxes(0, 1), reverse=back)[1].swapaxes(0, 1) for back in (False, True))


def convolutions(x):
    layout = ("NWC", "WIO", "NWC")
    y = lax.conv_general_dilated(x, K, (2,), "SAME", dimension_numbers=layout)
    y = lax.conv_transpose(y, K.swapaxes(1, 2), (2,), "SAME")
    return jnp.cumsum(lax.reduce_window(y, -jnp.inf, lax.max, (1, 2, 1), (1, 2, 1), "VALID"), 1)


def lookups(x):
    place = jnp.argmax(x, 1)
    parts = [jnp.interp(x[:, 0], TABLE, TABLE**2), x[jnp.arange(x.shape[0]), place], jnp.sort(x)[:, 1]]
    return jnp.stack(parts, 1).at[:, 1].add(lax.top_k(x, 2)[0][:, 1])


def mesh(nodes, edges):
    return jax.ops.segment_sum(jnp.tanh(nodes[edges[0]] - nodes[edges[1]]), edges[1], nodes.shape[0])


def spectral(x):
    return jnp.fft.irfft(jnp.fft.rfft(x)[:, :3] * (B[:3] + 1j * B[3:]), 8)


def branches(x):
    return jax.vmap(lambda row: lax.cond(row[0] > 0, jnp.sin, jnp.exp, row))(x) + lax.switch(1, [jnp.cos, jnp.abs], x)


def noise(x, seed):
    first, second = jax.random.split(jax.random.wrap_key_data(seed))
    return x + jax.random.normal(first, x.shape) * jax.random.uniform(second, x.shape)


def newton(x):
    def root(c):
        def step(state):
            return (state[0] + c / state[0]) / 2, state[1] + 1

        return lax.while_loop(lambda state: (jnp.abs(state[0] ** 2 - c) > 1e-4) & (state[1] < 30), step, (1.0, 0))[0]

    return jax.vmap(root)(10 * x[:, 0] ** 2 + 1)


def matrices(x):
    a = x[:, :, None] * x[:, None, :] + MATRIX @ MATRIX.T
    values, vectors = jnp.linalg.eigh(a)
    parts = [jnp.linalg.solve(a, x[..., None])[..., 0], jnp.linalg.cholesky(a)[:, -1], values, vectors[:, 0] ** 2]
    lower, upper = x.at[:, 0].set(0), x[:, ::-1].at[:, -1].set(0)
    parts += [lax.linalg.tridiagonal_solve(lower, 1 + x**2, upper, x[..., None])[..., 0], jnp.linalg.qr(a)[1][:, 0]]
    return jnp.stack([*parts, jnp.linalg.slogdet(a)[1][:, None] * x], 1)


def forces(x):
    return jax.grad(lambda y: jnp.sum(jax.nn.softplus(y @ W) ** 2))(x)


def exponents(x):
    """JAX has slopes of its own for these, which its file leaves out. Its solvers scale by the first two."""
    mantissa, exponent = jnp.frexp(x)
    return jnp.stack([mantissa, jnp.ldexp(x, exponent - 2), jnp.sinc(x), jax.scipy.special.gamma(x / 4 + 0.3)], 1)


EDGES = RANDOM.integers(0, 5, (2, 11)).astype(np.int32)
CASES = [
    (dense, [sample(5, 3), {"sun": sample(5, 1)}], ["n, _", "n, _"]),
    (activations, [np.float32([[-200, -30, -2, 0, 0.5, 6, 30, 200]] * 2)], ["n, _"]),
    (recurrent, [sample(3, 7, 4)], ["n, levels, _"]),
    (convolutions, [sample(2, 8, 4)], ["n, 4*levels, _"]),
    (lookups, [sample(6, 4)], ["n, _"]),
    (mesh, [sample(5, 3), EDGES], ["nodes, _", "_, edges"]),
    (spectral, [sample(3, 8)], ["n, _"]),
    (branches, [sample(6, 2)], ["n, _"]),
    (noise, [sample(3, 4), np.uint32([7, 4_000_000_000])], None),
    (newton, [sample(6, 1)], ["n, _"]),
    (matrices, [sample(3, 4)], ["n, _"]),
    (exponents, [np.float32([[-3, -0.3, 0, 1, 2.5, 6]] * 2)], ["n, _"]),
    (forces, [sample(3, 4)], ["n, _"]),
]


def tangents_of(function, arguments):
    """Of the outputs, when every real input changes by 1."""
    changes = jax.tree.map(lambda x: np.ones(x.shape, x.dtype if x.dtype.kind == "f" else jax.dtypes.float0), arguments)
    return [encoded(leaf) for leaf in jax.tree.leaves(jax.jit(lambda: jax.jvp(function, arguments, changes)[1])())]


with open(sys.argv[1], "w") as file:
    for function, arguments, shapes in CASES:
        write(file, function.__name__, function, arguments, shapes, tangents=tangents_of(function, arguments))
