"""Exports the Keras models as SavedModels and, where tf2onnx is installed, as ONNX."""

from functools import partial
from importlib.util import find_spec

import keras
import numpy as np
import tensorflow as tf
import tf_keras
from cases import sample, write_case
from keras_models import models
from keras_recurrent import recurrent_models
from tensorflow_cases import derivatives


def build(library, name, left_out):
    shapes, network = models(library)[name]
    dtype = "float64" if "float64" in name else "float32"
    library.backend.clear_session()
    library.backend.set_floatx(dtype)
    library.mixed_precision.set_global_policy(dtype)
    types = {key: "int32" if key == "kind" else dtype for key in shapes}
    ports = {key: library.Input(shape, name=key, dtype=types[key]) for key, shape in shapes.items()}
    model = library.Model(list(ports.values()), {key: y for key, y in network(**ports).items() if key not in left_out})
    for seed, weight in enumerate(weight for weight in model.weights if "count" not in weight.name):
        values = sample(weight.shape, dtype, seed) / 4
        weight.assign(np.abs(values) + 0.5 if "variance" in weight.name else values)
    inputs = {key: sample([None, *shape], types[key], seed) for seed, (key, shape) in enumerate(shapes.items())}
    if name.startswith("masked"):
        inputs["x"][0, 3:] = inputs["x"][1, [0, 2]] = 0
    specs = [tf.TensorSpec([None, *shape], types[key], key) for key, shape in shapes.items()]
    return model, inputs, specs


def write(library, name, as_onnx, folder):
    # tf2onnx fails on groups and only approximates bicubic resizing. Keras 3 miscounts a free number of levels.
    left_out = ["grouped", "bicubic"] * as_onnx
    left_out += ["each_level"] * (library is keras and name.endswith("free"))
    model, inputs, specs = build(library, name, left_out)

    def predict(*values):
        return model(list(values) if len(values) > 1 else values[0], training=False)

    if as_onnx:
        import tf2onnx

        function = tf.function(predict, input_signature=specs)
        tf2onnx.convert.from_function(function, specs, output_path=str(folder / "model.onnx"))
    elif library is keras:
        model.export(str(folder / "model"), verbose=False)
    elif name in recurrent_models(library):
        # Each recurrent layer's own traces would take a megabyte.
        serve = tf.function(predict, input_signature=specs)
        model.save(str(folder / "model"), include_optimizer=False, signatures=serve, save_traces=False)
    else:
        model.save(str(folder / "model"), include_optimizer=False)
    if as_onnx:
        outputs = function(*inputs.values())
    else:
        serve = tf.saved_model.load(str(folder / "model")).signatures["serving_default"]
        outputs = serve(**{key: tf.constant(value) for key, value in inputs.items()})
    outputs = {key: y.numpy() for key, y in outputs.items()}
    # Keras 2's own signature names the outputs after their layers, and `predict` does not.
    if as_onnx or (library is tf_keras and name not in recurrent_models(library)):
        write_case(folder, "model.onnx" if as_onnx else "model", inputs, outputs)
    else:
        write_case(folder, "model", inputs, outputs, **derivatives(lambda **given: predict(*given.values()), inputs))


WRITERS = {
    f"{prefix}-{'onnx-' if as_onnx else ''}{name}": partial(write, library, name, as_onnx)
    for prefix, library in [("keras2", tf_keras), ("keras3", keras)]
    for as_onnx in ([False, True] if find_spec("tf2onnx") else [False])
    for name in models(library)
    # tf2onnx makes inputs of a Normalization layer's constants, and needs a fixed grid for a dilated convolution.
    if not (as_onnx and (name.startswith(("mlp", "tuned")) or name.endswith("free")))
}
