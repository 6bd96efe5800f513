"""Cases that each try one family of operators, with an output for each use."""

import torch
import torch.nn.functional as F
from torch import fft, linalg, nn
from torch._higher_order_ops import map as map_rows
from torch._higher_order_ops import scan, while_loop
from zoo import case, real, steps, whole


def numbered(*results: torch.Tensor) -> dict[str, torch.Tensor]:
    """Complex results become pairs of reals."""
    return {f"y{at}": torch.view_as_real(y.resolve_conj()) if y.is_complex() else y for at, y in enumerate(results)}


def each(space: object, names: str, *operands: object) -> dict[str, torch.Tensor]:
    return {name: getattr(space, name)(*operands) for name in names.split()}


@case(x=real(3, 5), y=real(3, 5))
def smooth_functions(_, x, y):
    inside, positive = x.tanh() * 0.9, y.abs() + 1.1
    return (
        each(torch, "asinh atan cos cosh erf erfc exp exp2 expm1 sigmoid sin sinc sinh square deg2rad rad2deg", x)
        | each(torch, "acos asin atanh tan", inside)
        | each(torch, "acosh log log10 log1p log2 reciprocal rsqrt sqrt", positive)
        | each(torch, "atan2 hypot logaddexp logaddexp2 copysign xlogy remainder fmod", x, positive)
        | each(F, "gelu silu mish softplus logsigmoid softsign tanhshrink", x)
        | numbered(
            *(positive**x, 2**x, x**2, x**3, positive**-2, positive**1.7, x**0, 1 - x, 2 / positive),
            *(torch.logit(inside.abs(), 0.2), torch.lerp(x, y, inside), torch.lerp(x, y, 0.8), x.add(y, alpha=3)),
            *(x.addcmul(x, y, value=2), x.addcdiv(y, positive), F.gelu(x, approximate="tanh"), F.softplus(x, 2, 1)),
            *(F.glu(x[:, 1:]), x.softmax(1), x.log_softmax(-1), F.softmin(x, 1), torch.special.ndtr(x)),
        )
    )


@case(lambda: {"slopes": nn.PReLU(40)}, x=steps("batch", 40), y=steps("batch", 40), decomposed=False)
def kinks(self, x, y):
    """PyTorch's own tangent and adjoint disagree at the kinks of `fmax` and `prelu`."""
    return (
        each(torch, "abs sign floor ceil round trunc frac", x)
        | each(F, "relu relu6 elu celu selu leaky_relu hardtanh hardsigmoid hardswish hardshrink softshrink rrelu", x)
        | each(torch, "maximum minimum fmin", x, y)
        | numbered(
            *(
                x.clamp(-1, 1),
                x.clamp(min=0),
                x.clamp_max(y),
                F.threshold(x, 1, 7),
                self.slopes(x + 0.25),
                x.detach() * x,
            ),
            *(x.amax(1), x.amin(1), *x.max(1), *x.min(1), x.max(), x.prod(1), x[:, :6].cumprod(1), *x.cummax(1)),
            *(x[:, :, None].norm(dim=2), x.norm(1, 1), x.norm(torch.inf, 1), (x * 0).std(1)),
            *(F.max_pool1d(x, 3), F.adaptive_max_pool1d(x, 7), *x.sort(dim=1, stable=True, descending=True)),
        )
    )


@case(x=real(3, 5), d=real(3, 5, dtype=torch.float64), i=whole(19, 3, 5), derivatives=False)
def types_and_logic(_, x, d, i):
    j, b, c, odd = i - 9, x > 0, d < 0.3, x.log() / (i % 2)
    return (
        each(torch, "eq ne lt le gt ge bitwise_and bitwise_or bitwise_xor logical_and logical_xor isclose", i, j * -1)
        | each(torch, "isnan isinf isfinite isposinf isneginf signbit", odd / -(i % 3))
        | numbered(
            *(
                x + d,
                x * d.sum(),
                j * 0.5,
                j / 2,
                j // 4,
                j % 4,
                j.fmod(4),
                j.div(4, rounding_mode="trunc"),
                j**2,
                j**5,
            ),
            *(j.int() + i, j.int() * i.sum(), j.to(torch.int8) + i.to(torch.uint8), b + c, b * c, b * 2, b * x, ~b, ~j),
            *(b & c, b | c, b ^ c, i << 2, j >> 1, b.sum(1), j.int().cumsum(1), i.sqrt(), (x * 3).long(), x.bool()),
            *(torch.where(b, j, 0.5), torch.where(b, 1, 2), j.clamp(-2.5, 3), torch.cat([i, x], 1), x.type_as(d)),
            *(x // 0.3, x.round(decimals=1), odd.nan_to_num(1, 2, 3), odd.clamp(-4, 4).nansum(1), b.any(1), c.all()),
            *(x.argmax(1), j.argmin(), j.count_nonzero(1), torch.isin(i[0], torch.tensor([1, 4, 7])), F.one_hot(i, 19)),
            *(torch.bucketize(x, torch.tensor([-1.0, 0, 1])), torch.searchsorted(i.sort().values, j, right=True)),
            x.scatter_reduce(1, i % 5, x.cos(), "prod", include_self=False),
            *(torch.full_like(i, 2.7), x.new_full((2,), 3), torch.full((2,), 3), x.masked_fill(b, -torch.inf)),
        )
    )


@case(x=real("batch", 6, 7), independent_rows=True)
def shapes(_, x):
    n = x.shape[2]
    return numbered(
        *(x.flatten(1), x.unflatten(1, (2, -1)), x.permute(0, 2, 1).reshape(-1, n * 2, 3), x.movedim(1, -1), x.mT),
        *(x[:, 1::2, -3:], x[:, -1], x[..., 2:-1], x.narrow(1, -3, 2), *x.split(4, 1), *x.chunk(3, 1), x.unbind(1)[2]),
        *(*x.split([1, 5], 1), *x.tensor_split(4, 1), x[:, None].expand(-1, 2, -1, -1), x[:, :1].squeeze(1)),
        *(x.repeat(1, 2, 1), x.tile(2), x.repeat_interleave(2, 1), x.flip(1, 2), x.roll((2, -1), (1, 2))),
        *(x.repeat_interleave(torch.tensor([1, 0, 2, 1, 1, 3]), 1, output_size=8), x.rot90(1, (1, 2))),
        *(
            torch.stack([x, -x], 2),
            torch.hstack([x, x]),
            torch.dstack([x, x]),
            x.triu(1),
            x.tril(-1),
            x.unfold(2, 3, 2),
        ),
        *(x[..., :5].diagonal(1, 1, 2), x[..., 0].diag_embed(-1), x.diff(dim=2), x * torch.linspace(-1, 2, n) / n**0.5),
        *(x + torch.arange(n), x[..., :4] * torch.arange(0.5, 2.4, 0.5), x @ torch.eye(n), x / n),
        *(F.pad(x, (2, 1), mode) for mode in ("reflect", "replicate", "circular")),
        F.pad(x, (1, -2, 0, 2), value=1.5),
    )


@case(x=real("batch", 3, "n"), i=whole("n", "batch", 2), independent_rows=True, decomposed=False)
def free_lengths(_, x, i):
    n = x.shape[2]
    return numbered(
        *(
            x[..., 2:-1],
            x[..., 1::2],
            x.flip(2),
            x.roll(-1, 2),
            x.diff(dim=2),
            x.cumsum(2),
            x.var(2),
            x.unfold(2, 3, 2),
        ),
        *((x + torch.arange(n)) / n**0.5, x[..., : n // 2], F.pad(x, (2, 1), "circular"), F.avg_pool1d(x, 3, 2, 1)),
        *(x[torch.arange(x.shape[0])[:, None], :, i], x[:, 0].gather(1, i), x.topk(2).values, *x.chunk(2, 2)),
    )


@case(x=real("batch", 6, 5))
def writes_in_place(_, x):
    y, z, w = x.clone(), torch.zeros_like(x), x * 2
    y[:, 1:3] *= 2
    y[:, ::2, 0] = x[:, 3:, 1]
    y.transpose(1, 2)[:, 4].relu_()
    row = z[:, 2]
    z += x
    z[:, [0, 4], 1:3] = 7
    w[w < 0] = 0.5
    w.view(-1, 30)[:, 7].add_(1)
    return numbered(y, z, row, w, x.slice_scatter(y[:, :2], 1, 2, 4), x.select_scatter(y[:, 0], 1, -1))


@case(x=real(3, 4, 7))
def reductions(_, x):
    return numbered(
        *(
            x.sum(),
            x.sum((1, 2), keepdim=True),
            x.mean(-1),
            x.var(2),
            x.std((1, 2), correction=0),
            *torch.var_mean(x, 1),
        ),
        *(x.logsumexp(2), x.cumsum(2), x.cumprod(1), x.logcumsumexp(1), *x.topk(3), *x.topk(2, 1, largest=False)),
        *(
            *x.sort(),
            x.argsort(1),
            *x.kthvalue(2, 1),
            *x.median(2),
            torch.trapezoid(x, dx=0.3),
            torch.trapezoid(x, x * x),
        ),
        *(x.norm(), linalg.vector_norm(x, 3, 1), linalg.matrix_norm(x), linalg.matrix_norm(x, 1), F.normalize(x)),
        *(linalg.norm(x, torch.inf, (1, 2)), F.cosine_similarity(x, x.cos()), F.pairwise_distance(x, x.sin())),
        *(F.mse_loss(x, x.sin()), F.huber_loss(x, x.sin(), reduction="sum"), F.smooth_l1_loss(x, -x, beta=0.5)),
    )


@case(lambda: {"form": nn.Bilinear(3, 3, 2)}, a=real(2, 3, 3), v=real(2, 3), w=real(3, 4))
def products(self, a, v, w):
    return numbered(
        *(a @ w, a @ a, a @ w[:, 0], w[:, 0] @ a, torch.baddbmm(a, a, a, beta=0.5, alpha=2), torch.addmm(w[0], v, w)),
        *(torch.einsum("bij,bj,ik->bk", a, v, w), torch.einsum("...ii->...i", a), torch.einsum("bii", a), w.T.mv(v[0])),
        *(torch.tensordot(a, w, ([1], [0])), torch.outer(w[0], w[1]), torch.inner(a, w.T), torch.kron(w, a[0])),
        *(linalg.cross(a, v[:, None]), linalg.vecdot(a, a), self.form(v, v), w.trace(), w[0].dot(w[1])),
    )


@case(x=real(3, 6, 4), i=whole(6, 3, 5), j=whole(4, 3, 5), table=real(6, 3))
def gathers_and_scatters(_, x, i, j, table):
    rows, wide, some = torch.arange(x.shape[0])[:, None], i[..., None].expand(-1, -1, 4), x[:, 1:].sin()
    order = torch.tensor([4, 0, 3, 5, 1])
    return numbered(
        *(x[rows, i], x[rows, i, j - 4], x[:, i[0]], x[:, i[0], j[0]], x[rows, :, j], table[i], F.embedding(i, table)),
        *(x.gather(1, wide), x.gather(2, j[:, :, None]), x.index_select(1, i[0]), x.take(i), x.take_along_dim(wide, 1)),
        *(x.scatter_add(1, wide, some), x.scatter(2, j[:, :, None], some[..., :1]), x.scatter(1, wide, 2.5)),
        *(x.index_add(1, i[0], some, alpha=2), x.index_copy(1, order, some), x.index_fill(1, i[0], 3)),
        *(x.index_put((rows, i), some, accumulate=True), x.index_put((rows, order), some[0, 0])),
        *(
            x.scatter_reduce(1, wide, some, how, include_self=keeps)
            for how in ("sum", "mean", "amax", "amin")
            for keeps in (False, True)
        ),
    )


@case(
    lambda: {
        "lines": nn.ModuleList(
            [
                nn.Conv1d(4, 6, 4, padding="same", dilation=1, groups=2),
                nn.Conv1d(4, 2, 3, 2, 1, padding_mode="circular"),
                nn.ConvTranspose1d(4, 6, 3, 2, 1, 1, groups=2),
                nn.utils.parametrizations.weight_norm(nn.Conv1d(4, 2, 2, dilation=2)),
                nn.BatchNorm1d(4),
                nn.BatchNorm1d(4, affine=False, track_running_stats=False),
                nn.InstanceNorm1d(4, affine=True),
                nn.GroupNorm(2, 4),
                nn.LocalResponseNorm(3),
                nn.MaxPool1d(3, 2, 1),
                nn.AvgPool1d(3, 2, 1, count_include_pad=False),
                nn.AdaptiveAvgPool1d(1),
            ]
        )
    },
    x=real("batch", 4, 9),
)
def layers_on_lines(self, x):
    return numbered(*(layer(x) for layer in self.lines))


@case(
    lambda: {
        "planes": nn.ModuleList(
            [
                nn.Conv2d(4, 4, (3, 2), (2, 1), (1, 0), (1, 2), groups=4),
                nn.ConvTranspose2d(4, 2, 3, (2, 3), 1, (1, 0)),
                nn.LayerNorm((7, 6)),
                nn.RMSNorm(6),
                nn.MaxPool2d(2, ceil_mode=True),
                nn.MaxPool2d(2, 3, 1, ceil_mode=True),
                nn.AvgPool2d(3, 2, 1, ceil_mode=True),
                nn.AvgPool2d(2, divisor_override=3),
                nn.AdaptiveAvgPool2d((3, 2)),
                nn.AdaptiveMaxPool2d((2, 4)),
                nn.PixelShuffle(2),
                nn.Unfold(2, 2, 1, 2),
                nn.Sequential(nn.Unfold(3, padding=1), nn.Fold((7, 6), 3, padding=1)),
            ]
        ),
        "solids": nn.ModuleList([nn.Conv3d(1, 2, 2), nn.ConvTranspose3d(1, 1, 2, 2), nn.MaxPool3d(2), nn.AvgPool3d(2)]),
    },
    x=real(2, 4, 7, 6),
)
def layers_on_planes(self, x):
    maxima, places = F.max_pool2d(x, 2, return_indices=True)
    return numbered(
        *(layer(x) for layer in self.planes),
        *(layer(x[:, None]) for layer in self.solids),
        *(F.pixel_unshuffle(x[:, :, 1:], 2), places, F.max_unpool2d(maxima, places, 2)),
    )


@case(x=real(2, 2, 5, "m"))
def resizing(_, x):
    return numbered(
        *(F.interpolate(x, scale_factor=2, mode=mode) for mode in ("nearest", "bilinear", "bicubic")),
        *(F.interpolate(x, (7, 5), mode=mode) for mode in ("nearest", "nearest-exact", "bilinear")),
        F.interpolate(x, (3, 11), mode="bilinear", align_corners=True),
        F.interpolate(x[:, 0], scale_factor=1.5, mode="linear"),
        F.interpolate(x[:, None], (3, 4, 5), mode="trilinear"),
    )


@case(x=real(2, 2, 5, 8), grid=real(2, 3, 4, 3), decomposed=False)
def sampling(_, x, grid):
    return numbered(
        *(
            F.grid_sample(x, grid[..., :2], mode, padding, aligned)
            for mode in ("bilinear", "nearest", "bicubic")
            for padding in ("zeros", "border", "reflection")
            for aligned in (False, True)
        ),
        F.grid_sample(x[:, None], grid[:, None], align_corners=False),
        F.affine_grid(grid[:, 0, :2], [x.shape[0], 1, 3, 4], align_corners=False),
        *(F.interpolate(x, (7, 3), mode=mode, antialias=True) for mode in ("bilinear", "bicubic")),
    )


@case(x=real("batch", 5, 6), line=real("batch", "n"), long=real("batch", 409))
def fourier_transforms(_, x, line, long):
    z = torch.complex(x, x.flip(1))
    return numbered(
        *(fft.fft(x), fft.ifft(z, 4, 1), fft.rfft(x, 9, norm="ortho"), fft.irfft(z), fft.irfft(z, 7, 1), fft.hfft(z)),
        *(
            fft.ihfft(x),
            fft.fft2(z, norm="forward"),
            fft.rfftn(x, dim=(2, 1)),
            fft.irfft2(z, (4, 5)),
            fft.fftshift(z, 1),
        ),
        *(fft.rfft(line), fft.irfft(fft.rfft(line) ** 2, line.shape[1]), fft.fft(long), fft.irfft(long, 360)),
        *(x * fft.fftfreq(6, 0.1), x * fft.rfftfreq(10)),
    )


@case(x=real(2, 3, 3), y=real(2, 3, 3))
def complex_numbers(_, x, y):
    z, w = torch.complex(x, y), torch.polar(y.abs() + 1, x)
    changed = z.clone()
    changed[:, 1] *= w[:, 0]
    changed[:, 2] = x[:, 0]
    return numbered(
        *(z * w, z / w, z + 1, 2j - z, 1j * x, z * x, z.conj() * w, z.abs(), z.angle(), z.exp(), w.log(), w.sqrt()),
        *(z @ w, torch.einsum("bij,bjk,bki->bi", z, w, z), z.sum(1), z.real * w.imag, torch.cat([z, x], 1), z.tanh()),
        *(torch.where(x > 0, z, 0), x.to(torch.complex64), torch.view_as_complex(torch.stack([x, y], -1)), changed),
        *((z * 1e25).abs() / 1e25, torch.hypot(x * 1e-25, y * 1e-25) > 1e-25),
    )


@case(q=real("batch", 4, "m", 3), k=real("batch", 2, "n", 3), bias=real("m", "n"))
def attention(_, q, k, bias):
    keys, attend = k.repeat(1, 2, 1, 1), F.scaled_dot_product_attention
    return numbered(
        *(attend(q, keys, keys.sin()), attend(q, keys, keys, bias, scale=0.7), attend(q, keys, keys, bias > 1.2)),
        *(attend(q, keys, keys, is_causal=True), attend(q, k, k, enable_gqa=True)),
    )


@case(x=real(3, "n"), derivatives=False, decomposed=False)
def branches_and_loops(_, x):
    with torch.autocast("cpu", enabled=False):
        doubled = x * 2
    return numbered(
        torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,)),
        torch.cond(x.shape[1] > 11, torch.sin, torch.cos, (x,)),
        map_rows(lambda row, other: row * other.sum(), x, doubled),
        *scan(lambda state, row: (state * 0.5 + row, state * row), torch.zeros_like(x[0]), x),
        *while_loop(lambda i, y: i < y.shape[1], lambda i, y: (i + 2, y.sin() + i), (torch.tensor(0), x)),
    )


@case(x=real(2, 16), derivatives=False, decomposed=False)
def rarer_operators(_, x):
    a, b, points = x[0, :3], x[1, :4], x.reshape(2, 4, 4)
    return numbered(
        *(torch.stft(x, 8, 2, 6, torch.hann_window(6), return_complex=True), x * torch.hamming_window(16, False)),
        *(x * torch.blackman_window(16), torch.segment_reduce(x.T, "max", lengths=torch.tensor([3, 9, 4]))),
        *(x.masked_scatter(x > 0, x.flip(0)), torch.cdist(points, points + 1), torch.cdist(points, -points, 1)),
        *(*torch.meshgrid(a, b, indexing="xy"), torch.cartesian_prod(a, b), torch.triu_indices(3, 4, 1), a.diag(-1)),
        *(a * torch.linspace(-1, 2, 3), a * torch.logspace(0, 1, 3), F.channel_shuffle(points, 2), x.nanmean(1)),
        *(
            points[0].clone().fill_diagonal_(2),
            points[0].diagonal_scatter(a, 1),
            torch.column_stack([a, a]),
            x.fmax(-x),
        ),
        *(torch.cumulative_trapezoid(x), *x.aminmax(dim=1), x.heaviside(x), torch.special.entr(x), x.sum_to_size(16)),
    )


@case(x=real("batch", 6, 6, dtype=torch.float64), independent_rows=True)
def eigenvalues(_, x):
    """The last three have equal diagonals, and eigenvalues that are double or triple."""
    pairs = x[:, :3, :1] * x[:, None, :3, 0]
    return numbered(
        *(linalg.eigvalsh((x + x.mT)[:, :order, :order]) for order in (1, 2, 3, 6)),
        linalg.eigh(x + x.mT, "U")[0],
        linalg.eigvalsh((x + x.mT)[:, :3, :3] * (1 - torch.eye(3))),
        linalg.eigvalsh(pairs + torch.eye(3)).exp().sum(1),
        linalg.eigvalsh(x[:, :1, :1] * torch.eye(3)).exp().sum(1),
    )


@case(x=real("batch", 9, dtype=torch.float64), independent_rows=True)
def inverse_distributions(_, x):
    inside = torch.tanh(x * torch.logspace(-9, 0.5, 9, dtype=x.dtype))
    tail = torch.sigmoid(x) * torch.logspace(-290, 0, 9, dtype=x.dtype)
    return numbered(inside.erfinv(), (x * 0).erfinv(), torch.special.ndtri(tail), torch.special.ndtri(1 - tail[:, 8]))


@case(x=real(4, 7), decomposed=False)
def differences_on_a_grid(_, x):
    heights = torch.arange(7.0) ** 1.5
    return numbered(
        *torch.gradient(x),
        *torch.gradient(x, spacing=[0.5, 2.0], edge_order=2),
        *(torch.gradient(x, spacing=[heights], dim=[1], edge_order=order)[0] for order in (1, 2)),
    )
