"""The list of cases, and how each describes its inputs."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

# Each free extent as it is exported, and as it is then called.
FREE = {"batch": (4, 3), "n": (10, 13), "m": (8, 6), "edges": (14, 19), "even": (12, 16)}


@dataclass
class Input:
    shape: tuple[int | str, ...]
    draw: Callable[[list[int], int], torch.Tensor]

    def make(self, iteration: int) -> torch.Tensor:
        return self.draw([extent_of(own, iteration) for own in self.shape], iteration)


def extent_of(extent: int | str, iteration: int) -> int:
    return FREE[extent][iteration] if isinstance(extent, str) else extent


def real(*shape: int | str, dtype: torch.dtype = torch.float32) -> Input:
    return Input(shape, lambda sizes, _: torch.randn(sizes, dtype=dtype))


def steps(*shape: int | str) -> Input:
    """Halves from -3 to 3, so that values tie, and sit on kinks."""
    return Input(shape, lambda sizes, _: torch.randint(-6, 7, sizes) / 2)


def whole(below: int | str, *shape: int | str) -> Input:
    return Input(shape, lambda sizes, iteration: torch.randint(extent_of(below, iteration), sizes))


@dataclass
class Case:
    make: Callable[[], torch.nn.Module]
    inputs: dict[str, Input]
    # Whether it is also run after `run_decompositions()`.
    decomposed: bool = True
    derivatives: bool = True
    independent_rows: bool = False


CASES: dict[str, Case] = {}


class Function(torch.nn.Module):
    def __init__(self, function: Callable, layers: dict[str, torch.nn.Module]) -> None:
        super().__init__()
        self.function = function
        for name, layer in layers.items():
            setattr(self, name, layer)

    def forward(self, inputs: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        return self.function(self, **inputs)


def case(layers: Callable[[], dict] = dict, **given: Input | bool) -> Callable:
    """Registers a function of a module, which has the `layers`, and of the inputs. Other keywords are `Case`'s."""

    def register(function: Callable) -> Callable:
        inputs = {name: own for name, own in given.items() if isinstance(own, Input)}
        options = {name: own for name, own in given.items() if name not in inputs}
        CASES[function.__name__] = Case(lambda: Function(function, layers()), inputs, **options)
        return function

    return register
