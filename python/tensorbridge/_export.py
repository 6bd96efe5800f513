"""From a live model to a checked plan."""

import contextlib
import io
import json
import logging
import os
import re
import shutil
import sys
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from . import _extents as extents
from ._arrays import Arrays, as_array, as_in_plan
from ._command import WrongUsage, flags_for, run, temporary_folder
from ._compare import Comparison
from ._error import Error, explained, listed, public
from ._frameworks import live_model
from ._frameworks.live import LiveModel
from ._model import Model, PathLike, load
from ._names import named_inputs


@public
def export(model: Any, example: Mapping[str, Any] | None, path: PathLike, *, free: Any = None, **flags: Any) -> Model:
    """Compiles a model to the plan at `path`, and loads that. If the plan differs from the model, nothing is written.

    Args:
        model: A PyTorch module, a Keras model, a JAX function, a scikit-learn, XGBoost or LightGBM model, or the path
            of a model's file. It is exported in evaluation mode, and is left as it was.
        example: Real inputs, whose keys name the plan's. The plan keeps a few rows, and every load runs them.
            With a file, it may also have the outputs to expect, or be None.
        path: Where to write the plan, as in "net.tbm".
        free: Extents that may vary beside the batch, as in `{"q": {1: "levels"}}`. The name "batch" moves the batch from
            axis 0, None fixes an axis, and `free=False` fixes all.
        flags: Those of `tensorbridge compile`, as in `derivatives=True` or `units={"q": "g/kg"}`. `bounds_from` takes
            a dictionary of arrays too.
    """
    is_file = isinstance(model, str | os.PathLike)
    example = {} if is_file and example is None else example
    if not isinstance(example, Mapping) or not all(isinstance(key, str) for key in example):
        raise Error('give the example as a dictionary whose keys name the inputs, as in {"wind": wind}.')
    data, margin = flags.pop("bounds_from", None), flags.pop("margin", None)
    words = flags_for("compile", flags, without=("out", "example") if is_file else ("out", "example", "input"))
    with temporary_folder() as folder:
        if isinstance(data, Mapping):
            data = _saved(folder / "bounds_from.npz", _arrays(data))
        elif not isinstance(data, str | os.PathLike | None):
            raise Error("give bounds_from as a dictionary of arrays by the tensors' names, or as an .npz file's path.")
        bounds = flags_for("compile", {"bounds_from": data, "margin": margin})
        try:
            if is_file:
                _compile_file(model, _arrays(example), free, folder, [f"--out={os.fspath(path)}", *words, *bounds])
            else:
                words.append(f"--destination={os.fspath(path)}")
                _move(_checked_plan(live_model(model, example), free, folder, flags, words, bounds), Path(path))
        except Error as error:
            raise Error(str(error).replace(f"{folder}{os.sep}", "")) from error.__cause__
    return load(path)


def _arrays(values: Mapping[str, Any]) -> Arrays:
    """These may be on a GPU."""
    named = named_inputs(values).items()
    return {name: as_array(own.cpu() if hasattr(own, "is_cuda") else np.asanyarray(own), name) for name, own in named}


def _saved(path: Path, arrays: Arrays) -> Path:
    """`numpy.savez` would take an input called "file" for its own argument."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array)
    return path


def _input_flags(inputs: Arrays, free: Mapping[str, Mapping[int, str | None]]) -> list[str]:
    shapes = {
        name: [free[name].get(axis) or str(n) for axis, n in enumerate(own.shape)] for name, own in inputs.items()
    }
    return [f"--input={name}={inputs[name].dtype}:{','.join(shape)}" for name, shape in shapes.items()]


def _example_flags(example: Arrays, folder: Path) -> list[str]:
    words = [f"--example={_saved(folder / 'example.npz', example)}"] if example else []
    return words + [f"--lone-input={name}" for name in example if len(example) == 1]


def _compile(model: PathLike, words: list[str]) -> dict[str, Any]:
    *explanation, traits = run("compile", model, "--json", *words).splitlines()
    for line in explanation:
        print(line)
    return dict(json.loads(traits))


def _compile_file(model: PathLike, example: Arrays, free: Any, folder: Path, words: list[str]) -> None:
    if free is not None:
        raise Error(
            'a file says itself which extents are free. Where it does not, write input={"q": "float32:n,levels"}.'
        )
    _compile(model, [*words, *_example_flags(example, folder)])


@contextlib.contextmanager
def _quiet() -> Iterator[None]:
    """An exporter prints whole graphs when it fails, though the next may succeed."""
    level, printed = logging.root.manager.disable, io.StringIO()
    logging.disable()
    try:
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            yield
    finally:
        logging.disable(level)
        # A module that was imported meanwhile must not go on logging to nowhere.
        for logger in [logging.root, *logging.root.manager.loggerDict.values()]:
            for handler in getattr(logger, "handlers", []):
                if getattr(handler, "stream", None) is printed:
                    handler.stream = sys.stderr


def _trials(live: LiveModel, asked: Any) -> tuple[extents.Free, list[Arrays]]:
    """Gives the free extents, and inputs to compare on: the example's, and others if any extent is free."""

    def run_afresh(inputs: Arrays) -> Arrays:
        with live.evaluating():
            return live.run(inputs)

    outputs, inputs = live.settle(_arrays(live.example)), live.inputs
    if nan := [name for name, array in outputs.items() if np.isnan(array).any()]:
        raise Error(f"the model's own {listed(nan)} is NaN for the example. Give inputs that it is meant for.")
    stated = extents.stated(asked, inputs)
    given = {name: live.declared_free(name, inputs[name].shape) | axes for name, axes in stated.items()}
    free, other = extents.freed(given, inputs, outputs, run_afresh)
    return free, [inputs, other] if other else [inputs]


def _checked_plan(
    live: LiveModel, asked: Any, folder: Path, flags: dict[str, Any], words: list[str], bounds: list[str]
) -> Path:
    """Takes the first route whose plan matches the model."""
    live.keeps_dropout = bool(flags.get("keep_dropout"))
    with _quiet():
        free, trials = _trials(live, asked)
    if len(trials) == 1 and asked is None:
        note = f"{live.title} takes no other size on axis 0, so its shapes stay fixed. If its batch is elsewhere, see `free`."
        print(f"tensorbridge: {note}", file=sys.stderr)
    comparison = Comparison(live, trials, flags.get("tolerance"), bool(flags.get("derivatives")))
    plan, example = folder / "plan.tbm", as_in_plan(trials[0])
    words = [*words, f"--out={plan}", f"--source={live.title}", *_example_flags(example, folder)]
    words += _input_flags(example, free)
    failures: dict[str, str] = {}
    cause = None
    for route, write in live.routes().items():
        try:
            with _quiet(), live.evaluating():
                file = write(folder, trials[-1], free)
            traits = _compile(file, words)
            with _quiet():
                comparison.require_match(plan, **traits)
        except WrongUsage:
            raise
        except Exception as error:
            # The compiler's remedy is about the file, which is ours.
            reason = re.sub(
                r"(?s)^(the native engine cannot run) '[^\n]*':(.*)\n\S[^\n]*$", r"\1 it:\2", explained(error)
            )
            failures.setdefault(reason, route)
            cause = cause or error
            continue
        if live.keeps_dropout and not traits["stochastic"]:
            raise Error("keep_dropout finds nothing dropped. Have the model call its dropout with training=True.")
        if bounds:
            # They come last, since the trials may lie outside them.
            _compile(file, [*(word for word in words if word != "--explain"), *bounds])
        return plan
    reasons = "".join(f"\n- By {route}: {reason}" for reason, route in failures.items())
    raise Error(f"no plan of {live.title} was written.{reasons}") from cause


def _move(plan: Path, path: Path) -> None:
    """A reader of `path` finds the old plan or the new one, and never a part."""
    beside = path.with_name(f".{plan.parent.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(plan, beside)
        os.replace(beside, path)
    except OSError as error:
        with contextlib.suppress(OSError):
            beside.unlink()
        raise Error(f"cannot write {str(path)!r} ({error.strerror}). Choose a place that you can write to.") from error
