"""Keras models with loops, for either Keras 2 or Keras 3, in the form of keras_models."""


def recurrent_models(keras):
    L = keras.layers

    def stacked(x):
        both = L.Bidirectional(L.LSTM(3, return_sequences=True))(x)
        return {"y": L.Dense(2)(L.GRU(3, return_sequences=True)(both)), "last": L.SimpleRNN(2, go_backwards=True)(both)}

    def masked(x):
        kept = L.Masking()(x)
        both = L.Bidirectional(L.GRU(2, return_sequences=True), merge_mode="sum")(kept)
        return {"y": both, "held": L.SimpleRNN(2, return_sequences=True)(kept), "last": L.LSTM(2)(both)}

    def states(x, h, c):
        y, next_h, next_c = L.LSTM(3, return_sequences=True, return_state=True)(x, initial_state=[h, c])
        return {"y": y, "next_h": next_h, "next_c": next_c}

    def cells(x):
        return {
            "cells": L.RNN([L.GRUCell(3, reset_after=False), L.LSTMCell(2, activation="relu")])(x),
            "dropped": L.LSTM(2, dropout=0.2, recurrent_dropout=0.2, return_sequences=True)(x),
            "unrolled": L.GRU(2, unroll=True)(x),
        }

    def decoder(x):
        code = L.RepeatVector(5)(L.LSTM(3)(x))
        return {"y": L.TimeDistributed(L.Dense(2))(L.LSTM(3, return_sequences=True)(code))}

    def each_level(x):
        return {"y": L.TimeDistributed(L.Dense(2, activation="tanh"))(x)}

    def words(kind):
        return {"y": L.GRU(2)(L.Embedding(5, 3, mask_zero=True)(kind))}

    def frames(x):
        moving = L.ConvLSTM2D(2, 3, padding="same", return_sequences=True)(x)
        return {"y": L.TimeDistributed(L.Conv2D(1, 2))(moving), "last": L.ConvLSTM2D(1, 2)(x)}

    return {
        "recurrent": ({"x": [4, 2]}, lambda x: {"y": L.GRU(2)(x)}),
        "stacked": ({"x": [5, 2]}, stacked),
        "stacked-free": ({"x": [None, 2]}, stacked),
        "masked": ({"x": [5, 2]}, masked),
        "masked-free": ({"x": [None, 2]}, masked),
        "states": ({"x": [4, 2], "h": [3], "c": [3]}, states),
        "states-float64-free": ({"x": [None, 2], "h": [3], "c": [3]}, states),
        "cells": ({"x": [3, 2]}, cells),
        "decoder": ({"x": [4, 2]}, decoder),
        "words-free": ({"kind": [None]}, words),
        "frames": ({"x": [3, 3, 4, 1]}, frames),
        "each-level": ({"x": [4, 2]}, each_level),
        "each-level-tall": ({"x": [12, 2]}, each_level),
    }
