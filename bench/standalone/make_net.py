"""Writes FOLDER/model.onnx, the column net, and FOLDER/weights.bin: each layer's weights and then its bias."""

import sys
from pathlib import Path

import onnx

sys.path.insert(0, str(Path(__file__).parents[1]))

from make_nets import Net, write_onnx

folder = Path(sys.argv[1])
write_onnx(Net("standalone", "float32", [], [42, 128, 128, 128, 128, 40], "relu", [], "column"), folder)
stored = onnx.load(folder / "model.onnx").graph.initializer
(folder / "weights.bin").write_bytes(b"".join(onnx.numpy_helper.to_array(tensor).tobytes() for tensor in stored))
