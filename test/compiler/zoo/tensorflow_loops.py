"""Loops as people write them in TensorFlow itself, in both of its forms of control flow."""

import tensorflow as tf
import tf_keras
from cases import sample, write_case
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2
from tensorflow_cases import plain

tf1 = tf.compat.v1


def levels_first(x):
    return tf.transpose(x, [1, 0, 2])


def scans(x):
    levels, mixing = levels_first(x), sample([2, 2]) / 4

    def step(state, level):
        return tf.tanh(state @ mixing + level)

    def inner(level):
        return tf.foldl(lambda total, entry: total * 0.5 + entry, tf.transpose(level))

    return {
        "down": levels_first(tf.scan(step, levels, tf.zeros_like(x[:, 0]))),
        "up": levels_first(tf.scan(step, levels, reverse=True)),
        "folded": tf.foldr(step, levels),
        "nested": tf.transpose(tf.map_fn(inner, levels)),
        "by_row": tf.map_fn(lambda row: tf.sin(row) @ mixing, x),
    }


def written(x):
    """AutoGraph makes these loops."""
    count = tf.shape(x)[1]
    flux, fluxes = x[:, 0], tf.TensorArray(tf.float32, count)
    for level in tf.range(count - 1, -1, -1):
        flux = flux * tf.sigmoid(x[:, level]) + tf.cast(level, tf.float32)
        fluxes = fluxes.write(level, flux)
    slopes = tf.TensorArray(tf.float32, 0, dynamic_size=True)
    for level in tf.range(1, count - 1):
        slopes = slopes.write(level - 1, tf.reduce_sum(x[:, level - 1 : level + 2] * [[-1.0], [0.0], [1.0]], 1))
    path = tf.TensorArray(tf.float32, count, clear_after_read=False).write(0, x[:, 0])
    for level in tf.range(count - 1):
        path = path.write(level + 1, tf.cos(path.read(level)) + tf.gather(x, level, axis=1))
    root = tf.abs(x) + 1
    for iteration in tf.range(0, 7, 2):
        root = (root + 2 / root) / 2 if iteration > 0 else root + 1
    stacks = {"flux": fluxes, "slopes": slopes, "path": path}
    return {name: levels_first(array.stack()) for name, array in stacks.items()} | {"root": root}


def growing(x):
    """No one body can serve every iteration."""

    def body(iteration, sofar):
        return iteration + 1, tf.concat([sofar, tf.reduce_sum(x[:, : iteration + 1], 1, keepdims=True)], 1)

    shapes = [tf.TensorShape([]), tf.TensorShape([None, None])]
    return {"y": tf.while_loop(lambda iteration, _: iteration < 3, body, [0, x], shapes)[1]}


def converging(x):
    return {"y": tf.while_loop(lambda y: tf.reduce_max(y) > 0.1, lambda y: [y / 2], [x])[0]}


def save_frozen(folder, graph, value, name, result):
    (folder / "model.pb").write_bytes(graph.SerializeToString(deterministic=True))
    write_case(folder, "model.pb", {"x": value}, {name: result})


def frozen_keras(folder):
    """Freezing turns each While into frames."""
    L = tf_keras.layers
    tf_keras.utils.set_random_seed(1)
    model = tf_keras.Sequential([L.Input([None, 2]), L.Bidirectional(L.GRU(2, return_sequences=True)), L.LSTM(2)])
    function = tf.function(lambda x: model(x)).get_concrete_function(tf.TensorSpec([None, None, 2], name="x"))
    value = sample([None, None, 2])
    graph = convert_variables_to_constants_v2(function).graph.as_graph_def()
    save_frozen(folder, graph, value, "Identity", model(value).numpy())


def first_version(folder):
    tf1.disable_control_flow_v2()
    with tf.Graph().as_default(), tf1.Session() as session:
        x, value = tf1.placeholder(tf.float32, [None, None, 2], "x"), sample([None, None, 2])
        results = scans(x)
        y = tf.add(results["down"] + results["up"], results["nested"][..., None], name="y")
        graph = tf1.graph_util.extract_sub_graph(session.graph_def, ["y"])
        save_frozen(folder, graph, value, "y", session.run(y, {x: value}))
    tf1.enable_control_flow_v2()


WRITERS = {
    "tf-scans": plain(scans, [None, 5, 2]),
    "tf-scans-free": plain(scans, [None, None, 2]),
    "tf-written-loops-free": plain(written, [None, None, 2], autograph=True),
    "tf-growing": plain(growing, [None, 3]),
    "tf-converging": plain(converging, [None, 3], differentiate=False),
    "tf-frozen-recurrent": frozen_keras,
    "tf1-loops": first_version,
}
