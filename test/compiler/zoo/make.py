"""Makes the compiler's fixtures, with expected values from each model's own framework.

make.py            the committed ones, in test/fixtures/compiler
make.py DIR [RE]   every model and exporter whose name matches, in DIR

It uses whichever of TensorFlow with keras and tf_keras, tf2onnx, torch with onnx, and onnxscript are installed.
"""

import re
import shutil
import sys
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

NEEDS = {
    "torch_models": "torch",
    "torch_training": "torch",
    "keras_export": "tf_keras",
} | {f"tensorflow_{kind}": "tensorflow" for kind in ["models", "loops", "gradients", "operators", "effects"]}

COMMITTED = r"""tf.* | keras2-(column|unet|norms) | keras3-(activations|mlp|mlp-float64|column|unet-free|recurrent|resized|attention)
    | keras[23]-(tuned|stacked-free|frames) | keras2-(states|words-free) | keras3-(masked|states-float64-free|cells|each-level.*)
    | keras2-onnx-(column|unet) | torch13-(unet|lines|norms) | torch20-(activations|resnet|operators|attention|assigned|enlarged-free)
    | dynamo-(mlp|unet-free|anomaly|assigned|positioned) | .*-(tunable|training-.*)"""

UNREAD = ["fingerprint.pb", "keras_metadata.pb"]


def main(root=Path(__file__).parents[2] / "fixtures" / "compiler", pattern=None):
    modules = [import_module(module) for module, package in NEEDS.items() if find_spec(package)]
    for name, write in [entry for module in modules for entry in module.WRITERS.items()]:
        if not re.fullmatch(pattern or (COMMITTED if len(sys.argv) == 1 else ".*"), name, re.VERBOSE):
            continue
        folder = Path(root) / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        try:
            write(folder)
        except Exception as error:
            shutil.rmtree(folder)
            print(f"{name} cannot be exported: {str(error)[:300]}", flush=True)
        for file in UNREAD:
            (folder / "model" / file).unlink(missing_ok=True)


main(*sys.argv[1:])
