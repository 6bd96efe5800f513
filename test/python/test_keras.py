import keras
import numpy as np
import pytest
import tensorbridge as tb
from keras import layers
from numpy.testing import assert_allclose


def close(got, wanted):
    assert_allclose(got, np.asarray(wanted), rtol=1e-4, atol=1e-5, strict=True)


def two_inputs():
    t, q = keras.Input([3], name="T"), keras.Input([3], name="q-v")
    hidden = layers.Dropout(0.5)(layers.BatchNormalization()(layers.Dense(8, "tanh")(t - 2 * q)))
    return keras.Model([t, q], [layers.Dense(2, name="heating")(hidden), layers.Dense(1, name="rain")(hidden)])


def test_inputs_go_by_their_layers_names_and_tuned_weights_come_back(plan, normal):
    model = two_inputs()
    with pytest.raises(tb.Error, match="inputs are 'T', 'q-v'.*by position"):
        tb.export(model, {"a": normal(1, 3), "b": normal(1, 3)}, plan)
    net = tb.export(model, {"q-v": np.ones((1, 3)), "T": normal(1, 3)}, plan, derivatives=True, trainable=True)
    given = {"q-v": normal(6, 3), "T": normal(6, 3)}
    before = model([given["T"], given["q-v"]])[0]
    close(net(given)["heating"], before)
    net.set_optimizer("sgd", rate=0.1)
    net.train(given, {"heating": normal(6, 2), "rain": normal(6, 1)})
    twin = two_inputs()
    net.copy_weights_to(twin)
    after = twin([given["T"], given["q-v"]])[0]
    close(net(given)["heating"], after)
    assert not np.allclose(before, after)


def test_time_distributed_over_a_free_length(plan, normal):
    model = keras.Sequential([keras.Input([None, 3]), layers.TimeDistributed(layers.Dense(2, "tanh"))])
    net = tb.export(model, {"x": normal(1, 4, 3)}, plan)
    for x in (normal(2, 9, 3), normal(6, 2, 3)):
        close(net(x=x, where=np.ones(len(x), bool))["output_0"], model(x))


def test_a_stateful_layer_starts_from_its_state_and_keeps_it(plan, normal):
    model = keras.Sequential([keras.Input(batch_shape=[2, 3, 1]), layers.SimpleRNN(4, stateful=True)])
    model(normal(2, 3, 1))
    net = tb.export(model, {"x": normal(2, 3, 1)}, plan)
    for x in normal(2, 2, 3, 1):
        close(net(x=x)["output_0"], model(x))
