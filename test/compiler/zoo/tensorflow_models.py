"""Models in TensorFlow's own operators, and in its older file formats."""

import numpy as np
import tensorflow as tf
from cases import sample, write_case
from tensorflow_cases import plain

tf1 = tf.compat.v1


def operators(x):
    rows = tf.shape(x)[0]
    picture = tf.reshape(x, [rows, 2, 3, 4])
    positive = tf.abs(x) + 1.5
    first, second = tf.split(x, [1, -1], 2)
    return {
        "strided": x[..., None, ::-2][:, 1:-1:2],
        "entry": x[:, -1, 1],
        "rolled": tf.roll(x, [2, -1], [1, 2]),
        "mirrored": tf.pad(x, [[0, 0], [2, 0], [1, 1]], "SYMMETRIC")[:, :3],
        "filled": tf.pad(first, [[0, 0], [1, 0], [0, 0]], constant_values=2.5) * tf.fill([rows, 1, 1], 2.0),
        "stacked": tf.stack(tf.unstack(second, axis=2)[::-1], 1)[:, :2],
        "tiled": tf.tile(first, [1, 1, 2]) + tf.ones_like(first),
        "gathered": tf.gather(x, [[3, 0]], axis=1),
        "summed": tf.cumsum(first, 1, exclusive=True, reverse=True),
        "place": tf.argmax(x, 1),
        "counted": tf.reduce_sum(tf.cast((x > 0) & (x < 2), tf.int32), [1, 2]) // -3 % 4,
        "guarded": tf.where(first > 0, tf.math.log(first), tf.math.divide_no_nan(first, tf.round(first))),
        "powers": tf.reduce_mean(positive**1.5 + x**3 + tf.math.rsqrt(positive), 1),
        "angles": tf.reduce_mean(tf.atan(x) + tf.asinh(x) + tf.acos(tf.tanh(x / 4)) + tf.cosh(x / 4) + tf.sin(x), 1),
        "spread": tf.math.reduce_std(x, 2) + tf.reduce_logsumexp(x, 2) + tf.norm(x, axis=2),
        "gram": tf.einsum("bij,bik->bkj", x, second),
        "contracted": tf.tensordot(x, sample([6, 4, 2]), 2),
        "shuffled": tf.nn.depth_to_space(picture, 2),
        "resized": tf1.image.resize_bilinear(picture, [3, 2], align_corners=True),
        "response": tf.nn.lrn(picture, 1, 2.0, 0.5, 0.75),
    }


def whole_batch(x):
    tf.debugging.assert_less(x, 100.0)
    rows = tf.cast(tf.shape(x)[0], tf.float32)
    return {
        "mean": tf.reduce_sum(x, 0) / rows,
        "pairs": tf.matmul(x, x, transpose_b=True),
        "steps": x[1:] - x[:-1],
        "backwards": tf.reverse(x, [0]),
        "twice": tf.concat([x, -x], 0),
        "branch": tf.cond(tf.reduce_sum(x) > 0, lambda: x * 2, lambda: x - 1),
        "pooled": tf.nn.pool(tf.reshape(tf.tile(x, [1, 2]), [-1, 6, 1]), [2], "MAX", dilations=[2]),
    }


def first_version_network():
    """Its dropout and batch normalisation sit behind Switch and Merge nodes."""
    x = tf1.placeholder(tf.float32, [None, 4], "features")
    training = tf1.placeholder_with_default(False, [], "training")
    weights, bias = tf1.Variable(sample([4, 3], seed=1), name="w"), tf1.Variable(sample([3], seed=2), name="b")
    hidden = tf.nn.tanh(tf.nn.bias_add(tf.matmul(x, weights), bias))
    hidden = tf1.cond(training, lambda: tf.nn.dropout(hidden, 0.5), lambda: hidden)
    tf.constant(1.0, name="unused")
    return x, tf.matmul(hidden, tf1.Variable(sample([3, 2], seed=3), name="v"), name="head/y")


def save_first_version(folder, frozen):
    tf1.disable_control_flow_v2()
    tf1.disable_resource_variables()
    with tf.Graph().as_default(), tf1.Session() as session:
        x, y = first_version_network()
        session.run(tf1.global_variables_initializer())
        value = sample([None, 4])
        result = session.run(y, {x: value})
        if frozen:
            graph = tf1.graph_util.convert_variables_to_constants(session, session.graph_def, ["head/y", "unused"])
            (folder / "model.pb").write_bytes(graph.SerializeToString(deterministic=True))
            write_case(folder, "model.pb", {"features": value}, {"head/y": result})
        else:
            tf1.saved_model.simple_save(session, str(folder / "model"), {"x": x}, {"y": y})
            write_case(folder, "model", {"x": value}, {"y": result})
    tf1.enable_resource_variables()
    tf1.enable_control_flow_v2()


def save_signatures(folder):
    """`serving_default` is stateful, `scaled` reads the same variable, and `open` has no shape."""
    module = tf.Module()
    module.total = tf.Variable(np.float32([1, 2]))

    def accumulate(x):
        module.total.assign_add(tf.reduce_sum(x, 0))
        return {"y": x}

    def signature(function, shape):
        return tf.function(function, autograph=False).get_concrete_function(tf.TensorSpec(shape, tf.float32, "x"))

    signatures = {
        "serving_default": signature(accumulate, [None, 2]),
        "scaled": signature(
            lambda x: {"y": x * module.total, "sorted": tf.sort(tf.math.zeta(x * x + 2, 1.0))}, [None, 2]
        ),
        "open": signature(lambda x: {"y": x + 1}, None),
    }
    tf.saved_model.save(module, str(folder / "model"), signatures=signatures)
    write_case(folder, "model", {}, {})


WRITERS = {
    "tf-operators": plain(operators, [None, 6, 4], differentiate=False),
    "tf-whole-batch": plain(whole_batch, [None, 3], differentiate=False),
    "tf-signatures": save_signatures,
    "tf1-saved": lambda folder: save_first_version(folder, False),
    "tf1-frozen": lambda folder: save_first_version(folder, True),
}
