"""Compares a plan with the live model."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ._arrays import Array, Arrays, as_in_plan, shapes_text
from ._error import Error, listed
from ._frameworks.live import LiveModel
from ._model import Model, load

SINGLE_ROUNDING = 1e-4
# Later calls show state. The means of several show what is not noise.
CALLS, RANDOM_CALLS = 3, 8
# Rounding grows on the way back through a model.
ADJOINT_FACTOR = 10
UNSEEN = " The model keeps state, or draws numbers, in a way that exporting does not see."


def _largest(*arrays: Array) -> float:
    return max(float(np.abs(own[np.isfinite(own)].astype(complex)).max(initial=0)) for own in arrays) or 1.0


def _require_same(what: str, got: Array, wanted: Array, tolerance: float, scale: float, hint: str = "") -> None:
    """Reals may differ by `tolerance * scale`."""
    # PyTorch's squeeze() drops a batch of one row, where a plan's rank cannot change.
    if got.shape != wanted.shape and not (got.ndim > wanted.ndim and got.squeeze().shape == wanted.squeeze().shape):
        raise Error(f"{what} has shape {list(got.shape)} in the plan, and {list(wanted.shape)} in the model.")
    wanted = wanted.reshape(got.shape)
    same = (got == wanted) | (np.isnan(got) & np.isnan(wanted))
    with np.errstate(invalid="ignore"):
        errors = np.where(same, -1, np.nan_to_num(np.abs(got.astype(complex) - wanted), nan=np.inf)) / scale
    is_real = got.dtype.kind in "fc"
    if same.all() or (is_real and errors.max() <= tolerance):
        return
    at = np.unravel_index(errors.argmax(), got.shape)
    if is_real and errors[at] < 0.01:
        hint += f" That is {errors[at]:.1e} of its largest value. If rounding explains it, raise `tolerance`."
    place = list(map(int, at))
    raise Error(f"{what} differs at {place}: the plan gives {got[at]!s}, and the model {wanted[at]!s}.{hint}")


@dataclass
class Comparison:
    live: LiveModel
    # The example, and then inputs of other sizes.
    trials: list[Arrays]
    tolerance: float | None
    derivatives: bool

    def require_match(self, plan: Path, rounding: float, stochastic: bool) -> None:
        """Raises an `Error` that says where the two differ. Each trial starts from the state that was exported."""
        count = RANDOM_CALLS if stochastic else CALLS
        expected = [self._calls(inputs, count) for inputs in self.trials]
        # The example may be one row, whose output is near 0 by chance.
        scales = {name: _largest(*(calls[0][name] for calls in expected)) for name in expected[0][0]}
        is_single = any(own.dtype == np.float32 for own in [*self.trials[0].values(), *expected[0][0].values()])
        tolerance = max(rounding, SINGLE_ROUNDING * is_single) if self.tolerance is None else float(self.tolerance)
        for inputs, wanted in zip(self.trials, expected):
            on = "on the example" if inputs is self.trials[0] else f"at {shapes_text(inputs)}"
            with load(plan, seed=0) as net:
                try:
                    got = [net.predict(as_in_plan(inputs)) for _ in wanted]
                except Error as error:
                    raise Error(f"{on}, the plan fails where the model does not: {error}") from error
                if stray := [name for name in net.outputs if name not in scales]:
                    raise Error(f"the plan has the output {listed(stray)}, but the model has {listed(scales)}.")
                for name in net.outputs:
                    ours, theirs = (np.array([call[name] for call in calls]) for calls in (got, wanted))
                    compare = _compare_means if stochastic else _compare_calls
                    compare(f"{on}, output {name!r}", ours, theirs, tolerance, scales[name])
                if self.derivatives and not stochastic:
                    self._compare_adjoints(net, inputs, got[0], ADJOINT_FACTOR * tolerance, on)

    def _calls(self, inputs: Arrays, count: int) -> list[Arrays]:
        with self.live.evaluating():
            return [as_in_plan(self.live.run(inputs)) for _ in range(count)]

    def _compare_adjoints(self, net: Model, inputs: Arrays, outputs: Arrays, tolerance: float, on: str) -> None:
        """The compiler makes the adjoint by transposing the tangent, so one comparison serves both."""
        random = np.random.default_rng(0)
        reals = {name: own for name, own in outputs.items() if own.dtype.kind == "f"}
        weights = {
            name: np.array(random.normal(size=own.shape) / _largest(own), own.dtype) for name, own in reals.items()
        }
        with self.live.evaluating():
            wanted = self.live.adjoint(inputs, weights)
        inputs, hint = as_in_plan(inputs), self.live.derivative_hint
        try:
            got = net.adjoint(inputs, weights)
        except Error:
            # A loop that ends on the data has only a tangent, which is tried in one direction.
            for name in net._wrt(inputs, {}):
                step = random.normal(size=inputs[name].shape)
                change, terms = net.tangent(inputs, {name: step}), wanted[name] * step
                ours = np.array(sum(np.sum(change[own] * weight, dtype=float) for own, weight in weights.items()))
                scale = _largest(np.array(np.abs(terms).sum()))
                _require_same(f"{on}, the tangent by {name!r}", ours, np.array(terms.sum()), tolerance, scale, hint)
            return
        for name, ours in got.items():
            # Where the true slope is 0, both have only rounding. An output is 1 here, so this is a slope of note.
            scale = max(_largest(wanted[name]) * wanted[name].any(), 0.01 / _largest(inputs[name]))
            _require_same(f"{on}, the derivative by {name!r}", ours, wanted[name], tolerance, scale, hint)


def _compare_calls(what: str, got: Array, wanted: Array, tolerance: float, scale: float) -> None:
    for call, (ours, theirs) in enumerate(zip(got, wanted)):
        where, hint = (f"{what} of call {call + 1}", UNSEEN) if call else (what, "")
        _require_same(where, np.array(ours), np.array(theirs), tolerance, scale, hint)


def _compare_means(what: str, got: Array, wanted: Array, tolerance: float, scale: float) -> None:
    """A plan draws other numbers than Python does. An output that does not vary must still match to rounding."""
    spread = max(float(np.nan_to_num(np.ptp(own.astype(float), axis=0)).max(initial=0)) for own in (got, wanted))
    ours, theirs = (np.array(own.mean(axis=0, dtype=float)) for own in (got, wanted))
    _require_same(f"{what}, as a mean of {len(got)} calls,", ours, theirs, tolerance + 2 * spread / scale, scale)
