"""Compares a plan with the live model."""

from pathlib import Path

import numpy as np

from ._arrays import Array, Arrays
from ._error import Error, listed
from ._frameworks.live import LiveModel
from ._model import Model, load

SINGLE_ROUNDING = 1e-4
# Later calls show state. The means of several show what is not noise.
CALLS, RANDOM_CALLS = 3, 8
# Rounding grows on the way back through a model.
ADJOINT_FACTOR = 10


def _scale(array: Array) -> float:
    return float(np.abs(array[np.isfinite(array)].astype(complex)).max(initial=0)) or 1.0


def _require_same(what: str, got: Array, wanted: Array, tolerance: float, noise: float = 0, hint: str = "") -> None:
    # PyTorch's squeeze() drops a batch of one row, where a plan's rank cannot change.
    if got.shape != wanted.shape and not (got.ndim > wanted.ndim and got.squeeze().shape == wanted.squeeze().shape):
        raise Error(f"{what} has shape {list(got.shape)} in the plan, and {list(wanted.shape)} in the model.")
    wanted = wanted.reshape(got.shape)
    if got.dtype.kind == "i" and wanted.dtype.kind == "u":
        wanted = wanted.astype(got.dtype)
    same = (got == wanted) | ((got != got) & (wanted != wanted))  # noqa: PLR0124
    with np.errstate(invalid="ignore"):
        errors = np.where(same, 0, np.nan_to_num(np.abs(got.astype(complex) - wanted), nan=np.inf))
    is_real = got.dtype.kind in "fc"
    if same.all() or (is_real and errors.max() <= tolerance * _scale(wanted) + noise):
        return
    at = np.unravel_index(np.where(same, -1, errors).argmax(), got.shape)
    share = errors[at] / _scale(wanted)
    if is_real and share < 0.1:
        hint += f" That is {share:.1e} of its largest value. If rounding explains it, raise `tolerance`."
    raise Error(
        f"{what} differs at {list(map(int, at))}: the plan gives {got[at]!s}, and the model {wanted[at]!s}.{hint}"
    )


def _require_same_means(what: str, got: Array, wanted: Array, tolerance: float) -> None:
    """A plan draws other numbers than Python does. An output that does not vary must still match to rounding."""
    spread = max(float(np.nan_to_num(np.ptp(calls, axis=0)).max(initial=0)) for calls in (got, wanted))
    _require_same(
        f"{what}, as a mean of {len(got)} calls,", got.mean(axis=0), wanted.mean(axis=0), tolerance, 2 * spread
    )


def _tolerance(given: float | None, rounding: float, *sides: Arrays) -> float:
    is_single = any(array.dtype in (np.float32, np.complex64) for side in sides for array in side.values())
    return max(rounding, SINGLE_ROUNDING * is_single) if given is None else given


def _compare_adjoints(net: Model, live: LiveModel, inputs: Arrays, outputs: Arrays, tolerance: float, on: str) -> None:
    """The compiler makes the adjoint by transposing the tangent, so one comparison serves both."""
    random = np.random.default_rng(0)
    reals = {name: array for name, array in outputs.items() if array.dtype.kind == "f"}
    weights = {name: np.array(random.normal(size=own.shape) / _scale(own), own.dtype) for name, own in reals.items()}
    with live.evaluating():
        wanted = live.adjoint(inputs, weights)
    try:
        got = net.adjoint(inputs, weights)
    except Error:
        # A loop that ends on the data has only a tangent. Its transpose is tried in one direction.
        for name in net._wrt(inputs, {}):
            step = random.normal(size=inputs[name].shape)
            change = net.tangent(inputs, {name: step})
            terms = wanted[name] * step
            dot = sum(np.sum(change[output] * weight, dtype=float) for output, weight in weights.items())
            noise = tolerance * float(np.linalg.norm(terms.ravel()))
            _require_same(f"{on}, the tangent by {name!r}", np.array(dot), np.array(terms.sum()), tolerance, noise)
        return
    for name, array in got.items():
        _require_same(f"{on}, the derivative by {name!r}", array, wanted[name], tolerance, hint=live.derivative_hint)


def compare(
    plan: Path,
    live: LiveModel,
    inputs: Arrays,
    on: str,
    *,
    tolerance: float | None,
    derivatives: bool,
    rounding: float,
    stochastic: bool,
) -> None:
    """Raises an `Error` that says where the two differ. Each starts from the state that was exported."""
    count = RANDOM_CALLS if stochastic else CALLS
    with live.evaluating():
        wanted = [live.run(inputs) for _ in range(count)]
    with load(plan, seed=0) as net:
        try:
            got = [net.predict(inputs) for _ in range(count)]
        except Error as error:
            raise Error(f"{on}, the plan fails where the model does not: {error}") from error
        if stray := [name for name in got[0] if name not in wanted[0]]:
            raise Error(f"the plan has the output {listed(stray)}, but the model has {listed(wanted[0])}.")
        allowed = _tolerance(tolerance, rounding, inputs, wanted[0])
        for name in got[0]:
            what = f"{on}, output {name!r}"
            ours, theirs = ([call[name] for call in calls] for calls in (got, wanted))
            if stochastic:
                _require_same_means(what, np.array(ours, float), np.array(theirs, float), allowed)
                continue
            for call, pair in enumerate(zip(ours, theirs)):
                hint = " The model keeps state, or draws numbers, in a way that exporting does not see." if call else ""
                _require_same(f"{what} of call {call + 1}" if call else what, *pair, allowed, hint=hint)
        if derivatives and not stochastic:
            _compare_adjoints(net, live, inputs, got[0], ADJOINT_FACTOR * allowed, on)
