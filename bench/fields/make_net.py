"""Writes FOLDER/model.onnx: a net of the tiny family, with eleven inputs and ten outputs."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))

from make_nets import Net, write_onnx

write_onnx(Net("fields", "float32", [], [11, 32, 32, 10], "tanh", [], "tiny"), Path(sys.argv[1]))
