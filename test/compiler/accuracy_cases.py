"""accuracy_cases.py FOLDER [GROUP...]: exports each group as one model, with PyTorch's results in both precisions.

A case is a function and its input, whose first axis is the batch. Its `slope` is the adjoint of fixed weights.
"""

import json
import sys
from pathlib import Path

import torch
from torch import linalg, special
from torch.nn import functional

torch.manual_seed(0)
FILL = 9.97e36


def rows(values, dtype=torch.float32):
    values = torch.as_tensor(values, dtype=torch.float64)
    return torch.stack([values, values.flip(0)]).to(dtype)


def noise(*shape, dtype=torch.float32):
    return torch.randn(2, *shape, dtype=dtype)


def positive(order, dtype=torch.float32):
    x = noise(order, order, dtype=dtype)
    return x @ x.mT / order + torch.eye(order)


def with_fill(fill, count):
    x = noise(64)
    x[0, :count] = x[1, -count:] = fill
    return x


def symmetric(x):
    return x + x.mT


def joined(*parts):
    return torch.cat([part.reshape(part.shape[0], -1).to(parts[0].dtype) for part in parts], 1)


def rebuilt(x):
    values, vectors = linalg.eigh(symmetric(x))
    return joined(values, vectors * values.sin()[:, None] @ vectors.mT)


def polar(x):
    u, values, vh = linalg.svd(x)
    rank = values.shape[-1]
    return joined(values, u[..., :rank] @ vh[:, :rank], (u.mT @ u).detach(), (vh @ vh.mT).detach())


def reports(x):
    """A factor that fails must not spoil the others."""
    factor, info = linalg.cholesky_ex(x)
    return joined(torch.where(info[..., None, None] == 0, factor, 0), info, linalg.inv_ex(x)[1])


def failing(order):
    x = positive(order)[:, None].repeat(1, 3, 1, 1)
    x[:, 1, order - 2, order - 2] = -1
    x[:, 2, 1] = x[:, 2, :, 1] = 0
    return x


def filtered(x, modes):
    """A Fourier operator's layer, on one or two axes."""
    axes = list(range(-len(modes), 0))
    spectrum = torch.fft.rfftn(x, dim=axes)
    kept = torch.zeros_like(spectrum)
    for corner in [slice(modes[0]), slice(-modes[0], None)] if len(modes) == 2 else [...]:
        kept[:, corner, : modes[-1]] = spectrum[:, corner, : modes[-1]] * (2 + 1j)
    return torch.fft.irfftn(kept, x.shape[1:], axes)


def layer_norm(x):
    return functional.layer_norm(x, x.shape[1:])


DECADES = [float(f"1e{power}") for power in range(-30, 31)]
OCTAVES = [2.0**power for power in range(-120, 121, 7)]
WIDE = torch.linspace(-12, 12, 97)
KERNEL = positive(150)[0]

# What is asked: "exact" bits; each element's own digits, with "slopes" too; or those of the "largest", with "adjoints" too.
GROUPS = {
    "functions": {
        "log10": (torch.log10, rows(DECADES), "exact"),
        "log10_wide": (torch.log10, rows(DECADES, torch.float64), "exact"),
        "log2": (torch.log2, rows(OCTAVES), "exact"),
        "exp2": (torch.exp2, rows(range(-120, 121, 7)), "exact"),
        "power": (lambda x: 10**x, rows(range(11)), "exact"),
        "cos": (torch.cos, rows([0, 1e-5, torch.pi, 2 * torch.pi]), "exact"),
        "sin": (torch.sin, rows([0, torch.pi / 2, -torch.pi / 2], torch.float64), "exact"),
        "hypot": (lambda x: torch.hypot(5 * x, 12 * x), rows(OCTAVES[:-1]), "exact"),
        "lgamma_roots": (torch.lgamma, rows([1, 2, 0, -3, torch.inf]), "exact"),
        "lgamma": (torch.lgamma, rows([-1e-12, -2.5, 1e-9, 0.999, 2.001, 1e30]), "each"),
        "sigmoid": (torch.sigmoid, rows(WIDE * 1.5), "slopes"),
        "tanh": (torch.tanh, rows(WIDE * 0.75), "slopes"),
        "gelu": (functional.gelu, rows(WIDE), "tail"),
        "gelu_spelled": (lambda x: x * torch.erfc(x * -(0.5**0.5)) / 2, rows(WIDE), "tail"),
        "hardswish": (functional.hardswish, rows([-2.9999, -2.99, 0.5, 3, 1e30]), "each"),
        "quantile": (special.ndtri, rows([1e-307, 1e-100, 1e-9, 0.3], torch.float64), "each"),
        "logsumexp": (lambda x: x.logsumexp(2), rows([[-torch.inf] * 2, [torch.inf, 1], [3e38] * 2]), "exact"),
    },
    "statistics": {
        "uniform": (lambda x: functional.group_norm(x, 2)[..., ::20, ::20], torch.full((2, 4, 41, 41), 288.15), "zero"),
        "land": (layer_norm, torch.full((2, 60), FILL), "zero"),
        "calm": (lambda x: x.std(1), torch.full((2, 3000), 288.15), "zero"),
        "pressure": (layer_norm, 101325 + noise(60) / 10, "adjoints"),
        "spread": (lambda x: x.std(1), 101325 + noise(60) / 10, "adjoints"),
        "tiny_spread": (lambda x: x.std(1), noise(60) * 1e-30, "each"),
        "tiny_variance": (lambda x: x.var(1), noise(60) * 1e-12, "adjoints"),
        "large_variance": (lambda x: x.var(1), noise(60) * 1e15, "adjoints"),
        "wide_fill": (layer_norm, with_fill(1, 1).double() * 1e130, "largest"),
        "fill": (layer_norm, with_fill(1e20, 1), "largest"),
        "fills": (layer_norm, with_fill(-FILL, 40), "largest"),
        "fill_rms": (lambda x: functional.rms_norm(x, [64]), with_fill(FILL, 2), "largest"),
        "fill_spread": (lambda x: x.std(1), with_fill(FILL, 40), "each"),
    },
    "sums": {
        "sum_along": (lambda x: x.repeat(1, 20000).sum(1), rows([288.15] * 10), "each"),
        "sum_across": (lambda x: x[:, None].repeat(1, 20000, 1).mean(1), rows([288.15, 0.1, torch.inf]), "each"),
        "cumsum": (lambda x: x[:, None].expand(-1, 20000, -1).cumsum(1)[:, -1], rows([0.1, 1e-6]), "each"),
        "logcumsumexp": (lambda x: x.repeat(1, 2000).logcumsumexp(1)[:, -1], rows([30, 29]), "each"),
    },
    "small": {
        "logdet": (torch.logdet, positive(24) / 100, "adjoints"),
        "slogdet": (lambda x: joined(*linalg.slogdet(x)), noise(5, 5) * 1e12, "largest"),
        "det": (torch.det, 1000 + torch.eye(3).repeat(2, 1, 1), "each"),
        "reports": (reports, failing(3), "largest"),
        "eigh": (rebuilt, noise(3, 3), "adjoints"),
    },
    "matrices": {
        "solve": (lambda x: linalg.solve(x, x[:, 0].cos()), noise(40, 40), "adjoints"),
        "inverse": (linalg.inv, noise(7, 7, dtype=torch.float64), "adjoints"),
        "right": (lambda x: linalg.solve(x, x[:, :2].cos(), left=False), noise(3, 3), "adjoints"),
        "pivots": (
            lambda x: joined(*linalg.lu_factor(x), *linalg.lu(x)),
            noise(19, 19, dtype=torch.float64),
            "adjoints",
        ),
        "factor": (lambda x: linalg.cholesky(symmetric(x), upper=True), positive(50), "adjoints"),
        "late_reports": (reports, failing(20), "largest"),
        "constant": (lambda x: linalg.solve(KERNEL.to(x), x.T).T, noise(150), "adjoints"),
        "kernel": (lambda x: torch.cholesky_solve(x.T, linalg.cholesky(KERNEL.to(x))).T, noise(150), "adjoints"),
        "eigh": (rebuilt, noise(30, 30, dtype=torch.float64), "adjoints"),
        "tall": (polar, noise(6, 4, dtype=torch.float64), "adjoints"),
        "flat": (polar, noise(2, 3), "adjoints"),
        "deficient": (lambda x: joined(linalg.pinv(x[:, :, None] * x[:, None, :3]), x), noise(4), "largest"),
        "qr": (lambda x: joined(*linalg.qr(x), *linalg.qr(x.mT)), noise(5, 3), "adjoints"),
    },
    "spectra": {
        "line": (lambda x: filtered(x, [12]), 3 + noise(3000), "adjoints"),
        "prime": (lambda x: filtered(x, [5]), noise(601, dtype=torch.float64), "adjoints"),
        "plane": (lambda x: filtered(x, [3, 4]), noise(20, 27), "adjoints"),
        "wide": (lambda x: filtered(x, [20, 18]), noise(48, 40), "adjoints"),
        "odd": (lambda x: filtered(x, [5]), noise(151), "adjoints"),
        "whole": (lambda x: torch.fft.irfft2(torch.fft.rfft2(x).square(), x.shape[1:]), noise(67, 45), "adjoints"),
        "across": (
            lambda x: torch.fft.irfft2(torch.fft.rfft2(x, dim=(1, 2))[:, :3, :3], (12, 14), (1, 2)),
            noise(12, 14, 16),
            "adjoints",
        ),
        "long": (lambda x: torch.fft.fft(x).real, noise(4099), "adjoints"),
        "band": (lambda x: torch.fft.ifft(x * (1 - 2j), 300, norm="ortho")[:, 290:295].imag, noise(320), "adjoints"),
    },
    "raises": {
        "solve": (linalg.inv, noise(2, 2), "largest"),
        "factor": (linalg.cholesky, positive(2), "largest"),
    },
}


class Group(torch.nn.Module):
    def __init__(self, cases):
        super().__init__()
        self.cases = cases

    def forward(self, *inputs):
        return {f"{name}_y": case[0](x) for (name, case), x in zip(self.cases.items(), inputs)}


def stored(x):
    """JSON has no infinities, so the numbers are text."""
    values = [repr(value).replace("inf", "Infinity") for value in x.flatten().tolist()]
    return {"dtype": str(x.dtype).removeprefix("torch."), "shape": list(x.shape), "values": values}


def results(function, x, asked):
    y = function(x.requires_grad_())
    weights = (2 + torch.arange(y.numel()).reshape(y.shape) % 3).to(y.dtype) if y.is_floating_point() else y
    slope = torch.autograd.grad(y, x, weights)[0] if asked in ("slopes", "adjoints") else None
    return {"y": stored(y), "weights": stored(weights), "slope": None if slope is None else stored(slope)}


def described(function, x, asked):
    # PyTorch's own GELU cancels in the tail, in either precision.
    exact = (lambda x: x * special.erfc(-x / 2**0.5) / 2) if asked == "tail" else function
    own = results(function, x.clone(), asked)
    return {"asked": asked, "x": stored(x), "own": own, "exact": results(exact, x.double().clone(), asked)}


if __name__ == "__main__":
    folder, batch = Path(sys.argv[1]), torch.export.Dim("n")
    for group in sys.argv[2:] or GROUPS:
        inputs = tuple(x for _, x, _ in GROUPS[group].values())
        program = torch.export.export(Group(GROUPS[group]), inputs, dynamic_shapes=(tuple({0: batch} for _ in inputs),))
        torch.export.save(program, folder / f"{group}.pt2")
        cases = {name: described(*case) for name, case in GROUPS[group].items()}
        (folder / f"{group}.json").write_text(json.dumps(cases))
