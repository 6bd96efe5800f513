"""Exports the zoo into a folder, with PyTorch's own results and derivatives. Further arguments pick cases."""

import json
import sys
import warnings
from pathlib import Path

import networks  # noqa: F401
import operators  # noqa: F401
import torch
from interfaces import save_interfaces
from zoo import CASES, Case

Tensors = dict[str, torch.Tensor]


def plain(tensors: Tensors, suffix: str = "") -> dict:
    """JSON has no NaN or infinity, so values go as text."""
    return {
        name + suffix: {
            "dtype": str(tensor.dtype).removeprefix("torch."),
            "shape": list(tensor.shape),
            "values": [json.dumps(value) for value in tensor.detach().double().flatten().tolist()],
        }
        for name, tensor in tensors.items()
    }


def reals(tensors: Tensors) -> Tensors:
    return {name: tensor for name, tensor in tensors.items() if tensor.is_floating_point()}


def noise(tensors: Tensors) -> Tensors:
    return {name: torch.randn(tensor.shape, dtype=tensor.dtype) for name, tensor in tensors.items()}


def derivatives(model: torch.nn.Module, inputs: Tensors, outputs: Tensors) -> dict:
    def of_reals(given: Tensors) -> Tensors:
        return reals(model(inputs | given))

    changes, weights = noise(reals(inputs)), noise(reals(outputs))
    (adjoints,) = torch.func.vjp(of_reals, reals(inputs))[1](weights)
    entries = {"adjoint": {"inputs": plain(inputs) | plain(weights, "_ad"), "outputs": plain(adjoints, "_ad")}}
    try:
        tangents = torch.func.jvp(of_reals, (reals(inputs),), (changes,))[1]
    except NotImplementedError:
        # PyTorch has no forward rule for a few operators, so the adjoint stands alone.
        return entries
    return entries | {"tangent": {"inputs": plain(inputs) | plain(changes, "_tl"), "outputs": plain(tangents, "_tl")}}


def save_case(folder: Path, name: str, case: Case) -> None:
    torch.manual_seed(0)
    model = case.make().eval()
    sample, inputs = ({key: own.make(iteration) for key, own in case.inputs.items()} for iteration in (0, 1))
    free = {
        key: {axis: torch.export.Dim.DYNAMIC for axis, extent in enumerate(own.shape) if isinstance(extent, str)}
        for key, own in case.inputs.items()
    }
    program = torch.export.export(model, (sample,), dynamic_shapes=(free,))
    torch.export.save(program, folder / f"{name}.pt2")
    if case.decomposed:
        torch.export.save(program.run_decompositions(), folder / f"{name}-decomposed.pt2")
    outputs = model(inputs)
    entries = {"predict": {"inputs": plain(inputs), "outputs": plain(outputs)}}
    if case.derivatives:
        entries |= derivatives(model, inputs, outputs)
    record = {"entries": entries, "decomposed": case.decomposed, "independentRows": case.independent_rows}
    (folder / f"{name}.json").write_text(json.dumps(record))


def main() -> None:
    warnings.simplefilter("ignore")
    torch.set_num_threads(1)
    torch.backends.mkldnn.enabled = False
    # Its search for the best order fixes free extents.
    torch.backends.opt_einsum.enabled = False
    folder, names = Path(sys.argv[1]), sys.argv[2:]
    for name in names or [*CASES, "interfaces"]:
        if name == "interfaces":
            save_interfaces(folder)
        else:
            save_case(folder, name, CASES[name])


if __name__ == "__main__":
    main()
