"""Writes test/fixtures/onnx-exports: loops, indexing and classical models as their exporters write them.

Besides the tests' Python it needs xgboost, lightgbm, onnxmltools, onnxscript, tf2onnx and onnxruntime.
Usage: onnx_models.py FOLDER [FAMILY...]
"""

import io
import os
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from cases import sample, write_case

ROOT = Path(sys.argv[1])


def save(name, model, inputs, outputs):
    """`outputs` are in the model's order. Notes on nodes are dropped, as they hold this machine's paths."""
    folder = ROOT / name
    folder.mkdir(parents=True, exist_ok=True)
    for part in (*model.graph.node, *model.graph.input, *model.graph.output, model.graph):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    model.graph.ClearField("value_info")
    onnx.save(model, folder / "model.onnx")
    inputs = dict(zip((port.name for port in model.graph.input), inputs, strict=True))
    write_case(folder, "model.onnx", inputs, {p.name: y for p, y in zip(model.graph.output, outputs, strict=True)})


def pytorch():
    import torch
    from torch import nn

    class Recurrent(nn.Module):
        def __init__(self, kind, **options):
            super().__init__()
            self.cell = kind(3, 4, batch_first=True, **options)

        def forward(self, x):
            y, state = self.cell(x)
            return y, (state[1] if isinstance(state, tuple) else state).transpose(0, 1)

    class Stepped(nn.Module):
        def __init__(self):
            super().__init__()
            self.mix = nn.Linear(3, 3)

        def forward(self, x):
            state = torch.zeros(x.size(0), 3)
            states = []
            for level in range(x.size(1)):
                state = torch.tanh(self.mix(x[:, level]) + state * 0.5)
                states.append(state)
            return torch.stack(states, 1), state

    class Falling(nn.Module):
        def forward(self, x):
            y = torch.zeros_like(x)
            flux = x[:, 0]
            level = x.size(1) - 1
            while level > 0:
                flux = torch.sin(flux + x[:, level])
                y[:, level] = flux
                level -= 2
            return y, flux

    class Growing(nn.Module):
        def forward(self, x):
            y = x[:, 0]
            for iteration in range(x.size(2)):
                y = torch.cat([y, torch.cos(y + iteration)], 1)
            return y, torch.stack([part * 2 for part in x.unbind(1)], 2)

    class Picked(nn.Module):
        def forward(self, x, places):
            values, order = x.topk(2, dim=1)
            written = x.clone()
            written[:, 1:3, 1:] = values[:, :, :2]
            return x.gather(1, places), x.scatter_add(1, places, values), order, written

    class PickedByRow(Picked):
        def forward(self, x, places):
            return *super().forward(x, places), x[torch.arange(x.size(0)), places[:, 0, 0]]

    class Mesh(nn.Module):
        def forward(self, x, edges):
            messages = torch.tanh(x[edges[0]] - x[edges[1]])
            receivers = edges[1].unsqueeze(1).expand_as(messages)
            return (torch.zeros_like(x).scatter_add(0, receivers, messages),)

    class Spectral(nn.Module):
        def forward(self, x):
            return (torch.fft.irfft(torch.fft.rfft(x, dim=1) * 0.5, n=x.size(1), dim=1), x.cumsum(1))

    def export(name, module, inputs, free=(0, 1), dynamo=False):
        given = [torch.from_numpy(x) for x in inputs]
        with torch.no_grad():
            outputs = [y.numpy() for y in module.eval()(*given)]
        names = {"input_names": ["x", "places"][: len(given)], "output_names": [f"y{at}" for at in range(len(outputs))]}
        axes = {axis: ("n", "levels")[axis] for axis in free}
        if dynamo:
            shapes = [axes, {0: "n"}][: len(given)]
            model = torch.onnx.export(module, tuple(given), dynamic_shapes=shapes, verbose=False, **names).model_proto
        else:
            other = {1: "edges"} if name.endswith("mesh") else {0: "n"}
            file = io.BytesIO()
            torch.onnx.export(
                module, tuple(given), file, dynamo=False, dynamic_axes={"x": axes, "places": other}, **names
            )
            model = onnx.load_from_string(file.getvalue())
        save(name, model, inputs, outputs)

    torch.manual_seed(0)
    x, places = sample([None, 5, 3]), sample([None, 2, 3], "int64")
    export("torch-lstm", Recurrent(nn.LSTM, num_layers=2, bidirectional=True), [x])
    export("torch-gru", Recurrent(nn.GRU, bidirectional=True), [x])
    export("torch-rnn", Recurrent(nn.RNN, nonlinearity="relu", bias=False), [x])
    export("dynamo-gru", Recurrent(nn.GRU), [x], (0,), dynamo=True)
    export("scripted-stepped", torch.jit.script(Stepped()), [x])
    export("scripted-falling", torch.jit.script(Falling()), [x])
    export("scripted-growing", torch.jit.script(Growing()), [x])
    export("torch-picked", Picked(), [x, places], (0,))
    export("dynamo-picked", PickedByRow(), [x, places], (0,), dynamo=True)
    export("torch-mesh", Mesh(), [sample([5, 3]), sample([2, 9], "int64")], (0,))
    export("dynamo-spectral", Spectral(), [sample([None, 6, 3])], (0,), dynamo=True)


def keras():
    os.environ["TF_USE_LEGACY_KERAS"] = "1"
    import tensorflow as tf
    import tf2onnx
    import tf_keras
    from tf_keras import layers

    tf_keras.utils.set_random_seed(0)
    stacks = {
        "lstm": [layers.Bidirectional(layers.LSTM(3, return_sequences=True)), layers.LSTM(2)],
        "gru": [layers.GRU(3, return_sequences=True, go_backwards=True), layers.GRU(2, reset_after=False)],
        "masked": [layers.Masking(), layers.LSTM(3, return_sequences=True), layers.SimpleRNN(2)],
    }
    x = sample([None, 5, 3])
    x[1, 3:] = 0
    for name, stack in stacks.items():
        model = tf_keras.Sequential([layers.Input((None, 3)), *stack])
        exported, _ = tf2onnx.convert.from_function(tf.function(model), [tf.TensorSpec((None, None, 3), name="x")])
        save(f"tf2onnx-{name}", exported, [x], [model(x).numpy()])


def table():
    """Features on a grid, so that many lie exactly on a threshold, with three targets and three classes."""
    x = np.round(np.random.default_rng(0).normal(size=(60, 4)) * 3).astype(np.float32) / 2
    y = np.stack([x[:, 0] * x[:, 1], np.sin(x[:, 2]), x[:, 3] - x[:, 0]], 1)
    holed = np.where(np.arange(x.size).reshape(x.shape) % 7 == 0, np.nan, x).astype(np.float32)
    return x, holed, y, np.digitize(y[:, 2], [-1, 1])


def save_fitted(name, fitted, model, x):
    x = x[:12]
    if len(model.graph.output) == 1:
        return save(name, model, [x], [fitted.predict(x).astype(np.float32).reshape(len(x), -1)])
    scores = fitted.predict_proba(x) if hasattr(fitted, "predict_proba") else fitted.decision_function(x)
    # The exporter turns the sign of a binary support-vector score, so ONNX Runtime gives it in the first column.
    scores = scores if scores.ndim == 2 else np.stack([scores, -scores], 1)
    return save(name, model, [x], [fitted.predict(x).astype(np.int64), scores.astype(np.float32)])


def scikit():
    from skl2onnx import to_onnx
    from sklearn import compose, ensemble, impute, linear_model, neighbors, preprocessing, svm
    from sklearn.pipeline import make_pipeline

    x, holed, y, classes = table()
    small = {"n_estimators": 3, "max_depth": 3, "random_state": 0}
    scaled = make_pipeline(impute.SimpleImputer(), preprocessing.StandardScaler(), preprocessing.Normalizer())
    marked = make_pipeline(impute.SimpleImputer(), preprocessing.Binarizer())
    prepared = make_pipeline(compose.make_column_transformer((scaled, [0, 1]), (marked, [3])), linear_model.Ridge())
    cases = {
        "forest": (ensemble.RandomForestRegressor(**small), x, y),
        "forest-classes": (ensemble.RandomForestClassifier(**small), x, classes * 2 + 1),
        "forest-binary": (ensemble.ExtraTreesClassifier(**small), x, classes // 2),
        "boosted-binary": (ensemble.GradientBoostingClassifier(**small), x, classes // 2),
        "prepared": (prepared, holed, y),
        "logistic": (linear_model.LogisticRegression(), x, classes),
        "logistic-binary": (linear_model.LogisticRegression(), x, classes // 2),
        "svr": (svm.SVR(), x, y[:, 0]),
        "svr-poly": (svm.SVR(kernel="poly", coef0=0.5), x, y[:, 0]),
        "svc": (svm.SVC(), x, classes),
        "svc-binary": (svm.SVC(kernel="sigmoid"), x, classes // 2),
        "neighbours": (neighbors.KNeighborsRegressor(3), x + sample(x.shape) / 9, y[:, 0]),
    }
    for name, (estimator, features, targets) in cases.items():
        save_fitted(f"sklearn-{name}", estimator.fit(features, targets), to_onnx(estimator, features[:1]), features)


def boosted():
    import lightgbm
    import onnxmltools
    import xgboost
    from onnxmltools.convert.common.data_types import FloatTensorType

    _, holed, y, classes = table()
    types = [("x", FloatTensorType([None, 4]))]
    small = {"n_estimators": 3, "max_depth": 3}
    light = {**small, "min_child_samples": 3, "verbose": -1}
    for kind, targets in {"values": y[:, 0], "binary": classes // 2, "classes": classes}.items():
        fitted = (xgboost.XGBRegressor if kind == "values" else xgboost.XGBClassifier)(**small).fit(holed, targets)
        save_fitted(f"xgboost-{kind}", fitted, onnxmltools.convert_xgboost(fitted, initial_types=types), holed)
        fitted = (lightgbm.LGBMRegressor if kind == "values" else lightgbm.LGBMClassifier)(**light).fit(holed, targets)
        save_fitted(f"lightgbm-{kind}", fitted, onnxmltools.convert_lightgbm(fitted, initial_types=types), holed)
    kinds = np.abs(np.nan_to_num(holed) * 2)
    options = {"min_data_per_group": 1, "cat_smooth": 0.1, "max_cat_to_onehot": 1}
    fitted = lightgbm.LGBMRegressor(**light, **options).fit(kinds, kinds[:, 0] % 3, categorical_feature=[0])
    save_fitted("lightgbm-categories", fitted, onnxmltools.convert_lightgbm(fitted, initial_types=types), kinds)


def written():
    """Forms that no exporter above writes. ONNX Runtime gives their results."""
    import onnxruntime
    from onnx import helper, numpy_helper

    def run(name, nodes, inputs, weights, outputs):
        def port(key, x):
            return helper.make_tensor_value_info(key, helper.np_dtype_to_tensor_dtype(x.dtype), ["n", *x.shape[1:]])

        stored = [numpy_helper.from_array(value, key) for key, value in weights.items()]
        results = [helper.make_empty_tensor_value_info(key) for key in outputs]
        graph = helper.make_graph(nodes, name, [port(*item) for item in inputs.items()], results, stored)
        sets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
        model = helper.make_model(graph, opset_imports=sets, ir_version=9)
        session = onnxruntime.InferenceSession(model.SerializeToString())
        save(f"written-{name}", model, inputs.values(), session.run(None, inputs))

    inputs = {"x": sample([None, 5, 3]), "lengths": np.array([5, 2, 0], np.int32), "start": sample([None, 2, 2])}
    shaped = {"activations": ["HardSigmoid", "Softsign", "Tanh", "Sigmoid", "LeakyRelu", "Relu"], "clip": 0.75}
    shaped |= {"activation_alpha": [0.3, 0.1], "activation_beta": [0.4]}
    layers = {"lstm": ("LSTM", 4, shaped), "coupled": ("LSTM", 4, {"input_forget": 1}), "gru": ("GRU", 3, {})}
    for name, (kind, gates, options) in layers.items():
        shapes = {"w": [2, 2 * gates, 3], "r": [2, 2 * gates, 2], "b": [2, 4 * gates], "p": [2, 6]}
        weights = {key: sample(shape, seed=len(shape)) / 2 for key, shape in shapes.items()}
        given = ["xt", "w", "r", "b", "lengths", "startt", *(["startt", "p"] if kind == "LSTM" else [])]
        nodes = [
            *(helper.make_node("Transpose", [key], [f"{key}t"], perm=[1, 0, 2]) for key in ("x", "start")),
            helper.make_node(kind, given, ["yt", "ht"], direction="bidirectional", hidden_size=2, **options),
            helper.make_node("Transpose", ["yt"], ["y"], perm=[2, 0, 1, 3]),
            helper.make_node("Transpose", ["ht"], ["h"], perm=[1, 0, 2]),
        ]
        run(name, nodes, inputs, {key: weights[key] for key in given if key in weights}, ["y", "h"])

    # One stump for each comparison and each way for a NaN, with a target of its own.
    stumps = [(mode, nan) for mode in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ") for nan in (0, 1)]
    trees = list(range(len(stumps)))
    node = helper.make_node(
        "TreeEnsembleRegressor",
        ["x"],
        ["y"],
        domain="ai.onnx.ml",
        n_targets=len(trees),
        nodes_treeids=np.repeat(trees, 3).tolist(),
        nodes_nodeids=[0, 1, 2] * len(trees),
        nodes_featureids=[0, 0, 0] * len(trees),
        nodes_truenodeids=[2, 0, 0] * len(trees),
        nodes_falsenodeids=[1, 0, 0] * len(trees),
        nodes_values=[-0.1, 0.0, 0.0] * len(trees),
        nodes_modes=[own for mode, _ in stumps for own in (f"BRANCH_{mode}", "LEAF", "LEAF")],
        nodes_missing_value_tracks_true=[own for _, nan in stumps for own in (nan, 0, 0)],
        target_treeids=trees,
        target_nodeids=[2] * len(trees),
        target_ids=trees,
        target_weights=[1.0] * len(trees),
    )
    edge = np.float32(-0.1)
    x = np.array([edge, np.nextafter(edge, np.float32(1)), np.nextafter(edge, np.float32(-1)), np.nan], np.float32)
    run("comparisons", [node], {"x": x[:, None]}, {}, ["y"])


warnings.simplefilter("ignore")
for family in (pytorch, keras, scikit, boosted, written):
    if family.__name__ in sys.argv[2:] or len(sys.argv) == 2:
        family()
for case in ROOT.glob("*/case.json"):
    # JSON has no NaN.
    case.write_text(case.read_text().replace("NaN,", '"NaN",').replace("NaN]", '"NaN"]'))
