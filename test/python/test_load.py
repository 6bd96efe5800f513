import copy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import tensorbridge as tb
import torch
from numpy.testing import assert_allclose, assert_array_equal
from torch import nn


class Column(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.layers = nn.Sequential(nn.Linear(4, 16), nn.Tanh(), nn.Linear(16, 3))
        self.gain = nn.Parameter(torch.ones(3))

    def forward(self, q, ps, kind):
        return {"dq": self.layers(q) * self.gain * ps[:, None], "next": kind + 1}


def inputs(rows):
    random = np.random.default_rng(rows)
    q, ps = (random.uniform(-1, 1, shape).astype("float32") for shape in [(rows, 4), rows])
    return {"q": q, "ps": ps, "kind": np.arange(rows, dtype="int32")}


def expected(given, model=None):
    return (model or Column())(**{name: torch.tensor(np.array(own)) for name, own in given.items()})["dq"]


def close(got, wanted):
    assert_allclose(got, wanted.detach().numpy(), rtol=1e-4, atol=1e-6)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    path = tmp_path_factory.mktemp("load") / "column.tbm"
    data = {"q": torch.tensor([[-1.0] * 4, [1.0] * 4])}
    tb.export(Column(), inputs(3), path, derivatives=True, wrt="q", trainable=True, bounds_from=data, margin=0.5)
    return path


@pytest.fixture
def net(path):
    with tb.load(path) as net:
        yield net


def test_any_layout_gives_the_same_bits_on_the_first_call_and_the_next(net):
    given = inputs(6)
    wanted = net(**given)
    close(wanted["dq"], expected(given))
    assert_array_equal(wanted["next"], given["kind"] + 1, strict=True)
    q = given["q"]
    frozen = q.copy()
    frozen.flags.writeable = False
    unaligned = np.frombuffer(b"." + q.tobytes(), "float32", offset=1).reshape(q.shape)
    layouts = [np.asfortranarray(q), q[::-1].copy()[::-1], np.repeat(q, 2, 1)[:, ::2], frozen, unaligned]
    for own in [*layouts, q.astype(">f4"), q.astype(float), q.tolist(), torch.tensor(q.T, requires_grad=True).T]:
        for _ in range(2):
            assert_array_equal(net(kind=np.arange(6), q=own, ps=given["ps"])["dq"], wanted["dq"])
            assert_array_equal(net(**given | {"q": own})["dq"], wanted["dq"])
    assert net(**inputs(0))["dq"].shape == (0, 3)


def test_arrays_and_tensors_are_borrowed(path):
    net, given = tb.load(path, zero_copy=True), inputs(8)
    net(**given)
    net(**{name: torch.from_numpy(own) for name, own in given.items()})
    assert net.stats()["bytes_copied_in"] == 0 and net.stats()["calls"] == 2


def test_threads_share_a_model(net):
    batches = [{name: own[row : row + 1] for name, own in inputs(400).items()} for row in range(400)]
    with ThreadPoolExecutor(4) as pool:
        got = list(pool.map(lambda given: net(**given)["dq"], batches))
    close(np.concatenate(got), expected(inputs(400)))


def test_derivatives_are_pytorchs(net):
    given = inputs(5)
    ps = torch.tensor(given["ps"])
    whole = torch.autograd.functional.jacobian(lambda q: Column()(q, ps, 0)["dq"], torch.tensor(given["q"]))
    rows = torch.einsum("nonk->nok", whole)
    jacobian = net.jacobian(given)
    assert {name: list(own) for name, own in jacobian.items()} == {"dq": ["q"]}
    close(jacobian["dq"]["q"], rows)
    close(net.tangent(given, {"q": np.ones((5, 4))})["dq"], rows.sum(2))
    close(net.adjoint(given, {"dq": np.ones((5, 3))})["q"], rows.sum(1))


def test_masks_and_bounds(net):
    given = inputs(4)
    wanted = expected(given)
    given["q"][1, 2] = 2.5
    with pytest.raises(tb.Error, match="2.5.*above"):
        net(**given)
    valid = np.empty(4, bool)
    got = net(**given, where=np.array([True, True, False, True]), valid=valid)["dq"]
    assert valid.tolist() == [True, False, False, True]
    close(got[valid], wanted[[0, 3]])
    assert np.isnan(got[~valid]).all() and "2.5" in net.rejections()
    out = np.full((4, 3), 7.0)
    net(given, valid=valid, out={"dq": out})
    assert out[1].tolist() == [7, 7, 7]
    net.set_bounds(max={"q": np.full(4, 3.0)})
    close(net(**given)["dq"], expected(given))


def test_training_follows_pytorch_and_goes_back_to_it(net, tmp_path):
    given, target, model = inputs(16), np.ones((16, 3), "float32"), Column()
    optimiser = torch.optim.Adam(model.parameters(), 0.01)
    net.set_optimizer("adam", rate=0.01)
    for step in range(4):
        optimiser.zero_grad()
        loss = 2 * ((expected(given, model) - 1) ** 2).mean()
        loss.backward()
        optimiser.step()
        if step % 2:
            assert net.train(given, {"dq": target}, weights={"dq": 2}) == pytest.approx(loss.item(), 1e-5)
        else:
            net.backward(given, {"dq": 4 * (net(**given)["dq"] - 1) / target.size})
            net.update(net.gradient())
    fresh = Column()
    net.copy_weights_to(fresh)
    for name, weight in model.state_dict().items():
        close(fresh.state_dict()[name], weight)

    fresh.gain = nn.Parameter(torch.ones(5))
    with pytest.raises(tb.Error, match=r"'gain' is \[3\] in the plan, and \[5\]"):
        net.copy_weights_to(fresh)
    lacking = Column()
    del lacking.gain
    with pytest.raises(tb.Error, match="no weight 'gain'"):
        net.copy_weights_to(lacking)
    assert torch.equal(lacking.layers[0].weight, Column().layers[0].weight)

    net.save(tmp_path / "tuned.tbm")
    with pytest.raises(tb.Error, match="that a run has saved"):
        tb.export(Column(), given, tmp_path / "tuned.tbm")
    close(tb.load(tmp_path / "tuned.tbm")(**given)["dq"], expected(given, model))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda net, given: net(q=given["q"]), "'ps', 'kind' is missing"),
        (lambda net, given: net(**given, t=given["q"]), "no input 't'"),
        (lambda net, given: net(*given.values()), "keywords"),
        (lambda net, given: net(**given | {"q": given["q"].T}), "'q' has shape"),
        (lambda net, given: net(**given | {"kind": given["kind"] + 0.5}), "int32 cannot hold"),
        (lambda net, given: net(**given | {"ps": np.ma.masked_less(given["ps"], 9)}), "masked elements"),
        (lambda net, given: net(**given | {"ps": "high"}), "not numbers"),
        (lambda net, given: net(**given, valid=[True] * 2), "to be written"),
        (lambda net, given: net.tangent(given, {"ps": given["ps"]}), "not in this plan's tangent"),
        (lambda net, given: net.adjoint(given, {}, mask=1), "no option 'mask'"),
        (lambda net, given: net.set_optimizer(lr=1), "no amount 'lr'"),
        (lambda net, given: copy.copy(net), "cannot be copied"),
        (lambda net, given: (net(**given), net.close(), net(**given)), "no model is loaded"),
        (lambda net, given: tb.load(net.path, thread=2), "thread"),
        (lambda net, given: tb.load("missing.tbm"), "missing.tbm"),
        (lambda net, given: tb.generate(net, name="a b"), "no Fortran name"),
    ],
)
def test_mistakes_are_named(net, mistake, message):
    with pytest.raises(tb.Error, match=message):
        mistake(net, inputs(2))


def test_generate_takes_the_command_lines_flags(net, tmp_path):
    flags = {
        "grid": [0, 2],
        "axes": "same",
        "guards": True,
        "split": {"q": ["u", "rest:3"]},
        "as_": {"kind_in": "index"},
    }
    module = tb.generate(net.path, name="column", out=tmp_path / "src", **flags)
    assert module == tmp_path / "src/column_mod.f90"
    words = [
        "--grid",
        "0,2",
        "--axes",
        "same",
        "--guards",
        "--split",
        "q=u,rest:3",
        "--as",
        "kind_in=index",
        "--name",
        "column",
        "--check",
    ]
    command = [sys.executable, "-m", "tensorbridge", "generate", net.path, "--out", module.parent, *words]
    subprocess.run(command, cwd=Path(tb.__file__).parents[1], check=True)


def test_loading_imports_no_framework_and_starts_no_process(path):
    program = f"import sys, tensorbridge; tensorbridge.load({str(path)!r}); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], cwd=Path(tb.__file__).parents[1], text=True)
    assert not {"torch", "jax", "keras", "sklearn", "subprocess"} & set(modules.split())
