"""Writes the benchmark's seeded networks of other shapes: `make_families.py FOLDER`.

FOLDER/NAME gets model.onnx, signature.json and, for those that race LibTorch, model.pt. The output is `y`.
"""

import json
import sys
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

LEVELS = 60


def chain(layer: Callable[[int, int], nn.Module], widths: list[int], activation: type[nn.Module]) -> nn.Sequential:
    steps = [step for before, after in pairwise(widths) for step in (layer(before, after), activation())]
    return nn.Sequential(*steps[:-1])


class Residual(nn.Sequential):
    def forward(self, x: Tensor) -> Tensor:
        return x + super().forward(x)


class Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.split, self.mix, self.merge = (heads, width // heads), nn.Linear(width, 3 * width), nn.Linear(width, width)

    def forward(self, x: Tensor) -> Tensor:
        parts = [part.reshape(-1, LEVELS, *self.split).transpose(1, 2) for part in self.mix(x).chunk(3, -1)]
        return self.merge(functional.scaled_dot_product_attention(*parts).transpose(1, 2).flatten(2))


def transformer(width: int = 64, hidden: int = 136) -> nn.Module:
    def layer() -> nn.Module:
        feed = chain(nn.Linear, [width, hidden, width], nn.GELU)
        return nn.Sequential(Residual(nn.LayerNorm(width), Attention(width, 4)), Residual(nn.LayerNorm(width), feed))

    return nn.Sequential(nn.Linear(9, width), layer(), layer(), nn.Linear(width, 5))


def depthwise(width: int = 40) -> nn.Module:
    def block() -> nn.Module:
        spatial = nn.Conv2d(width, width, 5, padding=2, groups=width)
        return nn.Sequential(spatial, nn.ReLU(), nn.Conv2d(width, width, 1), nn.ReLU())

    return nn.Sequential(nn.Conv2d(6, width, 1), block(), block(), block(), nn.Conv2d(width, 3, 1))


def residual(width: int = 136) -> nn.Module:
    blocks = [Residual(nn.LayerNorm(width), chain(nn.Linear, [width] * 3, nn.SiLU)) for _ in range(3)]
    return nn.Sequential(nn.Linear(45, width), *blocks, nn.Linear(width, 37))


class UNet(nn.Module):
    def __init__(self, convolution: type[nn.Module], pool: nn.Module, widths: list[int], finish: Callable) -> None:
        super().__init__()

        def block(before: int, after: int) -> nn.Module:
            first, second = convolution(before, after, 3, padding=1), convolution(after, after, 3, padding=1)
            return nn.Sequential(first, finish(after), second, finish(after))

        self.down = nn.ModuleList(block(*pair) for pair in pairwise(widths))
        self.up = nn.ModuleList(block(fine + coarse, fine) for coarse, fine in pairwise(widths[:0:-1]))
        self.pool, self.head = pool, convolution(widths[1], 2, 1)

    def forward(self, x: Tensor) -> Tensor:
        skips = [self.down[0](x)]
        for block in self.down[1:]:
            skips.append(block(self.pool(skips[-1])))
        x = skips.pop()
        for block in self.up:
            x = block(torch.cat([skips.pop(), functional.interpolate(x, scale_factor=2)], 1))
        return self.head(x)


def unet_2d() -> nn.Module:
    return UNet(nn.Conv2d, nn.MaxPool2d(2), [4, 16, 40, 64], lambda n: nn.Sequential(nn.GroupNorm(4, n), nn.SiLU()))


class Recurrent(nn.Module):
    def __init__(self, kind: type[nn.Module], width: int) -> None:
        super().__init__()
        self.cell, self.head = kind(9, width, batch_first=True, bidirectional=True), nn.Linear(2 * width, 4)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.cell(x)[0])


class Sweeps(nn.Module):
    """A column's physics as one sweep up the levels and one down, each started from the boundary's values."""

    def __init__(self, width: int = 128) -> None:
        super().__init__()
        self.embed, self.head = nn.Linear(15, width), nn.Linear(width, 6)
        self.starts = nn.ModuleList(nn.Linear(15, width) for _ in range(4))
        self.up, self.down = (nn.LSTM(width, width, batch_first=True) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        states = [start(x[:, level]).tanh()[None] for start, level in zip(self.starts, [-1, -1, 0, 0])]
        rising = self.up(self.embed(x).tanh().flip(1), (states[0], states[1]))[0]
        return self.head(self.down(rising.flip(1), (states[2], states[3]))[0])


class Mesh(nn.Module):
    """Two rounds of messages along the edges, summed at each node."""

    def __init__(self, width: int = 24) -> None:
        super().__init__()
        self.embed, self.head = nn.Linear(7, width), nn.Linear(width, 3)
        self.edges, self.nodes = (
            nn.ModuleList(chain(nn.Linear, [2 * width, width, width], nn.ReLU) for _ in range(2)) for _ in range(2)
        )

    def forward(self, x: Tensor, senders: Tensor, receivers: Tensor) -> Tensor:
        x = self.embed(x)
        for edge, node in zip(self.edges, self.nodes):
            messages = edge(torch.cat([x[senders], x[receivers]], 1))
            sums = torch.zeros_like(x).scatter_add(0, receivers[:, None].expand_as(messages), messages)
            x = x + node(torch.cat([x, sums], 1))
        return self.head(x)


# How to make each, and the shape of one row of `x`.
FAMILIES: dict[str, tuple[Callable[[], nn.Module], list[int]]] = {
    "transformer": (transformer, [LEVELS, 9]),
    "depthwise": (depthwise, [6, 48, 72]),
    "residual": (residual, [45]),
    "gelu": (lambda: chain(nn.Linear, [12, 48, 52, 48, 6], nn.GELU), [12]),
    "unet-2d": (unet_2d, [4, 48, 64]),
    "unet-2d-large": (unet_2d, [4, 192, 256]),
    "unet-1d": (lambda: UNet(nn.Conv1d, nn.MaxPool1d(2), [7, 20, 40, 80], lambda _: nn.ReLU()), [7, LEVELS]),
    "wide-dense": (lambda: chain(nn.Linear, [124, 512, 600, 512, 128], nn.ReLU), [124]),
    "cnn-3d": (lambda: chain(lambda a, b: nn.Conv3d(a, b, 3, padding=1), [3, 16, 24, 3], nn.ReLU), [3, 16, 20, 24]),
    "lstm-36": (lambda: Recurrent(nn.LSTM, 36), [LEVELS, 9]),
    "lstm-72": (lambda: Recurrent(nn.LSTM, 72), [LEVELS, 9]),
    "lstm-128": (lambda: Recurrent(nn.LSTM, 128), [LEVELS, 9]),
    "gru-32": (lambda: Recurrent(nn.GRU, 32), [LEVELS, 9]),
    "gru-100": (lambda: Recurrent(nn.GRU, 100), [LEVELS, 9]),
    "sweeps": (Sweeps, [LEVELS, 15]),
    "mesh": (Mesh, [7]),
}
RACE_LIBTORCH = ("sweeps", "lstm-36")


def spec(name: str, dtype: str, shape: list) -> dict:
    return {"name": name, "dtype": dtype, "shape": shape}


def work_of(model: nn.Module, arguments: tuple[Tensor, ...]) -> dict:
    """The counter sees only plain products, so fused kernels are turned off."""
    with (
        torch.backends.mkldnn.flags(enabled=False),
        sdpa_kernel(SDPBackend.MATH),
        FlopCounterMode(display=False) as counter,
    ):
        model(*arguments)
    weights = sum(weight.nbytes for weight in model.parameters())
    return {"operations": counter.get_total_flops() / len(arguments[0]), "weightBytes": weights}


def write_network(name: str, folder: Path) -> dict:
    make, row = FAMILIES[name]
    torch.manual_seed(0)
    model, examples = make().eval(), {"x": torch.randn(2, *row)}
    for norm in model.modules():
        # An exporter drops a scale of 1 and an offset of 0, which a trained network does not have.
        if isinstance(norm, nn.LayerNorm | nn.GroupNorm):
            nn.init.normal_(norm.weight, 1, 0.1)
            nn.init.normal_(norm.bias, 0, 0.1)
    lists = ["senders", "receivers"] if name == "mesh" else []
    examples |= {key: torch.tensor([0, 1, 1]) for key in lists}
    arguments = tuple(examples.values())
    free = {"x": {0: "n"}, "y": {0: "n"}} | {key: {0: "edges"} for key in lists}
    names = {"input_names": list(examples), "output_names": ["y"]}
    torch.onnx.export(model, arguments, folder / "model.onnx", **names, dynamic_axes=free, dynamo=False)
    if name in RACE_LIBTORCH:
        torch.jit.trace(model, arguments).save(folder / "model.pt")
    return {
        "inputs": [spec("x", "float32", [None, *row]), *(spec(key, "int64", [None]) for key in lists)],
        "outputs": [spec("y", "float32", [None, *model(*arguments).shape[1:]])],
        "work": work_of(model, arguments),
    }


def write_forest(folder: Path) -> dict:
    import numpy as np
    from skl2onnx import to_onnx
    from skl2onnx.common.data_types import FloatTensorType
    from sklearn.ensemble import RandomForestRegressor

    x = np.random.default_rng(0).normal(size=(4000, 12)).astype("float32")
    forest = RandomForestRegressor(100, max_depth=10, max_features=4, random_state=0).fit(x, np.sin(x).sum(1))
    types = {"initial_types": [("x", FloatTensorType([None, 12]))], "final_types": [("y", FloatTensorType([None, 1]))]}
    (folder / "model.onnx").write_bytes(to_onnx(forest, **types, target_opset=17).SerializeToString())
    return {"inputs": [spec("x", "float32", [None, 12])], "outputs": [spec("y", "float32", [None, 1])]}


if __name__ == "__main__":
    for wanted in [*FAMILIES, "forest"]:
        target = Path(sys.argv[1]) / wanted
        target.mkdir(parents=True)
        signature = write_forest(target) if wanted == "forest" else write_network(wanted, target)
        (target / "signature.json").write_text(json.dumps(signature))
