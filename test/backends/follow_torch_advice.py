"""Saves a model in the ways that are not TorchScript, and runs the command that `inspect` prints for each.

The arguments start the command line. It writes NAME.scripted, and prints the messages and the model's own result.
"""

import json
import os
import subprocess
import sys

import torch


def make_model() -> torch.nn.Module:
    return torch.nn.Sequential(torch.nn.Linear(3, 2), torch.nn.Dropout())


torch.manual_seed(0)
trained, x = make_model().eval(), torch.tensor([[1.0, -2, 3], [-4, 5, 6]])
torch.save(trained.state_dict(), "weights.pt")
torch.save(trained.state_dict(), "legacy.pth", _use_new_zipfile_serialization=False)
torch.save(trained, "module.it's.pt")
torch.export.save(torch.export.export(trained, (x,)), "program.pt2")

converted = {}
for file in sorted(os.listdir()):
    name = file.split(".")[0]
    converted[name] = subprocess.run([*sys.argv[1:], "inspect", file], capture_output=True, text=True).stderr
    exec(converted[name].rsplit(": ", 1)[1], {"torch": torch, "model": make_model()})
    os.rename("scripted.pt", f"{name}.scripted")
print(json.dumps({"y": trained(x).ravel().tolist(), "converted": converted}))
