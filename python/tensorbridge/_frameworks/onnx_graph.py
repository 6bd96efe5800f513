"""Joins a pipeline's steps into one ONNX graph. skl2onnx converts those that it gets right."""

from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from .._arrays import Array, Arrays
from .._error import Error
from .trees import Ensemble, attributes_of, ensemble_of

OPSETS = {"": 21, "ai.onnx.ml": 3}
SINGLE, DOUBLE = np.dtype("float32"), np.dtype("float64")
INVERSES = {"Add": "Sub", "Sub": "Add", "Mul": "Div", "Div": "Mul"}


def steps_of(model: Any) -> list[Any]:
    """A pipeline's estimators, in order."""
    if hasattr(model, "best_estimator_"):
        return steps_of(model.best_estimator_)
    if hasattr(model, "named_steps"):
        return [own for _, step in model.steps for own in steps_of(step)]
    is_identity = type(model).__name__ == "FunctionTransformer" and model.func is None
    return [] if model is None or isinstance(model, str) or is_identity else [model]


def _scaling(step: Any, dtype: np.dtype[Any]) -> list[tuple[str, Any]] | None:
    """A scaler's own operations. Any other order or rounding of them moves the thresholds of a tree behind it."""
    kind = type(step).__name__
    if kind == "StandardScaler":
        pairs = [("Sub", step.mean_)] * step.with_mean + [("Div", step.scale_)] * step.with_std
        # Some versions round these first.
        probe = np.random.default_rng(0).normal(size=(64, step.n_features_in_)).astype(dtype)
        rounded = [(name, own.astype(dtype)) for name, own in pairs]
        ours = probe
        for name, own in rounded:
            ours = ours - own if name == "Sub" else ours / own
        return rounded if np.array_equal(ours, step.transform(probe)) else pairs
    if kind == "RobustScaler":
        return [("Sub", step.center_)] * step.with_centering + [("Div", step.scale_)] * step.with_scaling
    if kind == "MinMaxScaler":
        return [("Mul", step.scale_), ("Add", step.min_), *zip(("Max", "Min"), step.feature_range * step.clip)]
    return [("Div", step.scale_)] if kind == "MaxAbsScaler" and not getattr(step, "clip", False) else None


class Graph:
    def __init__(self, kind: np.dtype[Any]) -> None:
        """`kind` is the type for skl2onnx to compute in."""
        self.kind = kind
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def apply(self, operator: str, *operands: str | Array, **attributes: Any) -> str:
        names = []
        for operand in operands:
            if not isinstance(operand, str):
                self.constants.append(numpy_helper.from_array(operand, f"constant {len(self.constants)}"))
            names.append(operand if isinstance(operand, str) else self.constants[-1].name)
        stored = {key: numpy_helper.from_array(own) for key, own in attributes.items() if isinstance(own, np.ndarray)}
        self.nodes.append(helper.make_node(operator, names, [f"{operator} {len(self.nodes)}"], **attributes | stored))
        return str(self.nodes[-1].output[0])

    def cast(self, x: str, dtype: np.dtype[Any]) -> str:
        return self.apply("Cast", x, to=helper.np_dtype_to_tensor_dtype(dtype))

    def scaled(self, x: str, dtype: np.dtype[Any], operations: list[tuple[str, Any]]) -> str:
        for operator, operand in operations:
            wide = np.result_type(dtype, operand)
            x = self.cast(self.apply(operator, self.cast(x, wide), np.asarray(operand, wide)), dtype)
        return x

    def converted(self, step: Any, x: str) -> list[str]:
        from skl2onnx import to_onnx

        sample = np.zeros((1, step.n_features_in_), self.kind)
        options = {id(step): {"zipmap": False}} if hasattr(step, "classes_") else None
        graph = to_onnx(step, sample, options=options, target_opset=OPSETS).graph
        operators = " ".join(node.op_type for node in graph.node)
        if "Tree" in operators and self.kind == DOUBLE:
            raise Error("its trees compare in float32.")
        graph = onnx.compose.add_prefix_graph(graph, f"{type(step).__name__} {len(self.nodes)}/")
        self.nodes.append(helper.make_node("Identity", [self.cast(x, self.kind)], [graph.input[0].name]))
        self.nodes += graph.node
        self.constants += graph.initializer
        outputs = [output.name for output in graph.output]
        if "Tree" in operators and "Imputer" not in operators:
            # skl2onnx sends a NaN down the wrong side, so it must not end in a plausible number.
            nan = self.apply("ReduceSum", self.cast(self.apply("Sub", x, x), SINGLE), np.array([1]))
            outputs[-1] = self.apply("Add", self.cast(outputs[-1], SINGLE), nan)
        return outputs

    def transformed(self, steps: list[Any], x: str, dtype: np.dtype[Any]) -> str:
        for step in steps:
            if (operations := _scaling(step, dtype)) is not None:
                x = self.scaled(x, dtype, operations)
            elif type(step).__name__ == "ColumnTransformer" and not step.transformer_weights:
                places = step._transformer_to_input_indices
                parts = [
                    self.transformed(steps_of(own), self.apply("Gather", x, np.array(places[name]), axis=1), dtype)
                    for name, own, _ in step.transformers_
                    if own != "drop" and places[name]
                ]
                x = self.apply("Concat", *parts, axis=1)
            else:
                x = self.cast(self.converted(step, x)[-1], dtype)
        return x

    def scores(self, ensemble: Ensemble, x: str) -> str:
        x = self.cast(x, SINGLE) if ensemble.rounds else x
        x = self.apply("TreeEnsembleRegressor", x, domain="ai.onnx.ml", **attributes_of(ensemble))
        x = self.apply("Div", x, np.array(ensemble.divisor, SINGLE))
        x = self.apply("Add", x, np.asarray(ensemble.base, SINGLE).ravel())
        return self.apply(ensemble.link, x)

    def predicted(self, model: Any, x: str, dtype: np.dtype[Any]) -> list[str]:
        """The prediction, and a classifier's probabilities."""
        *first, last = steps_of(model)
        x, kind = self.transformed(first, x, dtype), type(last).__name__
        if not hasattr(last, "predict"):
            return [self.transformed([last], x, dtype)]
        if kind == "MultiOutputRegressor":
            columns = (self.predicted(own, x, dtype)[0] for own in last.estimators_)
            return [self.apply("Concat", *(self.apply("Reshape", own, np.array([-1, 1])) for own in columns), axis=1)]
        if kind == "TransformedTargetRegressor" and (operations := _scaling(last.transformer_, DOUBLE)):
            rows = np.array([-1, last.transformer_.n_features_in_])
            y = self.apply("Reshape", self.predicted(last.regressor_, x, dtype)[0], rows)
            return [
                self.scaled(y, DOUBLE, [(INVERSES[name], own) for name, own in operations[::-1] if name in INVERSES])
            ]
        if not (ensemble := ensemble_of(last)):
            return self.converted(last, x)
        y = self.scores(ensemble, x)
        if not hasattr(last, "classes_"):
            return [y]
        if ensemble.link == "Sigmoid":
            y = self.apply("Concat", self.apply("Sub", np.ones(1, SINGLE), y), y, axis=1)
        classes = np.asarray(last.classes_)
        labels = classes if classes.dtype.kind in "biuf" else np.arange(len(classes))
        return [self.apply("Gather", labels.astype(np.int64), self.apply("ArgMax", y, axis=1, keepdims=0)), y]


def graph_of(model: Any, inputs: Arrays, outputs: Arrays, kind: np.dtype[Any]) -> onnx.ModelProto:
    """`inputs` make up the features, in their order. `outputs` are the model's own for them."""
    graph = Graph(kind)
    dtype = next(iter(inputs.values())).dtype
    columns = [graph.apply("Reshape", name, np.array([0, own[0].size])) for name, own in inputs.items()]
    results = graph.predicted(model, graph.apply("Concat", *columns, axis=1), dtype)
    for name, own in outputs.items():
        # skl2onnx gives an MLPRegressor one column, however many targets it has.
        result = graph.apply("Reshape", results[name == "probabilities"], np.array([-1, *own.shape[1:]]))
        result = graph.cast(result, dtype if own.dtype.kind == "f" else own.dtype)
        graph.nodes.append(helper.make_node("Identity", [result], [name]))
    element = helper.np_dtype_to_tensor_dtype(dtype)
    declared = [helper.make_tensor_value_info(name, element, [None, *own.shape[1:]]) for name, own in inputs.items()]
    wanted = [helper.make_empty_tensor_value_info(name) for name in outputs]
    whole = helper.make_graph(graph.nodes, "model", declared, wanted, graph.constants)
    return helper.make_model(whole, opset_imports=[helper.make_opsetid(*own) for own in OPSETS.items()])
