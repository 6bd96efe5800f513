"""Writes the benchmark's seeded networks: `make_nets.py FORMAT FOLDER`, where FORMAT is a key of WRITERS.

nets.json lists them. Each has the same weights in every format, one input `x` and one output. A network whose input is
an image, with its channels last, is made of 3 by 3 convolutions; the others are made of dense layers.
"""

import json
import sys
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np


@dataclass
class Net:
    name: str
    dtype: str
    grid: list[int]
    widths: list[int]
    activation: str
    batches: list[int]
    family: str

    def layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """Weights [taps..., in, out] and biases, scaled so that values stay near 1 from layer to layer."""
        random = np.random.default_rng(self.widths)
        taps = [3] * len(self.grid)
        return [
            (
                random.normal(0, np.sqrt(1.5 / np.prod([*taps, before])), [*taps, before, after]).astype(self.dtype),
                random.normal(0, 0.1, after).astype(self.dtype),
            )
            for before, after in pairwise(self.widths)
        ]


def write_tensorflow(net: Net, folder: Path) -> None:
    import tensorflow as tf

    module = tf.Module()
    module.layers = [(tf.Variable(weights), tf.Variable(bias)) for weights, bias in net.layers()]

    @tf.function(input_signature=[tf.TensorSpec([None, *net.grid, net.widths[0]], net.dtype)])
    def serve(x):
        for index, (weights, bias) in enumerate(module.layers):
            x = getattr(tf.nn, net.activation)(x) if index else x
            x = tf.nn.bias_add(tf.nn.conv2d(x, weights, 1, "SAME") if net.grid else x @ weights, bias)
        return {"y": x}

    tf.saved_model.save(module, str(folder / "saved_model"), signatures=serve)


def write_torch(net: Net, folder: Path) -> None:
    import torch
    from torch import nn

    steps = []
    for weights, bias in net.layers():
        layer = nn.Conv2d(*weights.shape[2:], 3, padding=1) if net.grid else nn.Linear(*weights.shape)
        layer.weight = nn.Parameter(torch.tensor(weights.transpose(3, 2, 0, 1) if net.grid else weights.T).contiguous())
        layer.bias = nn.Parameter(torch.tensor(bias))
        steps += [layer, {"relu": nn.ReLU, "tanh": nn.Tanh}[net.activation]()]

    class Model(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.steps = nn.Sequential(*steps[:-1])

        def forward(self, x):
            return self.steps(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1) if net.grid else self.steps(x)

    example = torch.from_numpy(np.zeros([2, *net.grid, net.widths[0]], net.dtype))
    torch.jit.trace(Model().eval(), example).save(folder / "model.pt")


def write_onnx(net: Net, folder: Path) -> None:
    import onnx
    from onnx import helper

    nodes, constants = [], []

    def append(operator: str, *operands: np.ndarray, **attributes) -> None:
        names = [f"constant_{len(constants) + index}" for index in range(len(operands))]
        constants.extend(map(onnx.numpy_helper.from_array, operands, names))
        source = nodes[-1].output[0] if nodes else "x"
        nodes.append(helper.make_node(operator, [source, *names], [f"step_{len(nodes)}"], **attributes))

    if net.grid:
        append("Transpose", perm=[0, 3, 1, 2])
    for index, (weights, bias) in enumerate(net.layers()):
        if index:
            append(net.activation.title())
        if net.grid:
            append("Conv", weights.transpose(3, 2, 0, 1), bias, kernel_shape=[3, 3], pads=[1, 1, 1, 1])
        else:
            append("Gemm", weights, bias)
    if net.grid:
        append("Transpose", perm=[0, 2, 3, 1])
    nodes[-1].output[0] = "y"

    kind = helper.np_dtype_to_tensor_dtype(np.dtype(net.dtype))
    x = helper.make_tensor_value_info("x", kind, ["n", *net.grid, net.widths[0]])
    y = helper.make_tensor_value_info("y", kind, ["n", *net.grid, net.widths[-1]])
    graph = helper.make_graph(nodes, net.name, [x], [y], constants)
    onnx.save(
        helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), folder / "model.onnx"
    )


def write_layers(net: Net, folder: Path) -> None:
    """As peers/layers.h reads them."""
    layers = net.layers()
    with (folder / "layers.bin").open("wb") as file:
        for index, (weights, bias) in enumerate(layers, 1):
            activation = 0 if index == len(layers) else {"relu": 1, "tanh": 2}[net.activation]
            for array in np.array([*weights.shape[-2:], activation], "int32"), weights, bias:
                array.tofile(file)


WRITERS = {"tensorflow": write_tensorflow, "torch": write_torch, "onnx": write_onnx, "layers": write_layers}

if __name__ == "__main__":
    write = WRITERS[sys.argv[1]]
    for entry in json.loads((Path(__file__).parent / "nets.json").read_text()):
        target = Path(sys.argv[2]) / entry["name"]
        target.mkdir(parents=True, exist_ok=True)
        write(Net(**entry), target)
