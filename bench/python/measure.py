"""Times export, import and load, and one row against ONNX Runtime, on the column net. Each figure is a median."""

import subprocess
import sys
import tempfile
import timeit
import warnings
from collections.abc import Callable
from pathlib import Path
from statistics import median

import numpy as np
import onnxruntime
import tensorbridge as tb
import torch

START = "import numpy, sys, time; t = time.perf_counter(); import tensorbridge; tensorbridge.load(sys.argv[1]); print(time.perf_counter() - t)"


def in_turn(calls: list[Callable[[], object]], rounds: int, number: int) -> list[float]:
    times = [[timeit.timeit(call, number=number) / number for call in calls] for _ in range(rounds)]
    return [median(own) for own in zip(*times)]


def measure(folder: Path) -> None:
    layers = [own for width in (42, 128, 128, 128) for own in (torch.nn.Linear(width, 128), torch.nn.ReLU())]
    model, x = torch.nn.Sequential(*layers, torch.nn.Linear(128, 40)).eval(), torch.randn(4, 42)
    plan, peer = folder / "column.tbm", folder / "column.onnx"

    def by_hand() -> None:
        program = torch.export.export(model, (x,), dynamic_shapes=[{0: torch.export.Dim.DYNAMIC}])
        torch.export.save(program, folder / "column.pt2")

    theirs, ours = in_turn([by_hand, lambda: tb.export(model, {"x": x}, plan)], 3, 1)
    print(f"export: {ours:.2f} s, which is {ours - theirs:.2f} s beyond torch.export")

    starts = [float(subprocess.check_output([sys.executable, "-c", START, plan])) for _ in range(7)]
    print(f"import and load: {1e3 * median(starts):.0f} ms")

    torch.onnx.export(model, (x,), peer, input_names=["x"], dynamic_axes={"x": {0: "n"}}, dynamo=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session, net, row = onnxruntime.InferenceSession(peer, options), tb.load(plan), x[:1].numpy()
    np.testing.assert_allclose(net(x=row)["output_0"], session.run(None, {"x": row})[0], atol=1e-5)
    ours, theirs = in_turn([lambda: net(x=row), lambda: session.run(None, {"x": row})], 31, 1000)
    print(f"one row: {1e6 * ours:.1f} µs, against ONNX Runtime {onnxruntime.__version__}'s {1e6 * theirs:.1f} µs")


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with tempfile.TemporaryDirectory() as name:
        measure(Path(name))
