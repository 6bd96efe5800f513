"""Programs whose arguments, results, conditions or refusals are tested, and not their arithmetic."""

from pathlib import Path

import torch
from torch import nn
from torch.export import Dim


class Nested(nn.Module):
    def forward(self, x, parts, state, factor, unused=None, *, extra):
        return x * factor, {"sum": parts[0] + parts[1], "pair": [state["t"], state["q"] + extra]}, None, x.shape[0]


class Stored(nn.Module):
    """Its tensors are tied, strided, overlapping, frozen, not persistent, or no parameters at all."""

    def __init__(self) -> None:
        super().__init__()
        block = torch.arange(12.0).reshape(3, 4)
        self.first, self.second = nn.Linear(2, 2), nn.Linear(2, 2, bias=False)
        self.first.weight = self.second.weight = nn.Parameter(torch.tensor([[1.0, 2], [3, 4]]).T)
        self.first.bias = nn.Parameter(torch.tensor([0.5, -0.5]))
        self.register_buffer("block", block)
        self.register_buffer("corner", block[1:, 2], persistent=False)
        self.offset = torch.tensor([100.0, 200])

    def forward(self, x):
        return self.second(self.first(x)) + self.corner + self.offset + self.block[0, 1]


class Spectral(nn.Module):
    def forward(self, x):
        return torch.linalg.matrix_exp(x[:, :, None] * x[:, None])[:, 0] + torch.special.airy_ai(x)


class Lacking(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.spectral = Spectral()

    def forward(self, x):
        return {"hard": self.spectral(x), "easy": x + 1}


class Of(nn.Module):
    def __init__(self, function) -> None:
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def partly_frozen(x):
    with torch.no_grad():
        scale = x * 3
    return x * scale


def draws(x):
    return {
        "rand": torch.rand_like(x),
        "randn": torch.randn(x.shape),
        "normal": torch.normal(x + 3, 2.0),
        "uniform": torch.empty_like(x).uniform_(-1, 3),
        "exponential": torch.empty_like(x).exponential_(2),
        "bernoulli": torch.bernoulli(x + 0.25),
        "randint": torch.randint(2, 6, x.shape),
        "dropout": nn.functional.dropout(x + 1, 0.2, training=True),
        "multinomial": torch.multinomial(x + torch.tensor([1.0, 3]), 1),
    }


def save_interfaces(folder: Path) -> None:
    x, batch = torch.zeros(4, 2), ({0: Dim.DYNAMIC},)

    def save(name: str, model: nn.Module, args: tuple = (x,), shapes: object = batch, **kwargs: object) -> None:
        program = torch.export.export(model.eval(), args, kwargs, dynamic_shapes=shapes)
        torch.export.save(program, folder / f"{name}.pt2")

    a, b, t, q, extra = (torch.zeros(2) for _ in range(5))
    save("nested", Nested(), (x, [a, b], {"t": t, "q": q}, 2.5, None), None, extra=extra)
    save("stored", Stored())
    save("lacking", Lacking())
    save("partly-frozen", Of(partly_frozen))
    save("wholly-frozen", Of(torch.no_grad()(lambda x: x * x * 3)))
    save("draws", Of(draws))
    save("lookup", Of(lambda x: torch.arange(3.0)[x]), (torch.zeros(4, dtype=torch.int64),))
    save("half", Of(lambda x: x.half().float()))
    save("complex", Of(torch.fft.fft))
    save("bounded", Of(lambda x: x + 1), shapes=({0: Dim("rows", max=5), 1: Dim("columns", max=3)},))
    save("derived", Of(lambda x: x[::2] + x[1::2]), shapes=({0: 2 * Dim("half")},))
    save("branching", Of(lambda x: x + 1 if x.shape[0] % 2 == 0 else x - 1))
