"""Trains the examples' network and writes it to lorenz96/. Run it with TensorFlow 2.19, the oldest that must load it.

The two-scale Lorenz-96 system has K large-scale variables x on a ring, each forced by J small, fast ones y. The network
learns that forcing from x alone: x [members, K] -> forcing [members, K]. The constants are those of
../02-lorenz96/lorenz96_system.f90.
"""

import shutil
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

K, J = 8, 32
F, H, B, C = 20.0, 1.0, 10.0, 10.0
STEP, SPIN_UP_STEPS, STEPS, STEPS_BETWEEN_SAMPLES = 0.001, 2000, 10000, 20
MEMBERS, TEST_MEMBERS = 48, 8
FOLDER = Path(__file__).parent / "lorenz96"


def small_scale_forcing(state: np.ndarray) -> np.ndarray:
    return -H * C / B * state[:, K:].reshape(-1, K, J).sum(axis=2)


def tendency(state: np.ndarray) -> np.ndarray:
    """A row of `state` holds x and then y."""
    x, y = state[:, :K], state[:, K:]
    dx = np.roll(x, 1, 1) * (np.roll(x, -1, 1) - np.roll(x, 2, 1)) - x + F + small_scale_forcing(state)
    dy = C * B * np.roll(y, -1, 1) * (np.roll(y, 1, 1) - np.roll(y, -2, 1)) - C * y + H * C / B * np.repeat(x, J, 1)
    return np.hstack([dx, dy])


def resolved_run() -> tuple[np.ndarray, np.ndarray]:
    """Samples of x and of its forcing, each [members, samples, K]."""
    random = np.random.default_rng(96)
    state = np.hstack([random.normal(3, 5, (MEMBERS, K)), random.normal(0, 0.1, (MEMBERS, K * J))])
    xs, forcings = [], []
    for step in range(STEPS):
        k1 = tendency(state)
        k2 = tendency(state + STEP / 2 * k1)
        k3 = tendency(state + STEP / 2 * k2)
        state = state + STEP / 6 * (k1 + 2 * k2 + 2 * k3 + tendency(state + STEP * k3))
        if step >= SPIN_UP_STEPS and step % STEPS_BETWEEN_SAMPLES == 0:
            xs.append(state[:, :K].copy())
            forcings.append(small_scale_forcing(state))
    return np.stack(xs, axis=1), np.stack(forcings, axis=1)


def every_rotation(samples: np.ndarray) -> np.ndarray:
    """No place on the ring is special, so each sample is worth K."""
    return np.concatenate([np.roll(samples.reshape(-1, K), shift, 1) for shift in range(K)]).astype(np.float32)


def network(x: np.ndarray, forcing: np.ndarray) -> keras.Model:
    """The scaling is part of the network, so that the simulation passes its own units."""
    given = keras.Input([K], name="x")
    hidden = keras.layers.Rescaling(float(1 / x.std()), float(-x.mean() / x.std()))(given)
    hidden = keras.layers.Dense(48, activation="tanh")(hidden)
    hidden = keras.layers.Dense(48, activation="tanh")(hidden)
    result = keras.layers.Rescaling(float(forcing.std()), float(forcing.mean()))(keras.layers.Dense(K)(hidden))
    return keras.Model(given, {"forcing": result})


def main() -> None:
    keras.utils.set_random_seed(96)
    tf.config.experimental.enable_op_determinism()
    samples = resolved_run()
    x, forcing = (every_rotation(values[TEST_MEMBERS:]) for values in samples)
    test_x, test_forcing = (every_rotation(values[:TEST_MEMBERS]) for values in samples)

    model = network(x, forcing)
    epochs, batch = 30, 512
    model.compile(keras.optimizers.Adam(keras.optimizers.schedules.CosineDecay(5e-3, epochs * len(x) // batch)), "mse")
    model.fit(x, {"forcing": forcing}, batch_size=batch, epochs=epochs, verbose=0)
    error = np.mean((model(test_x)["forcing"] - test_forcing) ** 2)
    print(f"The network explains {1 - error / test_forcing.var():.1%} of the forcing's variance in unseen runs.")
    print("For x = 1, 2, ... it gives", model(np.arange(1.0, K + 1)[None])["forcing"].numpy()[0])

    shutil.rmtree(FOLDER, ignore_errors=True)
    model.export(str(FOLDER), verbose=False)
    (FOLDER / "fingerprint.pb").unlink()


if __name__ == "__main__":
    main()
