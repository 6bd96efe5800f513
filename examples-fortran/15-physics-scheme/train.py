"""Trains a network on what capture.f90 wrote, and writes the plan scheme.tbm and the module scheme_mod.f90."""

import numpy as np
import tensorbridge as tb
import torch
from torch import nn

LEVELS, LAYER_MASS = 8, 1e4 / 9.81

samples = torch.from_numpy(np.fromfile("samples.bin").reshape(-1, 4, LEVELS)).float()
T, q, heating, moistening = samples.unbind(1)


class Scheme(nn.Module):
    """It scales its own inputs and outputs, and its rain is just the water that it takes from the air."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean", samples[:, :2].mean(0))
        self.register_buffer("spread", samples[:, :2].std(0))
        self.register_buffer("scale", samples[:, 2:].std(0))
        self.layers = nn.Sequential(
            nn.Linear(2 * LEVELS, 48), nn.SiLU(), nn.Linear(48, 48), nn.SiLU(), nn.Linear(48, 2 * LEVELS)
        )

    def forward(self, T: torch.Tensor, q: torch.Tensor) -> dict[str, torch.Tensor]:
        state = (torch.stack([T, q], 1) - self.mean) / self.spread
        heating, moistening = (self.layers(state.flatten(1)).unflatten(1, (2, LEVELS)) * self.scale).unbind(1)
        return {"heating": heating, "moistening": moistening, "rain": -LAYER_MASS * moistening.sum(1)}


torch.manual_seed(0)
model = Scheme()
optimiser = torch.optim.Adam(model.parameters())
schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=1500)
for rows in torch.randint(len(samples), (1500, 128)):
    found = model(T[rows], q[rows])
    loss = nn.functional.mse_loss(found["heating"] / heating.std(), heating[rows] / heating.std())
    loss += nn.functional.mse_loss(found["moistening"] / moistening.std(), moistening[rows] / moistening.std())
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    schedule.step()

units = {"T": "K", "q": "kg/kg", "heating": "K/day", "moistening": "kg/kg/day", "rain": "mm/day"}
tb.export(model, {"T": T[:4], "q": q[:4]}, "scheme.tbm", units=units, bounds_from={"T": T, "q": q}, margin=0.2)
tb.generate("scheme.tbm", name="scheme", grid=2, axes="same", guards=True)
