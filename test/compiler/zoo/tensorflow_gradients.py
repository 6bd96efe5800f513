"""Models that take a gradient inside, as potentials and constitutive laws do."""

from functools import partial

import tensorflow as tf
import tf_keras
from cases import sample
from tensorflow_cases import plain, save_function


def slope(function, x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.sin(function(x))
    return tf.convert_to_tensor(tape.gradient(y, x))


def slopes(**functions):
    return lambda x: {name: slope(function, x) for name, function in functions.items()}


pointwise = slopes(
    smooth=lambda x: tf.tanh(x) + tf.sigmoid(x) * tf.nn.softplus(x) + tf.nn.softsign(x) + tf.nn.silu(x) + tf.nn.gelu(x),
    kinked=lambda x: tf.nn.relu(x) + tf.nn.relu6(x * 4) + tf.nn.leaky_relu(x, 0.3) + tf.nn.elu(x) * tf.nn.selu(x),
    roots=lambda x: tf.sqrt(x * x + 1) + tf.math.rsqrt(x * x + 2) + tf.math.reciprocal(x * x + 3) + (x * x + 1) ** 1.5,
    second=lambda x: slope(lambda v: tf.tanh(v) * tf.nn.elu(v) + tf.nn.softplus(v), x),
    chosen=lambda x: tf.where(x > 0, x * x, tf.maximum(x, -1.01)) + tf.clip_by_value(x, -0.51, 0.51),
)
arranged = slopes(
    dense=lambda x: tf.nn.bias_add(tf.tensordot(x, sample([4, 2]), 1), sample([2])),
    reduced=lambda x: tf.reduce_mean(x, 1) * tf.reduce_max(x, 1) + tf.reduce_sum(x * x, [1, 2])[:, None],
    product=lambda x: tf.reduce_prod(x, 2, keepdims=True) * tf.nn.softmax(x),
    sliced=lambda x: x[:, 1:, ::-2] * x[:, 0, None, 1:3],
    joined=lambda x: tf.concat([x, tf.transpose(x, [0, 2, 1])[:, :3, :2] ** 2], 2),
    padded=lambda x: tf.pad(x, [[0, 0], [1, 2], [0, 0]], "REFLECT") * tf.tile(x, [1, 2, 1]),
    summed=lambda x: tf.cumsum(x, 1) + tf.einsum("bij,bkj,bkl->bil", x, x, x) / 16,
    gathered=lambda x: tf.gather(x, [2, 0, 2], axis=1),
    volume=lambda x: tf.linalg.det(x[:, :, :3] / 4 + tf.eye(3)) + tf.linalg.trace(x[:, :, 1:]),
)
windows = slopes(
    convolved=lambda x: tf.nn.conv2d(x, sample([3, 2, 2, 3]) / 4, [2, 1], "SAME"),
    depthwise=lambda x: tf.nn.depthwise_conv2d(x, sample([2, 2, 2, 2]) / 4, [1, 1, 1, 1], "VALID"),
    most=lambda x: tf.nn.max_pool2d(x, 2, 2, "SAME"),
    average=lambda x: tf.nn.avg_pool2d(x, 3, 2, "SAME"),
    solid=lambda x: tf.nn.avg_pool3d(
        tf.nn.conv3d(x[..., None], sample([2, 2, 1, 1, 2]), [1] * 5, "SAME"), 2, 1, "VALID"
    ),
    larger=lambda x: tf.image.resize(x, [6, 7]) + tf.image.resize(x, [6, 7], "nearest"),
    normal=lambda x: tf.compat.v1.nn.fused_batch_norm(x, [2.0, 3], [0.0, 1], [1.0, 0], [1.0, 2], is_training=False)[0],
)


def whole_batch(x):
    """Gradients of weights add up over the rows."""
    return {
        "kernel": slope(lambda w: tf.nn.conv2d(x, w, [1, 2], "SAME"), tf.constant(sample([2, 3, 2, 2]) / 4)),
        "each": slope(lambda w: tf.nn.depthwise_conv2d(x, w, [1] * 4, "SAME"), tf.constant(sample([2, 2, 2, 2]) / 4)),
        "bias": slope(partial(tf.nn.bias_add, x), tf.constant(sample([2]))),
        "normal": slope(lambda v: tf.compat.v1.nn.fused_batch_norm(v, [2.0, 3], [0.0, 1])[0], x),
    }


def stiffness(x):
    with tf.GradientTape() as tape:
        tape.watch(x)
        y = tf.tanh(tf.nn.softplus(x @ sample([3, 4])) @ sample([4, 2]) / 8)
    return {"y": y, "jacobian": tape.batch_jacobian(y, x)}


def through(layer, shape):
    def write(folder):
        tf_keras.utils.set_random_seed(1)
        module, own = tf.Module(), layer()
        own(sample(shape))
        module.weights = own.weights
        save_function(folder, slopes(y=own), {"x": shape}, module, differentiate=False)

    return write


WRITERS = {
    "tf-tape-pointwise": plain(pointwise, [None, 5]),
    "tf-tape-arranged": plain(arranged, [None, 3, 4]),
    "tf-tape-windows": plain(windows, [None, 4, 5, 2], differentiate=False),
    "tf-tape-whole-batch": plain(whole_batch, [None, 3, 4, 2], differentiate=False),
    "tf-tape-jacobian": plain(stiffness, [None, 3], differentiate=False),
    "tf-tape-recurrent": through(lambda: tf_keras.layers.GRU(2, return_sequences=True), [None, 4, 2]),
    "tf-tape-normalised": through(tf_keras.layers.LayerNormalization, [None, 4, 3]),
}
