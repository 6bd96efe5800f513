"""`flax_pair.py FOLDER` writes networks twice, from Flax and from PyTorch, with the same weights."""

import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
import torch
from flax import linen
from torch import nn

WIDTH, HEADS, LEVELS = 64, 4, 58
Weights = dict[str, Any]


def array(weight: torch.Tensor) -> np.ndarray:
    return weight.detach().numpy()


def weights_of(layer: nn.Module) -> Weights:
    """In Flax's names and order of axes."""
    if isinstance(layer, nn.LayerNorm | nn.GroupNorm):
        return {"scale": array(layer.weight), "bias": array(layer.bias)}
    return {"kernel": np.moveaxis(array(layer.weight), (1, 0), (-2, -1)), "bias": array(layer.bias)}


def apply(module: linen.Module, weights: Weights, x: jax.Array) -> jax.Array:
    return module.apply({"params": weights}, x)


def attend(layer: nn.MultiheadAttention, x: jax.Array) -> jax.Array:
    parts = zip(("query", "key", "value"), layer.in_proj_weight.chunk(3), layer.in_proj_bias.chunk(3), strict=True)
    weights = {
        name: {"kernel": array(kernel.T).reshape(WIDTH, HEADS, -1), "bias": array(bias).reshape(HEADS, -1)}
        for name, kernel, bias in parts
    }
    weights["out"] = weights_of(layer.out_proj)
    weights["out"]["kernel"] = weights["out"]["kernel"].reshape(HEADS, -1, WIDTH)
    return apply(linen.MultiHeadDotProductAttention(HEADS), weights, x)


def recur(layer: nn.LSTM | nn.GRU, x: jax.Array) -> jax.Array:
    is_lstm = isinstance(layer, nn.LSTM)
    gates = "ifgo" if is_lstm else "rzn"
    weights: Weights = {}
    for gate, *parts in zip(gates, *(own.chunk(len(gates)) for own in layer.all_weights[0]), strict=True):
        weights |= {f"i{gate}": {"kernel": array(parts[0].T)}, f"h{gate}": {"kernel": array(parts[1].T)}}
        # Flax has one bias for a gate where two would only be added up.
        if gate == "n":
            weights["in"]["bias"], weights["hn"]["bias"] = map(array, parts[2:])
        else:
            weights[("h" if is_lstm else "i") + gate]["bias"] = array(parts[2] + parts[3])
    cell = (linen.OptimizedLSTMCell if is_lstm else linen.GRUCell)(layer.hidden_size)
    return apply(linen.RNN(cell), {"cell": weights}, x)


def in_flax(layer: nn.Module, x: jax.Array) -> jax.Array:
    """What Flax's own layers make of `x`. Images have their channels last."""
    match layer:
        case nn.Sequential():
            for own in layer:
                x = in_flax(own, x)
            return x
        case nn.TransformerEncoderLayer():
            x = x + attend(layer.self_attn, in_flax(layer.norm1, x))
            return x + in_flax(nn.Sequential(layer.norm2, layer.linear1, layer.activation, layer.linear2), x)
        case Recurrent():
            return recur(layer.cells, x)
        case ChannelsFirst():
            return in_flax(layer.inner, x)
        case nn.GELU():
            return linen.gelu(x, approximate=layer.approximate == "tanh")
        case nn.ReLU():
            return linen.relu(x)
        case nn.MaxPool2d():
            return linen.max_pool(x, (2, 2), (2, 2))
    twins: dict[type, Callable[[], linen.Module]] = {
        nn.Linear: lambda: linen.Dense(layer.out_features),
        nn.Conv2d: lambda: linen.Conv(layer.out_channels, layer.kernel_size),
        nn.LayerNorm: lambda: linen.LayerNorm(layer.eps),
        nn.GroupNorm: lambda: linen.GroupNorm(layer.num_groups, epsilon=layer.eps),
    }
    return apply(twins[type(layer)](), weights_of(layer), x)


class Recurrent(nn.Module):
    def __init__(self, kind: type[nn.RNNBase]) -> None:
        super().__init__()
        self.cells = kind(8, WIDTH, batch_first=True)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.cells(x)[0]


class ChannelsFirst(nn.Module):
    def __init__(self, *layers: nn.Module) -> None:
        super().__init__()
        self.inner = nn.Sequential(*layers)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.inner(x.movedim(3, 1)).movedim(1, 3)


def networks() -> dict[str, tuple[list[nn.Module], list[int]]]:
    """The layers of each, and the shape of a row."""

    def dense(width: int) -> list[nn.Module]:
        return [nn.Linear(width, 128), nn.LayerNorm(128), nn.GELU("tanh")]

    def convolution(before: int, after: int) -> nn.Module:
        return nn.Conv2d(before, after, 3, padding=1)

    block = nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, 0, nn.GELU(), batch_first=True, norm_first=True)
    images = [convolution(4, 32), nn.GroupNorm(4, 32), nn.ReLU(), nn.MaxPool2d(2), convolution(32, 32), nn.ReLU()]
    return {
        "flax-dense": ([*dense(40), *dense(128), *dense(128), nn.Linear(128, 40)], [40]),
        "flax-transformer": ([nn.Linear(8, WIDTH), block, nn.Linear(WIDTH, 4)], [LEVELS, 8]),
        "flax-lstm": ([Recurrent(nn.LSTM), nn.Linear(WIDTH, 4)], [LEVELS, 8]),
        "flax-gru": ([Recurrent(nn.GRU), nn.Linear(WIDTH, 4)], [LEVELS, 8]),
        "flax-images": ([ChannelsFirst(*images, convolution(32, 4))], [32, 32, 4]),
    }


def write(folder: Path, network: nn.Module, row: list[int]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    with torch.no_grad():
        for weight in network.parameters():
            weight += torch.randn_like(weight) / 20  # so that no scale is 1, and no bias 0
    example = torch.randn(2, *row)
    program = torch.export.export(network, (example,), dynamic_shapes=[{0: torch.export.Dim("n")}])
    torch.export.save(program, folder / "model.pt2")
    twin = jax.jit(lambda input: in_flax(network, input))
    expected = array(network(example))
    np.testing.assert_allclose(twin(array(example)), expected, atol=1e-4)
    rows = jax.ShapeDtypeStruct((*jax.export.symbolic_shape("n"), *row), np.float32)
    (folder / "model.jax").write_bytes(jax.export.export(twin)(rows).serialize())
    signature = {
        "inputs": [{"name": "input", "dtype": "float32", "shape": [None, *row]}],
        "outputs": [{"name": "output", "dtype": "float32", "shape": [None, *expected.shape[1:]]}],
    }
    (folder / "signature.json").write_text(json.dumps(signature))


if __name__ == "__main__":
    torch.manual_seed(0)
    for name, (layers, row) in networks().items():
        write(Path(sys.argv[1], name), nn.Sequential(*layers).eval(), row)
