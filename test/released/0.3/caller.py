"""Uses the Python names of release 0.3. Arguments: the folder of the plans, and one of them."""

import sys
from pathlib import Path

import numpy as np
import tensorbridge as tb
import torch
from numpy.testing import assert_allclose


class Layer(torch.nn.Linear):
    def forward(self, x):
        return {"y": super().forward(x).tanh()}


# The model is y = tanh(x w + b), and the plan's bounds are -4 and 4.
w, b = np.array([[0.25, 0.5], [0.75, -0.25], [0.125, 0.0625]]), np.array([0.1, -0.2])
x = np.float32([[0.5, -1, 2]])
y = np.tanh(x @ w + b)
jacobian, inputs, valid = (1 - y.T**2) * w.T, {"x": x}, np.ones(1, bool)

with tb.load(sys.argv[2]) as net:
    assert "checkpoint" in net.describe()
    assert_allclose(net(x=x)["y"], y, 1e-5)
    assert_allclose(net.tangent(inputs, inputs)["y"], x @ jacobian.T, 1e-5)
    assert_allclose(net.adjoint(inputs, {"y": y})["x"], y @ jacobian, 1e-5)
    assert_allclose(net.jacobian(inputs)["y"]["x"][0], jacobian, 1e-5)
    net.set_bounds(max={"x": np.zeros(3)})
    net(x=x, where=np.ones(1, bool), valid=valid)
    assert not valid[0] and net.rejections() and net.stats()["rows_rejected"] == 1

model = Layer(3, 2)
with tb.load(sys.argv[2]) as net:
    assert_allclose(net.weights()["bias"], b, 1e-6)
    net.copy_weights_to(model)
    net.set_optimizer("sgd", rate=0.01)
    assert_allclose(net.train(inputs, {"y": y + 1}, weights={"y": np.array([1.0, 3.0])}), 2, 1e-5)
    net.backward(inputs, {"y": y})
    assert net.gradient().shape == (8,)
    net.update()
    net.save("saved.tbm")

exported = tb.export(model, inputs, "layer.tbm", units={"x": "m/s"}, bounds_from=inputs, derivatives=True)
assert_allclose(exported(x=x)["y"], y, 1e-5)
tb.generate("layer.tbm", name="layer", out="src", grid=2, axes="same", guards=True)
assert Path("src/layer_mod.f90").exists()
assert issubclass(tb.Error, Exception)
