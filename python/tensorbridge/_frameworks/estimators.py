"""scikit-learn, XGBoost and LightGBM."""

import functools
import importlib.util
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from .._arrays import Arrays
from .._error import Error, listed
from .._extents import Free
from .._names import named_inputs
from .live import LiveModel, Route

STEP = 1e-7


class Estimator(LiveModel):
    def __init__(self, model: Any, example: Mapping[str, Any]) -> None:
        super().__init__(model, example, [lambda call, values: call])
        # The inputs, in the order in which they make up the features.
        self.order = list(named_inputs(example))
        self.fitted = fitted = list(getattr(model, "feature_names_in_", []))
        if len(self.order) > 1:
            if sorted(fitted) != sorted(self.order):
                raise Error(
                    f"the example has {listed(self.order)}, but the model's features are named {listed(fitted)}. "
                    "Give one array of shape [rows, features], or one for each name."
                )
            self.order = fitted
        elif fitted and (columns := list(getattr(next(iter(example.values()), None), "columns", fitted))) != fitted:
            raise Error(f"the example has the columns {listed(columns)}, but the model was fitted on {listed(fitted)}.")

    def typed(self, inputs: Arrays) -> list[Arrays]:
        is_single = all(own.dtype == np.float32 for own in inputs.values())
        return [{name: own.astype(np.float32 if is_single else np.float64) for name, own in inputs.items()}]

    def features(self, inputs: Arrays) -> Any:
        """A copy, since a step may work in place. One that picks columns by name needs a frame."""
        array = (
            inputs[self.order[0]].copy() if len(inputs) == 1 else np.column_stack([inputs[own] for own in self.order])
        )
        is_named = self.fitted and importlib.util.find_spec("pandas")
        return importlib.import_module("pandas").DataFrame(array, columns=self.fitted) if is_named else array

    def run(self, inputs: Arrays) -> Arrays:
        model = self.function
        if not hasattr(model, "predict"):
            result = model.transform(self.features(inputs))
            return {"output_0": result.toarray() if hasattr(result, "toarray") else np.asarray(result)}
        result = np.asarray(getattr(model, "inplace_predict", model.predict)(self.features(inputs)))
        if not hasattr(model, "classes_"):
            return {"output_0": result}
        outputs = {"label": result.astype(np.int64)} if result.dtype.kind in "biuf" else {}
        if hasattr(model, "predict_proba"):
            outputs["probabilities"] = np.asarray(model.predict_proba(self.features(inputs)))
        if not outputs:
            raise Error("a plan cannot give labels that are text. Fit the model on numbers, as LabelEncoder gives.")
        return outputs

    def adjoint(self, inputs: Arrays, weights: Arrays) -> Arrays:
        """By differences in float64. The lesser of the two sides' steps over a tree's threshold."""
        wide = {name: own.astype(np.float64) for name, own in inputs.items()}

        def totals(name: str, at: Any, step: float) -> Any:
            moved = wide[name].copy()
            moved[at] += step
            outputs = self.run(wide | {name: moved})
            return sum((outputs[own] * weight).reshape(len(moved), -1).sum(1) for own, weight in weights.items())

        gradient = {name: np.zeros_like(own) for name, own in wide.items()}
        for name, array in wide.items():
            for place in np.ndindex(array.shape[1:]):
                at: Any = (..., *place)
                step = STEP * (np.abs(np.nan_to_num(array[at])).max() or 1)
                left, right = np.diff([totals(name, at, side * step) for side in (-1, 0, 1)], axis=0) / step
                gradient[name][at] = np.where(abs(left) < abs(right), left, right)
        return gradient

    def routes(self) -> dict[str, Route]:
        # Some converters work in only one of the two kinds.
        kinds = ["float64", "float32"] if self.inputs[self.order[0]].dtype == np.float64 else ["float32", "float64"]
        return {f"ONNX in {kind}": functools.partial(self.by_onnx, kind=np.dtype(kind)) for kind in kinds}

    def by_onnx(self, folder: Path, inputs: Arrays, free: Free, kind: np.dtype[Any]) -> Path:
        try:
            from .onnx_graph import graph_of

            model = graph_of(self.function, {name: inputs[name] for name in self.order}, self.run(inputs), kind)
        except ModuleNotFoundError as error:
            raise Error(f"it needs the package {error.name}. Run `pip install {error.name}`.") from error
        (folder / "model.onnx").write_bytes(model.SerializeToString())
        return folder / "model.onnx"
