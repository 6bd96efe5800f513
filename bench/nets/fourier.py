"""Fourier neural operators, and a filter on all modes, as PyTorch users write them. Usage: fourier.py FOLDER"""

import json
import sys
from pathlib import Path

import torch
from torch import nn


class Spectral(nn.Module):
    """Mixes the channels of the lowest modes along one or two axes, and drops the other modes."""

    def __init__(self, width: int, modes: list[int]) -> None:
        super().__init__()
        self.modes = modes
        self.weights = nn.Parameter(torch.randn(len(modes), width, width, *modes, 2) / width)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        axes = [-2, -1][-len(self.modes) :]
        spectrum, weights = torch.fft.rfftn(x, dim=axes), torch.view_as_complex(self.weights)
        mixed, first, last = torch.zeros_like(spectrum), self.modes[0], self.modes[-1]
        if len(self.modes) == 1:
            mixed[..., :last] = torch.einsum("bik,iok->bok", spectrum[..., :last], weights[0])
        else:
            mixed[..., :first, :last] = torch.einsum("bijk,iojk->bojk", spectrum[..., :first, :last], weights[0])
            mixed[..., -first:, :last] = torch.einsum("bijk,iojk->bojk", spectrum[..., -first:, :last], weights[1])
        return torch.fft.irfftn(mixed, x.shape[2:], axes)


class Operator(nn.Module):
    def __init__(self, channels: int, width: int, modes: list[int]) -> None:
        super().__init__()
        pointwise = nn.Conv1d if len(modes) == 1 else nn.Conv2d
        self.lift = pointwise(channels, width, 1)
        self.spectral = nn.ModuleList(Spectral(width, modes) for _ in range(4))
        self.local = nn.ModuleList(pointwise(width, width, 1) for _ in range(4))
        self.project = pointwise(width, channels, 1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.lift(x)
        for spectral, local in zip(self.spectral, self.local):
            x = nn.functional.gelu(spectral(x) + local(x))
        return self.project(x)


class Filter(nn.Module):
    """Multiplies every mode of every channel by a weight of its own."""

    def __init__(self, channels: int, height: int, width: int) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.randn(channels, height, width // 2 + 1, 2))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return torch.fft.irfft2(torch.fft.rfft2(x) * torch.view_as_complex(self.weights), x.shape[2:])


torch.manual_seed(0)
NETS = {
    "fourier_line": (Operator(2, 32, [16]), [2, 6000]),
    "fourier_plane": (Operator(3, 32, [12, 12]), [3, 144, 192]),
    "fourier_filter": (Filter(16, 180, 360), [16, 180, 360]),
}
for name, (net, row) in NETS.items():
    folder, x = Path(sys.argv[1], name), torch.randn(2, *row)
    folder.mkdir(parents=True, exist_ok=True)
    exported = torch.export.export(net.eval(), (x,), dynamic_shapes=({0: torch.export.Dim("batch")},))
    torch.export.save(exported, folder / "model.pt2")
    torch.jit.trace(net, x).save(folder / "model.pt")
    inputs, outputs = ([{"name": own, "dtype": "float32", "shape": [None, *row]}] for own in ("x", "output_0"))
    (folder / "signature.json").write_text(json.dumps({"inputs": inputs, "outputs": outputs}))
