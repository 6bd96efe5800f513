from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import tensorbridge as tb
from numpy.testing import assert_allclose


class Fluxes(NamedTuple):
    up: jax.Array
    total: jax.Array


def test_a_function_with_an_unread_input_and_free_levels(plan, normal):
    weights = normal(3)

    def model(q, unread):
        up = jnp.tanh(q[:, 2:] - q[:, :-2]) @ weights
        return Fluxes(up, up.sum(1))

    example = {"unread": np.arange(1), "q": normal(1, 5, 3).astype(float)}
    net = tb.export(jax.jit(model), example, plan, free={"q": {1: "levels"}}, derivatives=True)
    given = {"q": normal(4, 11, 3), "unread": np.arange(4)}
    for name, wanted in model(**given)._asdict().items():
        assert_allclose(net(**given)[name], wanted, atol=1e-5, strict=True)
    gradient = jax.grad(lambda q: model(q, None).total.sum())(given["q"])
    assert_allclose(net.jacobian(given)["total"]["q"], gradient, atol=1e-5, strict=True)


def test_a_stopped_gradient_is_lost_in_exporting_and_so_refused(plan, normal):
    with pytest.raises(tb.Error, match="derivative by 'x' differs.*stop_gradient"):
        tb.export(lambda x: x * jax.lax.stop_gradient(x), {"x": normal(2, 3)}, plan, derivatives=True)
    assert not plan.exists()


def test_a_loop_that_ends_on_the_data_is_compared_by_its_tangent(plan):
    def root(x):
        return jax.lax.while_loop(lambda y: abs(y * y - x) > 1e-5, lambda y: (y + x / y) / 2, x)

    net = tb.export(jax.vmap(root), {"x": np.array([2.5, 3.5])}, plan, derivatives=True)
    assert_allclose(net.tangent({"x": [4.0]}, {"x": [1.0]})["output_0"], [0.25], rtol=1e-4)
