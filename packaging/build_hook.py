"""Hatchling's hook: gathers the command line, the built core and Node, which become tensorbridge/_files."""

import json
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

LEAST_NODE = (20, 12)
NO_NODE = (
    "Building tensorbridge from source needs Node 20.12 or later, with npm, on PATH (conda-forge's is 'nodejs'). "
    "Install that, or install a wheel that 'make wheel' made on another machine: it needs no Node."
)


class Hook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        root = Path(self.root)
        node, npm = shutil.which("node"), shutil.which("npm")
        if not node or not npm or tuple(map(int, ask(node, "process.versions.node").split(".")[:2])) < LEAST_NODE:
            sys.exit(NO_NODE)
        run([npm, "run", "--silent", "prepare"], root)
        if version == "editable":
            return  # that runs from the checkout
        self.staging = tempfile.TemporaryDirectory()
        files = Path(self.staging.name)
        copy_command_line(root, files)
        run([node, "dist/toolchain/prebuild.js", files], root)
        has_node = copy_node(node, files)
        build_data["force_include"][str(files)] = "tensorbridge/_files"
        build_data["pure_python"] = False
        build_data["tag"] = f"py3-none-{platform_tag(files, has_node)}"

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        if version != "editable":
            self.staging.cleanup()


def run(words: list[Any], folder: Path) -> None:
    if subprocess.call(words, cwd=folder):
        sys.exit("tensorbridge could not be built, for the reason above.")


def ask(node: str, expression: str) -> str:
    return subprocess.check_output([node, "--print", expression], encoding="utf-8").strip()


def copy_command_line(root: Path, files: Path) -> None:
    """The npm package, and those that it needs at run time with their licences."""
    locked = json.loads((root / "package-lock.json").read_text("utf-8"))["packages"]
    needed = [name for name, facts in locked.items() if name and not facts.get("dev")]
    # koffi has a binary for each of two C libraries.
    unused = shutil.ignore_patterns("*.d.ts", "*.map", "__pycache__", "linux_*" if is_musl() else "musl_*")
    for pattern in ["package.json", *json.loads((root / "package.json").read_text("utf-8"))["files"], *needed]:
        for source in root.glob(pattern):
            copy = files / source.relative_to(root)
            copy.parent.mkdir(parents=True, exist_ok=True)
            if source.is_dir():
                shutil.copytree(source, copy, ignore=unused)
            else:
                shutil.copy(source, copy)


def copy_node(node: str, files: Path) -> bool:
    """Only a Node that is one file can be carried. conda's is not, and the package then uses that one where it is."""
    program = Path(ask(node, "process.execPath")).resolve()
    settings = json.loads(ask(node, "JSON.stringify(process.config.variables)"))
    folders = [program.parent, *(program.parents[1] / name for name in [".", "share/doc/nodejs", "share/doc/node"])]
    licences = [folder / "LICENSE" for folder in folders if (folder / "LICENSE").is_file()]
    licences = [path for path in licences if b"Node.js" in path.read_bytes()]
    if not licences or any(value is True for name, value in settings.items() if name.startswith("node_shared")):
        return False
    shutil.copy(program, files / f"node{program.suffix}")
    shutil.copy(licences[0], files / "LICENSE.node")
    return True


def is_musl() -> bool:
    return "musl" in (sysconfig.get_config_var("HOST_GNU_TYPE") or "")


def platform_tag(files: Path, has_node: bool) -> str:
    """A wheel that needs nothing else is named for the newest glibc that it asks for. auditwheel confirms that."""
    tag = re.sub(r"[-.]", "_", sysconfig.get_platform())
    binaries = [files / "node", *files.rglob("*.node"), *files.rglob("*.so")] if has_node else []
    if sys.platform != "linux" or is_musl() or not binaries:
        return tag
    newest = max(int(minor) for path in binaries for minor in re.findall(rb"\0GLIBC_2\.(\d+)", path.read_bytes()))
    return tag.replace("linux", f"manylinux_2_{newest}")
