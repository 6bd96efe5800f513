"""ONNX from both of PyTorch's exporters: models that are to be trained, and models that were left in training mode."""

from functools import partial
from importlib.util import find_spec

import onnx
import torch
from cases import write_case
from torch import nn


class Tunable(nn.Module):
    """The exporters store its two norms once, and likewise its gain and the 1.5 of its source."""

    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Sequential(nn.Linear(4, 4), nn.LayerNorm(4)), nn.LayerNorm(4)
        self.gain = nn.Parameter(torch.tensor(1.5))
        self.register_buffer("scale", torch.rand(4))

    def forward(self, x):
        return self.second(self.second(self.first(x * self.scale)).sin() + 1.5) * self.gain


def write(make, dynamo, folder):
    torch.manual_seed(0)
    mode = {} if dynamo else {"training": torch.onnx.TrainingMode.PRESERVE, "do_constant_folding": not make().training}
    path = folder / "model.onnx"
    options = {"input_names": ["x"], "output_names": ["y"], "external_data": False, "verbose": False}
    torch.onnx.export(make(), (torch.rand(2, 3, 4),), path, dynamo=dynamo, **options, **mode)
    model = onnx.load(path)
    for node in model.graph.node:
        # The trace holds this machine's paths.
        kept = [note for note in node.metadata_props if not note.key.endswith("stack_trace")]
        node.ClearField("metadata_props")
        node.metadata_props.extend(kept)
    onnx.save(model, path)
    write_case(folder, "model.onnx", {}, {})


MODELS = {
    "tunable": (lambda: Tunable().eval(), [False, True]),
    "training-dropout": (lambda: nn.Dropout(0.3), [False, True]),
    "training-batch-norm": (lambda: nn.BatchNorm1d(3), [False]),
    "training-channel-dropout": (lambda: nn.Dropout1d(0.3), [True]),
    "training-instance-norm": (lambda: nn.InstanceNorm1d(3, track_running_stats=True), [True]),
}
WRITERS = {
    f"{'dynamo' if dynamo else 'torch20'}-{name}": partial(write, make, dynamo)
    for name, (make, exporters) in MODELS.items()
    for dynamo in exporters
    if not dynamo or find_spec("onnxscript")
}
