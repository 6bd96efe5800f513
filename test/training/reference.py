"""PyTorch's own training steps.

`reference.py` exports NAME.pt2 for each net, and prints its data and what each optimiser makes of it.
`reference.py NAME FILE.npz` loads tuned weights as the manual says, and prints the net's outputs.
"""

import copy
import json
import sys

import numpy
import torch
from torch import nn

STEPS, ROWS = 6, 9
OPTIMIZERS = {
    "sgd": (torch.optim.SGD, {"momentum": 0.9, "weight_decay": 0.01}),
    "adam": (torch.optim.Adam, {"betas": (0.8, 0.99), "eps": 1e-6, "weight_decay": 0.01}),
    "adamw": (torch.optim.AdamW, {}),
}


class Dense(nn.Module):
    """Has buffers, dropout, a weight that is used twice, and outputs of different sizes."""

    def __init__(self) -> None:
        super().__init__()
        self.trunk = nn.Sequential(nn.Linear(5, 12), nn.BatchNorm1d(12), nn.Tanh(), nn.Dropout(0.5))
        self.again, self.head = nn.Linear(12, 12), nn.Linear(12, 3)
        self.trunk[1].running_mean.normal_()

    def forward(self, x):
        hidden = self.again(torch.relu(self.again(self.trunk(x))))
        return self.head(hidden), hidden.mean(1)


class Convolutional(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        first = [nn.Conv2d(2, 4, 3, padding=1), nn.GroupNorm(2, 4), nn.SiLU(), nn.MaxPool2d(2)]
        self.layers = nn.Sequential(*first, nn.Conv2d(4, 2, 2, stride=2, groups=2))

    def forward(self, x):
        return (self.layers(x),)


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = nn.LSTM(3, 4, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(8, 2, batch_first=True)

    def forward(self, x):
        return (self.gru(self.lstm(x)[0])[0],)


NETS = {
    "dense": (Dense, (5,), torch.float32),
    "convolutional": (Convolutional, (2, 8, 4), torch.float64),
    "recurrent": (Recurrent, (5, 3), torch.float64),
}


def make(name: str) -> tuple[nn.Module, torch.Tensor]:
    kind, shape, dtype = NETS[name]
    torch.manual_seed(16)
    return kind().to(dtype).eval(), torch.randn(ROWS, *shape, dtype=dtype)


def plain(tensor: torch.Tensor) -> dict:
    return {"shape": tensor.shape, "values": tensor.flatten().tolist()}


def train(net: nn.Module, x: torch.Tensor, targets: list[torch.Tensor], name: str) -> dict:
    """The rate is halved midway."""
    kind, options = OPTIMIZERS[name]
    optimizer, losses = kind(net.parameters(), lr=0.02, **options), []
    for step in range(STEPS):
        optimizer.param_groups[0]["lr"] = 0.02 if step < STEPS // 2 else 0.01
        optimizer.zero_grad()
        loss = sum(map(nn.functional.mse_loss, net(x), targets))
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    weights = {key: plain(value) for key, value in net.state_dict().items() if value.is_floating_point()}
    return {"losses": losses, "weights": weights, "outputs": [plain(y) for y in net(x)]}


def train_weighted(net: nn.Module, x: torch.Tensor, targets: list[torch.Tensor], second: float) -> list[float]:
    """The losses of the dense net, with weights for its outputs and a gradient that is clipped."""
    optimizer, losses = torch.optim.SGD(net.parameters(), lr=0.1), []
    for _ in range(STEPS):
        optimizer.zero_grad()
        weights = torch.tensor([100.0, 0.0, 0.5]), second
        loss = sum((w * (y - target) ** 2).mean() for w, y, target in zip(weights, net(x), targets, strict=True))
        loss.backward()
        nn.utils.clip_grad_norm_(net.parameters(), 1.5)
        optimizer.step()
        losses.append(loss.item())
    return losses


def describe(name: str) -> dict:
    net, x = make(name)
    torch.export.save(torch.export.export(net, (x,), dynamic_shapes=({0: torch.export.Dim.AUTO},)), f"{name}.pt2")
    targets = [torch.randn_like(y) for y in net(x)]
    runs = {optimizer: train(copy.deepcopy(net), x, targets, optimizer) for optimizer in OPTIMIZERS}
    if name == "dense":
        runs["weighted"] = [train_weighted(copy.deepcopy(net), x, targets, second) for second in (30.0, 0.0)]
    return {"x": plain(x), "targets": [plain(target) for target in targets], "runs": runs}


if len(sys.argv) > 1:
    model, given = make(sys.argv[1])
    places = model.state_dict() | dict(model.named_buffers())
    for key, array in numpy.load(sys.argv[2]).items():
        places[key].copy_(torch.from_numpy(array))
    print(json.dumps([plain(y) for y in model(given)]))
else:
    print(json.dumps({name: describe(name) for name in NETS}))
