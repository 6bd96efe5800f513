"""Trains 11-fields' network with PyTorch, and writes it to condensation.onnx.

Supersaturated air condenses until it is just saturated, and the heat that this frees warms it. The network learns that
from the state: [T, p, q] -> [condensed, warming]. The constants are those of ../11-fields/moist_physics.f90.
"""

from pathlib import Path

import onnx
import onnx.parser
import torch
from torch import nn

HEAT_PER_WATER = 2490.0
LOWEST, HIGHEST = torch.tensor([265.0, 6e4, 0.0]), torch.tensor([300.0, 1e5, 0.035])


def saturation(temperature: torch.Tensor, pressure: torch.Tensor) -> torch.Tensor:
    return 380.2 / pressure * torch.exp(17.67 * (temperature - 273.15) / (temperature - 29.65))


def condense(state: torch.Tensor) -> torch.Tensor:
    temperature, pressure, vapour = state.unbind(1)
    condensed = torch.zeros_like(vapour)
    for _ in range(20):
        warmed = temperature + HEAT_PER_WATER * condensed
        limit = saturation(warmed, pressure)
        condensed += (vapour - condensed - limit) / (1 + HEAT_PER_WATER * limit * 4302.6 / (warmed - 29.65) ** 2)
    return torch.stack([condensed, HEAT_PER_WATER * condensed], 1)


torch.manual_seed(11)
states = LOWEST + (HIGHEST - LOWEST) * torch.rand(3000, 3)
results = condense(states)
states, results = states[results[:, 1] > -2], results[results[:, 1] > -2]
mean, spread, scale = states.mean(0), states.std(0), results.std(0)
net = nn.Sequential(nn.Linear(3, 16), nn.Tanh(), nn.Linear(16, 2))
optimizer = torch.optim.LBFGS(net.parameters(), max_iter=1500, tolerance_change=0, line_search_fn="strong_wolfe")


def error() -> torch.Tensor:
    optimizer.zero_grad()
    loss = 1e4 * nn.functional.mse_loss(net((states - mean) / spread), results / scale)
    loss.backward()
    return loss


optimizer.step(error)
model = onnx.parser.parse_model("""<ir_version: 8, opset_import: ["" : 17]>
    condensation (float[n, 3] state) => (float[n, 2] change) {
        centred = Sub(state, mean) scaled = Div(centred, spread)
        sums = Gemm<transB = 1>(scaled, w0, b0) hidden = Tanh(sums)
        plain = Gemm<transB = 1>(hidden, w1, b1) change = Mul(plain, scale)
    }""")
weights = dict(zip(["w0", "b0", "w1", "b1"], net.parameters(), strict=True), mean=mean, spread=spread, scale=scale)
model.graph.initializer.extend(onnx.numpy_helper.from_array(w.detach().numpy(), name) for name, w in weights.items())
onnx.save(model, Path(__file__).parent / "condensation.onnx")
