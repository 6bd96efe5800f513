"""Saves a function as a SavedModel, with TensorFlow's own values and derivatives."""

import tensorflow as tf
from cases import sample, write_case


def derivatives(function, inputs):
    """An adjoint for each real output, and the gradient of the real inputs and the trained weights that they give."""
    tensors = {name: tf.constant(value) for name, value in inputs.items()}
    real = {name: x for name, x in tensors.items() if x.dtype.is_floating}
    with tf.GradientTape() as tape:
        tape.watch(real)
        outputs = {name: y for name, y in function(**tensors).items() if y.dtype.is_floating}
        seeds = {name: sample(y.shape, y.dtype.name, 9) for name, y in outputs.items()}
        total = sum(tf.reduce_sum(tf.cast(y * seeds[name], tf.float64)) for name, y in outputs.items())
    gradients = tape.gradient(total, real, unconnected_gradients="zero")
    return {"adjoints": seeds, "gradients": {name: tf.convert_to_tensor(g).numpy() for name, g in gradients.items()}}


def save_function(folder, function, shapes, module=None, differentiate=True, autograph=False):
    module = module or tf.Module()
    inputs = {name: sample(shape, seed=seed) for seed, (name, shape) in enumerate(shapes.items())}
    specs = [tf.TensorSpec(shape, tf.float32, name) for name, shape in shapes.items()]
    module.serve = tf.function(function, input_signature=specs, autograph=autograph)
    tf.saved_model.save(module, str(folder / "model"), signatures=module.serve)
    outputs = {name: y.numpy() for name, y in module.serve(**inputs).items()}
    write_case(folder, "model", inputs, outputs, **(derivatives(function, inputs) if differentiate else {}))


def plain(function, shape, **options):
    return lambda folder: save_function(folder, function, {"x": shape}, **options)
