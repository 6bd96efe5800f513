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


def newton(root, x):
    return (root + x / root) / 2


def is_far(root, x):
    return (root * root - x).abs() > 1e-4 * x


def converging(x):
    def bounded(most):
        return while_loop(
            lambda i, y: (i < most) & is_far(y, x).any(), lambda i, y: (i + 1, newton(y, x)), (ZERO, x + 9)
        )

    return *while_loop(lambda y: is_far(y, x).any(), lambda y: (newton(y, x),), (x + 9,)), *bounded(2), *bounded(50)


def row_by_row(x):
    """As vmap would write it."""

    def is_going(count, y):
        return is_far(y, x).any(1) & (count < 30)

    def body(count, y):
        going = is_going(count, y)
        return torch.where(going, count + 1, count), torch.where(going[:, None], newton(y, x), y)

    return while_loop(
        lambda *state: is_going(*state).any(), body, (torch.zeros_like(x[:, 0], dtype=torch.int64), x + 9)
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
for function in [counted, converging, row_by_row]:
    free = ({0: torch.export.Dim("n"), 1: torch.export.Dim("levels")},)
    program = torch.export.export(Function(function), (torch.rand(3, 6),), dynamic_shapes=free)
    torch.export.save(program, f"{function.__name__}.pt2")
    calls = [
        {"x": plain(x), "outputs": {f"output_{at}": plain(y) for at, y in enumerate(function(x))}}
        for x in (torch.rand(2, levels) * 9 for levels in (2, 7))
    ]
    Path(f"{function.__name__}.json").write_text(json.dumps(calls))
