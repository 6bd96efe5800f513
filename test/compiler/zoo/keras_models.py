"""Keras models, for either Keras 2 or Keras 3. Each gives its inputs' shapes and a function to named outputs."""

import tensorflow as tf
from keras_recurrent import recurrent_models

ACTIVATIONS = "relu relu6 elu selu gelu silu mish softplus softsign tanh sigmoid hard_sigmoid exponential softmax"
NEWER_ACTIVATIONS = "leaky_relu hard_silu log_softmax celu hard_tanh log_sigmoid squareplus tanh_shrink soft_shrink glu"


def chain(x, *layers):
    for layer in layers:
        x = layer(x)
    return x


def models(keras):
    L = keras.layers
    is_new = hasattr(keras, "ops")

    def activations(x):
        names = ACTIVATIONS.replace("relu6 ", "").split() + (["relu6", *NEWER_ACTIVATIONS.split()] if is_new else [])
        outputs = {name: L.Dense(4, activation=name)(x) for name in names}
        outputs["gelu_tanh"] = L.Dense(4, activation=lambda v: keras.activations.gelu(v, approximate=True))(x)
        layers = {"leaky": L.LeakyReLU(), "prelu": L.PReLU(), "elu_layer": L.ELU(0.7), "capped": L.ReLU(2, 0.1, 0.3)}
        return outputs | {name: layer(x) for name, layer in layers.items()}

    def mlp(x):
        scale = L.Normalization(mean=[1.0] * 6, variance=[2.0] * 6)
        hidden = [L.Dense(8), L.BatchNormalization(), L.ReLU(), L.Dropout(0.5), L.Dense(8, activation="gelu")]
        return {"y": chain(x, scale, *hidden, L.GaussianNoise(0.1), L.Dense(2), L.Rescaling(3.0, 1.0))}

    def tuned(x):
        scale = L.Normalization()
        scale.adapt(tf.reshape(tf.range(12.0), [4, 3]))
        frozen = L.Dense(3, name="frozen")
        y = chain(x, scale, frozen, L.BatchNormalization(name="norm"), L.Dense(2, name="head"))
        frozen.trainable = False
        return {"y": y}

    def column(profile, surface):
        joined = L.Concatenate()([profile, L.RepeatVector(6)(surface)])
        hidden = chain(joined, L.Dense(4, activation="tanh"), L.LayerNormalization())
        dilated = L.Conv1D(4, 3, padding="causal", dilation_rate=2, activation="swish")(hidden)
        heating = chain(L.Add()([hidden, dilated]), L.Conv1D(1, 3, padding="same"), L.Flatten())
        return {"heating": heating, "rain": chain(dilated, L.GlobalAveragePooling1D(), L.Dense(1, "softplus"))}

    def unet(x):
        top = chain(x, L.Conv2D(3, 3, padding="same"), L.BatchNormalization(), L.ReLU())
        low = chain(top, L.MaxPooling2D(), L.Conv2D(4, 3, padding="same", dilation_rate=2, activation="elu"))
        ups = [L.Conv2DTranspose(2, 3, 2, "same", activation="relu")(low), L.UpSampling2D()(low)]
        return {"y": L.Conv2D(1, 1, activation="sigmoid")(L.Concatenate()([top, *ups]))}

    def each(**layers):
        return lambda x: {name: layer()(x) for name, layer in layers.items()}

    lines = each(
        valid=lambda: L.Conv1D(3, 3, strides=2),
        same=lambda: L.Conv1D(3, 4, strides=3, padding="same", activation="relu"),
        dilated=lambda: L.Conv1D(3, 3, dilation_rate=3, padding="same"),
        grouped=lambda: L.Conv1D(4, 2, groups=2),
        separable=lambda: L.SeparableConv1D(3, 3, depth_multiplier=2, dilation_rate=2),
        depthwise=lambda: L.DepthwiseConv1D(3, strides=2),
        transposed=lambda: L.Conv1DTranspose(3, 4, 3, "same"),
        most=lambda: L.MaxPooling1D(3, 2, "same"),
        average=lambda: L.AveragePooling1D(3, 2, "same"),
        up=lambda: L.UpSampling1D(2),
        cropped=lambda: L.Cropping1D((1, 2)),
        padded=lambda: L.ZeroPadding1D((2, 1)),
        top=lambda: L.GlobalMaxPooling1D(),
        each_level=lambda: L.TimeDistributed(L.Dense(2)),
    )
    planes = each(
        strided=lambda: L.Conv2D(3, (3, 2), strides=(2, 3), padding="same"),
        dilated=lambda: L.Conv2D(2, 3, dilation_rate=(2, 3)),
        grouped=lambda: L.Conv2D(8, 2, groups=2, use_bias=False),
        separable=lambda: L.SeparableConv2D(3, 3, strides=2, padding="same", depth_multiplier=2),
        depthwise=lambda: L.DepthwiseConv2D(3, dilation_rate=2, padding="same"),
        transposed=lambda: L.Conv2DTranspose(2, (2, 3), (3, 2)),
        extended=lambda: L.Conv2DTranspose(2, 3, 2, "valid", output_padding=1),
        most=lambda: L.MaxPooling2D(3, 2, "same"),
        average=lambda: L.AveragePooling2D((3, 2), 2, "same"),
        nearest=lambda: L.UpSampling2D((2, 3)),
        cropped=lambda: L.Cropping2D(((1, 0), (2, 1))),
        padded=lambda: L.ZeroPadding2D(((1, 0), (2, 1))),
        mean=lambda: L.GlobalAveragePooling2D(keepdims=True),
    )
    resized = each(
        bilinear=lambda: L.UpSampling2D(2, interpolation="bilinear"),
        bicubic=lambda: L.UpSampling2D((2, 3), interpolation="bicubic"),
        smaller=lambda: L.Resizing(3, 5),
        nearest=lambda: L.Resizing(7, 4, interpolation="nearest"),
        turned=lambda: L.Permute((2, 3, 1)),
        flat=lambda: L.Reshape((-1, 3)),
    )
    volumes = each(
        plain=lambda: L.Conv3D(2, 3, padding="same", activation="relu"),
        dilated=lambda: L.Conv3D(2, 2, dilation_rate=2),
        transposed=lambda: L.Conv3DTranspose(2, 3, 2, "same"),
        most=lambda: L.MaxPooling3D(2, padding="same"),
        average=lambda: L.AveragePooling3D(2, padding="same"),
        up=lambda: L.UpSampling3D((1, 2, 2)),
        normal=lambda: L.BatchNormalization(),
    )
    norms = each(
        layer=lambda: L.LayerNormalization(),
        whole=lambda: L.LayerNormalization(axis=[1, 2, 3], epsilon=1e-6),
        group=lambda: L.GroupNormalization(2),
        unit=lambda: L.UnitNormalization(),
        batch=lambda: L.BatchNormalization(axis=2, scale=False),
        soft=lambda: L.Softmax(axis=1),
    )

    def merges(a, b):
        layers = [L.Subtract(), L.Multiply(), L.Average(), L.Maximum(), L.Minimum(), L.Dot(2), L.Dot(1, normalize=True)]
        return {f"merge_{at}": layer([a, b]) for at, layer in enumerate(layers)}

    def attention(x):
        attended = L.MultiHeadAttention(2, 3)(x, x, use_causal_mask=True)
        return {"y": L.LayerNormalization()(L.Add()([x, attended])), "plain": L.Attention()([x, x])}

    def circular(x):
        wrap = L.Lambda(lambda v: tf.concat([v[:, -2:], v, v[:, :2]], 1))
        mirror = L.Lambda(lambda v: tf.pad(v, [[0, 0], [1, 1], [0, 0]], "REFLECT"))
        return {"y": chain(x, wrap, L.Conv1D(4, 5, activation="tanh"), mirror, L.Conv1D(1, 3))}

    def anomaly(x):
        return {"y": chain(x, L.Dense(3), L.Lambda(lambda v: v - tf.reduce_mean(v, 0, keepdims=True)))}

    return {
        "activations": ({"x": [6]}, activations),
        "mlp": ({"x": [6]}, mlp),
        "mlp-float64": ({"x": [6]}, mlp),
        "tuned": ({"x": [3]}, tuned),
        "column": ({"profile": [6, 2], "surface": [2]}, column),
        "column-float64": ({"profile": [6, 2], "surface": [2]}, column),
        "unet": ({"x": [4, 6, 2]}, unet),
        "unet-free": ({"x": [None, None, 2]}, unet),
        "lines": ({"x": [9, 4]}, lines),
        "lines-free": ({"x": [None, 4]}, lines),
        "planes": ({"x": [7, 8, 4]}, planes),
        "planes-free": ({"x": [None, None, 4]}, planes),
        "resized": ({"x": [5, 6, 2]}, resized),
        "enlarged-free": ({"x": [None, None, 1]}, each(y=lambda: L.UpSampling2D((2, 3), interpolation="bilinear"))),
        "volumes": ({"x": [3, 4, 5, 2]}, volumes),
        "norms": ({"x": [3, 5, 4]}, norms),
        "merges": ({"a": [3, 4], "b": [3, 4]}, merges),
        "attention": ({"x": [5, 4]}, attention),
        "circular": ({"x": [8, 1]}, circular),
        "anomaly": ({"x": [4]}, anomaly),
        "embedding": ({"kind": [3]}, lambda kind: {"y": chain(kind, L.Embedding(5, 2), L.Flatten(), L.Dense(2))}),
    } | recurrent_models(keras)
