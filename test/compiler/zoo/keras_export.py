"""Exports the Keras models as SavedModels and, where tf2onnx is installed, as ONNX."""

from functools import partial
from importlib.util import find_spec

import keras
import numpy as np
import tensorflow as tf
import tf_keras
from cases import sample, write_case
from keras_models import models


def build(library, name, left_out):
    shapes, network = models(library)[name]
    dtype = "float64" if name.endswith("float64") else "float32"
    library.backend.clear_session()
    library.backend.set_floatx(dtype)
    library.mixed_precision.set_global_policy(dtype)
    types = {key: "int32" if key == "kind" else dtype for key in shapes}
    ports = {key: library.Input(shape, name=key, dtype=types[key]) for key, shape in shapes.items()}
    model = library.Model(list(ports.values()), {key: y for key, y in network(**ports).items() if key not in left_out})
    for seed, weight in enumerate(model.weights):
        values = sample(weight.shape, dtype, seed) / 4
        weight.assign(np.abs(values) + 0.5 if "variance" in weight.name else values)
    inputs = {key: sample([None, *shape], types[key], seed) for seed, (key, shape) in enumerate(shapes.items())}
    specs = [tf.TensorSpec([None, *shape], types[key], key) for key, shape in shapes.items()]
    return model, inputs, specs


def write(library, name, as_onnx, folder):
    # tf2onnx fails on groups and only approximates bicubic resizing. Keras 3 makes a loop of a free number of levels.
    left_out = ["grouped", "bicubic"] * as_onnx + ["each_level"] * name.endswith("free")
    model, inputs, specs = build(library, name, left_out)

    def predict(*values):
        return model(list(values) if len(values) > 1 else values[0], training=False)

    if as_onnx:
        import tf2onnx

        function = tf.function(predict, input_signature=specs)
        tf2onnx.convert.from_function(function, specs, output_path=str(folder / "model.onnx"))
    elif library is keras:
        model.export(str(folder / "model"), verbose=False)
    else:
        model.save(str(folder / "model"), include_optimizer=False)
    if as_onnx:
        outputs = function(*inputs.values())
    else:
        serve = tf.saved_model.load(str(folder / "model")).signatures["serving_default"]
        outputs = serve(**{key: tf.constant(value) for key, value in inputs.items()})
    write_case(folder, "model.onnx" if as_onnx else "model", inputs, {key: y.numpy() for key, y in outputs.items()})


WRITERS = {
    f"{prefix}-{'onnx-' if as_onnx else ''}{name}": partial(write, library, name, as_onnx)
    for prefix, library in [("keras2", tf_keras), ("keras3", keras)]
    for as_onnx in ([False, True] if find_spec("tf2onnx") else [False])
    for name in models(library)
    # tf2onnx makes inputs of a Normalization layer's constants, and needs a fixed grid for a dilated convolution.
    if not (as_onnx and (name.startswith("mlp") or name.endswith("free")))
}
