"""Trains the networks of 16-ensemble and 17-memory on winds of up to 2, and writes their plans and modules."""

from collections.abc import Callable

import tensorbridge as tb
import torch
from torch import nn


class Ensemble(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.members = nn.ModuleList(nn.Sequential(nn.Linear(1, 16), nn.Tanh(), nn.Linear(16, 1)) for _ in range(5))

    def forward(self, wind: torch.Tensor) -> dict[str, torch.Tensor]:
        each = torch.stack([member(wind) for member in self.members])
        return {"tendency": each.mean(0), "doubt": each.std(0)}


class Lagging(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cell, self.head = nn.GRUCell(1, 8), nn.Linear(8, 1)

    def forward(self, wind: torch.Tensor, memory: torch.Tensor) -> dict[str, torch.Tensor]:
        later = self.cell(wind, memory)
        return {"tendency": self.head(later), "later": later}


def drag(wind: torch.Tensor) -> torch.Tensor:
    return -0.1 * wind * wind.abs()


def winds() -> torch.Tensor:
    return 4 * torch.rand(128, 1) - 2


def ensemble_loss() -> torch.Tensor:
    wind = winds()
    return sum(nn.functional.mse_loss(member(wind), drag(wind)) for member in ensemble.members)


def lagging_loss() -> torch.Tensor:
    """This drag goes half of the way to its steady value in each step."""
    memory, tendency, loss = torch.zeros(128, 8), 0, 0
    for wind in [winds()] * 3 + [winds()] * 3:
        tendency = (tendency + drag(wind)) / 2
        found = lagging(wind, memory)
        memory, loss = found["later"], loss + nn.functional.mse_loss(found["tendency"], tendency)
    return loss


def train(model: nn.Module, loss: Callable[[], torch.Tensor], steps: int = 400) -> None:
    optimiser = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.1, total_steps=steps)
    for _ in range(steps):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()
        schedule.step()


torch.manual_seed(0)
ensemble, lagging = Ensemble(), Lagging()
train(ensemble, ensemble_loss)
train(lagging, lagging_loss)
tb.export(ensemble, {"wind": winds()}, "ensemble.tbm")
tb.generate("ensemble.tbm", name="ensemble", guards=True)
tb.export(lagging, {"wind": winds(), "memory": torch.zeros(128, 8)}, "lagging.tbm")
tb.generate("lagging.tbm", name="lagging")
