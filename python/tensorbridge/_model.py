"""A plan that is loaded into this process."""

import ctypes
import operator
import os
import weakref
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TypeAlias

import numpy as np

from . import _library as c
from ._arrays import Array, Arrays, as_array, as_type, by_name
from ._error import Error, listed, public
from ._library import DATA_OFFSET, pointer_at

PathLike: TypeAlias = str | os.PathLike[str]
Tensors: TypeAlias = Mapping[str, Any]
Shape: TypeAlias = tuple[int, ...]

ROW_OPTIONS = ("where", "valid", "step", "row_ids")
MOST_LAYOUTS = 64


class Tensor(NamedTuple):
    """An input or an output. In its shape, None is a free extent."""

    dtype: np.dtype[Any]
    shape: tuple[int | None, ...]


class Layout(NamedTuple):
    """A call's arguments, less their addresses."""

    inputs: list[tuple[str, bytes]]
    outputs: list[tuple[str, Shape, np.dtype[Any], bytes]]


class Model:
    """What `load` and `export` give. Threads may share one, and a call releases the GIL.

    Tensors go in and come out as dictionaries, by name. They may be NumPy arrays of any strides, or CPU tensors with
    DLPack, and are borrowed and never changed. Every call takes these options:

    - `where`: a mask of the batch's shape. Other rows are not read, and their results are NaN, or 0 for integers.
    - `valid`: such a mask, to be written. Rows that are out of bounds or not finite are then left out, and fail nothing.
    - `step` and `row_ids`: a row's random numbers depend on these and on the seed alone.
    """

    __module__ = "tensorbridge"

    path: Path
    inputs: dict[str, Tensor]
    outputs: dict[str, Tensor]

    def __init__(self, path: PathLike, options: c.Options) -> None:
        self.path = Path(path).absolute()
        self._core = c.core()
        self._handle = ctypes.c_uint64()
        c.check(
            self._core.tb_model_load(c.c_text(os.fsencode(path)), ctypes.byref(options), ctypes.byref(self._handle))
        )
        # At exit, a daemon thread may still be in a call, and closing would wait for it.
        weakref.finalize(self, self._core.tb_model_close, ctypes.byref(self._handle)).atexit = False
        self.inputs, self._input_codes = self._tensors(self._core.tb_model_inputs)
        self.outputs, self._output_codes = self._tensors(self._core.tb_model_outputs)
        self._counts = ctypes.c_size_t(len(self.inputs)), ctypes.c_size_t(len(self.outputs))
        self._layouts: dict[tuple[object, ...], Layout] = {}
        self._differentiated: list[str] | None = None

    def __call__(self, /, *inputs: Tensors, **named: Any) -> Arrays:
        """`predict`, with the inputs as keywords: `net(ps=ps, q=q)["dfse"]`."""
        # One row takes microseconds, so arrays that are laid out as in an earlier call skip all that can be skipped.
        key: tuple[object, ...] = ()
        for name, array in named.items():
            if type(array) is not np.ndarray:
                return self._first_call(inputs, named, ())
            key += (name, array.shape, array.strides, array.dtype)
        layout = self._layouts.get(key)
        if layout is None or inputs:
            return self._first_call(inputs, named, key)
        given = taken = b""
        results = {}
        for name, rest in layout[0]:
            given += pointer_at(id(named[name]) + DATA_OFFSET).raw + rest
        for name, shape, dtype, rest in layout[1]:
            results[name] = array = np.empty(shape, dtype)
            taken += pointer_at(id(array) + DATA_OFFSET).raw + rest
        if status := self._core.tb_model_predict(self._handle, given, self._counts[0], taken, self._counts[1]):
            if status == c.WRONG_ARGUMENT:  # such as an address that is not aligned, which the long way mends
                return self._first_call(inputs, named, ())
            c.check(status)
        return results

    @public
    def predict(self, inputs: Tensors, *, out: Tensors | None = None, **options: Any) -> Arrays:
        """Gives the outputs. `out` may have arrays to fill, whose rows that are left out stay as they are."""
        arrays = self._inputs(inputs)
        given = by_name({} if out is None else out, self.outputs, "output")
        filled = {name: _writable(array, name) for name, array in given.items()}
        shapes = self._stated_shapes(arrays)
        blank = {name: shape for name, shape in shapes.items() if name not in filled}
        filled |= {name: _blank(shape, self.outputs[name].dtype, options) for name, shape in blank.items()}
        # The library allocates what has an extent such as n + 1.
        owned = {name: ctypes.c_uint64() for name in self.outputs if name not in filled}
        if owned and _has_masks(options):
            raise Error(f"with masks, give `out` an array for {listed(owned)}, whose shape only a call can tell.")
        each = (c.owned_argument(owned[name]) if name in owned else c.argument(filled[name]) for name in self.outputs)
        try:
            self._run(c.PREDICT, arrays, options, outputs=b"".join(each))
            for name, tensor in owned.items():
                filled[name] = c.viewed(self._core.tb_tensor_view, tensor, False).copy()
        finally:
            for tensor in owned.values():
                self._core.tb_tensor_release(ctypes.byref(tensor))
        return {name: filled[name] for name in self.outputs}

    @public
    def tangent(self, inputs: Tensors, input_tangents: Tensors, **options: Any) -> Arrays:
        """Gives J times the inputs' tangents, for each real output. A tangent that is left out is 0."""
        arrays, given = self._inputs(inputs), _typed(input_tangents, self.inputs, "input")
        shapes = self._shapes(arrays, options)
        results = {name: _blank(shapes[name], self.outputs[name].dtype, options) for name in _reals(self.outputs)}
        lists = {"input_tangents": _list(given, self.inputs), "output_tangents": _list(results, self.outputs)}
        self._run(c.TANGENT, arrays, options, **lists)
        return results

    @public
    def adjoint(self, inputs: Tensors, output_adjoints: Tensors, **options: Any) -> Arrays:
        """Gives Jᵀ times the outputs' adjoints, for each input that has derivatives. An adjoint that is left out is 0."""
        arrays, given = self._inputs(inputs), _typed(output_adjoints, self.outputs, "output")
        wrt = self._wrt(arrays, options)
        results = {name: _blank(arrays[name].shape, self.inputs[name].dtype, options) for name in wrt}
        lists = {"output_adjoints": _list(given, self.outputs), "input_adjoints": _list(results, self.inputs)}
        self._run(c.ADJOINT, arrays, options, **lists)
        return results

    @public
    def jacobian(self, inputs: Tensors, **options: Any) -> dict[str, Arrays]:
        """Gives `[output][input]`, whose axes are the batch's, the output's, and then the input's."""
        arrays = self._inputs(inputs)
        shapes, extents = self._shapes(arrays, options), self._extents(arrays)
        failures = []
        # A signature does not say which free extent is the batch, but the library refuses the shapes of any other.
        for batch in extents or [0]:
            results: dict[str, Arrays] = {name: {} for name in _reals(self.outputs)}
            for output, by_input in results.items():
                lead: Shape = (extents[batch],) if batch else ()
                lead += _without(shapes[output], self._output_codes[output], batch)
                for name in self._wrt(arrays, options):
                    shape = lead + _without(arrays[name].shape, self._input_codes[name], batch)
                    by_input[name] = _blank(shape, self.outputs[output].dtype, options)
            jacobians = b"".join(_list(results.get(output, {}), self.inputs) for output in self.outputs)
            try:
                self._run(c.JACOBIAN, arrays, options, jacobians=jacobians, output_axes_first=True)
                return results
            except c.Refusal as refusal:
                if refusal.status != c.WRONG_SHAPE:
                    raise
                failures.append(refusal)
        raise failures[0]

    @public
    def set_bounds(self, min: Tensors | None = None, max: Tensors | None = None) -> None:
        """Sets inclusive bounds on inputs and outputs, each of one row's shape. Those left out stay as they were."""
        names = [*self.inputs, *self.outputs]
        sides = [by_name(side or {}, dict.fromkeys(names), "tensor") for side in (min, max)]
        lowest, highest = ({name: as_array(bound, name) for name, bound in side.items()} for side in sides)
        count = ctypes.c_size_t(len(names))
        c.check(self._core.tb_model_set_bounds(self._handle, _list(lowest, names), _list(highest, names), count))

    @public
    def rejections(self) -> str:
        """Has a line for each element that has been out of bounds since the load: how often, and its worst value."""
        return self._text(self._core.tb_model_rejections)

    @public
    def describe(self) -> str:
        """Says where the plan is from, what it states of itself, and what it runs on."""
        return self._text(self._core.tb_model_describe)

    @public
    def stats(self) -> dict[str, int]:
        """Counts the calls, rows and copied bytes since the load."""
        stats = c.Stats(ctypes.sizeof(c.Stats))
        c.check(self._core.tb_model_stats(self._handle, ctypes.byref(stats)))
        return {name: getattr(stats, name) for name in c.COUNTS.split()}

    @public
    def set_optimizer(self, name: str = "adam", **amounts: float) -> None:
        """Chooses "sgd", "adam" or "adamw", with PyTorch's defaults.

        The amounts are `rate`, `weight_decay`, `momentum`, `beta1`, `beta2`, `epsilon` and `clip`.
        """
        known = c.AMOUNTS.split()
        for key, amount in by_name(amounts, known, "amount").items():
            if not amount >= 0:
                raise Error(f"{key} is {amount}. Give a number that is not negative.")
        each = (amounts.get(key, c.ANY) for key in known)
        optimizer = c.Optimizer(ctypes.sizeof(c.Optimizer), c.c_text(name.encode()), *each)
        c.check(self._core.tb_model_set_optimizer(self._handle, ctypes.byref(optimizer)))

    @public
    def train(self, inputs: Tensors, targets: Tensors, *, weights: Tensors | None = None, **options: Any) -> float:
        """Takes a step on the sum of the outputs' mean squared errors, and gives that loss as it was before.

        `weights` has factors for outputs' squared errors: numbers, or arrays of one row's shape.
        """
        wanted = _typed(targets, self.outputs, "output")
        factors = _typed({} if weights is None else weights, self.outputs, "output")
        loss = ctypes.c_double()
        lists = {"targets": _list(wanted, self.outputs), "loss_weights": _list(factors, self.outputs)}
        self._run(c.TRAIN, self._inputs(inputs), options, loss=ctypes.pointer(loss), **lists)
        return loss.value

    @public
    def backward(self, inputs: Tensors, output_adjoints: Tensors, **options: Any) -> None:
        """Adds to the weights' gradient, given the derivatives of your own loss by the outputs."""
        given = _typed(output_adjoints, self.outputs, "output")
        self._run(c.BACKWARD, self._inputs(inputs), options, output_adjoints=_list(given, self.outputs))

    @public
    def gradient(self) -> Array:
        """Gives a copy of the weights' gradient, as one vector."""
        return c.viewed(self._core.tb_model_gradient, self._handle).copy()

    @public
    def update(self, gradient: Any = None) -> None:
        """Takes a step along the gradient, or along the one given in its place, and sets it to 0."""
        if gradient is not None:
            c.viewed(self._core.tb_model_gradient, self._handle)[:] = gradient
        c.check(self._core.tb_model_update(self._handle))

    @public
    def save(self, path: PathLike) -> None:
        """Writes a plan with the present weights, state and optimiser."""
        c.check(self._core.tb_model_save(self._handle, c.c_text(os.fsencode(path))))

    @public
    def weights(self) -> Arrays:
        """Gives a trainable plan's present weights, and any state, by their names in the model."""
        from ._command import run, temporary_folder

        with temporary_folder() as folder:
            self.save(folder / "net.tbm")
            run("weights", folder / "net.tbm", f"--out={folder / 'weights.npz'}")
            with np.load(folder / "weights.npz") as weights:
                return dict(weights)

    @public
    def copy_weights_to(self, model: object) -> None:
        """Puts `weights()` into a PyTorch or Keras model. If any finds no place, it fails and changes nothing."""
        from ._frameworks import copy_weights

        copy_weights(self.weights(), model)

    @public
    def close(self) -> None:
        """Frees the plan now, and not when it is collected."""
        c.check(self._core.tb_model_close(ctypes.byref(self._handle)))

    def __enter__(self) -> "Model":  # noqa: PYI034 (Python 3.10 has no Self)
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __reduce__(self) -> NoReturn:
        raise Error("a loaded plan cannot be copied or pickled. Pass its path, and load that.")

    def __repr__(self) -> str:
        sides = (self.inputs, self.outputs)
        texts = (", ".join(f"{name}: {dtype}{list(shape)}" for name, (dtype, shape) in side.items()) for side in sides)
        return f"<tensorbridge.Model {self.path.name} ({') -> ('.join(texts)})>"

    def _tensors(self, function: Any) -> tuple[dict[str, Tensor], dict[str, Shape]]:
        """Also gives their extents as the library has them, where equal free ones have one negative code."""
        first, count = ctypes.POINTER(c.Spec)(), ctypes.c_size_t()
        c.check(function(self._handle, ctypes.byref(first), ctypes.byref(count)))
        specs = {spec.name.decode(): spec for spec in first[: count.value]}
        codes = {name: tuple(spec.shape[: spec.rank]) for name, spec in specs.items()}
        shapes = {name: tuple(code if code >= 0 else None for code in own) for name, own in codes.items()}
        return {name: Tensor(c.DTYPES[spec.dtype], shapes[name]) for name, spec in specs.items()}, codes

    def _text(self, function: Any) -> str:
        text = ctypes.c_char_p()
        c.check(function(self._handle, ctypes.byref(text)))
        copied = text.value or b""
        self._core.tb_free(text)
        return copied.decode(errors="replace")

    def _first_call(self, inputs: tuple[Tensors, ...], named: dict[str, Any], key: tuple[object, ...]) -> Arrays:
        # An input keeps its name, even if that is an option's.
        options = {name: named.pop(name) for name in (*ROW_OPTIONS, "out") if name in named and name not in self.inputs}
        if inputs:
            if named or len(inputs) > 1:
                raise Error(f"give the inputs {listed(self.inputs)} as keywords, or all in one dictionary.")
            return self.predict(inputs[0], **options)
        arrays = self._inputs(named)
        results = self.predict(arrays, **options)
        if key and not options and all(arrays[name] is named[name] for name in named):
            if len(self._layouts) >= MOST_LAYOUTS:
                self._layouts.clear()
            start = ctypes.sizeof(ctypes.c_void_p)
            self._layouts[key] = Layout(
                [(name, c.argument(arrays[name])[start:]) for name in self.inputs],
                [(name, array.shape, array.dtype, c.argument(array)[start:]) for name, array in results.items()],
            )
        return results

    def _inputs(self, inputs: Tensors) -> Arrays:
        arrays = _typed(inputs, self.inputs, "input")
        if missing := [name for name in self.inputs if name not in arrays]:
            raise Error(f"the input {listed(missing)} is missing. Give {listed(self.inputs)}.")
        return arrays

    def _extents(self, arrays: Arrays) -> dict[int, int]:
        pairs = (pair for name, codes in self._input_codes.items() for pair in zip(codes, arrays[name].shape))
        return {code: extent for code, extent in pairs if code < c.ANY}

    def _stated_shapes(self, arrays: Arrays) -> dict[str, Shape]:
        """Of the outputs whose extents are all fixed, or the inputs' own."""
        extents = self._extents(arrays)
        shapes = {name: tuple(extents.get(code, code) for code in codes) for name, codes in self._output_codes.items()}
        return {name: shape for name, shape in shapes.items() if min(shape, default=0) >= 0}

    def _shapes(self, arrays: Arrays, options: dict[str, Any]) -> dict[str, Shape]:
        """A plan with derivatives has no state, so a further call does no harm."""
        shapes = self._stated_shapes(arrays)
        if len(shapes) == len(self.outputs):
            return shapes
        draws = {name: options[name] for name in ("step", "row_ids") if name in options}
        return {name: array.shape for name, array in self.predict(arrays, **draws).items()}

    def _wrt(self, arrays: Arrays, options: dict[str, Any]) -> list[str]:
        """The inputs that the plan has derivatives by. The library tells that only by refusing the others' tangents."""

        def takes(name: str) -> bool:
            try:
                self._run(c.TANGENT, arrays, options, input_tangents=_list({name: arrays[name]}, self.inputs))
            except c.Refusal as refusal:
                if refusal.status == c.WRONG_SIGNATURE:
                    return False
                raise
            return True

        reals = _reals(self.inputs)
        if self._differentiated is None:
            self._differentiated = list(filter(takes, reals)) if len(reals) > 1 else reals
        return self._differentiated or reals

    def _run(self, entry: int, arrays: Arrays, options: dict[str, Any], **members: object) -> None:
        given = {name: value for name, value in by_name(options, ROW_OPTIONS, "option").items() if value is not None}
        if ("step" in given) != ("row_ids" in given):
            raise Error("`step` and `row_ids` come together. Give both, or neither.")
        step = operator.index(given.pop("step", 0))
        rows = {name: (_writable if name == "valid" else as_array)(value, name) for name, value in given.items()}
        members |= {name: c.argument(array) for name, array in rows.items()}
        call = c.Call(ctypes.sizeof(c.Call), *self._counts, _list(arrays, self.inputs), step=step, **members)
        c.check(self._core.tb_model_call(self._handle, entry, ctypes.byref(call)))


def _typed(given: Tensors, tensors: dict[str, Tensor], role: str) -> Arrays:
    return {name: as_type(value, tensors[name].dtype, name) for name, value in by_name(given, tensors, role).items()}


def _list(arrays: Arrays, names: Iterable[str]) -> bytes:
    return b"".join([c.argument(arrays.get(name)) for name in names])


def _reals(tensors: dict[str, Tensor]) -> list[str]:
    return [name for name, tensor in tensors.items() if tensor.dtype.kind == "f"]


def _without(shape: Shape, codes: Shape, batch: int) -> Shape:
    return tuple(extent for extent, code in zip(shape, codes) if not batch or code != batch)


def _has_masks(options: dict[str, Any]) -> bool:
    return options.get("where") is not None or options.get("valid") is not None


def _blank(shape: Shape, dtype: np.dtype[Any], options: dict[str, Any]) -> Array:
    return np.full(shape, np.nan if dtype.kind in "fc" else 0, dtype) if _has_masks(options) else np.empty(shape, dtype)


def _writable(value: Any, name: str) -> Array:
    array = as_array(value, name)
    if not (isinstance(value, np.ndarray) or hasattr(value, "__dlpack__")) or not array.flags.writeable:
        raise Error(f"{name!r} is to be written. Give it an array that can be, such as one from `numpy.empty`.")
    return array


@public
def load(
    path: PathLike, *, threads: int = 1, seed: int | None = None, device: str = "cpu", zero_copy: bool = False
) -> Model:
    """Loads a plan, and runs the example that it holds, if any.

    `threads=0` takes every core. `seed` fixes its random numbers. With `zero_copy`, a call that would copy an input fails.
    """
    options = c.Options(ctypes.sizeof(c.Options), threads=threads, device=c.c_text(device.encode()))
    options.zero_copy, options.seed, options.has_seed = zero_copy, seed or 0, seed is not None
    try:
        return Model(path, options)
    except c.Refusal as refusal:
        if refusal.status == c.NO_RUNTIME and device == "cpu":
            raise Error(f"{os.fspath(path)!r} is not a plan. Make one of it with `tensorbridge.export`.") from refusal
        raise
