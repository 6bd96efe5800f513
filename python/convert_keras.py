"""The Python half of `tensorbridge convert`: `convert_keras.py FILE FOLDER`.

It writes FOLDER/saved_model, seeded inputs and Keras's outputs for them as .npy files, and result.json, which lists those
files or gives the error.
"""

import json
import sys
from pathlib import Path

from keras_file import EXPORT_IT_YOURSELF, Refusal, first_lines, load

TRIAL_BATCH = 3
# A model may not take every size of a free extent.
TRIAL_EXTENTS = (32, 96, 256)
HALF_TYPES = ("float16", "bfloat16")


def input_specs(model) -> list:
    import tensorflow as tf

    if not getattr(model, "inputs", None):
        raise Refusal(f"the model does not record its inputs. {EXPORT_IT_YOURSELF}")
    names = getattr(model, "input_names", None) or [tensor.name for tensor in model.inputs]
    if len(names) > 1 and isinstance(model.input, dict):
        names = sorted(model.input)
    return [tf.TensorSpec(tensor.shape, tensor.dtype, name) for tensor, name in zip(model.inputs, names)]


def serving_function(model):
    """Takes flat inputs, and gives outputs by their keys or their layers' names."""
    import tensorflow as tf

    def serve(*inputs):
        given = inputs[0] if len(inputs) == 1 and not is_keyed(model) else tf.nest.pack_sequence_as(model.input, inputs)
        result = model(given, training=False)
        values = tf.nest.flatten(result)
        names = sorted(result) if isinstance(result, dict) else getattr(model, "output_names", None) or []
        if len(set(names)) != len(values):
            names = [f"output_{index}" for index in range(len(values))]
        # Fortran has no half precision.
        return {n: tf.cast(v, tf.float32) if v.dtype.name in HALF_TYPES else v for n, v in zip(names, values)}

    return serve


def is_keyed(model) -> bool:
    return isinstance(getattr(model, "input", None), dict)


def run_trial(serve, specs: list) -> tuple[list, dict]:
    """Reals lie in [0.1, 1) and the rest are 0 or 1, where most models are defined."""
    import numpy as np
    import tensorflow as tf

    random = np.random.default_rng(0)

    def seeded(spec, free: int) -> np.ndarray:
        shape = [extent or (free if axis else TRIAL_BATCH) for axis, extent in enumerate(spec.shape)]
        values = random.uniform(0.1, 1, shape) if spec.dtype.is_floating else random.integers(0, 2, shape)
        return values.astype(spec.dtype.as_numpy_dtype)

    for free in TRIAL_EXTENTS:
        inputs = [seeded(spec, free) for spec in specs]
        try:
            return inputs, serve(*map(tf.constant, inputs))
        except (ValueError, tf.errors.InvalidArgumentError) as error:
            failure = first_lines(error)
    raise Refusal(f"Keras could not run it on made-up inputs: {failure}\n{EXPORT_IT_YOURSELF}")


def save_arrays(folder: Path, role: str, arrays: dict) -> list[dict]:
    import numpy as np

    listed = [{"name": name, "path": str(folder / f"{role}-{index}.npy")} for index, name in enumerate(arrays)]
    for entry in listed:
        np.save(entry["path"], np.array(arrays[entry["name"]], order="C"))
    return listed


def convert(path: Path, folder: Path) -> dict:
    keras, model = load(path, folder)
    specs, serve = input_specs(model), serving_function(model)
    for spec in specs:
        if spec.dtype.name in ("string", *HALF_TYPES):
            raise Refusal(f"its input {spec.name!r} is {spec.dtype.name}. Give the model float32 or integer inputs.")
    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", serve, input_signature=specs)
    archive.write_out(str(folder / "saved_model"))
    # After the export, as a call changes a stateful model.
    inputs, outputs = run_trial(serve, specs)
    return {
        "keras": f"{keras.__name__} {keras.__version__}",
        "halfPrecision": any(layer.compute_dtype in HALF_TYPES for layer in model._flatten_layers()),
        "inputs": save_arrays(folder, "input", {spec.name: values for spec, values in zip(specs, inputs)}),
        "outputs": save_arrays(folder, "output", outputs),
    }


if __name__ == "__main__":
    source, target = map(Path, sys.argv[1:])
    try:
        outcome = convert(source, target)
    except Refusal as refusal:
        outcome = {"error": str(refusal)}
    except Exception as unforeseen:
        outcome = {"error": f"Keras could not export it: {first_lines(unforeseen)}\n{EXPORT_IT_YOURSELF}"}
    (target / "result.json").write_text(json.dumps(outcome))
