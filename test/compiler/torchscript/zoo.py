"""The list of cases that the other files fill."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

# The free extents, in each call.
SIZES = [{"n": 5, "levels": 9, "edges": 11}, {"n": 8, "levels": 6, "edges": 4}, {"n": 1, "levels": 7, "edges": 2}]
BOTH = ("scripted", "traced")


@dataclass
class Case:
    make: Callable[[], torch.nn.Module]
    inputs: tuple[str, ...]
    ways: tuple[str, ...]
    arguments: Callable[..., tuple]
    sizes: int
    expects: dict


CASES: list[Case] = []


def case(*inputs: str, ways=("scripted",), arguments=lambda *tensors: tensors, sizes=3, **expects):
    """`inputs` are as for --input. `expects` may have `refusal`, a pattern; and `rows`, if they are independent."""

    def register(make):
        CASES.append(Case(make, inputs, ways, arguments, sizes, expects))
        return make

    return register
