"""Physics around a network: control flow, loops over levels, masks and writes in place."""

import math

import torch
from torch import Tensor, nn
from zoo import BOTH, case

X = "x=float32:n,6"
COLUMN = "x=float32:n,levels,3"


@case(X, ways=BOTH, rows=True)
class WritesThroughViews(nn.Module):
    def forward(self, x: Tensor):
        y = x.clone()
        grid, first = y.view(-1, 2, 3), y[:, 0]
        grid[:, 1, :2] *= 2
        grid.transpose(1, 2)[:, 2] = x[:, 1:3]
        y[:, ::2] += 1
        y[:, 1::3] = 0.5
        first.clamp_(min=0).mul_(3)
        left, right = y.chunk(2, 1)
        left -= right
        x[:, -1] = first
        first.unsqueeze_(1)
        return y, first, x + 0


@case(X, sizes=2, rows=True)
class Copies(nn.Module):
    """What looks like a view and is a copy, and the reverse. In PyTorch, a slice of one row is contiguous."""

    def forward(self, x: Tensor):
        y = x * 1
        y[:, :3].contiguous().zero_()
        y.double().fill_(7)
        y.float().reshape(-1, 3, 2).contiguous()[:, 0] = 4
        y.detach().add_(1)
        torch.mul(x[:, 2], 3, out=y[:, 5])
        return y


@case(X, ways=BOTH, rows=True)
class Masks(nn.Module):
    def __init__(self):
        super().__init__()
        self.warm = nn.Sequential(nn.Linear(6, 8), nn.LayerNorm(8), nn.Tanh(), nn.Linear(8, 6))
        self.register_buffer("kept", torch.tensor([True, False, True, True, False, False]))

    def forward(self, x: Tensor):
        y, warm = torch.zeros_like(x), x[:, 0] > 0
        y[warm] = self.warm(x[warm])
        y[~warm, 2] = x[~warm, 1] * x[~warm][:, 3:].sum(1)
        y[x < -1] = -1
        y[y > 0] = torch.sqrt(y[y > 0])
        y[x > 1] += 2
        y[:, self.kept] = x[:, self.kept] + y[:, 3:]
        return y


@case(X)
class MaskedSums(nn.Module):
    def forward(self, x: Tensor):
        y = x.clone()
        (cold,) = torch.where(x[:, 0] < 0)
        y[cold] = x[cold] * 2
        return y, x[x > 0].sum(), (x[x[:, 1] > 0] ** 2).sum(0), x[x < 9].mean()


@case(X)
class Decisions(nn.Module):
    def forward(self, x: Tensor):
        assert x.dim() == 2 and x.size(1) == 6, f"wrong shape {x.shape}"
        assert not torch.isnan(x).any() and torch.allclose(x, x)
        y, cold = x * 2, x[:, 0] < 0
        if cold.any():
            y[cold] = 0
        if x.sum() > 0:
            scale = 2.0
            y[:, 1] += 1
        else:
            scale = float(x.max())
        if x.size(0) == 1:
            return -y
        return y * scale / math.sqrt(x.size(0))


@case(X, "dt=float64", "steps=int64", "on=bool", arguments=lambda x, *rest: (x, *(r.item() for r in rest)), rows=True)
class Scalars(nn.Module):
    def forward(self, x: Tensor, dt: float, steps: int, on: bool, gain: float = 1.5, shift: Tensor | None = None):
        y = x * (dt * gain) + max(steps, 1) // 2 + math.exp(-abs(dt))
        if shift is not None:
            y = y + shift
        return y if on and dt > -1 else -y


@case("u=float32:n,3", "v=float32:n,3", arguments=lambda u, v: ({"u": u, "v": v},), rows=True)
class Containers(nn.Module):
    def __init__(self):
        super().__init__()
        self.heads = nn.ModuleDict({"drag": nn.Linear(6, 2), "heat": nn.Linear(6, 1)})
        self.order, self.scales = ["v", "u"], {"drag": 2.0}

    def forward(self, data: dict[str, Tensor]) -> dict[str, Tensor]:
        parts = [data[key] for key in self.order]
        parts.insert(0, parts.pop())
        features = torch.cat(parts[::-1], -1)
        results = {"speed": torch.hypot(data["u"], data.get("w", data["v"]))}
        for name, head in self.heads.items():
            results[name + "_rate"] = head(features) * self.scales.get(name, 1.0)
        return results


@case(COLUMN, rows=True)
class Downwards(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell, self.head = nn.GRUCell(3, 4), nn.Linear(4, 2)

    def forward(self, x: Tensor):
        state, fluxes = torch.zeros(x.size(0), 4), []
        for level in range(x.size(1)):
            state = self.cell(x[:, level], state)
            fluxes.append(self.head(state))
        return torch.stack(fluxes, 1), state


@case(COLUMN, rows=True)
class Upwards(nn.Module):
    def __init__(self):
        super().__init__()
        self.cell = nn.LSTMCell(3, 4)

    def forward(self, x: Tensor):
        layers = x.unbind(1)
        state: tuple[Tensor, Tensor] | None = None
        results: list[Tensor] = []
        for level in range(len(layers) - 1, -1, -1):
            state = self.cell(layers[level], state)
            results += [state[0]]
        results.reverse()
        return torch.cat(results, 1), results[0]


@case(COLUMN, rows=True)
class Tridiagonal(nn.Module):
    def forward(self, x: Tensor):
        levels = x.size(1)
        off, middle, right = x[..., 0].tanh(), x[..., 1].abs() + 3, x[..., 2].clone()
        gain = torch.zeros_like(off)
        for k in range(levels):
            if k == 0:
                gain[:, k] = off[:, k] / middle[:, k]
                right[:, k] /= middle[:, k]
            else:
                pivot = middle[:, k] - off[:, k] * gain[:, k - 1]
                gain[:, k] = off[:, k] / pivot
                right[:, k] = (right[:, k] - off[:, k] * right[:, k - 1]) / pivot
        for k in range(levels - 2, -1, -1):
            right[:, k] -= gain[:, k] * right[:, k + 1]
        return right


@case(COLUMN, rows=True)
class Fluxes(nn.Module):
    def forward(self, x: Tensor):
        levels = x.size(1)
        flux, total, depth = x.new_ones(x.size(0), levels + 1, 2), torch.zeros_like(x[:, 0]), 0.0
        beams = [x[:, 0, :1]]
        for k in range(levels):
            flux[:, k + 1, 0] = flux[:, k, 0] * torch.sigmoid(x[:, k, 0]) + 0.1 * k
            flux[:, k + 1, 1] = flux[:, k, 1] * 0.5 + depth
            total += x[:, -1 - k] * (2 if k < levels - 1 else 3)
            beams.append(beams[-1] * 0.5 + x[:, k : k + 1, 1])
            depth += 0.25
        return flux, total, torch.cat(beams, 1)


@case("x=float32:n,3,levels", rows=True)
class LevelsLast(nn.Module):
    def forward(self, x: Tensor):
        y = torch.zeros_like(x)
        for k in range(1, x.shape[2]):
            y[:, 0, k] = y[:, 0, k - 1] + x[:, 1, k]
            if k < 4:
                y[:, 1, k] = y[:, 0, k] * y[:, 1, k - 1] + 1
        return y


@case(X)
class RowByRow(nn.Module):
    def forward(self, x: Tensor):
        y = torch.zeros(len(x), 2)
        for row, values in enumerate(x):
            if values[0] > 0:
                y[row] = values[1:3]
            else:
                y[row, 1] = values[2].item()
        return y


@case(X)
class Iterates(nn.Module):
    def forward(self, x: Tensor):
        root, iterations = x.abs() + 1, 0
        for _ in range(8):
            change = (root - x.abs() / root) / 2
            root -= change
            iterations += 1
            if change.abs().max() < 0.1:
                break
        return root * iterations


@case(X, rows=True)
class Guards(nn.Module):
    """No test here makes a row depend on the others."""

    def forward(self, x: Tensor):
        if x.numel() == 0:
            return x
        y, warm = x * 2, x[:, 0] > 0
        if warm.any():
            y[warm, 1] = x[warm, 2] + 1
        if (x < -1).sum() > 0:
            y[x < -1] = 0
        return y


@torch.jit.script
class Scaler:
    def __init__(self, mean: Tensor):
        self.mean = mean

    def apply(self, x: Tensor):
        return (x - self.mean) / 2


@case(X, rows=True)
class Objects(nn.Module):
    def __init__(self):
        super().__init__()
        self.scaler, self.last = Scaler(torch.ones(6)), torch.zeros(1)

    def forward(self, x: Tensor):
        self.last = self.scaler.apply(x).detach().requires_grad_()
        Scaler(x).apply(self.last.sin()).sum().backward()
        return self.last.grad


@case("x=float32:n,2,7", ways=BOTH, rows=True)
class UnevenTurns(nn.Module):
    def forward(self, x: Tensor):
        y = x.clone()
        for k in range(2, 7):
            y[:, 0, k] = y[:, 0, k - 1] * 0.5 + y[:, 1, k - 2]
            y[:, 1, k] += x[:, 0, :k].sum(1)
        width = 1
        while width < 7:
            y = y + y.roll(width, 2)
            width *= 2
        return y


@case(COLUMN, rows=True)
class Substeps(nn.Module):
    def __init__(self):
        super().__init__()
        self.rate = nn.Linear(3, 3)

    def forward(self, x: Tensor):
        y = torch.empty_like(x)
        for k in range(x.size(1)):
            state = x[:, k]
            for step in range(10):
                state = state + 0.1 * torch.tanh(self.rate(state)) * math.cos(0.1 * step)
            y[:, k] = state
        return y


@case(X, rows=True)
class Squeezes(nn.Module):
    def __init__(self):
        super().__init__()
        self.heads = nn.ModuleList(nn.Linear(6, 1) for _ in range(3))

    def forward(self, x: Tensor):
        with torch.no_grad():
            return torch.vstack([head(x).squeeze() for head in self.heads]).T


@case("x=float64:n,3", rows=True)
class Forces(nn.Module):
    def __init__(self):
        super().__init__()
        self.energy = nn.Sequential(nn.Linear(4, 8), nn.SiLU(), nn.Linear(8, 1)).double()

    def forward(self, x: Tensor):
        before = x.square()
        x.requires_grad_(True)
        with torch.no_grad():
            scale = x.abs() + 1
        energy = self.energy(torch.cat([x * scale + before, torch.norm(x, dim=1, keepdim=True)], 1))
        slope = torch.autograd.grad([energy.sum()], [x], create_graph=True)[0]
        assert slope is not None
        seeds: list[Tensor | None] = [torch.ones_like(slope[:, 0])]
        curvature = torch.autograd.grad([slope[:, 0]], [x], seeds)[0]
        assert curvature is not None
        return {"energy": energy, "force": -slope, "curvature": curvature}


@case(
    "positions=float32:n,3",
    "edges=int64:2,edges",
    "kinds=int64:n",
    arguments=lambda positions, edges, kinds: ({"positions": positions, "edges": edges, "kinds": kinds},),
    sizes=2,
)
class Potential(nn.Module):
    def __init__(self):
        super().__init__()
        self.kinds, self.radial = nn.Embedding(3, 4), nn.Linear(5, 4)
        self.register_buffer("centres", torch.linspace(0, 3, 5))

    def forward(self, data: dict[str, Tensor]):
        positions, sender, receiver = data["positions"].requires_grad_(True), data["edges"][0], data["edges"][1]
        distance = ((positions[receiver] - positions.index_select(0, sender)).square().sum(-1) + 0.1).sqrt()
        near = distance < 2.5
        basis = torch.exp(-((distance[near].unsqueeze(1) - self.centres) ** 2))
        messages = self.radial(basis) * self.kinds(data["kinds"])[sender[near]]
        atoms = torch.zeros(len(positions), 4).index_add_(0, receiver[near], messages).tanh().sum(1)
        slope = torch.autograd.grad([atoms.sum()], [positions])[0]
        return {"energy": atoms.sum(), "forces": -slope if slope is not None else torch.zeros_like(positions)}


@case(COLUMN, rows=True)
class CountsTwoWays(nn.Module):
    def forward(self, x: Tensor):
        y, i = x[:, 0], 0
        while i + 1 < x.size(1) and i < 7:
            y = y.sin() + i
            i = 1 + i
        return y * i


@case(X, refusal=r"lacks the operators .*linalg_matrix_exp, special_zeta.*columns\.py, line \d+")
class Lacks(nn.Module):
    def forward(self, x: Tensor):
        return torch.special.zeta(torch.linalg.matrix_exp(x.T @ x).abs() + 2, 1.0)


@case(COLUMN, rows=True)
class WhileIndexes(nn.Module):
    def forward(self, x: Tensor):
        y, k = x.clone(), x.size(1) - 2
        while k >= 0:
            y[:, k] += 0.5 * y[:, k + 1]
            k -= 1
        return y


@case(COLUMN)
class BreaksFree(nn.Module):
    def forward(self, x: Tensor):
        y = x[:, 0] * 0
        for k in range(x.size(1)):
            y = y + x[:, k].abs()
            if y.max() > 3:
                break
        return y


@case(X)
class Converges(nn.Module):
    def forward(self, x: Tensor):
        while x.abs().max() > 0.1:
            x = x / 2
        return x


@case(X, refusal="shape depends on the values")
class Picks(nn.Module):
    def forward(self, x: Tensor):
        return x[x > 0]


@case(X)
class SumsSelectedRows(nn.Module):
    def forward(self, x: Tensor):
        y = x.clone()
        y[x[:, 0] > 0] = x[x[:, 0] > 0].cumsum(0)
        return y


@case(X)
class CountsFromData(nn.Module):
    def forward(self, x: Tensor):
        rows, columns = torch.where(x > 0)
        joined = torch.cat([x[x < 0], x[rows, columns] * 2])
        ramp = torch.arange(int(x.abs().max() * 3)) * 0.5
        return (joined * torch.arange(len(joined))).sum() + ramp.sum() + x.masked_select(x > -9).softmax(0).max()


@case(X, refusal=r"call \.clone\(\) before the write")
class MayAlias(nn.Module):
    def forward(self, x: Tensor):
        y = x if x.sum() > 0 else -x
        y += 1
        return x * y


@case(X, refusal="fix their number with --input")
class Triangular(nn.Module):
    def forward(self, x: Tensor):
        return torch.stack([x[: row + 1].sum(0) for row in range(len(x))])
