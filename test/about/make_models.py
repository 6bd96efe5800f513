"""Writes the models and arrays of about.test.ts in the working folder. Expected values are PyTorch's and NumPy's."""

import numpy as np
import onnx
import torch
from torch import nn


class Column(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3, 2)

    def forward(self, q, level):
        return {"flux": self.layer(q).tanh() * level[:, None], "total": q.sum(1)}


class Remembers(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(()))

    def forward(self, x):
        self.calls += 1
        return x * self.calls


class BatchSecond(nn.Module):
    def forward(self, x, h):
        return {"h_next": (h + x).tanh()}


class Noisy(nn.Module):
    def forward(self, x):
        return {"mean": 2 * x, "draw": x + torch.randn_like(x)}


def export(name, model, inputs, axes, **more):
    batch = torch.export.Dim("n")
    shapes = {key: {axis: batch} for key, axis in zip(inputs, axes)}
    program = torch.export.export(model.eval(), (), inputs, dynamic_shapes=shapes)
    torch.export.save(program, f"{name}.pt2", **more)
    outputs = model(**inputs)
    arrays = inputs | (outputs if isinstance(outputs, dict) else {"output_0": outputs})
    arrays = {key: value.detach().numpy() for key, value in arrays.items()}
    np.savez(name, **arrays)
    return arrays


torch.manual_seed(0)
given = {"q": torch.rand(50, 3) * 10 + 100 * torch.arange(3), "level": torch.randint(1, 22, (50,))}
extra = {"run.txt": "sweep 7\nsecond line", "table.bin": "x" * 100_000}
case = export("column", Column(), given, (0, 0), extra_files=extra)
np.savez("wrong", **case | {"total": case["total"] + (np.arange(50) == 40)})
np.savez("misspelt", q=case["q"], level=case["level"], Flux=case["flux"])
np.savez("half", **case | {"flux": case["flux"].astype("f2")})
np.savez("gaps", q=np.where(np.arange(3) == 1, np.nan, case["q"]))
np.savez("range", q=np.array([[1, 10, -4], [3, 50, -4], [2, 20, 0.0]]), level=np.array([1, 21], "u2"))
export("remembers", Remembers(), {"x": torch.rand(6, 2)}, (0,))
export("second", BatchSecond(), {"x": torch.rand(7, 3), "h": torch.rand(2, 7, 3)}, (0, 1))
noisy = export("noisy", Noisy(), {"x": torch.rand(6, 2)}, (0,))
np.savez("noisy-mean", x=noisy["x"], mean=noisy["mean"])

x, y = (onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n", 2]) for name in "xy")
graph = onnx.helper.make_graph([onnx.helper.make_node("Relu", ["x"], ["y"])], "net", [x], [y])
model = onnx.helper.make_model(graph, producer_name="lab", producer_version="3")
onnx.helper.set_model_props(model, {"author": "A", "licence": "CC0"})
onnx.save(model, "noted.onnx")
