"""Makes 14-stochastic's closure: the network of lorenz96, with each tendency scaled by a random factor around 1."""

from pathlib import Path

import tensorflow as tf

HERE = Path(__file__).parent
SPREAD = 0.3

noisy = tf.Module()
noisy.network = tf.saved_model.load(HERE / "lorenz96")


@tf.function(input_signature=[tf.TensorSpec([None, 8], name="x")])
def closure(x: tf.Tensor) -> dict[str, tf.Tensor]:
    return {"forcing": noisy.network.serve(x)["forcing"] * tf.random.normal(tf.shape(x), 1, SPREAD)}


tf.saved_model.save(noisy, HERE / "stochastic", signatures=closure)
(HERE / "stochastic/fingerprint.pb").unlink()
