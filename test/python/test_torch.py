import numpy as np
import pytest
import tensorbridge as tb
import torch
from numpy.testing import assert_allclose
from torch import nn


def module(forward, **members):
    torch.manual_seed(0)
    made = type("Net", (nn.Module,), {"forward": forward})()
    for name, member in members.items():
        setattr(made, name, member)
    return made


def close(got, wanted):
    assert_allclose(got, wanted.detach().numpy(), rtol=1e-4, atol=1e-5, strict=True)


def test_one_float64_row_gives_a_free_batch_and_leaves_each_mode_alone(plan, normal):
    model = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 2))
    model[1].eval()
    seed = torch.get_rng_state()
    net = tb.export(model, {"wind": np.full((1, 4), 0.5)}, plan, units={"wind": "m/s"}, meta={"run": 7})
    assert [own.training for own in model.modules()] == [True, True, False, True, True]
    assert torch.equal(seed, torch.get_rng_state())
    assert net.inputs == {"wind": (np.float32, (None, 4))}
    x = normal(9, 4)
    close(net(wind=x)["output_0"], model.eval()(torch.tensor(x)))
    assert {"source: Sequential", "run: 7", "units of wind: m/s", "example: passed at the load"} <= set(
        net.describe().splitlines()
    )
    first = plan.read_bytes()
    assert b"/" not in first.split(b"source")[1][:80] and b"site-packages" not in first
    tb.export(model, {"wind": np.full((1, 4), 0.5)}, plan, units={"wind": "m/s"}, meta={"run": 7})
    assert plan.read_bytes() == first
    assert [own.name for own in plan.parent.iterdir()] == ["net.tbm"]


def test_keys_go_by_name_and_a_table_stays_fixed(plan, normal):
    def forward(self, a, b, profile, dt, state, mode="plain"):
        assert mode == "twice"
        return {"d": (a - 2 * b) * profile * dt, "next": (state[0].sum(0) + a, None)}, b.sum(1)

    example = {"profile": normal(3), "b": normal(3, 3), "a": normal(3, 3), "dt": 0.5, "mode": "twice"}
    example["state"] = (normal(2, 3, 3),)
    net = tb.export(module(forward), example, plan, free={"state_0": {1: "batch"}})
    a, b, profile, state = normal(5, 3), normal(5, 3), normal(3), normal(2, 5, 3)
    got = net(a=a, b=b, profile=profile, dt=2, state_0=state)
    assert list(got) == ["d", "next_0", "output_0"]
    assert_allclose(got["d"], (a - 2 * b) * profile * 2, rtol=1e-6)
    assert_allclose(got["next_0"], state.sum(0) + a, atol=1e-6)
    with pytest.raises(tb.Error, match="arguments are 'a', 'b'.*by position"):
        tb.export(module(lambda self, a, b: a - b), {"x": a, "y": b}, plan)


def test_a_factor_of_length_one_is_no_batch_and_a_fixed_model_says_so(plan, normal, capsys):
    net = tb.export(module(lambda self, x, dt: x * dt), {"x": normal(1, 4), "dt": normal(1)}, plan)
    assert [own.shape for own in net.inputs.values()] == [(None, 4), (1,)]
    assert tb.export(nn.Linear(3, 2), {"x": normal(3)}, plan).inputs["x"].shape == (3,)
    assert "shapes stay fixed" in capsys.readouterr().err


def test_a_dictionary_argument_and_tied_free_extents(plan, normal):
    def forward(self, data):
        return {"flux": torch.cat([data["q"], data["q"][:, :1]], 1) * data["p-half"].diff(dim=1).sum(1, keepdim=True)}

    model, example = module(forward), {"q": normal(2, 5), "p-half": normal(2, 6)}
    net = tb.export(model, example, plan, free={"q": {1: "levels"}, "p-half": {1: "faces"}}, derivatives=True)
    given = {"q": normal(3, 9), "p-half": normal(3, 10)}
    for _ in range(2):
        close(net(**given)["flux"], model({name: torch.tensor(own) for name, own in given.items()})["flux"])
    assert net.jacobian(given)["flux"]["q"].shape == (3, 10, 9)


def test_forces_by_autograd_keep_their_weights_names_and_derivatives(plan, normal):
    def forward(self, pos):
        energy = self.net(pos).sum()
        return {"energy": energy, "forces": -torch.autograd.grad(energy, pos, create_graph=self.training)[0]}

    model = module(forward, net=nn.Sequential(nn.Linear(3, 8), nn.Tanh(), nn.Linear(8, 1)))
    net = tb.export(model, {"pos": normal(3, 3)}, plan, derivatives=True, trainable=True)
    pos = torch.tensor(normal(7, 3), requires_grad=True)
    forces = model(pos)["forces"]
    close(net(pos=pos)["forces"], forces)
    close(net.adjoint({"pos": pos}, {"forces": np.ones((7, 3))})["pos"], torch.autograd.grad(forces.sum(), pos)[0])
    assert net.weights().keys() == model.state_dict().keys()


def test_state_is_exported_as_it_was_and_the_model_keeps_its_own(plan, normal):
    def forward(self, x):
        self.total += x.sum(0)
        return x + self.total

    model = module(forward, total=nn.Buffer(torch.ones(2)))
    net = tb.export(model, {"x": normal(3, 2)}, plan)
    assert model.total.tolist() == [1, 1]
    for x in normal(3, 5, 2):
        close(net(x=x)["output_0"], model(torch.tensor(x)))


def test_noise_is_drawn_by_step_and_row(plan, normal):
    tb.export(module(lambda self, x: {"noisy": x + torch.randn_like(x), "plain": 2 * x}), {"x": normal(1, 2)}, plan)
    net, x = tb.load(plan, seed=1), np.zeros((4000, 2))
    first = net(x=x, step=3, row_ids=np.arange(4000))["noisy"]
    assert abs(first.std() - 1) < 0.05
    assert_allclose(net(x=x[:2], step=3, row_ids=[17, 5])["noisy"], first[[17, 5]], rtol=0)
    with pytest.raises(tb.Error, match="come together"):
        net(x=x, step=3)


def test_a_function_runs_its_module_in_evaluation_mode_but_for_dropout_that_is_kept(plan, normal):
    model = nn.Sequential(nn.BatchNorm1d(50), nn.Dropout(0.25))
    net = tb.export(lambda x: {"y": model(x)}, {"x": normal(2, 50)}, plan, keep_dropout=True)
    y = net(x=np.ones((100, 50)))["y"]
    assert_allclose(np.unique(y), [0, 4 / 3], rtol=1e-4)
    assert model.training and not model[0].running_mean.any()


class Branching(nn.Module):
    def forward(self, x):
        if x.sum() > 0:
            return 2 * x
        return -x


@pytest.mark.parametrize("model", [Branching(), torch.jit.script(Branching())], ids=["module", "scripted"])
def test_a_branch_on_the_data_keeps_both_sides(model, plan):
    net = tb.export(model, {"wind": np.ones((2, 3), "float32")}, plan)
    assert [net(wind=np.full((1, 3), x))["output_0"][0, 0] for x in (1.0, -3.0)] == [2, 3]


@pytest.mark.parametrize(
    ("forward", "flags", "message"),
    [
        (
            lambda self, x: x + torch.compiler.is_exporting(),
            {},
            r"on the example, output 'output_0' differs at \[\d, \d\]",
        ),
        (
            lambda self, x: x + (torch.compiler.is_exporting() and x.shape[0] - 2),
            {},
            r"at x\[5, 3\], output 'output_0'",
        ),
        (
            lambda self, x: x.detach() if torch.compiler.is_exporting() else x,
            {"derivatives": True},
            "derivative by 'x'",
        ),
        (lambda self, x: x + (self.calls.append(0) or len(self.calls)), {}, "of call 2 differs"),
    ],
    ids=["values", "other batch", "derivatives", "hidden state"],
)
def test_a_difference_is_named_and_nothing_is_written(forward, flags, message, plan, normal, monkeypatch):
    monkeypatch.setattr("tensorbridge._frameworks.torch.TorchModel.routes", lambda self: {"export": self.by_export})
    model = module(forward, calls=[])
    with pytest.raises(tb.Error, match=message):
        tb.export(model, {"x": normal(2, 3)}, plan, **flags)
    assert not list(plan.parent.iterdir())
    assert model.training and not model.calls


def test_a_trace_is_taken_unless_it_would_keep_one_branch(plan, normal, monkeypatch):
    monkeypatch.setattr("tensorbridge._frameworks.torch.TorchModel.routes", lambda self: {"trace": self.by_trace})
    model = module(lambda self, a, b: {"y": self.layer(a - b).view(a.shape[0], 1, 2)}, layer=nn.Linear(3, 2))
    net = tb.export(model, {"b": normal(1, 3), "a": normal(1, 3)}, plan)
    a, b = torch.tensor(normal(2, 6, 3))
    close(net(a=a, b=b)["y"], model(a, b)["y"])
    with pytest.raises(tb.Error, match="true of the example alone"):
        tb.export(module(lambda self, x: x * float(x.numpy().max() > 0)), {"x": normal(2, 3)}, plan)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"derivativs": False}, "no keyword 'derivativs'.*derivatives"),
        ({"help": True}, "no keyword 'help'"),
        ({"derivatives": "no"}, "True or False"),
        ({"units": {"z": "K"}}, "'z', which is no tensor"),
        ({"free": {"x": {5: "n"}}}, "axis 5 of 'x'"),
        ({"free": {"x": {1: "n"}}}, "itself fails when its free extents change"),
        ({"example": np.ones((2, 3))}, "as a dictionary"),
        ({"example": {"x": np.ones((2, 4))}}, "itself fails on the example"),
        ({"example": {"x": np.full((2, 3), np.nan)}}, "is NaN for the example"),
        ({"model": 3}, "int cannot be exported"),
    ],
)
def test_bad_arguments_are_named(arguments, message, plan):
    with pytest.raises(tb.Error, match=message):
        tb.export(**{"model": nn.Linear(3, 2), "example": {"x": np.ones((2, 3))}, "path": plan} | arguments)
    assert not plan.exists()


def test_a_file_is_checked_against_the_outputs_in_its_example(plan, tmp_path):
    model, x = nn.Linear(3, 2), torch.ones(2, 3)
    torch.export.save(torch.export.export(model, (x,)), tmp_path / "net.pt2")
    with pytest.raises(tb.Error, match="differs from the example"):
        tb.export(tmp_path / "net.pt2", {"input": x, "output_0": model(x) + 1}, plan)
    close(tb.export(tmp_path / "net.pt2", {"wind": x}, plan)(wind=2 * x)["output_0"], model(2 * x))
