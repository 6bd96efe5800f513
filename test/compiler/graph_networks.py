"""Saves networks on graphs into the current folder, each with eager PyTorch's results for graphs of other sizes."""

import json
from pathlib import Path

import torch
from torch.fx.experimental.proxy_tensor import make_fx

CHANNELS = 8
torch.manual_seed(0)
torch.set_default_dtype(torch.float64)
CROSS = torch.linalg.cross(torch.eye(3)[:, None], torch.eye(3)[None])
EMBED, MIX, RADIAL = torch.randn(3, 3 * CHANNELS), torch.randn(CHANNELS, CHANNELS), torch.randn(1, 2 * CHANNELS)


def energy(positions, edges):
    """Tensor products of `[edges, channels, components]`, flattened between them as e3nn has them."""
    bonds = positions[edges[1]] - positions[edges[0]]
    weights = torch.sin(bonds.square().sum(1, keepdim=True) @ RADIAL)
    vectors = torch.tanh(positions @ EMBED)[edges[0]].reshape(-1, CHANNELS, 3)
    turned = torch.einsum("zuij,ijk->zuk", vectors[..., None] * bonds[:, None, None], CROSS)
    along = torch.einsum("zui,zi->zu", vectors, bonds)
    messages = torch.cat([along * weights[:, :CHANNELS], (turned * weights[:, CHANNELS:, None]).flatten(1)], 1)
    totals = messages.new_zeros(positions.shape[0], 4 * CHANNELS)
    totals = totals.scatter_add(0, edges[1][:, None].expand_as(messages), messages)
    gated = torch.empty_like(totals)
    gated[:, :CHANNELS] = torch.sigmoid(totals[:, :CHANNELS])  # the gradient of these writes has as_strided
    gated[:, CHANNELS:] = torch.einsum("zui,uw->zwi", totals[:, CHANNELS:].reshape(-1, CHANNELS, 3), MIX).flatten(1)
    return (gated[:, :CHANNELS] * gated[:, CHANNELS:].reshape(-1, CHANNELS, 3).square().sum(2)).sum()


def forces(positions, edges):
    return -torch.autograd.grad(energy(positions.requires_grad_(), edges), positions)[0]


def strided(positions, edges):
    x, count = (positions * 2).T, positions.shape[0]
    x.as_strided((count,), (3,), 2).neg_()
    return x.as_strided((2, 4, count - 1), (1, 0, 3), 4)


class Function(torch.nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, positions, edges):
        return self.function(positions, edges)


def graph(nodes, edges):
    return torch.randn(nodes, 3), torch.randint(nodes, (2, edges))


def plain(tensor):
    dtype = str(tensor.dtype).removeprefix("torch.")
    return {"dtype": dtype, "shape": list(tensor.shape), "values": [str(value) for value in tensor.ravel().tolist()]}


def save(function, recorded=None):
    free = ({0: torch.export.Dim.DYNAMIC}, {1: torch.export.Dim.AUTO})
    program = torch.export.export(Function(recorded or function), graph(11, 23), dynamic_shapes=free)
    torch.export.save(program, f"{function.__name__}.pt2")
    graphs = [graph(5, 7), graph(40, 150), graph(30, 20)]
    graphs[2][0][graphs[2][1][0, 0], 1] = torch.nan
    calls = [
        {"inputs": {"positions": plain(x), "edges": plain(edges)}, "outputs": {"output_0": plain(function(x, edges))}}
        for x, edges in graphs
    ]
    Path(f"{function.__name__}.json").write_text(json.dumps(calls))


save(forces, make_fx(forces, tracing_mode="symbolic", _allow_non_fake_inputs=True)(*graph(11, 23)))
save(energy)
save(strided)
