"""Writes the node tests of the installed onnx package into a folder, laid out as its older releases shipped them."""

import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case.node import collect_testcases


def as_tensor(value: object) -> onnx.TensorProto | None:
    if isinstance(value, onnx.TensorProto):
        return value
    return onnx.numpy_helper.from_array(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else None


def main(root: Path) -> None:
    warnings.simplefilter("ignore")
    for case in collect_testcases(None):
        data = root / case.name / "test_data_set_0"
        data.mkdir(parents=True, exist_ok=True)
        (data.parent / "model.onnx").write_bytes(case.model.SerializeToString())
        for side, values in zip(("input", "output"), case.data_sets[0], strict=True):
            for at, tensor in enumerate(map(as_tensor, values)):
                if tensor is not None:
                    (data / f"{side}_{at}.pb").write_bytes(tensor.SerializeToString())


if __name__ == "__main__":
    main(Path(sys.argv[1]))
