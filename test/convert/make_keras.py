"""Writes Keras files into the current folder, with x.npy and, for the files that convert, Keras's own outputs."""

import json
import zipfile

import keras
import numpy as np
import tf_keras

x = np.random.default_rng(1).normal(size=(5, 6)).astype("float32")
np.save("x.npy", x)

keras.utils.set_random_seed(1)
wind, height = keras.Input([6], name="Wind"), keras.Input([6], name="height")
hidden = keras.layers.Dropout(0.5)(keras.layers.Dense(8, "tanh")(keras.layers.Concatenate()([wind, height])))
pair = keras.Model([wind, height], [keras.layers.Dense(2, name=name)(hidden) for name in ("zonal", "heat")])
pair.save("pair.keras")
np.save("height.npy", 2 * x)
for name, values in zip(("zonal", "heat"), pair([x, 2 * x])):
    np.save(f"{name}.npy", values)
pair.save_weights("only.weights.h5")

tf_keras.utils.set_random_seed(2)
old = tf_keras.Sequential([tf_keras.layers.Dense(4, "elu", input_shape=[6]), tf_keras.layers.BatchNormalization()])
old.save("old.h5")
np.save("old.npy", old(x))

keras.Sequential([keras.Input([6]), keras.layers.Lambda(lambda v: 2 * v)]).save("lambda.keras")
tf_keras.Sequential([tf_keras.layers.Lambda(lambda v: 2 * v, input_shape=[6])]).save("lambda.h5")

broken = keras.Sequential(
    [keras.Input([6]), keras.layers.Dense(2, bias_initializer=keras.initializers.Constant(np.nan))]
)
broken.save("nan.keras")

with zipfile.ZipFile("pair.keras") as source, zipfile.ZipFile("custom.keras", "w") as target:
    config = json.loads(source.read("config.json"))
    config["config"]["layers"][-1] |= {"module": "my_layers", "class_name": "Flux"}
    for name in source.namelist():
        target.writestr(name, json.dumps(config) if name == "config.json" else source.read(name))
