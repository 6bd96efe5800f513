"""Reads tree ensembles. The usual converters round thresholds, and lose targets and the rules for missing values."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from .._error import Error


class Split(NamedTuple):
    feature: int
    # A threshold that the left side is at most, or the left side's categories.
    test: float | Sequence[int]
    nan_is_left: bool
    left: int
    right: int


# By the nodes' numbers, with the root first. A leaf has a value for each of some targets.
Tree = dict[int, Split | dict[int, float]]


@dataclass
class Ensemble:
    trees: list[Tree]
    # The library rounds features to float32 before it compares them.
    rounds: bool
    # The result is link(base + sum / divisor), where link is an ONNX operator.
    link: str = "Identity"
    base: Any = 0
    divisor: int = 1


def _scikit_tree(tree: Any) -> Tree:
    columns = (tree.feature, tree.threshold, tree.missing_go_to_left, tree.children_left, tree.children_right)
    rows = zip(zip(*(column.tolist() for column in columns)), tree.value.reshape(tree.node_count, -1).tolist())
    return {at: Split(*split) if split[3] >= 0 else dict(enumerate(value)) for at, (split, value) in enumerate(rows)}


def _histogram(model: Any) -> Ensemble:
    if model.is_categorical_ is not None:
        raise Error("it has categorical features. Encode them as numbers before the model, or use LightGBM.")
    columns = ["feature_idx", "num_threshold", "missing_go_to_left", "left", "right"]
    trees: list[Tree] = [
        {
            at: {target: node["value"]} if node["is_leaf"] else Split(*node[columns].tolist())
            for at, node in enumerate(predictor.nodes)
        }
        for predictors in model._predictors
        for target, predictor in enumerate(predictors)
    ]
    links = {"LogLink": "Exp", "LogitLink": "Sigmoid", "MultinomialLogit": "Softmax"}
    return Ensemble(trees, False, links.get(type(model._loss.link).__name__, "Identity"), model._baseline_prediction)


def _xgboost(model: Any) -> Ensemble:
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    if model is not booster and hasattr(booster, "best_iteration"):
        booster = booster[: booster.best_iteration + 1]
    learner = json.loads(booster.save_raw("json"))["learner"]
    held = learner["gradient_booster"]
    if held["name"] == "gblinear" or not np.isnan(getattr(model, "missing", np.nan)):
        raise Error("only XGBoost's trees can be exported, and only with missing=nan.")
    stored = held.get("gbtree", held)["model"]
    factors = held.get("weight_drop") or stored.get("weight_drop") or [1] * len(stored["trees"])

    def nodes(tree: dict[str, Any], target: int, factor: float) -> Iterator[tuple[int, Any]]:
        width = max(int(tree["tree_param"]["size_leaf_vector"]), 1)
        spans = zip(tree["categories_nodes"], tree["categories_segments"], tree["categories_sizes"])
        categories = {at: tree["categories"][start : start + size] for at, start, size in spans}
        values = np.float32(tree["split_conditions"])
        below = np.nextafter(values, np.float32(-np.inf)).tolist()
        columns = (tree[key] for key in ("split_indices", "default_left", "left_children", "right_children"))
        for at, (feature, nan_is_left, left, right) in enumerate(zip(*columns)):
            if left < 0 and width > 1:
                weights, row = (tree["leaf_weights"], right) if "leaf_weights" in tree else (tree["base_weights"], at)
                yield at, dict(enumerate(weights[row * width : (row + 1) * width]))
            elif left < 0:
                yield at, {target: factor * tree["split_conditions"][at]}
            elif at in categories:
                yield at, Split(feature, categories[at], not nan_is_left, right, left)
            else:
                yield at, Split(feature, below[at], nan_is_left, left, right)

    objective = learner["objective"]["name"]
    base = np.ravel(json.loads(learner["learner_model_param"]["base_score"]))
    link = "Softmax" if objective.startswith("multi:") else "Identity"
    if objective.endswith(":logistic"):
        link, base = "Sigmoid", np.log(base / (1 - base))
    elif objective.endswith(("poisson", "gamma", "tweedie", "cox", "aft")):
        link, base = "Exp", np.log(base)
    return Ensemble([dict(nodes(*own)) for own in zip(stored["trees"], stored["tree_info"], factors)], True, link, base)


def _lightgbm(model: Any) -> Ensemble:
    stored = getattr(model, "booster_", model).dump_model()

    def nodes(root: dict[str, Any], target: int) -> Iterator[tuple[int, Any]]:
        waiting = [root]
        for at, node in enumerate(waiting):
            if node.get("missing_type") == "Zero" or node.get("leaf_coeff"):
                raise Error("LightGBM's zero_as_missing and linear_tree cannot be exported. Train without them.")
            if "leaf_value" in node:
                yield at, {target: node["leaf_value"]}
                continue
            test = node["threshold"]
            if node["decision_type"] == "==":
                test, nan_is_left = [int(own) for own in test.split("||")], False
            else:
                # Where training saw no NaN, one counts as 0.
                nan_is_left = node["default_left"] if node["missing_type"] == "NaN" else test >= 0
            yield at, Split(node["split_feature"], test, nan_is_left, len(waiting), len(waiting) + 1)
            waiting += [node["left_child"], node["right_child"]]

    width = stored["num_tree_per_iteration"]
    trees = [dict(nodes(own["tree_structure"], at % width)) for at, own in enumerate(stored["tree_info"])]
    links = {"binary": "Sigmoid", "cross_entropy": "Sigmoid", "multiclass": "Softmax"}
    links |= dict.fromkeys(("poisson", "gamma", "tweedie"), "Exp")
    link = links.get(stored.get("objective", "").partition(" ")[0], "Identity")
    return Ensemble(trees, False, link, divisor=len(trees) // width if stored["average_output"] else 1)


def ensemble_of(model: Any) -> Ensemble | None:
    kinds = {f"{kind.__module__.partition('.')[0]}.{kind.__name__}" for kind in type(model).__mro__}
    if kinds & {"xgboost.XGBModel", "xgboost.Booster"}:
        return _xgboost(model)
    if kinds & {"lightgbm.LGBMModel", "lightgbm.Booster"}:
        return _lightgbm(model)
    if "sklearn.BaseHistGradientBoosting" in kinds:
        return _histogram(model)
    if kinds & {"sklearn.BaseDecisionTree", "sklearn.ForestRegressor", "sklearn.ForestClassifier"}:
        trees = [_scikit_tree(own.tree_) for own in getattr(model, "estimators_", [model])]
        return Ensemble(trees, True, divisor=len(trees))
    return None


def attributes_of(ensemble: Ensemble) -> dict[str, Any]:
    """Those of ONNX's TreeEnsembleRegressor. A set of categories becomes a chain of tests."""
    nodes: list[tuple[Any, ...]] = []
    votes: list[tuple[Any, ...]] = []
    for number, tree in enumerate(ensemble.trees):
        spare = max(tree) + 1
        for at, node in tree.items():
            if not isinstance(node, Split):
                nodes.append((number, at, "LEAF", 0, 0.0, 0, 0, 0))
                votes += [(number, at, target, float(value)) for target, value in node.items()]
            elif not isinstance(node.test, Sequence):
                nodes.append((number, at, "BRANCH_LEQ", node.feature, node.test, int(node.nan_is_left), *node[3:]))
            else:
                links = [at, *range(spare, spare + len(node.test) - 1), node.right]
                spare += len(node.test)
                for own, category, otherwise in zip(links, node.test, links[1:]):
                    test = (node.feature, category, int(node.nan_is_left))
                    nodes.append((number, own, "BRANCH_EQ", *test, node.left, otherwise))
    names = "treeids nodeids modes featureids values_as_tensor missing_value_tracks_true truenodeids falsenodeids"
    attributes: dict[str, Any] = {f"nodes_{name}": own for name, own in zip(names.split(), zip(*nodes))}
    attributes |= {
        f"target_{name}": own for name, own in zip(("treeids", "nodeids", "ids", "weights_as_tensor"), zip(*votes))
    }
    for name in ("nodes_values_as_tensor", "target_weights_as_tensor"):
        attributes[name] = np.array(attributes[name], float)
    return attributes | {"n_targets": max(attributes["target_ids"]) + 1}
