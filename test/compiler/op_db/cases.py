"""Turns the samples of one of PyTorch's own operator tests into functions of real tensors."""

import random
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice

import torch
from torch.testing._internal.opinfo.core import BinaryUfuncInfo, OpInfo, SampleInput, UnaryUfuncInfo
from torch.utils import _pytree as pytree

Tensors = list[torch.Tensor]
MOST_ELEMENTS = 20_000
REALS = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 100.0, -100.0, 1e-20, 1e20, -1e20, float("inf"), float("-inf"), float("nan")]
INTEGERS = [0, 1, -1, 5, -6001, 100003]


@dataclass
class Case:
    label: str
    function: Callable[..., Tensors]
    inputs: Tensors


def is_elementwise(op: OpInfo) -> bool:
    return isinstance(op, UnaryUfuncInfo | BinaryUfuncInfo)


def tensors_in(tree: object) -> Tensors:
    return [leaf for leaf in pytree.tree_leaves(tree) if isinstance(leaf, torch.Tensor)]


def as_reals(x: torch.Tensor) -> torch.Tensor:
    return torch.view_as_real(x.resolve_conj()) if x.is_complex() else x


def plain(op: OpInfo, args: list, kwargs: dict) -> object:
    return op(*args, **kwargs)


def in_place(op: OpInfo, args: list, kwargs: dict) -> object:
    x = args[0].clone()
    op.inplace_variant(x, *args[1:], **kwargs)
    return x


def into_given(op: OpInfo, args: list, kwargs: dict) -> object:
    """A lone result goes into a wider type."""
    result = op(*args, **kwargs)
    is_one = isinstance(result, torch.Tensor)
    out = torch.zeros(result.shape, dtype=torch.float64) if is_one else tuple(map(torch.zeros_like, result))
    op(*args, **kwargs, out=out)
    return out


def written(copy: Callable[[torch.Tensor], torch.Tensor]) -> Callable:
    """Shows which results share memory with an operand, and which of them `reshape` would copy."""

    def use(op: OpInfo, args: list, kwargs: dict) -> object:
        args = pytree.tree_map_only(torch.Tensor, copy, args)
        results = tensors_in(op(*args, **kwargs))
        operands = [x for x in tensors_in(args) if x.is_floating_point() or x.is_complex()]
        for x in operands:
            x.add_(1)
        for y in results:
            if y.dtype != torch.bool and all(
                stride or extent < 2 for extent, stride in zip(y.shape, y.stride(), strict=True)
            ):
                y.reshape(-1).mul_(2)
                y.add_(3)
        return results, operands

    return use


def column_major(x: torch.Tensor) -> torch.Tensor:
    return x.transpose(0, -1).contiguous().transpose(0, -1).clone() if x.ndim > 1 else x.clone()


def row_major(x: torch.Tensor) -> torch.Tensor:
    return x.clone(memory_format=torch.contiguous_format)


COPIES = {"written": row_major, "written-transposed": column_major}
USES = {"in-place": in_place, "out": into_given} | {use: written(copy) for use, copy in COPIES.items()}


def sharing_in(op: OpInfo, sample: SampleInput, use: str) -> tuple:
    """For each result, whether it shares an operand's memory, and whether it is contiguous."""
    args = pytree.tree_map_only(torch.Tensor, COPIES[use], [sample.input, *sample.args])
    memory = [x.untyped_storage().data_ptr() for x in tensors_in(args)]
    try:
        results = [y for y in tensors_in(op(*args, **sample.kwargs)) if y.numel() > 0]
        return tuple(
            sorted({(y.untyped_storage().data_ptr() in memory, y.is_contiguous(), y.ndim > 1) for y in results})
        )
    except Exception:
        return ()


def case_of(op: OpInfo, sample: SampleInput, use: str, label: str) -> Case:
    leaves, structure = pytree.tree_flatten(([sample.input, *sample.args], sample.kwargs))
    given = tensors_in(leaves)
    stored = [row_major(as_reals(x.detach().resolve_neg())) for x in given]

    def function(*inputs: torch.Tensor) -> Tensors:
        parts = zip(inputs or stored, given, strict=True)
        tensors = (torch.view_as_complex(x) if like.is_complex() else x for x, like in parts)
        args, kwargs = structure.unflatten([next(tensors) if isinstance(x, torch.Tensor) else x for x in leaves])
        return [as_reals(y) for y in tensors_in(USES.get(use, plain)(op, args, kwargs))]

    text = pytree.tree_map_only(torch.Tensor, lambda x: f"{x.dtype}{list(x.shape)}", structure.unflatten(leaves))
    described = f"{label} {text}".replace("torch.", "").replace("'", "")
    return Case(described, function, [] if use == "constant" else stored)


def is_small(sample: SampleInput) -> bool:
    tensors = tensors_in([sample.input, sample.args, sample.kwargs])
    return all(x.layout == torch.strided and x.numel() <= MOST_ELEMENTS for x in tensors)


def cases_of(op: OpInfo, dtype: torch.dtype, use: str, count: int | None, among: int | None) -> list[Case]:
    """`count` of the first `among` samples. The use `reference` takes PyTorch's longer list, with its extreme values."""
    is_missing = {"reference": not op.reference_inputs_func, "in-place": not op.inplace_variant}
    if not op.supports_dtype(dtype, "cpu") or is_missing.get(use) or (use == "out" and not op.supports_out):
        return []
    torch.default_generator.manual_seed(0)
    samples = (op.reference_inputs_func if use == "reference" else op.sample_inputs_func)(op, "cpu", dtype, False)
    numbered = [(at, sample) for at, sample in enumerate(islice(samples, among)) if is_small(sample)]
    name = f"{str(dtype).removeprefix('torch.')} {use}"
    if count is not None:
        random.Random(op.full_name + name).shuffle(numbered)
    if use in COPIES:
        # One sample for each way of sharing memory.
        kinds = {sharing_in(op, sample, use): (at, sample) for at, sample in numbered}
        numbered = [kinds[kind] for kind in sorted(kinds, reverse=True) if kind]
    return [case_of(op, sample, use, f"{name} {at}") for at, sample in numbered[:count]]


def with_extremes(x: torch.Tensor, everywhere: bool) -> torch.Tensor:
    """Where one element reaches many results, only a few are replaced, so that not all results are NaN."""
    if x.dtype == torch.bool:
        return x
    if x.is_floating_point():
        choices = torch.tensor(REALS, dtype=x.dtype)
    else:
        ends = [torch.iinfo(x.dtype).min + 1, torch.iinfo(x.dtype).max] if everywhere else []
        choices = torch.tensor(INTEGERS + ends).to(x.dtype)
    share = 0.7 if everywhere else min(0.3, 2 / max(x.numel(), 1))
    return torch.where(torch.rand(x.shape) < share, choices[torch.randint(len(choices), x.shape)], x)
