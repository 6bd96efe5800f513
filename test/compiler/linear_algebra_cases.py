"""linear_algebra_cases.py FOLDER: saves TensorFlow's factorisations as one model, with its own results."""

import json
import sys
from pathlib import Path

import tensorflow as tf
from tensorflow import linalg

SPARSE = tf.SparseTensor([[0, 1], [0, 2], [3, 0]], tf.constant([2, -1, 5], tf.float64), [4, 3])


@tf.function(input_signature=[tf.TensorSpec([None, 3, 3], tf.float64, "x")])
def factorised(x):
    symmetric = x + linalg.adjoint(x)
    values, vectors = linalg.eigh(symmetric)
    sizes, u, v = linalg.svd(x[:, :2])
    q, r = linalg.qr(x[:, :, :2], full_matrices=True)
    sign, logarithm = linalg.slogdet(x * 1e-200)
    return {
        "values": values,
        "vectors": abs(vectors),
        "sizes": sizes,
        "rotation": u @ linalg.adjoint(v),
        "q": q,
        "r": r,
        "sign": sign,
        "logarithm": logarithm,
        "lower": linalg.triangular_solve(x, symmetric),
        "adjoint": linalg.triangular_solve(x, symmetric, lower=False, adjoint=True),
        "failed": linalg.band_part(linalg.cholesky(-x @ linalg.adjoint(x)), -1, 0),
        "sparse": tf.transpose(tf.sparse.sparse_dense_matmul(SPARSE, x[:, 0], adjoint_b=True)),
    }


def stored(x):
    return {"dtype": "float64", "shape": list(x.shape), "values": [str(value) for value in x.numpy().flat]}


if __name__ == "__main__":
    folder, x = Path(sys.argv[1]), tf.random.stateless_normal([2, 3, 3], [1, 2], dtype=tf.float64)
    tf.saved_model.save(tf.Module(), folder / "model", signatures=factorised)
    outputs = {name: stored(y) for name, y in factorised(x).items()}
    (folder / "case.json").write_text(json.dumps({"inputs": {"x": stored(x)}, "outputs": outputs}))
