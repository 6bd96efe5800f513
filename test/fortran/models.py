"""Writes the ONNX models that its arguments name into the working folder."""

import sys

import numpy as np
import onnx
import onnx.parser

WIDTH = 2048
MODELS = {
    "noisy": ("(float[n, 2] x) => (float[n, 2] y) { noise = RandomNormalLike(x) y = Add(x, noise) }", {}),
    "pair": (
        "(float[n, 2] x) => (float[n, 2] a, float[n, 1] b) { a = Mul(x, w_a) b = MatMul(x, w_b) }",
        {"w_a": [1, 2], "w_b": [[3], [4]]},
    ),
    "memory": (
        """(float[n, 3] x, float[2, n, 3] h) => (float[n, 3] y, float[2, n, 3] h_next) {
            h_next = Add(h, x) y = ReduceMax<axes = [0], keepdims = 0>(h_next) }""",
        {},
    ),
    # Column j of each matrix picks element j + 1, so y is x shifted by 2.
    "wide": (
        f"(float[n, {WIDTH}] x) => (float[n, {WIDTH}] y) {{ h = MatMul(x, first) r = Relu(h) y = MatMul(r, second) }}",
        {"first": np.roll(np.eye(WIDTH), 1, 0), "second": 2 * np.roll(np.eye(WIDTH), 1, 0)},
    ),
}

for name in sys.argv[1:]:
    graph, weights = MODELS[name]
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 17]> {name} {graph}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(np.float32(w), key) for key, w in weights.items())
    onnx.save(model, f"{name}.onnx")
