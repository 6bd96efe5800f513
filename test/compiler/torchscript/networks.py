"""The networks that scientists publish, made of PyTorch's own layers."""

import torch
from torch import Tensor, nn
from torch.nn import functional
from zoo import BOTH, case

ALL = (*BOTH, "frozen")


@case("x=float32:n,6", ways=ALL, rows=True)
class Dense(nn.Module):
    def __init__(self):
        super().__init__()
        kinds = [nn.ReLU(True), nn.LeakyReLU(0.1), nn.ELU(), nn.GELU(), nn.SiLU(), nn.Softplus(), nn.PReLU(), nn.SELU()]
        kinds += [nn.Mish(), nn.Hardtanh(), nn.Softsign(), nn.LayerNorm(6), nn.BatchNorm1d(6), nn.Dropout()]
        self.layers = nn.ModuleList(nn.Sequential(nn.Linear(6, 6), kind) for kind in kinds)
        self.register_buffer("mean", torch.randn(6))

    def forward(self, x: Tensor):
        x = (x - self.mean) / 3
        for layer in self.layers:
            x = x + layer(x)
        return x, x.softmax(-1), x.argmax(1)


@case("x=float32:n,levels,3", "surface=float32:n,4", ways=ALL, rows=True)
class Recurrent(nn.Module):
    def __init__(self):
        super().__init__()
        self.down = nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True, dropout=0.1)
        self.up, self.plain = nn.GRU(8, 4, batch_first=True), nn.RNN(4, 2)

    def forward(self, x: Tensor, surface: Tensor):
        y, (last, _) = self.down(x)
        y, _ = self.up(y.flip(1), surface.unsqueeze(0))
        return self.plain(y.permute(1, 0, 2))[0].transpose(0, 1), last[-1]


@case("x=float32:n,2,8,8", ways=ALL, rows=True)
class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.enter = nn.Sequential(nn.Conv2d(2, 4, 3, padding=1, padding_mode="circular"), nn.BatchNorm2d(4), nn.ReLU())
        self.down = nn.Sequential(nn.MaxPool2d(2), nn.Conv2d(4, 4, 3, padding="same", groups=2), nn.GroupNorm(2, 4))
        self.up, self.grow = nn.ConvTranspose2d(4, 2, 2, 2), nn.Upsample(scale_factor=2.0, mode="bilinear")
        self.leave = nn.Sequential(nn.ReflectionPad2d(1), nn.Conv2d(14, 2, 3), nn.InstanceNorm2d(2), nn.AvgPool2d(2))
        self.pool = nn.AdaptiveAvgPool2d(1)

    def forward(self, x: Tensor):
        skip = self.enter(x)
        low = self.down(skip)
        nearest = functional.interpolate(low, size=skip.shape[2:])
        y = self.leave(torch.cat([skip, self.up(low), self.grow(low), nearest], 1))
        return y, self.pool(low).flatten(1)


@case("x=float32:n,levels,3", "surface=float32:n,2", ways=BOTH, rows=True)
class ColumnConvolutions(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = nn.utils.parametrize.remove_parametrizations(
            nn.utils.parametrizations.weight_norm(nn.Conv1d(5, 4, 3, padding=2, dilation=2)), "weight"
        )
        self.second = nn.Conv1d(4, 2, 3)

    def forward(self, x: Tensor, surface: Tensor):
        rows, levels, _ = x.shape
        x = torch.cat([x, surface[:, None].expand(rows, levels, -1)], 2).transpose(1, 2).contiguous()
        y = self.second(functional.pad(functional.elu(self.first(x)), (1, 1), mode="replicate"))
        return y.view(rows, -1), torch.diff(y, dim=2).cumsum(2), y.view(rows, 2 * levels)[:, levels // 2]


@case("x=float32:n,levels,8", ways=BOTH, rows=True)
class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        layer = nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, activation="gelu")
        self.encoder = nn.TransformerEncoder(layer, 2, enable_nested_tensor=False)
        self.attention = nn.MultiheadAttention(8, 4, batch_first=True)
        self.position = nn.Parameter(torch.randn(1, 50, 8))

    def forward(self, x: Tensor):
        y = self.encoder(x + self.position[:, : x.size(1)])
        return self.attention(y, y, y, need_weights=False)[0], self.attention(x[:, :2], y, y)[1]


@case("x=float32:n,levels,8", ways=BOTH, rows=True)
class FusedTransformer(Transformer):
    """Without gradients, PyTorch takes its fused operators."""

    def __init__(self):
        super().__init__()
        self.requires_grad_(False)


@case("x=float32:n,3,8", ways=BOTH, rows=True)
class Fourier(nn.Module):
    def __init__(self):
        super().__init__()
        self.weights = nn.Parameter(torch.randn(3, 3, 3, dtype=torch.cfloat))

    def forward(self, x: Tensor):
        modes = torch.fft.rfft(x)
        mixed = torch.zeros(x.size(0), 3, x.size(-1) // 2 + 1, dtype=torch.cfloat)
        mixed[:, :, :3] = torch.einsum("bix,iox->box", modes[:, :, :3], self.weights)
        return torch.fft.irfft(mixed, n=x.size(-1)), torch.fft.irfft(modes * (-2j * 3.5) * torch.arange(5))


@case("nodes=float32:n,3", "edges=int64:2,edges", ways=BOTH, sizes=2)
class Mesh(nn.Module):
    def __init__(self):
        super().__init__()
        self.message = nn.Linear(6, 3)

    def forward(self, nodes: Tensor, edges: Tensor):
        messages = self.message(torch.cat([nodes[edges[0]], nodes[edges[1]]], -1))
        sums = nodes.new_zeros(nodes.size()).scatter_add_(0, edges[1].view(-1, 1).expand_as(messages), messages)
        counts = torch.zeros(nodes.size(0)).index_add(0, edges[1], torch.ones(edges.size(1))).clamp(min=1)
        return nodes + sums / counts[:, None]


@case("gradient=float64:n,3,3", ways=BOTH, rows=True)
class TensorBasis(nn.Module):
    def __init__(self):
        super().__init__()
        self.weights = nn.Linear(3, 3).double()

    def forward(self, gradient: Tensor):
        strain, spin = (gradient + gradient.mT) / 2, (gradient - gradient.transpose(-1, -2)) / 2
        unit = torch.eye(3, dtype=gradient.dtype, device=gradient.device)
        trace = torch.diagonal(strain @ strain, dim1=1, dim2=2).sum(-1)
        invariants = torch.stack([trace, torch.einsum("nij,nji->n", spin, spin), torch.linalg.det(gradient)], 1)
        basis = torch.stack(
            [strain, strain.bmm(spin) - spin.bmm(strain), strain @ strain - trace[:, None, None] * unit], 1
        )
        stress = (self.weights(invariants.sign() * invariants.abs().log1p())[..., None, None] * basis).sum(1)
        return stress, torch.cross(stress[:, 0], stress[:, 1], dim=1), torch.linalg.inv(gradient + 9 * unit)


@case("a=float64:n,5,5", "b=float64:n,5", ways=BOTH, rows=True)
class Solves(nn.Module):
    def forward(self, a: Tensor, b: Tensor):
        factor = torch.linalg.cholesky(a @ a.mT + torch.eye(5, dtype=a.dtype))
        halfway = torch.linalg.solve_triangular(factor, a, upper=False, left=False)
        singular = torch.cat([a[:, :, :4], 0 * a[:, :, :1]], 2).flip(2)
        return torch.linalg.solve(a, b), a.det(), singular.det(), factor, halfway, torch.matrix_power(factor, -3)


@case("deformation=float64:n,3,3", rows=True)
class PrincipalStretches(nn.Module):
    def forward(self, deformation: Tensor):
        deformation = deformation.detach().requires_grad_(True)
        squares, _ = torch.linalg.eigh(deformation.mT @ deformation)
        stress = torch.autograd.grad([(squares**1.3).sum()], [deformation], create_graph=True)[0]
        assert stress is not None
        return stress, torch.autograd.grad([stress.sin().sum()], [deformation])[0]


@case("x=float32:n,7")
class Quantiles(nn.Module):
    def forward(self, x: Tensor):
        shares, ways = torch.tensor([0.0, 0.3, 0.75, 1.0]), ["linear", "lower", "higher", "nearest", "midpoint"]
        by_way = torch.stack([x.quantile(shares, 1, interpolation=way) for way in ways])
        return by_way, x.quantile(0.4), x.quantile(0.9, 0, keepdim=True), x.quantile(shares, keepdim=True)


@case("x=float32:n,6", "kind=int64:n", ways=BOTH, rows=True)
class Ensemble(nn.Module):
    def __init__(self):
        super().__init__()
        self.members = nn.ModuleList(nn.Linear(9, 4) for _ in range(3))
        self.outputs = [0, 2]

    def forward(self, x: Tensor, kind: Tensor):
        x = torch.hstack([torch.nan_to_num(x.log(), nan=-1.0).clip(-3, 3), functional.one_hot(kind, 3).type_as(x)])
        results = torch.stack([member(x) for member in self.members])
        mean, spread = results.mean(0), results.std(0)
        value, variance = mean.split(2, 1)
        largest, place = spread.max(1)
        scaled = torch.where(value > 0, 10**value, value.pow(2)) * torch.tensor([1.0, 2.5])
        scaled = scaled + torch.lgamma(9 * value) + torch.digamma(9 * variance.abs() + 0.1)
        return (
            scaled,
            variance.masked_fill(value < 0, 0.0),
            largest,
            place,
            mean[:, self.outputs],
            mean.gather(1, kind[:, None]),
        )


@case("x=float32:levels,3", "kind=int64:levels")
class NestedCutoffs(nn.Module):
    """Drops the pairs of padding atoms only if there are any, and then narrows its list of neighbours twice."""

    def forward(self, x: Tensor, kind: Tensor):
        totals = []
        for padding in (0, 5):
            pairs = torch.triu_indices(len(x), len(x), 1)
            shifts = pairs[0].float() / 9
            if (kind == padding).any():
                real = (kind[pairs] != padding).all(0).nonzero().flatten()
                pairs, shifts = pairs.index_select(1, real), shifts.index_select(0, real)
            for cutoff in (3.0, 2.0):
                distances = (x.index_select(0, pairs[0]) - x.index_select(0, pairs[1])).norm(2, -1) + shifts
                near = (distances < cutoff).nonzero().flatten()
                pairs, shifts = pairs.index_select(1, near), shifts.index_select(0, near)
                totals.append(torch.zeros(len(x)).index_add(0, pairs[1], distances.index_select(0, near)))
        return torch.stack(totals, 1)
