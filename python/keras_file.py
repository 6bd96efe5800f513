"""Opens a .keras or .h5 file without running any Python that it holds."""

import importlib.util
import json
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"
MOST_CONFIG_BYTES = 64 << 20
TRUSTED_PACKAGES = {"keras", "tf_keras", "tensorflow", "builtins"}
EXPORT_IT_YOURSELF = "If you trust the file, load it in the program that made it, and call model.export(FOLDER)."


class Refusal(Exception):
    """Its message names the cause and the remedy."""


@dataclass
class Outline:
    config: Any
    keras_version: str
    is_hdf5: bool


def read_hdf5(path: Path) -> Outline:
    import h5py

    with h5py.File(path, "r") as file:
        if "model_config" not in file.attrs:
            raise Refusal("it holds weights and no model. Build the model, load them, and call model.export(FOLDER).")
        version = file.attrs.get("keras_version", "2")
        return Outline(
            json.loads(file.attrs["model_config"]), version.decode() if isinstance(version, bytes) else version, True
        )


def read_parts(root: Path | zipfile.Path) -> Outline:
    def parse(name: str) -> Any:
        with (root / name).open("rb") as part:
            return json.loads(part.read(MOST_CONFIG_BYTES))

    if not (root / "config.json").is_file():
        raise Refusal("it is not a Keras model, as it holds no config.json. Give a .keras or .h5 file.")
    return Outline(parse("config.json"), parse("metadata.json")["keras_version"], False)


def read_outline(path: Path) -> Outline:
    if path.is_dir():
        return read_parts(path)
    with path.open("rb") as file:
        head = file.read(64)
    if head.startswith(b"version https://git-lfs"):
        raise Refusal("it is a Git LFS pointer, and not the model. Run 'git lfs pull'.")
    if not head.startswith((HDF5_MAGIC, b"PK")):
        raise Refusal("it is not a Keras model. Give a .keras or .h5 file.")
    return read_hdf5(path) if head.startswith(HDF5_MAGIC) else read_parts(zipfile.Path(path))


def entries(config: Any) -> Iterator[dict]:
    if isinstance(config, dict):
        yield config
        config = list(config.values())
    if isinstance(config, list):
        for item in config:
            yield from entries(item)


def refuse_code(outline: Outline) -> None:
    """Not every Keras honours safe_mode for HDF5 files, or limits which modules a file may import."""
    for entry in entries(outline.config):
        kind, module = entry.get("class_name"), entry.get("module")
        # Keras ignores a package's name before '>', as in 'keras>Lambda'.
        is_lambda = isinstance(kind, str) and kind.split(">")[-1] == "Lambda"
        if kind == "__lambda__" or (is_lambda and (outline.is_hdf5 or outline.keras_version.startswith("2"))):
            raise Refusal(f"it has a Lambda layer, whose Python code safe mode does not run. {EXPORT_IT_YOURSELF}")
        if isinstance(module, str) and module.split(".")[0] not in TRUSTED_PACKAGES:
            raise Refusal(f"it needs {kind!r} from the Python module {module!r}. {EXPORT_IT_YOURSELF}")


def first_lines(error: Exception) -> str:
    """Keras wraps the cause in errors that print the whole configuration."""
    while isinstance(error.__cause__ or error.__context__, (TypeError, ValueError)):
        error = error.__cause__ or error.__context__
    return " ".join(str(error).split("Full object config")[0].split())[:300] or type(error).__name__


def load(path: Path, folder: Path) -> tuple[ModuleType, Any]:
    """The Keras that could read the file, and the model. A link with the ending that Keras needs is made in `folder`."""
    try:
        outline = read_outline(path)
        refuse_code(outline)
    except (OSError, ValueError, KeyError, RuntimeError, zipfile.BadZipFile) as error:
        raise Refusal(f"it is damaged or unreadable ({first_lines(error)}). Copy or save it again.") from None
    link = folder / ("source" if path.is_dir() else "source.h5" if outline.is_hdf5 else "source.keras")
    link.symlink_to(path)

    is_old = not outline.keras_version.startswith("3")
    has_old_keras = importlib.util.find_spec("tf_keras") is not None
    failures = []
    for package in ["tf_keras", "keras"] if is_old and has_old_keras else ["keras"]:
        try:
            keras = importlib.import_module(package)
            return keras, keras.models.load_model(str(link), compile=False, safe_mode=True)
        except Exception as error:
            failures.append(f"{package} could not load it: {first_lines(error)}")
    advice = "It is from Keras 2, so install tf_keras." if is_old and not has_old_keras else EXPORT_IT_YOURSELF
    raise Refusal(f"{failures[0]}\n{advice}")
