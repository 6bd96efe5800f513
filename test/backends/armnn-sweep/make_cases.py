"""Usage: make_cases.py FOLDER ROUNDS SEED. Writes a .tflite file for each case, and cases.jsonl.

A round has each operator alone on each type, in a float32 chain, and between the neighbours that Arm NN's optimiser
joins it with.
"""

import json
import os
import sys
from pathlib import Path

import numpy as np
from graphs import Graph
from operators import ON_IMAGES, OPERATORS, between, pick

NEIGHBOURS = ["PAD *", "* TRANSPOSE", "TRANSPOSE *", "RESHAPE *", "* RESHAPE", "TRANSPOSE * TRANSPOSE", "SPLIT_V *"]
KINDS = ("float32", "int8", "uint8", "int16", "chain", "joined")


def build(random: np.random.Generator, name: str, kind: str, turn: int) -> Graph:
    g = Graph(random, kind if "int" in kind else "float32", random.random() < 0.3)
    names = pick(g, *NEIGHBOURS).replace("*", name).split() if kind == "joined" else [name]
    for _ in range(between(g, 1, 3) * (kind == "chain")):
        names.insert(pick(g, 0, len(names)), pick(g, *OPERATORS))
    if "QUANTIZE" in names[:-1]:
        raise ValueError("roundings would add up")
    shape = [pick(g, 1, 1, 2, 2, 3, 4) for _ in range((turn + len(name)) % 6)]
    if any(each in ON_IMAGES for each in names):
        shape = [pick(g, 1, 2, 6), between(g, 1, 7), between(g, 1, 7), between(g, 1, 3)]
    x = g.input(shape, g.new_scale(), g.free and bool(shape))
    for each in names:
        branch = pick(g, *g.graph.inputs[:1], *g.graph.outputs)
        x = OPERATORS[each](g, each, branch if kind == "chain" and random.random() < 0.2 else x)
    g.choose_outputs(x)
    return g


def attempt(random: np.random.Generator, name: str, kind: str, turn: int, path: Path) -> dict | None:
    try:
        g = build(random, name, kind, turn)
        case = {"path": str(path), "operator": name, "kind": kind, "form": " -> ".join(g.steps), **g.results()}
        path.write_bytes(g.content())
        return json.loads(json.dumps(case, allow_nan=False))
    except (ValueError, RuntimeError, IndexError):  # TensorFlow Lite lacks this form
        return None


def write_cases(folder: Path, jobs: list[tuple], seed: int) -> None:
    """TensorFlow Lite aborts on some forms, so a child works through the jobs, and another goes on after it."""
    progress = folder / "progress"
    progress.write_text("0")
    while (start := int(progress.read_text())) < len(jobs):
        if child := os.fork():
            os.waitpid(child, 0)
            continue
        with (folder / "cases.jsonl").open("a", buffering=1) as listing:
            for number in range(start, len(jobs)):
                progress.write_text(str(number + 1))
                random = np.random.default_rng([seed, number])
                tries = (attempt(random, *jobs[number], folder / f"{number}.tflite") for _ in range(3))
                if case := next(filter(None, tries), None):
                    print(json.dumps(case), file=listing)
        os._exit(0)


folder, rounds, seed = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
write_cases(folder, [(name, kind, turn) for turn in range(rounds) for name in OPERATORS for kind in KINDS], seed)
