"""Small networks of the families that scientists use."""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import nn
from torch.fx.experimental.proxy_tensor import make_fx
from zoo import case, real, whole


def dense(*widths: int) -> nn.Module:
    layers = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), nn.SiLU())]
    return nn.Sequential(*layers[:-1], nn.Dropout(0.3))


def trained_norm(channels: int) -> nn.Module:
    norm = nn.BatchNorm2d(channels)
    norm(torch.randn(2, channels, 3, 3) * 2 + 1)
    return norm


@case(
    lambda: {
        "down": nn.Sequential(nn.Conv2d(2, 4, 3, padding=1, padding_mode="reflect"), trained_norm(4), nn.ReLU(True)),
        "middle": nn.Sequential(nn.MaxPool2d(2), nn.Conv2d(4, 4, 3, padding=1), nn.GroupNorm(2, 4), nn.Dropout2d()),
        "up": nn.ConvTranspose2d(4, 2, 2, 2),
        "head": nn.Conv2d(6, 1, 1),
    },
    x=real("batch", 2, "even", "m"),
    independent_rows=True,
)
def u_net(self, x):
    fine = self.down(x)
    return {"y": self.head(torch.cat([fine, self.up(self.middle(fine))], 1))}


@case(
    lambda: {
        "lstm": nn.LSTM(3, 5, 2, batch_first=True, bidirectional=True, proj_size=2),
        "gru": nn.GRU(4, 3, 2, bias=False, batch_first=True),
        "plain": nn.RNN(3, 2, nonlinearity="relu", bidirectional=True),
        "lstm_cell": nn.LSTMCell(3, 3),
        "gru_cell": nn.GRUCell(3, 3),
    },
    x=real("batch", 5, 3),
    start=real("batch", 2, 3),
    independent_rows=True,
    decomposed=False,
)
def recurrent_layers(self, x, start):
    both, (_, memory) = self.lstm(x)
    y, last = self.gru(both, start.transpose(0, 1))
    state, _ = self.lstm_cell(x[:, 0], (last[0], last[1]))
    plain = self.plain(y.transpose(0, 1))[0].transpose(0, 1)
    return {"y": plain, "memory": memory.transpose(0, 1), "state": self.gru_cell(x[:, 1], state)}


@case(
    lambda: {"lstm": nn.LSTM(2, 3, batch_first=True), "gru": nn.GRU(3, 2, batch_first=True)},
    x=real("batch", 3, 2),
    independent_rows=True,
)
def short_recurrence(self, x):
    return {"y": self.gru(self.lstm(x)[0])[0]}


@case(
    lambda: {
        "words": nn.Embedding(7, 8, padding_idx=0),
        "encoder": nn.TransformerEncoderLayer(8, 2, 12, activation="gelu", batch_first=True, norm_first=True),
        "cross": nn.MultiheadAttention(8, 4, kdim=3, vdim=3, batch_first=True),
    },
    tokens=whole(7, "batch", "n"),
    context=real("batch", "m", 3),
    independent_rows=True,
)
def transformer(self, tokens, context):
    n = tokens.shape[1]
    is_padding = (tokens == 0) & (torch.arange(n) > 0)
    encoded = self.encoder(self.words(tokens), torch.ones(n, n, dtype=torch.bool).triu(1), is_padding)
    y, shares = self.cross(encoded, context, context)
    return {"y": y, "shares": shares}


@case(
    lambda: {"lift": nn.Conv2d(1, 3, 1), "modes": nn.Parameter(torch.randn(2, 3, 3, 2, 2, dtype=torch.complex64))},
    x=real("batch", 1, "n", "even"),
    independent_rows=True,
)
def neural_operator(self, x):
    x = self.lift(x)
    spectrum = torch.fft.rfft2(x)
    mixed = torch.zeros(x.shape[0], 3, x.shape[2], x.shape[3] // 2 + 1, dtype=torch.cfloat)
    mixed[:, :, :2, :2] = torch.einsum("bixy,ioxy->boxy", spectrum[:, :, :2, :2], self.modes[0])
    mixed[:, :, -2:, :2] = torch.einsum("bixy,ioxy->boxy", spectrum[:, :, -2:, :2], self.modes[1])
    return {"y": F.gelu(torch.fft.irfft2(mixed, s=x.shape[-2:]) + x)}


@case(
    lambda: {"score": nn.Linear(6, 1), "message": dense(6, 4, 3)},
    nodes=real("n", 3),
    edges=whole("n", 2, "edges"),
)
def graph_attention(self, nodes, edges):
    source, target = edges
    pairs = torch.cat([nodes[source], nodes.index_select(0, target)], -1)
    scores = F.leaky_relu(self.score(pairs), 0.2)
    empty = scores.new_zeros(nodes.shape[0], 1)
    largest = empty.scatter_reduce(0, target[:, None], scores.detach(), "amax", include_self=False)
    weights = (scores - largest[target]).exp()
    messages = self.message(pairs) * weights / empty.index_add(0, target, weights)[target]
    return {"y": torch.zeros_like(nodes).scatter_add_(0, target[:, None].expand_as(messages), messages)}


@case(
    lambda: {"species": nn.Embedding(3, 4), "filter": dense(5, 4, 4), "readout": dense(4, 4, 1)},
    positions=real("n", 3),
    kinds=whole(3, "n"),
    edges=whole("n", 2, "edges"),
    decomposed=False,
)
def interatomic_potential(self, positions, kinds, edges):
    lengths = (positions[edges[0]] - positions[edges[1]] + 0.1).norm(dim=-1, keepdim=True)
    basis = torch.sin(lengths * torch.arange(1, 6)) / lengths
    messages = self.filter(basis) * self.species(kinds)[edges[1]]
    is_near = lengths[:, 0] < 2
    features = self.species(kinds).index_add(0, edges[0][is_near], messages[is_near])
    return {"energy": self.readout(features).sum()}


def traced_forces() -> dict[str, nn.Module]:
    """A gradient is exported by tracing it first, which leaves autograd's own operators in the graph."""
    energy = nn.Sequential(
        *(nn.Conv1d(2, 4, 2), nn.GroupNorm(2, 4), nn.Tanh(), nn.Linear(3, 5), nn.LayerNorm(5), nn.SiLU(), nn.ELU()),
        *(nn.GELU(), nn.Softmax(1), nn.Sigmoid(), nn.ReLU(), nn.Softplus(), nn.LogSoftmax(2)),
    ).requires_grad_(False)
    forces = torch.func.grad(lambda x: (energy(x[:, 1:])[:, 0] ** 2).sum())
    return {"forces": make_fx(forces)(torch.randn(2, 3, 4))}


@case(traced_forces, x=real(2, 3, 4), derivatives=False)
def gradient_inside(self, x):
    return {"forces": self.forces(x)}
