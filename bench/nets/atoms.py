"""`atoms.py FOLDER` writes three equivariant networks from e3nn, each giving the forces on 192 atoms in a periodic box."""

import json
import math
import sys
from pathlib import Path

import e3nn
import numpy as np
import torch
from e3nn import o3
from e3nn.nn import FullyConnectedNet, Gate
from torch import Tensor, nn
from torch.fx.experimental.proxy_tensor import make_fx
from torch.nn.functional import one_hot, silu

CUTOFF, BOX, WAVES, NEIGHBOURS = 4.5, 12.42, 8, 39
HARMONICS, SPECIES = o3.Irreps.spherical_harmonics(2), o3.Irreps("2x0e")


def dense(*widths: int) -> nn.Module:
    return FullyConnectedNet(list(widths), silu)


def channels(count: int, degree: int = 2) -> o3.Irreps:
    return o3.Irreps([(count, irrep) for _, irrep in HARMONICS[: degree + 1]])


def summed(messages: Tensor, atoms: Tensor, count: int) -> Tensor:
    zeros = messages.new_zeros(count, messages.shape[1])
    return zeros.scatter_add(0, atoms[:, None].expand_as(messages), messages) / math.sqrt(NEIGHBOURS)


def coupling(left: o3.Irreps, right: o3.Irreps, wanted: o3.Irreps, mode: str) -> o3.TensorProduct:
    """Every path to a wanted irrep. In mode `uvu`, the caller gives each path's weights."""
    pairs = [(i, j, a.ir * b.ir) for i, a in enumerate(left) for j, b in enumerate(right)]
    paths = sorted(((i, j, own) for i, j, irreps in pairs for own in irreps if own in wanted), key=lambda own: own[2].l)
    result = o3.Irreps([(left[i].mul, irrep) for i, _, irrep in paths])
    steps = [(i, j, at, mode, mode == "uvu") for at, (i, j, _) in enumerate(paths)]
    return o3.TensorProduct(left, right, result, steps, shared_weights=False, internal_weights=False)


class Convolution(nn.Module):
    def __init__(self, before: o3.Irreps, after: o3.Irreps) -> None:
        super().__init__()
        self.first, self.product = o3.Linear(before, before), coupling(before, HARMONICS, after, "uvu")
        self.radial = dense(WAVES, 64, 64, self.product.weight_numel)
        self.last = o3.Linear(self.product.irreps_out.simplify(), after)
        self.own = o3.FullyConnectedTensorProduct(before, SPECIES, after)

    def forward(self, x: Tensor, species: Tensor, edges: Tensor, harmonics: Tensor, waves: Tensor) -> Tensor:
        messages = self.product(self.first(x)[edges[0]], harmonics, self.radial(waves))
        return self.last(summed(messages, edges[1], len(x))) + self.own(x, species)


class Gated(nn.Module):
    """Three convolutions with gates between them, as in NequIP."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        scalars, whole = channels(width, 0), channels(width)
        self.embed, self.read = o3.Linear(SPECIES, scalars), o3.Linear(scalars, "0e")
        self.gate = Gate(scalars, [silu], channels(2 * width, 0), [silu], whole[1:])
        sizes = [(scalars, self.gate.irreps_in), (whole, self.gate.irreps_in), (whole, scalars)]
        self.layers = nn.ModuleList(Convolution(*own) for own in sizes)

    def forward(self, species: Tensor, *graph: Tensor) -> Tensor:
        x = self.embed(species)
        for layer, activation in zip(self.layers, [self.gate, self.gate, silu], strict=True):
            x = activation(layer(x, species, *graph))
        return self.read(x)


class Contraction(nn.Module):
    """A cubic in each channel's nine components. Random sparse tables stand in for the symmetrised coefficients."""

    def __init__(self, width: int, result: list[int], paths: list[int]) -> None:
        super().__init__()
        self.tables, self.weights = nn.ParameterList(), nn.ParameterList()
        for order, count in zip((3, 2, 1), paths, strict=True):
            shape = [*result, *[9] * order, count]
            self.tables.append(torch.randn(shape) * (torch.rand(shape) < 0.03 + 0.5 / order**3) / 3)
            self.weights.append(torch.randn(2, count, width) / count)

    def forward(self, x: Tensor, species: Tensor) -> Tensor:
        first, *others = (torch.einsum("ekc,be->bck", own, species) for own in self.weights)
        y = torch.einsum("...ik,bcik->bc...", self.tables[0], torch.einsum("bci,bck->bcik", x, first))
        for table, weights in zip(self.tables[1:], others, strict=True):
            y = torch.einsum("bc...i,bci->bc...", torch.einsum("...k,bck->bc...", table, weights) + y, x)
        return y.flatten(1)


class ManyBody(nn.Module):
    """Two convolutions, each followed by products of three neighbours, as in MACE."""

    def __init__(self, width: int = 32) -> None:
        super().__init__()
        scalars, hidden, whole = (channels(width, degree) for degree in range(3))
        self.embed, self.mix, self.read = o3.Linear(SPECIES, scalars), o3.Linear(hidden, hidden), dense(width, 16, 1)
        self.first, self.second = Convolution(scalars, whole), Convolution(hidden, whole)
        self.scalars, self.last = (Contraction(width, [], [8, 3, 1]) for _ in range(2))
        self.vectors, self.width = Contraction(width, [3], [21, 4, 1]), width

    def by_channel(self, x: Tensor) -> Tensor:
        return torch.cat([x[:, part].reshape(len(x), self.width, -1) for part in channels(self.width).slices()], 2)

    def forward(self, species: Tensor, *graph: Tensor) -> Tensor:
        x = self.by_channel(self.first(self.embed(species), species, *graph))
        x = self.mix(torch.cat([self.scalars(x, species), self.vectors(x, species)], 1))
        return self.read(self.last(self.by_channel(self.second(x, species, *graph)), species))


class Local(nn.Module):
    """Two layers that keep their features on the edges, as in Allegro."""

    def __init__(self, width: int = 8) -> None:
        super().__init__()
        whole, self.width = channels(width), width
        self.embed, self.read = dense(4 + WAVES, 32, 64, 64), dense(64, 32, 1)
        self.weights = nn.ModuleList(dense(64, 3 * width) for _ in range(3))
        self.latents = nn.ModuleList(dense(64 + 3 * width, 64, 64) for _ in range(2))
        self.products = nn.ModuleList(coupling(whole, whole, wanted, "uuu") for wanted in (whole, whole[:1]))
        self.mix = o3.Linear(self.products[0].irreps_out.simplify(), whole)

    def weighted(self, layer: int, x: Tensor, harmonics: Tensor) -> Tensor:
        parts = zip(self.weights[layer](x).chunk(3, 1), HARMONICS.slices(), strict=True)
        return torch.cat([torch.einsum("zu,zi->zui", own, harmonics[:, part]).flatten(1) for own, part in parts], 1)

    def forward(self, species: Tensor, edges: Tensor, harmonics: Tensor, waves: Tensor) -> Tensor:
        x = self.embed(torch.cat([species[edges[0]], species[edges[1]], waves], 1))
        tensors = self.weighted(2, x, harmonics)
        for layer, (product, latent) in enumerate(zip(self.products, self.latents, strict=True)):
            around = summed(self.weighted(layer, x, harmonics), edges[0], len(species))
            tensors = product(self.mix(tensors) if layer else tensors, around[edges[0]])
            x = (x + latent(torch.cat([x, tensors[:, : 3 * self.width]], 1))) / math.sqrt(2)
        return self.read(x)


class Forces(nn.Module):
    """The gradient of a network's energy, as `make_fx` records it."""

    def __init__(self, network: nn.Module, example: tuple[Tensor, ...]) -> None:
        super().__init__()
        harmonics = o3.SphericalHarmonics(HARMONICS, True, "component")

        def forces(positions: Tensor, species: Tensor, edges: Tensor, shifts: Tensor) -> Tensor:
            bonds = positions.requires_grad_()[edges[1]] - positions[edges[0]] + shifts
            x = torch.linalg.norm(bonds, dim=1, keepdim=True) / CUTOFF
            waves = torch.sin(torch.arange(1.0, WAVES + 1) * math.pi * x) / (x * CUTOFF)
            energy = network(species, edges, harmonics(bonds), waves * (1 - 28 * x**6 + 48 * x**7 - 21 * x**8)).sum()
            return -torch.autograd.grad(energy, positions)[0]

        self.recorded = make_fx(forces)(*(own.clone() for own in example))

    def forward(self, positions: Tensor, species: Tensor, edges: Tensor, shifts: Tensor) -> Tensor:
        return self.recorded(positions, species, edges, shifts)


def atoms() -> dict[str, Tensor]:
    """A shaken lattice, as dense as water."""
    lattice = torch.cartesian_prod(*(torch.arange(count) / count for count in (6, 8, 4)))
    positions = lattice * BOX + torch.randn(192, 3) / 4
    bonds = positions - positions[:, None]
    shifts = -BOX * torch.round(bonds / BOX)
    distances = (bonds + shifts).norm(dim=2)
    edges = ((distances < CUTOFF) & (distances > 0)).nonzero().T.contiguous()
    species = one_hot((torch.arange(192) % 3 == 0).long()).float()
    return {"positions": positions, "species": species, "edges": edges, "shifts": shifts[edges[0], edges[1]]}


def port(name: str, x: Tensor) -> dict[str, object]:
    return {"name": name, "dtype": str(x.dtype).removeprefix("torch."), "shape": list(x.shape)}


torch.manual_seed(0)
e3nn.set_optimization_defaults(jit_mode="eager")
inputs = atoms()
example = tuple(inputs.values())
for name, kind in {"atoms-gated": Gated, "atoms-many-body": ManyBody, "atoms-local": Local}.items():
    folder, model = Path(sys.argv[1], name), Forces(kind().requires_grad_(False), example)
    folder.mkdir(parents=True, exist_ok=True)
    torch.export.save(torch.export.export(model, example), folder / "model.pt2")
    torch.jit.trace(model, example, check_trace=False).save(folder / "model.pt")
    for own, x in inputs.items():
        np.save(folder / f"{own}.npy", x.numpy())
    signature = {"inputs": [port(*own) for own in inputs.items()], "outputs": [port("output_0", inputs["positions"])]}
    (folder / "signature.json").write_text(json.dumps(signature))
