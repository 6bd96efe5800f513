"""Indexing, meshes, spectra and random numbers, in TensorFlow's own operators."""

import keras
import numpy as np
import tensorflow as tf
from cases import sample, write_case
from tensorflow_cases import plain, save_function


def indexing(x):
    order = tf.argsort(x[:, :, 0], 1)
    rows = tf.range(tf.shape(x)[0])
    largest = tf.math.top_k(x, 2)
    pairs = tf.stack([rows, order[:, 0]], 1)
    return {
        "batched": tf.gather(x, order[:, :2], batch_dims=1),
        "across": tf.gather(x, order[:, :2] % 4, axis=2, batch_dims=1),
        "tuples": tf.gather_nd(x, tf.stack([order, order % 4], 2), batch_dims=1),
        "own_row": tf.gather_nd(x, pairs),
        "updated": tf.tensor_scatter_nd_update(x, pairs, x[:, 1] * 2),
        "added": tf.tensor_scatter_nd_sub(tf.tensor_scatter_nd_add(x, pairs, x[:, 1]), pairs, x[:, 2]),
        "scattered": tf.scatter_nd(pairs, x[:, 0], tf.shape(x)),
        "largest": largest.values,
        "places": largest.indices,
        "sorted": tf.sort(x, 1),
        "product": tf.math.cumprod(x + 1 / 64, 1, exclusive=True, reverse=True),
        "bins": tf.raw_ops.Bucketize(input=x, boundaries=[-1.0, 0.0, 2.0]),
        "found": tf.searchsorted(tf.sort(x), x[..., :2], side="right") + tf.searchsorted(tf.sort(x), x[..., 2:]),
        "reversed": tf.reverse_sequence(x, order[:, 0], 1),
        "diagonal": tf.linalg.set_diag(x, x[:, 0]) + tf.linalg.diag(tf.linalg.diag_part(x), num_rows=5, num_cols=4),
        "inverse": tf.linalg.inv(x[:, :3, :3] / 8 + tf.eye(3)),
        "crossed": tf.linalg.cross(x[..., :3], x[..., 1:]),
        "patches": tf.image.extract_patches(tf.stack([x, -x], 3), [1, 2, 3, 1], [1, 2, 2, 1], [1] * 4, "SAME"),
    }


def mesh(x):
    senders, receivers = np.int32([0, 1, 2, 2, 1, 0]), np.int32([1, 1, 0, 3, 3, -1])
    messages, ordered, count = tf.tanh(tf.gather(x, senders)), np.int32([0, 0, 1, 3, 3, 3]), tf.shape(x)[0] + 2
    links = tf.SparseTensor([[0, 1], [1, 0], [1, 2]], [0.5, 2.0, -1.0], [2, 3])
    reductions = ["sum", "mean", "max", "min", "prod"]
    bounded = {"max": tf.tanh, "min": tf.tanh}
    return (
        {
            f"unsorted_{name}": bounded.get(name, tf.identity)(
                getattr(tf.math, f"unsorted_segment_{name}")(messages, receivers, count)
            )
            for name in reductions
        }
        | {name: getattr(tf.math, f"segment_{name}")(messages, ordered) for name in reductions}
        | {"sparse": tf.sparse.sparse_dense_matmul(links, x[:3])}
    )


def spectra(x):
    z = tf.complex(x, tf.sin(x))
    turned = tf.signal.fft(z) * tf.exp(1j * tf.cast(x, tf.complex64)) / (tf.math.conj(z) + 9)
    planes = tf.signal.ifft2d(tf.signal.fftshift(tf.signal.fft2d(z), [1, 2]) * (1 - 2j))
    # TensorFlow has no gradient for three axes, or for a length other than the operand's.
    held = tf.stop_gradient(x)
    return {
        "real": tf.math.real(turned),
        "angle": tf.math.angle(z + 5),
        "planes": tf.math.imag(planes),
        "power": tf.abs(tf.signal.rfft(x) + 0.1),
        "padded": tf.abs(tf.signal.rfft(held, [9])),
        "cut": tf.signal.irfft(tf.signal.rfft(held, [4]), [7]),
        "filtered": tf.signal.irfft(tf.signal.rfft(held)[..., :2], [6]),
        "solid": tf.signal.irfft3d(tf.signal.rfft3d(tf.stack([held, held * held], 1)) * (1 + 1j)),
        "gram": tf.math.imag(tf.matmul(z, z, adjoint_b=True)),
        "cosine": tf.signal.dct(held),
    }


def neural_operator(shape):
    def write(folder):
        module = tf.Module()
        module.modes = tf.Variable(tf.complex(sample([2, 2, 2, 3], seed=1), sample([2, 2, 2, 3], seed=2)), name="modes")

        def layer(x):
            grid = tf.shape(x)[2:]
            low = tf.einsum("bixy,ioxy->boxy", tf.signal.rfft2d(x)[:, :, :2, :3], module.modes)
            whole = tf.pad(low, [[0, 0], [0, 0], [0, grid[0] - 2], [0, grid[1] // 2 - 2]])
            return {"y": tf.nn.gelu(tf.signal.irfft2d(whole, grid) + x)}

        save_function(folder, layer, {"x": shape}, module)

    return write


def corners(x):
    return {
        "any": tf.reduce_any(x[:, :0] > 0, 1),
        "all": tf.reduce_all(x[:, :0] > 0, 1),
        "clipped": tf.raw_ops.ClipByValue(t=x, clip_value_min=2.0, clip_value_max=1.0),
    }


def squeezes(folder):
    def signature(function):
        return tf.function(lambda x: {"y": function(tf.squeeze(x))}).get_concrete_function(spec)

    spec = tf.TensorSpec([None, 1, 2], name="x")
    signatures = {
        "summed": signature(lambda y: tf.reduce_sum(y, 0)),
        "mapped": signature(lambda y: tf.map_fn(tf.reduce_sum, y)),
        "doubled": signature(lambda y: y * 2),
    }
    tf.saved_model.save(tf.Module(), str(folder / "model"), signatures=signatures)
    write_case(folder, "model", {}, {})


def noise(folder):
    module, dropout = tf.Module(), keras.layers.Dropout(0.25, seed=1)
    module.generator, module.seeds = tf.random.Generator.from_seed(1), [own.value for own in dropout.variables]

    def draws(x):
        shape = tf.shape(x)
        walk = tf.while_loop(lambda i, _: i < 4, lambda i, y: (i + 1, y + tf.random.normal(shape)), [0, x * 0])[1]
        return {
            "uniform": tf.random.uniform(shape, 2, 4),
            "normal": tf.random.normal(shape, 1, 2),
            "truncated": tf.random.truncated_normal(shape),
            "whole": tf.random.uniform(shape, -1, 3, tf.int32),
            "category": tf.random.categorical(tf.math.log(x * [1.0, 3.0]), 2),
            "generated": module.generator.normal(shape),
            "dropped": dropout(x, training=True),
            "walk": walk,
        }

    normalisation = keras.layers.BatchNormalization()
    normalisation.build([None, 2])
    module.statistics = [own.value for own in normalisation.variables]

    def normalised(x):
        return {"y": normalisation(x, training=True)}

    def fixed(x):
        return {"y": x + tf.random.stateless_normal(tf.shape(x), [1, 2])}

    spec = tf.TensorSpec([None, 2], name="x")
    signatures = {own.__name__: tf.function(own).get_concrete_function(spec) for own in [draws, normalised, fixed]}
    tf.saved_model.save(module, str(folder / "model"), signatures=signatures)
    write_case(folder, "model", {}, {})


def continuum(x):
    strain = tf.matmul(x, x, transpose_a=True) / 8 + tf.eye(6)
    inside, bins = tf.tanh(x[:, 0] / 4), tf.cast(tf.abs(x[:, 0]) * 2, tf.int32)
    return {
        "principal": tf.linalg.eigvalsh(strain[:, :3, :3]),
        "factor": tf.linalg.cholesky(strain[:, :3, :3]),
        "solved": tf.linalg.solve(strain + x / 8, x[:, :, :2], adjoint=True),
        "volume": tf.math.log(tf.linalg.det(strain)),
        "gamma": tf.math.lgamma(inside + 2) + tf.math.digamma(inside + 2),
        "quantile": tf.math.erfinv(inside) + tf.math.ndtri(inside / 2 + 0.5),
        "masked": tf.boolean_mask(x, np.arange(6) % 4 == 1, axis=1),
        "counts": tf.math.bincount(bins, minlength=4, maxlength=4, axis=-1),
        "present": tf.math.bincount(bins, minlength=4, maxlength=4, axis=-1, binary_output=True),
    }


WRITERS = {
    "tf-continuum": plain(continuum, [None, 6, 6]),
    "tf-indexing": plain(indexing, [None, 5, 4]),
    "tf-mesh-whole-batch": plain(mesh, [None, 2], differentiate=False),
    "tf-spectra": plain(spectra, [None, 5, 6]),
    "tf-neural-operator": neural_operator([None, 2, 5, 6]),
    "tf-neural-operator-free": neural_operator([None, 2, None, None]),
    "tf-corners": plain(corners, [None, 2], differentiate=False),
    "tf-squeezes": squeezes,
    "tf-noise": noise,
}
