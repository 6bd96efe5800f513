"""What PyTorch's own samples leave out. Each is an expression in the tensors of `INPUTS`, and must compile."""

import re
from collections.abc import Callable

import torch
from cases import Case, as_reals, tensors_in
from torch.nn import functional

INF = float("inf")
INPUTS = {
    "x": torch.tensor([[1.5, -2.0, 0.0], [-1.0, 0.0, 4.0], [7.0, 0.5, -3.0]]),
    "image": torch.arange(48.0).reshape(1, 2, 4, 6).sin(),
    "tall": torch.arange(650.0).reshape(1, 1, 130, 5).sin(),
    "large": torch.tensor([1e8, 1.0, -1e8, 0.25]),
    "whole": torch.tensor([-6001, 3, -1, 1, 0, 7]),
    "small": torch.full((3, 3), 100, dtype=torch.int8),
}

VALUES = [
    "torch.diff(torch.complex(x, x.T), prepend=x[:, :1] + 5, append=x[:, 1:])",
    "torch.complex(x, x.T * 0 + x[1]).bool(), torch.zeros(3, 3, dtype=torch.bool).copy_(torch.complex(x * 0, x))",
    "(x > 0).masked_fill(x < 0, 0.5), torch.full_like(x > 0, 0.5), (x > 0).fill_(0.5)",
    "(x > 0) * 0.1, whole + 0.5, whole.sum().int() * 3, whole // 1.5",
    "small.trace()",
    "torch.arange(0.5, 5, 1.5, dtype=torch.int32) + x",
    "whole**5, whole**21, whole ** whole.flip(0), 2 ** torch.arange(10)",
    "x // INF, x // -INF, x // 0.0, torch.div(x, INF, rounding_mode='floor')",
    "x.any(dim=()), x.all(dim=())",
    "torch.sum(large, 0, out=torch.zeros((), dtype=torch.float64))",
    "torch.mul(torch.complex(x, x.T), 2j, out=torch.complex(x, x) * 0) + 1",
    "(lambda y: (torch.abs(torch.complex(x, x.T), out=y), y)[1])(x * 0)",
    "x.log().nanquantile(0.3, 1), x.sqrt().nanquantile(torch.tensor([0.0, 0.6]), interpolation='higher')",
    "torch.add(x, 1, out=torch.empty(0))",
    *[
        f"functional.interpolate({source}, scale_factor={factor}, {how})"
        for factor in (1.05, 2.1, 0.7)
        for source, how in [
            *[(source, f"mode='{mode}'") for mode in ("nearest", "nearest-exact") for source in ("image", "tall")],
            ("image[0]", "mode='nearest'"),
            ("image[0]", "mode='linear'"),
            *[("image", f"mode='{mode}', antialias={aa}") for mode in ("bilinear", "bicubic") for aa in (False, True)],
        ]
    ],
]

# Their lengths inside depend on the data.
VALUES += [
    "x[x > 0].cumsum(0).sum(), x[x > 100].sum(), (x[x > 0] * x.T[x.T > 0]).sum()",
    "(x.nonzero() * whole[:2]).sum(0), x[torch.where(x < 0)].prod(), x.masked_select(x > 0).amax()",
    "x[x[0] >= 0, 1:].sort(0).values.cumsum(0).sum(0), image[:, :, large > 0, whole[1]].sum(2)",
    "(100 // whole[whole != 0]).sum()",
    "x.index_put((x > 0,), x[x > 0].flip(0)), x.index_put((x > 0,), x[x > 0].flip(0).add_(x[x > 0]))",
    "x.unique().cumsum(0).sum(), (x > 0).int().unique_consecutive().cumsum(0).sum()",
    "(x > 0).float().unique(dim=1).cumsum(1).sum(1)",
    "large.repeat_interleave(whole[2:].abs()).sign().cumsum(0).sum(), whole[1:].abs().bincount().cumsum(0).sum()",
    "torch.arange(whole[1].item()).sum()",
]

# Each is written to, and so is its operand.
VIEWS = [
    "torch.linalg.diagonal(x)",
    *[f"torch.einsum('{equation}', x)" for equation in ("ii->i", "ij->ji", "ji", "...j", "ij->i", "ii", "...j->j")],
    "x.adjoint(), x.real, x.conj(), x.conj_physical(), x.H, x.mH",
    "torch.broadcast_tensors(x, image[0, 0, :3, :3])",
    "torch.meshgrid(large, whole[:1].float(), indexing='ij')[0]",
    "torch.atleast_3d(x, large)",
    "torch.cartesian_prod(large)",
    *[
        f"image.{first}(memory_format=torch.channels_last){then}"
        for first in ("contiguous", "to", "clone")
        for then in ("", ".contiguous()")
    ],
    "image.permute(0, 3, 1, 2).contiguous(memory_format=torch.channels_last)",
    *[
        f"torch.view_as_complex(image.view(24, 2)){then}"
        for then in (
            ".conj()",
            ".conj().resolve_conj()",
            ".contiguous()",
            ".real",
            ".imag.contiguous()",
            ".conj().imag",
        )
    ],
    "torch.view_as_complex(image.view(6, 4, 2)).adjoint()",
]


def case_of(text: str, is_written: bool) -> Case:
    names = [name for name in INPUTS if re.search(rf"\b{name}\b", text)]
    expression: Callable = eval(f"lambda {', '.join(names)}: ({text})", globals() | {"functional": functional})

    def function(*inputs: torch.Tensor) -> list[torch.Tensor]:
        operands = [x.clone() for x in inputs]
        results = tensors_in(expression(*operands))
        if not is_written:
            return [as_reals(y) for y in results]
        operands[0].add_(1)
        for y in results:
            y.mul_(2)
        return [as_reals(y.clone()) for y in results + operands]

    return Case(text, function, [INPUTS[name] for name in names])


def corners() -> list[Case]:
    return [case_of(text, False) for text in VALUES] + [case_of(text, True) for text in VIEWS]
