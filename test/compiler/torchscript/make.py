"""Writes the zoo into the working folder: NAME.pt, and cases.json with eager PyTorch's results.

The arguments, if any, pick cases by the start of their names.
"""

import json
import sys
import warnings

import columns  # noqa: F401
import networks  # noqa: F401
import torch
from zoo import CASES, SIZES

warnings.simplefilter("ignore")
torch.set_num_threads(1)


def parsed(flag: str) -> tuple[str, str, list[str]]:
    name, rest = flag.split("=")
    dtype, _, extents = rest.partition(":")
    return name, dtype, extents.split(",") if extents else []


def made_up(dtype: str, extents: list[str], sizes: dict[str, int]) -> torch.Tensor:
    shape = [sizes.get(extent) or int(extent) for extent in extents]
    if dtype.startswith("float"):
        return torch.randn(shape, dtype=getattr(torch, dtype))
    return torch.randint(2 if dtype == "bool" else 3, shape).to(getattr(torch, dtype))


def plain(tensor: torch.Tensor) -> dict:
    dtype = str(tensor.dtype).removeprefix("torch.")
    return {"dtype": dtype, "shape": list(tensor.shape), "values": tensor.detach().double().ravel().tolist()}


def named(result) -> dict:
    if isinstance(result, dict):
        return result
    return {f"output_{at}": part for at, part in enumerate(result if isinstance(result, tuple | list) else [result])}


cases = {}
for case in CASES:
    for way in case.ways:
        name = f"{case.make.__name__}-{way}"
        if sys.argv[1:] and not name.startswith(tuple(sys.argv[1:])):
            continue
        torch.manual_seed(0)
        model, calls = case.make().eval(), []
        for sizes in SIZES[: case.sizes]:
            inputs = {own: made_up(dtype, extents, sizes) for own, dtype, extents in map(parsed, case.inputs)}
            result = model(*case.arguments(*(x.clone() for x in inputs.values())))
            outputs = {own: plain(y) for own, y in named(result).items()}
            calls.append({"inputs": {own: plain(x) for own, x in inputs.items()}, "outputs": outputs})
            if len(calls) == 1:
                example = case.arguments(*(x.clone() for x in inputs.values()))
        if way == "traced":
            saved = torch.jit.trace(model, example, check_trace=False, strict=False)
        else:
            saved = torch.jit.freeze(torch.jit.script(model)) if way == "frozen" else torch.jit.script(model)
        saved.save(f"{name}.pt")
        cases[name] = {"flags": case.inputs, "calls": calls, **case.expects}
with open("cases.json", "w") as file:
    json.dump(cases, file)
