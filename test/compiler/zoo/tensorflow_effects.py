"""Models that assert things of their inputs, that freeze variables, and that keep state."""

import json

import keras
import numpy as np
import tensorflow as tf
import tf_keras
from cases import describe, sample, write_case
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

tf1 = tf.compat.v1
ROWS = tf.TensorSpec([None, None], tf.float32, "x")


def positive(x):
    tf.debugging.assert_positive(x, message="mass must be positive")
    return x


def related(x):
    tf.debugging.assert_less_equal(x[:, 0], x[:, 1], message="levels must rise")
    return x


def own(x):
    with tf.control_dependencies([tf.Assert(tf.reduce_max(x) < 9, [tf.strings.format("too warm: {}", x)])]):
        return x * 1


def in_branch(x):
    return tf.cond(x[0, 0] < 5, lambda: positive(x), lambda: x * 1)


def in_loop(x):
    def body(level, total):
        return level + 1, positive(total + x[:, level])

    return x + 0 * tf.while_loop(lambda level, _: level < tf.shape(x)[1], body, [0, 0 * x[:, 0]])[1][:, None]


def shaped(x):
    tf.debugging.assert_shapes([(x, ("n", 2))], message="two levels")
    return x


def unknown(x):
    tf.debugging.assert_positive(tf.math.zeta(x, 1.0))
    return x


def narrow_product(x):
    codes = tf.cast(x, tf.int8)
    return tf.matmul(codes, codes, transpose_b=True, output_type=tf.int32)


def concrete(function, spec=ROWS):
    return tf.function(lambda x: {"y": function(x)}, autograph=False).get_concrete_function(spec)


def save_checks(folder):
    functions = {f.__name__: f for f in [positive, related, own, in_branch, in_loop, shaped, unknown, narrow_product]}
    functions["finite"] = lambda x: tf.debugging.check_numerics(x / (x - 9) * 0 + x, "flux")
    functions["ensured"] = lambda x: tf.ensure_shape(x, [None, 2])
    signatures = {name: concrete(function) for name, function in functions.items()}
    tf.saved_model.save(tf.Module(), str(folder / "model"), signatures=signatures)
    write_case(folder, "model", {}, {})
    (folder / "frozen.pb").write_bytes(
        convert_variables_to_constants_v2(signatures["positive"]).graph.as_graph_def().SerializeToString()
    )
    tf1.disable_control_flow_v2()
    with tf.Graph().as_default() as graph:
        x = tf1.placeholder(tf.float32, [None, None], "x")
        with tf.control_dependencies([tf1.assert_positive(x, message="mass must be positive")]):
            tf.identity(x, "y")
    tf1.enable_control_flow_v2()
    (folder / "first.pb").write_bytes(graph.as_graph_def().SerializeToString())


def save_held(folder):
    """Only `free` and the two `head`s may be trained."""
    module = tf.Module()
    module.free = tf.Variable(1.5, name="free")
    module.scale = tf.Variable(2.0, name="scale", trainable=False)
    module.stopped = tf.Variable(2.0, name="stopped")
    module.layers = [
        library.layers.Dense(2, use_bias=False, name=f"{name}{version}")
        for version, library in [(2, tf_keras), (3, keras)]
        for name in ["base", "head"]
    ]
    for layer in module.layers:
        layer(tf.ones([1, 2]))
        layer.trainable = layer.name.startswith("head")

    def serve(x):
        return sum(layer(x) for layer in module.layers) * module.free * module.scale * tf.stop_gradient(module.stopped)

    tf.saved_model.save(module, str(folder / "model"), signatures=concrete(serve, tf.TensorSpec([None, 2], name="x")))
    write_case(folder, "model", {}, {})


def write_steps(folder, shape):
    """What the saved model itself gives in several calls."""
    loaded = tf.saved_model.load(str(folder / "model"))
    steps = []
    for seed in range(5):
        x = sample(shape, seed=seed)
        outputs = {name: y.numpy() for name, y in loaded.signatures["serving_default"](x=tf.constant(x)).items()}
        steps.append({"inputs": describe({"x": x}), "outputs": describe(outputs)})
    (folder / "case.json").write_text(json.dumps({"model": "model", "steps": steps}, separators=(",", ":")) + "\n")


def save_variables(folder):
    module = tf.Module()
    module.calls, module.total = tf.Variable(0), tf.Variable(np.float32([1, 2]))
    module.history, module.peak = tf.Variable(tf.zeros([3, 2])), tf.Variable(0.0)

    def serve(x):
        before = module.total * 1
        for row in tf.range(tf.shape(x)[0]):
            module.total.assign_add(x[row] * 0.5)
        if module.calls % 2 == 0:
            module.peak.assign(tf.maximum(module.peak, tf.reduce_max(x)))
        else:
            module.peak.assign_sub(0.25)
        module.history.scatter_update(tf.IndexedSlices(x[:1], [module.calls % 3]))
        module.history.scatter_nd_add([[0, 1]], [1.0])
        module.history[2, :1].assign(x[1, :1])
        module.calls.assign_add(1)
        return {"y": x * before + module.total + module.peak, "history": module.history * 1}

    signature = tf.function(serve).get_concrete_function(tf.TensorSpec([None, 2], name="x"))
    tf.saved_model.save(module, str(folder / "model"), signatures=signature)
    write_steps(folder, [None, 2])


def save_stateful(library, folder):
    library.backend.clear_session()
    library.utils.set_random_seed(1)
    x = library.Input(batch_shape=[3, 4, 2], name="x")
    hidden = library.layers.LSTM(2, stateful=True, return_sequences=True)(x)
    model = library.Model(x, library.layers.GRU(2, stateful=True)(hidden))
    if library is keras:
        model.export(str(folder / "model"), verbose=False)
    else:
        # Its own `save` would add a megabyte of traces.
        module = tf.Module()
        module.kept = [*model.weights, *(state for layer in model.layers[1:] for state in layer.states)]
        tf.saved_model.save(module, str(folder / "model"), concrete(model, tf.TensorSpec([3, 4, 2], name="x")))
    write_steps(folder, [3, 4, 2])


WRITERS = {
    "tf-checks": save_checks,
    "tf-held": save_held,
    "tf-state-variables": save_variables,
    "tf-state-keras2": lambda folder: save_stateful(tf_keras, folder),
    "tf-state-keras3": lambda folder: save_stateful(keras, folder),
}
