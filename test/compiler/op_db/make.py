"""Saves PyTorch's own operator tests into a folder, several samples to a model, with PyTorch's results."""

import argparse
import base64
import contextlib
import gc
import io
import json
import logging
import random
import re
import warnings
from collections.abc import Iterator
from pathlib import Path

import torch
from cases import MOST_ELEMENTS, Case, Tensors, cases_of, is_elementwise, row_major, with_extremes
from corners import corners
from torch._export.serde import serialize
from torch.testing._internal import common_methods_invocations as tests
from torch.testing._internal.opinfo.core import OpInfo

KINDS = [torch.float64, torch.int64, torch.int8, torch.uint8, torch.bool, torch.complex64]
# What is tried besides the float32 samples: the route, the type, the use and how many samples.
VARIANTS = [
    *[("exported", dtype, "plain", 5) for dtype in KINDS],
    ("exported", torch.float32, "reference", 14),
    *[("exported", dtype, "reference", 5) for dtype in (torch.float64, torch.int64, torch.int8)],
    *[("exported", torch.float32, use, 2) for use in ("constant", "in-place", "out")],
    *[("exported", dtype, "written", 4) for dtype in (torch.float32, torch.complex64)],
    ("exported", torch.float32, "written-transposed", 4),
    ("free", torch.float32, "plain", 1),
    *[("traced", dtype, "plain", 2) for dtype in (torch.float32, torch.float64, torch.int8, torch.bool)],
    ("traced", torch.float32, "written", 3),
]
PLAN_TYPES = {torch.float32, torch.int32, torch.int16, *KINDS}
# PyTorch crashes on integers that are out of range.
UNCHECKED = {"_segment_reduce.offsets", "linalg.ldl_solve", "linalg.lu_solve"}
# The engine's test driver takes only so many tensors.
MOST_TENSORS = 60
MOST_CASES = 16
# Beside real inputs that are all float64, a traced model would take that for the default type.
SINGLE = Case("float32 negated", lambda x: [-x], [torch.ones(1)])


class Together(torch.nn.Module):
    def __init__(self, cases: list[Case]) -> None:
        super().__init__()
        self.cases = cases

    def forward(self, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        rest = iter(inputs)
        return tuple(y for case in self.cases for y in case.function(*[next(rest) for _ in case.inputs]))


def encoded(tensors: Tensors) -> list[dict]:
    return [
        {
            "dtype": str(x.dtype).removeprefix("torch."),
            "shape": list(x.shape),
            "bytes": base64.b64encode(
                row_major(x.detach().resolve_neg()).reshape(-1).view(torch.uint8).numpy()
            ).decode(),
        }
        for x in tensors
    ]


def results_of(case: Case, inputs: Tensors) -> dict:
    """With the results in float64 too, as ours may be nearer to those."""
    record = {"inputs": encoded(inputs)}
    try:
        outputs = case.function(*[x.clone() for x in inputs])
        if any(y.numel() > 5 * MOST_ELEMENTS for y in outputs):
            return record
        record["outputs"] = encoded(outputs)
        if any(x.dtype == torch.float32 for x in inputs):
            wide = [x.double() if x.dtype == torch.float32 else x.clone() for x in inputs]
            record["exact"] = encoded(case.function(*wide))
    except Exception as error:
        if "outputs" not in record:
            record["raises"] = str(error)[:100]
    return record


def record_of(op: "Saver", case: Case, extremes: bool) -> dict:
    state = torch.get_rng_state()
    calls = [results_of(case, case.inputs)]
    is_random = "empty" in op.name or not torch.equal(state, torch.get_rng_state())
    if extremes and case.inputs and not is_random and calls[0].get("outputs") and "written" not in case.label:
        calls.append(results_of(case, [with_extremes(x, op.is_elementwise) for x in case.inputs]))
    return {"label": case.label, "isRandom": is_random, "calls": calls}


def groups_of(records: list[tuple[Case, dict]]) -> Iterator[list[tuple[Case, dict]]]:
    group, inputs, outputs = [], 0, 0
    for case, record in records:
        own = len(record["calls"][0]["outputs"])
        if any(x.dtype not in PLAN_TYPES or x.ndim > 7 for x in case.inputs):
            yield [(case, record)]
            continue
        if group and (len(group) == MOST_CASES or max(inputs + len(case.inputs), outputs + own) > MOST_TENSORS):
            yield group
            group, inputs, outputs = [], 0, 0
        group.append((case, record))
        inputs, outputs = inputs + len(case.inputs), outputs + own
    if group:
        yield group


def save(route: str, cases: list[Case], path: Path) -> set[str]:
    """Gives the names of the operators in an exported program."""
    inputs = tuple(x.clone() for case in cases for x in case.inputs)
    if route == "traced":
        torch.jit.trace(Together(cases).eval(), inputs, check_trace=False).save(path)
        return set()
    free = (tuple([torch.export.Dim.AUTO] * x.ndim for x in inputs),) if route == "free" and inputs else None
    program = torch.export.export(Together(cases), inputs, dynamic_shapes=free)
    program.example_inputs = None
    torch.export.save(program, path)
    names = (re.match(r"aten\.(?!_assert|sym_)(\w+)", str(node.target)) for node in program.graph.nodes)
    return {name[1] for name in names if name}


class Saver:
    """The models of one operator."""

    def __init__(self, name: str, folder: Path, is_elementwise: bool) -> None:
        self.name, self.folder, self.is_elementwise = name, folder, is_elementwise
        self.models: list[dict] = []
        self.operators: list[set[str]] = []

    def add(self, route: str, cases: list[Case], extremes: bool) -> None:
        records = [(case, record_of(self, case, extremes and self.name not in UNCHECKED)) for case in cases]
        for group in groups_of([(case, record) for case, record in records if record["calls"][0].get("outputs")]):
            self.add_group(route, group)

    def add_group(self, route: str, group: list[tuple[Case, dict]]) -> None:
        file = f"{self.name}-{len(self.models)}.{'pt' if route == 'traced' else 'pt2'}"
        try:
            with contextlib.redirect_stderr(io.StringIO()):
                self.operators.append(save(route, [case for case, _ in group], self.folder / file))
        except Exception:
            # PyTorch cannot export every sample.
            for one in group if len(group) > 1 else []:
                self.add_group(route, [one])
            return
        self.models.append({"file": file, "route": route, "cases": [record for _, record in group]})

    def finish(self) -> None:
        record = {"isElementwise": self.is_elementwise, "models": self.models}
        (self.folder / f"{self.name}.json").write_text(json.dumps(record))


def save_operator(op: OpInfo, folder: Path, known: set[str], is_whole: bool) -> None:
    def is_known(name: str) -> bool:
        return bool({name, name.removesuffix("_"), name.removesuffix("_copy")} & known)

    saver = Saver(op.full_name, folder, is_elementwise(op))
    first = torch.float32 if op.supports_dtype(torch.float32, "cpu") else torch.int64
    among = 100 if is_whole else 12
    cases = cases_of(op, first, "plain", None, None) if is_whole else cases_of(op, first, "plain", 1, among)
    saver.add("exported", cases[:1], extremes=False)
    # Some operators that we lack take hours over extreme values.
    is_ours = any(all(map(is_known, names)) for names in saver.operators)
    saver.add("exported", cases[1:], extremes=is_ours)
    if is_ours or any(all(map(is_known, names)) for names in saver.operators):
        others = [own for own in VARIANTS if op.supports_dtype(own[1], "cpu") and own[0] != "free"]
        drawn = random.Random(op.full_name).sample(others, min(2, len(others)))
        variants = VARIANTS if is_whole else [("exported", first, "written", 1), *drawn]
        for route in ("exported", "free", "traced"):
            chosen = [(dtype, use, count if is_whole else 1) for own, dtype, use, count in variants if own == route]
            cases = [case for own in chosen for case in cases_of(op, *own, among)]
            saver.add(route, [SINGLE, *cases] if route == "traced" and cases else cases, extremes=True)
    saver.finish()


def save_corners(folder: Path) -> None:
    saver = Saver("corners", folder, is_elementwise=False)
    for route in ("exported", "traced"):
        saver.add(route, corners(), extremes=False)
    saver.finish()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="operators that it already holds are left as they are")
    parser.add_argument("known", help="the ATen operators that the compiler has, with commas between them")
    parser.add_argument("--whole", action="store_true", help="every float32 sample, and not just one")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable(logging.CRITICAL)
    torch.set_num_threads(1)
    torch.backends.mkldnn.set_flags(False)
    # It would hide that an operator draws random numbers.
    tests.wrapper_set_seed = lambda function, *args, **kwargs: function(*args, **kwargs)
    # Saving only checks that this works, which takes a fifth of the time.
    serialize.canonicalize = lambda *_: None
    gc.freeze()
    gc.set_threshold(100_000)
    options.folder.mkdir(parents=True, exist_ok=True)
    if not (options.folder / "corners.json").exists():
        save_corners(options.folder)
    for op in tests.op_db:
        if not (options.folder / f"{op.full_name}.json").exists():
            save_operator(op, options.folder, set(options.known.split(",")), options.whole)


if __name__ == "__main__":
    main()
