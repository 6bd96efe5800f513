import lightgbm
import numpy as np
import pytest
import tensorbridge as tb
import xgboost
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import ensemble, preprocessing
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

random = np.random.default_rng(0)
# Training sees tenths, so thresholds lie at tenths or halfway between, where these test values are.
X = 280.3 + random.integers(0, 40, (300, 4)) / 10
EDGES = 280.3 + random.integers(0, 80, (2000, 4)) / 20
Y = np.sin(3 * X[:, :3]) + 2
CLASSES = np.digitize(Y[:, 0], [1.6, 2.4]) * 10
FEW = {"n_estimators": 6, "n_jobs": 1}
QUIET = FEW | {"verbose": -1}


def with_gaps(x):
    return np.where(np.random.default_rng(1).random(x.shape) < 0.1, np.nan, x).astype(x.dtype)


def require_same(net, model, x):
    got = net(x=x)
    if hasattr(model, "classes_"):
        assert_array_equal(got["label"], model.predict(x))
        assert_allclose(got["probabilities"], model.predict_proba(x), atol=1e-5)
    else:
        assert got["output_0"].shape == model.predict(x).shape
        assert_allclose(got["output_0"], model.predict(x), rtol=2e-5, atol=1e-5)


def test_an_mlp_of_three_targets_has_three_columns_and_derivatives(plan):
    model = make_pipeline(
        StandardScaler(), MLPRegressor(hidden_layer_sizes=[8], activation="tanh", max_iter=20, random_state=0)
    )
    model = TransformedTargetRegressor(model, transformer=StandardScaler()).fit(X, Y)
    net = tb.export(model, {"x": X[:1]}, plan, derivatives=True)
    require_same(net, model, X[:40])
    assert net.jacobian({"x": X[:40]})["output_0"]["x"].shape == (40, 3, 4)


COLUMNS = make_column_transformer((preprocessing.MinMaxScaler(), [2, 0]), (preprocessing.RobustScaler(), [1]))


@pytest.mark.parametrize(
    ("scaler", "trees", "y", "dtype"),
    [
        (StandardScaler(), ensemble.RandomForestRegressor(**FEW), Y, "float32"),
        (StandardScaler(), ensemble.RandomForestClassifier(**FEW), CLASSES, "float64"),
        (COLUMNS, ensemble.HistGradientBoostingRegressor(loss="poisson", max_iter=6), Y[:, 0], "float32"),
        (StandardScaler(), xgboost.XGBRegressor(**FEW), Y, "float64"),
        (None, xgboost.XGBClassifier(**FEW), CLASSES > 0, "float32"),
        (StandardScaler(), MultiOutputRegressor(lightgbm.LGBMRegressor(**QUIET)), Y, "float64"),
        (None, lightgbm.LGBMClassifier(**QUIET), CLASSES, "float32"),
    ],
    ids=lambda own: type(own).__name__,
)
def test_trees_agree_at_their_thresholds_and_on_missing_values(scaler, trees, y, dtype, plan):
    model = make_pipeline(scaler, trees).fit(with_gaps(X.astype(dtype)), y)
    net, edges = tb.export(model, {"x": X[:1].astype(dtype)}, plan), with_gaps(EDGES.astype(dtype))
    require_same(net, model, np.concatenate([edges, np.nextafter(edges, 0), np.nextafter(edges, 999)]))


def test_other_trees_agree_at_their_thresholds_and_pass_a_nan_on(plan):
    model = make_pipeline(StandardScaler(), ensemble.GradientBoostingRegressor(n_estimators=6)).fit(X, Y[:, 0])
    net = tb.export(model, {"x": X[:2]}, plan)
    require_same(net, model, EDGES)
    assert np.isnan(net(x=np.full((1, 4), np.nan))["output_0"]).all()


def test_categories_of_boosters(plan):
    x = random.integers(0, 12, (600, 2)).astype(float)
    data = lightgbm.Dataset(x, x[:, 0] % 3 + x[:, 1], categorical_feature=[0])
    model = lightgbm.train({"verbose": -1, "num_threads": 1, "min_data_per_group": 5}, data, 6)
    require_same(tb.export(model, {"x": x[:1]}, plan), model, with_gaps(x + 1))
    model = xgboost.XGBRegressor(enable_categorical=True, feature_types=["c", "q"], **FEW).fit(
        with_gaps(x), x[:, 0] % 3
    )
    require_same(tb.export(model, {"x": x[:1]}, plan), model, with_gaps(x + 1))


def test_labels_that_are_text_leave_the_probabilities(plan):
    model = LogisticRegression().fit(X - 282, np.where(CLASSES, "wet", "dry"))
    got = tb.export(model, {"x": X[:1] - 282}, plan)(x=X - 282)
    assert list(got) == ["probabilities"]
    assert_allclose(got["probabilities"], model.predict_proba(X - 282), rtol=1e-10)


def test_what_cannot_be_matched_is_refused(plan):
    with pytest.raises(tb.Error, match="zero_as_missing"):
        tb.export(lightgbm.LGBMRegressor(zero_as_missing=True, **QUIET).fit(X.round() - 282, Y[:, 0]), {"x": X}, plan)
    with pytest.raises(tb.Error, match="features are named none"):
        tb.export(LogisticRegression().fit(X[:, :2], CLASSES), {"a": X[:, 0], "b": X[:, 1]}, plan)
    with pytest.raises(tb.Error, match="not fitted"):
        tb.export(MLPRegressor(), {"x": X}, plan)
