"""Saves models in both of PyTorch's formats, into the working folder, with what eager PyTorch gives or raises.

cases.json has the TorchScript files, and programs.json the exported ones.
"""

import json
import warnings
from collections.abc import Callable
from copy import deepcopy
from pathlib import Path

import torch
from torch import Tensor, nn, tensor

warnings.simplefilter("ignore")
torch.set_num_threads(1)
torch.manual_seed(0)
SCRIPTS: dict[str, dict] = {}
PROGRAMS: dict[str, dict] = {}
GOOD, BAD, ROW = torch.rand(4, 3) + 0.5, tensor([[1.0, 2, 3], [1, -2, 3]]), torch.rand(1, 3) + 0.5


def plain(values: Tensor) -> dict:
    dtype = str(values.dtype).removeprefix("torch.")
    return {"dtype": dtype, "shape": list(values.shape), "values": values.detach().double().ravel().tolist()}


def outcome(model: nn.Module, inputs: dict[str, Tensor]) -> dict:
    given = {"inputs": {name: plain(x) for name, x in inputs.items()}}
    try:
        return given | {"outputs": {"output_0": plain(model(*deepcopy(inputs).values()))}}
    except (AssertionError, RuntimeError, ValueError):
        return given | {"raises": True}


def save(name: str, model: nn.Module, calls: list, ways: str, free: bool = True, **expects: object) -> None:
    """The calls follow each other. The first is the example, and a lone tensor is `x`."""
    calls = [call if isinstance(call, dict) else {"x": call} for call in calls]
    example, eager = tuple(calls[0].values()), deepcopy(model)
    record = {"calls": [outcome(eager, call) for call in calls], **expects}
    for way in ways.split():
        if way in ("exported", "decomposed"):
            shapes = [{0: torch.export.Dim.DYNAMIC}] * len(example) if free else None
            program = torch.export.export(deepcopy(model), example, dynamic_shapes=shapes)
            torch.export.save(program if way == "exported" else program.run_decompositions(), f"{name}-{way}.pt2")
            PROGRAMS[f"{name}-{way}"] = record
            continue
        saved = torch.jit.script(deepcopy(model)) if way == "scripted" else torch.jit.trace(model, example)
        saved.save(f"{name}-{way}.pt")
        extents = [["n" if free else len(x), *x.shape[1:]] for x in example]
        flags = [
            f"{key}={plain(x)['dtype']}:{','.join(map(str, own))}" for (key, x), own in zip(calls[0].items(), extents)
        ]
        SCRIPTS[f"{name}-{way}"] = record | {"flags": flags}


class Of(nn.Module):
    def __init__(self, function: Callable) -> None:
        super().__init__()
        self.function = function

    def forward(self, x: Tensor):
        return self.function(x)


def asserts(x: Tensor):
    assert (x > 0).all() and x.max() < 100, "pressure must be positive"
    return x.log()


def raises_in_branch(x: Tensor):
    if x[0, 0] > 1.9:
        if (x < 0).any():
            raise ValueError(f"pressure must be positive, not {x.min()}")
        return x.sqrt()
    return x * 2


def asserts_in_loop(x: Tensor):
    for _ in range(8):
        x = x * 1.5
        assert x.min() > -20, "pressure must be positive"
    return x


def asserts_later(x: Tensor):
    torch._assert_async((x > 0).all(), "pressure must be positive")
    return x.log()


def checks(x: Tensor):
    torch._check((x < 0).sum().item() == 0)
    return x.log()


def asserts_the_unknown(x: Tensor):
    assert (torch.special.zeta(x.abs() + 2, 1.0) > 0).all(), "zeta must be positive"
    return x + 1


def masks(x: Tensor):
    y = x.clone()
    y[x[:, 1] > 0] = x[x[:, 1] > 0].log()
    return y


def joins_selected(x: Tensor):
    kept = torch.cat([x[x[:, 1] > 0], x])
    count = (x > 1).sum().item()
    torch._check(count >= 0)
    return x + (kept.cumsum(0) * kept).sum(0) + torch.arange(count).sum()


def counts_alike(x: Tensor):
    _, places, counts = (x * 2).long().unique(return_inverse=True, return_counts=True)
    return counts[places]


def hungry(x: Tensor):
    return x + torch.ones(int(x.max())).sum()


POSITIVE = "pressure must be positive"
save("asserts", Of(asserts), [GOOD, BAD, GOOD * 200, GOOD], "scripted", message=POSITIVE, rows=True)
save("raises-in-branch", Of(raises_in_branch), [GOOD, BAD, BAD * 2], "scripted", message=POSITIVE)
save("asserts-in-loop", Of(asserts_in_loop), [GOOD, BAD, BAD / 10], "scripted", message=POSITIVE, rows=True)
save("asserts-later", Of(asserts_later), [GOOD, BAD], "exported decomposed", message=POSITIVE, rows=True)
save("checks", Of(checks), [GOOD, BAD], "exported", message=r"assertion failed.*make\.py:\d+", rows=True)
save("asserts-the-unknown", Of(asserts_the_unknown), [GOOD], "scripted", refusal="zeta must be.*--no-asserts")
save("masks", Of(masks), [GOOD, BAD], "exported", rows=True)
save("joins-selected", Of(joins_selected), [GOOD, BAD, -GOOD], "exported decomposed")
save("counts-alike", Of(counts_alike), [GOOD, BAD], "exported")
save("hungry", Of(hungry), [GOOD, BAD], "scripted")

# At a batch of 1, the first normalises along another axis, and the second gives what it always does.
save("squeezes-badly", Of(lambda x: x[:, :, None].squeeze().softmax(0)), [GOOD], "exported")
save("squeezes-well", Of(lambda x: x[:, :, None].squeeze().sin().view(-1, 3)), [GOOD, ROW], "exported")


class Remembers(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("total", torch.ones(3))
        self.register_buffer("before", torch.zeros(3))
        self.register_buffer("unread", torch.zeros(()))

    def forward(self, x: Tensor):
        y = x + self.before
        self.before.copy_(self.total)
        self.total[1:] += x.sum(0)[1:]
        self.unread += 1
        return y


class Replaces(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("hidden", torch.zeros(4, 3))
        self.calls, self.is_first = 0, True

    def forward(self, x: Tensor):
        self.hidden = x if self.is_first else torch.tanh(self.hidden + x)
        self.calls += 1
        self.is_first = False
        return self.hidden * self.calls


class Grows(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("past", torch.zeros(1, 3))

    def forward(self, x: Tensor):
        self.past = torch.cat([self.past, x])
        return self.past.sum(0)


STEPS = [GOOD, GOOD * 2, -GOOD, GOOD]
save("remembers", Remembers(), STEPS, "scripted exported decomposed", state=["before", "total"])
save("replaces", Replaces(), STEPS, "scripted", free=False, state=["calls", "hidden", "is_first"])
save("grows", Grows(), STEPS, "scripted", refusal="state, 'past', that a call changes from float32")


class Elements(nn.Module):
    """Nothing that is made up will do for it."""

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("places", torch.full((119,), 99).index_put((tensor([26, 28]),), tensor([0, 1])))
        self.embedding = nn.Embedding(2, 3)

    def forward(self, element: Tensor, stress: Tensor):
        assert (element > 20).all() and (element < 30).all()
        return self.embedding(self.places[element]) + torch.linalg.cholesky(stress)[:, 2]


class Padded(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.encoder = nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 8, batch_first=True), 1)

    def forward(self, x: Tensor, land: Tensor):
        return self.encoder(x, src_key_padding_mask=land).masked_fill(land[:, :, None], 0.0)


stress = GOOD[:, :, None] * GOOD[:, None] + torch.eye(3)
save("elements", Elements(), [{"element": tensor([26, 28, 28, 26]), "stress": stress}], "scripted")
land = torch.arange(3) >= tensor([[3], [1]])
save("padded", Padded().eval(), [{"x": torch.randn(2, 3, 4), "land": land}], "scripted")
save("counts", Of(lambda x: (x > 1) * 0.1), [GOOD], "traced")

frozen = nn.Sequential(nn.Linear(3, 2), nn.Linear(2, 1))
frozen[0].requires_grad_(False)
save("frozen", frozen, [{"input": GOOD}], "scripted traced exported", trained=["1.bias", "1.weight"])

FORGOTTEN = {
    "dropout": nn.Dropout(0.1),
    "channels": nn.Dropout1d(0.1),
    "attention": nn.TransformerEncoderLayer(3, 1, 4),
    "recurrent": nn.GRU(3, 3, 2, dropout=0.1),
    "batch": nn.BatchNorm1d(3),
    "instance": nn.InstanceNorm1d(4, track_running_stats=True),
}
for name, layer in FORGOTTEN.items():
    model = nn.Sequential(layer, Of(lambda x: x[0] if isinstance(x, tuple) else x))
    ways = "exported decomposed" if name == "channels" else "exported"
    save(f"forgotten-{name}", model, [{"input": GOOD}], ways, free=False, refusal=r"eval\(\)")
save("untracked", nn.BatchNorm1d(3, track_running_stats=False).eval(), [{"input": GOOD}], "exported", free=False)


def constants(x: Tensor):
    made = torch.full([3], 0.1) + torch.tensor(0.3) + torch.linspace(0, 0.7, 3) + torch.arange(3) / 7
    return x * made + (x > 1) * 0.1 + torch.where(x > 1, 0.1, 0.2)


torch.set_default_dtype(torch.float64)
save("constants", Of(constants), [GOOD.double()], "scripted traced exported decomposed")

Path("cases.json").write_text(json.dumps(SCRIPTS))
Path("programs.json").write_text(json.dumps(PROGRAMS))
