"""PyTorch models, exported to ONNX by the TorchScript exporter and, where onnxscript is installed, by Dynamo."""

from functools import partial
from importlib.util import find_spec

import onnx
import torch
import torch.nn.functional as F
from cases import sample, write_case
from torch import nn

# ONNX stores it in single precision, even in a float64 model.
EPSILON = 2**-16


class Each(nn.Module):
    """Gives one output for each layer or function."""

    def __init__(self, **parts):
        super().__init__()
        self.parts = parts
        self.layers = nn.ModuleList(part for part in parts.values() if isinstance(part, nn.Module))

    def forward(self, x):
        return tuple(part(x) for part in self.parts.values())


class Residual(nn.Sequential):
    def forward(self, x):
        return F.relu(x + super().forward(x))


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.top = nn.Sequential(nn.Conv2d(2, 3, 3, padding=1, padding_mode="circular"), nn.BatchNorm2d(3), nn.ReLU())
        self.low = nn.Sequential(nn.MaxPool2d(2), nn.Conv2d(3, 4, 3, padding=2, dilation=2), nn.GELU())
        self.up = nn.ConvTranspose2d(4, 2, 2, stride=2)
        self.head = nn.Conv2d(9, 1, 1)

    def forward(self, x):
        top = self.top(x)
        low = self.low(top)
        return self.head(torch.cat([top, self.up(low), F.interpolate(low, scale_factor=2)], 1))


def assigned(x):
    y = x.clone()
    y[:, 1:3] = 2 * x[:, :2]
    y[:, 0, -1] = 0
    y[:, :, :1] += 1
    return y


def positioned(x):
    return x * torch.arange(1, x.shape[2] + 1) + x.argmax(2, keepdim=True)


def activations():
    names = "ReLU ReLU6 ELU SELU CELU GELU SiLU Mish Softplus Softsign Tanh Sigmoid LogSigmoid LeakyReLU PReLU"
    names += " Hardsigmoid Hardswish Hardtanh Tanhshrink Softshrink Hardshrink GLU"
    layers = {name.lower(): getattr(nn, name)() for name in names.split()}
    return Each(**layers, gelu_tanh=nn.GELU("tanh"), soft=nn.Softmax(1), log_soft=nn.LogSoftmax(1), beta=nn.Softplus(2))


def mlp():
    hidden = [nn.Linear(6, 8), nn.BatchNorm1d(8, EPSILON), nn.ReLU(), nn.Dropout(), nn.Linear(8, 8), nn.SiLU()]
    return nn.Sequential(*hidden, nn.LayerNorm(8, EPSILON), nn.Linear(8, 2))


def resnet():
    block = Residual(
        nn.Conv2d(4, 4, 3, padding=1, bias=False), nn.BatchNorm2d(4, EPSILON), nn.ReLU(), nn.Conv2d(4, 4, 1)
    )
    return nn.Sequential(nn.Conv2d(1, 4, 3, 2), nn.ReLU(), block, nn.AvgPool2d(2), nn.Flatten(), nn.Linear(16, 2))


def lines():
    modes = {mode: nn.Conv1d(4, 2, 5, padding=2, padding_mode=mode) for mode in ["circular", "reflect", "replicate"]}
    return Each(
        **modes,
        same=nn.Conv1d(4, 2, 4, padding="same", dilation=2),
        grouped=nn.Conv1d(4, 8, 3, 2, groups=4),
        transposed=nn.ConvTranspose1d(4, 6, 3, 2, 1, 1, groups=2, dilation=2),
        most=nn.MaxPool1d(3, 2, 1, ceil_mode=True),
        average=nn.AvgPool1d(3, 2, 1, ceil_mode=True),
        up=nn.Upsample(scale_factor=3),
    )


def planes():
    return Each(
        strided=nn.Conv2d(4, 2, (3, 2), (2, 3), (0, 1)),
        depthwise=nn.Conv2d(4, 4, 3, padding=1, groups=4),
        transposed=nn.ConvTranspose2d(4, 1, 4, 2, 1),
        most=nn.MaxPool2d(2, 2, dilation=2),
        average=nn.AvgPool2d(3, 2, 1, count_include_pad=False),
        adaptive=nn.AdaptiveAvgPool2d(1),
        halved=nn.AdaptiveAvgPool2d((3, 4)),
        linear=nn.Upsample(scale_factor=2, mode="bilinear"),
        corners=nn.Upsample((4, 11), mode="bilinear", align_corners=True),
        cubic=nn.Upsample((7, 5), mode="bicubic"),
        nearest=nn.Upsample((5, 11)),
        shuffled=nn.PixelShuffle(2),
        unshuffled=nn.PixelUnshuffle(2),
        cropped=nn.ConstantPad2d((1, -2, 0, 1), 1.5),
    )


def enlarged():
    return Each(**{mode: nn.Upsample(scale_factor=(2, 3), mode=mode) for mode in ["bilinear", "bicubic"]})


def volumes():
    return Each(
        plain=nn.Sequential(nn.Conv3d(2, 2, 3, padding=1, padding_mode="circular"), nn.BatchNorm3d(2), nn.LeakyReLU()),
        transposed=nn.ConvTranspose3d(2, 1, 2, 2),
        most=nn.MaxPool3d(2, ceil_mode=True),
        average=nn.AvgPool3d(2, 1, 1),
        up=nn.Upsample(scale_factor=(1, 2, 2), mode="trilinear"),
    )


def norms():
    return Each(
        layer=nn.LayerNorm([3, 5]),
        group=nn.GroupNorm(2, 4),
        instance=nn.InstanceNorm2d(4, affine=True),
        unit=F.normalize,
        root=lambda x: x * torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6),
    )


def operators():
    return Each(
        dense=nn.Linear(4, 2),
        flat=lambda x: x.permute(0, 2, 1).reshape(x.shape[0], -1),
        parts=lambda x: torch.stack(x.chunk(2, 2)[::-1], -1),
        rolled=lambda x: torch.roll(x, 2, 1).flip(2),
        picked=lambda x: x[:, [4, 0], 1:],
        spread=lambda x: x[:, :1].expand(-1, 2, -1) + x[:, -1:].repeat(1, 2, 1),
        guarded=lambda x: torch.where(x > 0, x.log(), x.clamp(-1, 1)) + torch.zeros_like(x),
        moments=lambda x: x.std(1) + x.amax(1) + x.logsumexp(1) + x.cumsum(1)[:, 2] + x.norm(dim=1),
        gram=lambda x: torch.einsum("bij,bik->bjk", x, x) + x.transpose(1, 2) @ x,
        place=lambda x: x.argmin(2),
    )


MODELS = {
    "activations": (activations, [None, 6]),
    "mlp": (mlp, [None, 6]),
    "mlp-float64": (mlp, [None, 6]),
    "unet": (UNet, [None, 2, 4, 6]),
    "unet-free": (UNet, [None, 2, None, None]),
    "resnet": (resnet, [None, 1, 9, 9]),
    "resnet-float64": (resnet, [None, 1, 9, 9]),
    "lines": (lines, [None, 4, 8]),
    "lines-free": (lines, [None, 4, None]),
    "planes": (planes, [None, 4, 6, 8]),
    "enlarged-free": (enlarged, [None, 1, None, None]),
    "volumes": (volumes, [None, 2, 3, 4, 5]),
    "norms": (norms, [None, 4, 3, 5]),
    "operators": (operators, [None, 6, 4]),
    "assigned": (lambda: Each(y=assigned), [None, 4, 3]),
    "positioned": (lambda: Each(y=positioned), [None, 2, None]),
    "anomaly": (lambda: Each(y=lambda x: x - x.mean(0), z=lambda x: x.softmax(0) / x.shape[0]), [None, 4]),
    "attention": (lambda: Each(y=nn.TransformerEncoderLayer(4, 2, 6, batch_first=True)), [None, 5, 4]),
}


def write(name, options, folder):
    make, shape = MODELS[name]
    x = torch.from_numpy(sample(shape, "float64" if name.endswith("float64") else "float32"))
    model = make().to(x.dtype).eval()
    for seed, (key, weight) in enumerate(model.state_dict().items()):
        values = torch.from_numpy(sample(weight.shape, seed=seed)) / 4
        weight.copy_(values.abs() + 0.5 if key.endswith("_var") else values)
    names = list(getattr(model, "parts", ["y"]))
    free = {axis: f"n{axis}" for axis, extent in enumerate(shape) if extent is None}
    extents = {"dynamic_shapes": (free,)} if options["dynamo"] else {"dynamic_axes": {"x": free}}
    path = folder / "model.onnx"
    torch.onnx.export(model, (x,), path, input_names=["x"], output_names=names, verbose=False, **extents, **options)
    # The exporters record stack traces, with the paths of the machine.
    saved = onnx.load(path, load_external_data=False)
    for part in [saved.graph, *saved.graph.node, *saved.graph.value_info, *saved.graph.input, *saved.graph.output]:
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    path.write_bytes(saved.SerializeToString())
    results = model(x)
    results = results if isinstance(results, tuple) else (results,)
    write_case(folder, path.name, {"x": x.numpy()}, {key: y.detach().numpy() for key, y in zip(names, results)})


EXPORTERS = {"torch13": {"dynamo": False, "opset_version": 13}, "torch20": {"dynamo": False, "opset_version": 20}}
if find_spec("onnxscript"):
    EXPORTERS["dynamo"] = {"dynamo": True}

WRITERS = {
    f"{prefix}-{name}": partial(write, name, options) for prefix, options in EXPORTERS.items() for name in MODELS
}
