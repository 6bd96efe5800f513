"""Saves a model in the ways that are not TorchScript, and runs the Python that `inspect` prints for each.

The arguments start the command line. It writes NAME/model.pt2 and compiled.pt2, and prints the messages and the
model's own result.
"""

import contextlib
import json
import os
import subprocess
import sys

import torch


def make_model() -> torch.nn.Module:
    return torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.Dropout())


class Nested(torch.nn.Module):
    def __init__(self, network: torch.nn.Module):
        super().__init__()
        self.network = network

    def forward(self, x, parts, *, gain):
        return {"flux": self.network(x), "more": (parts[0] + x.sum(1), gain.abs_() * 2)}


torch.manual_seed(0)
trained, x = make_model().eval(), torch.tensor([[1.0, -2, 3], [-4, 5, 6]])
torch.save(trained.state_dict(), "weights.pt")
torch.save(trained.state_dict(), "legacy.pth", _use_new_zipfile_serialization=False)
torch.save(trained, "module.pt")

messages = {}
for file in sorted(os.listdir()):
    name = file.split(".")[0]
    messages[name] = subprocess.run(
        [*sys.argv[1:], "inspect", file], check=False, capture_output=True, text=True
    ).stderr
    code = [line.strip() for line in messages[name].splitlines() if line.startswith("  ") and "torch." in line]
    os.mkdir(name)
    with contextlib.chdir(name):
        exec("\n".join(code), {"torch": torch, "model": make_model(), "x": x, "FILE": f"../{file}"})

rows = {0: torch.export.Dim("rows", max=100)}
program = torch.export.export(
    Nested(trained), (x, [torch.ones(2)]), {"gain": torch.ones(1)}, dynamic_shapes=(rows, [rows], None)
)
# Probing for vector instructions and precompiling headers would take most of the time.
quickly = {"cpp.vec_isa_ok": False, "aot_inductor.precompile_headers": False, "compile_threads": 1}
torch._inductor.aoti_compile_and_package(program, package_path="compiled.pt2", inductor_configs=quickly)
print(json.dumps({"y": trained(x).ravel().tolist(), "messages": messages}))
