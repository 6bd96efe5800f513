"""Writes inputs-N.onnx, a sum of N inputs, and layers-N.onnx, N dense layers of 16 with tanh: `make_nets.py FOLDER`."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import helper

WIDTH = 16


def write(name: str, inputs: list[str], nodes: list, weights: list) -> None:
    ports = [helper.make_tensor_value_info(port, 1, ["n", WIDTH]) for port in [*inputs, nodes[-1].output[0]]]
    graph = helper.make_graph(nodes, name, ports[:-1], ports[-1:], weights)
    model = helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)])
    onnx.save(model, Path(sys.argv[1]) / f"{name}.onnx")


for count in 100, 1000:
    names = [f"x{at}" for at in range(count)]
    write(f"inputs-{count}", names, [helper.make_node("Sum", names, ["y"])], [])

for count in 10, 100:
    random, nodes, weights = np.random.default_rng(0), [], []
    for at in range(count):
        for name, shape in (f"w{at}", (WIDTH, WIDTH)), (f"b{at}", WIDTH):
            weights.append(onnx.numpy_helper.from_array(random.normal(size=shape).astype("float32"), name))
        nodes.append(helper.make_node("Gemm", [f"x{at}", f"w{at}", f"b{at}"], [f"sum{at}"]))
        nodes.append(helper.make_node("Tanh", [f"sum{at}"], [f"x{at + 1}"]))
    write(f"layers-{count}", ["x0"], nodes, weights)
