"""Exports PyTorch's while_loop in its many spellings into the working folder, with eager results for several lengths."""

import json
import warnings
from pathlib import Path

import torch
from torch._higher_order_ops import while_loop

warnings.simplefilter("ignore")
ZERO = torch.tensor(0)


def counted(x):
    def loop(holds, step, start=ZERO):
        return while_loop(lambda i, y: holds(i), lambda i, y: (step(i), y.sin() + i), (start, x))[1]

    length = x.shape[1]
    return (
        loop(lambda i: i < 5, lambda i: 1 + i),
        loop(lambda i: i + 1 < 5, lambda i: i + 1),
        loop(lambda i: (i < length) & (2 * i <= 7), lambda i: i + 1),
        loop(lambda i: torch.logical_or(i < length, i < 3), lambda i: i + 1),
        loop(lambda i: ~(i <= -length), lambda i: i - 3),
    )


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def plain(tensor):
    dtype = str(tensor.dtype).removeprefix("torch.")
    return {"dtype": dtype, "shape": list(tensor.shape), "values": tensor.ravel().tolist()}


torch.manual_seed(0)
for function in [counted]:
    free = ({0: torch.export.Dim("n"), 1: torch.export.Dim("levels")},)
    program = torch.export.export(Function(function), (torch.rand(3, 6),), dynamic_shapes=free)
    torch.export.save(program, f"{function.__name__}.pt2")
    calls = [
        {"x": plain(x), "outputs": {f"output_{at}": plain(y) for at, y in enumerate(function(x))}}
        for x in (torch.rand(2, levels) * 9 for levels in (2, 7))
    ]
    Path(f"{function.__name__}.json").write_text(json.dumps(calls))
