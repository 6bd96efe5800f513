"""PyTorch."""

import contextlib
import copy
import functools
import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

import torch

from .._arrays import Array, Arrays
from .._error import Error
from .._extents import Free
from .._names import Binding, bindings, with_inputs
from .live import LiveModel, Route

Tensors = dict[str, torch.Tensor]

READERS = re.compile(r"__(bool|int|float|index|array|contains)__|item|tolist|numpy|is_nonzero|equal|allclose")


def places_in(model: Any) -> Tensors:
    model = getattr(model, "_orig_mod", model)
    return dict([*model.named_parameters(remove_duplicate=False), *model.named_buffers(remove_duplicate=False)])


def assign(place: torch.Tensor, array: Array) -> None:
    place.detach().copy_(torch.from_numpy(array))


def _tensors(arrays: Arrays) -> Tensors:
    """Copies, since a model may write to its inputs."""
    return {name: torch.from_numpy(array.copy()) for name, array in arrays.items()}


def _arrays(values: Mapping[str, Any]) -> Arrays:
    return {name: torch.as_tensor(value).numpy(force=True).copy() for name, value in values.items()}


def _door(owner: torch.nn.Module, function: Callable[[Tensors], Tensors]) -> torch.nn.Module:
    """A module whose `forward` is the function, and whose weights are the owner's, under the same names."""

    class Door(torch.nn.Module):
        def forward(self, inputs: Tensors) -> Tensors:
            return function(inputs)

    door = Door().eval()
    for table in ("_parameters", "_buffers", "_modules", "_non_persistent_buffers_set"):
        vars(door)[table] = vars(owner).get(table, vars(door)[table])
    return door


def _may_drop(module: torch.nn.Module) -> bool:
    """A module that is in training mode may call `dropout` itself, but a normalisation would take new statistics."""
    return "Dropout" in type(module).__name__ or (module.training and not hasattr(module, "running_mean"))


@contextlib.contextmanager
def _restoring(model: torch.nn.Module) -> Iterator[None]:
    """Undoes what calls do to the modules' modes, attributes, buffers and gradients."""
    attributes = [vars(module) for module in model.modules()]
    held = [value for own in attributes for value in own.values()]
    tables = [(own, own.copy()) for own in [*attributes, *held] if isinstance(own, dict | list)]
    held += [*places_in(model).values(), *(item for own in held if isinstance(own, list) for item in own)]
    dense = {id(own): own for own in held if isinstance(own, torch.Tensor) and own.layout == torch.strided}
    values = [(own, own.detach().clone()) for own in dense.values()]
    grads = [(own, own.grad) for own in dense.values() if own.is_leaf]
    modes = [(module, module.training) for module in model.modules() if hasattr(module, "training")]
    try:
        for tensor, _ in grads:
            tensor.grad = None
        yield
    finally:
        for table, before in tables:
            table.clear()
            table.update(before) if isinstance(table, dict) else table.extend(before)
        for module, mode in modes:
            module.training = mode
        for tensor, value in values:
            if not torch.equal(tensor, value):
                tensor.data.resize_as_(value).copy_(value)
        for tensor, grad in grads:
            tensor.grad = grad


def _signature(forward: Any) -> inspect.Signature:
    if not hasattr(forward, "schema"):
        return inspect.signature(forward)
    kind, empty = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    defaults = {own.name: None if own.has_default_value() else empty for own in forward.schema.arguments}
    return inspect.Signature([inspect.Parameter(n, kind, default=own) for n, own in defaults.items() if n != "self"])


def _with_gradients(binding: Binding, function: Any, values: dict[str, Any]) -> Any:
    """A model that takes a gradient may leave it to its caller to ask for one."""
    return binding(function, with_inputs(values, lambda _, own: own.requires_grad_(own.is_floating_point())))


class Input(torch.Tensor):
    """What is computed from an input. It refuses to become a Python value, which a trace would keep for all inputs."""

    @classmethod
    def __torch_function__(cls, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if READERS.fullmatch(getattr(func, "__name__", "")):
            raise Error(
                f"the model reads the data in Python ({func.__name__}), so a trace would be true of the example alone."
            )
        return super().__torch_function__(func, types, args, kwargs)


class SecondOrder(torch.overrides.TorchFunctionMode):
    """Keeps a gradient that the model takes differentiable, even if it asks for that only in training."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        forced = {"create_graph": True, "retain_graph": True} if func is torch.autograd.grad else {}
        return func(*args, **(kwargs or {}) | forced)


class MarkingDetach(torch.overrides.TorchFunctionMode):
    """Tells the model's own `detach` from those with which autograd saves its tensors."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **kwargs or {})
        return torch.detach_copy(result) if func in (torch.detach, torch.Tensor.detach) else result


class TorchModel(LiveModel):
    names_fields = False  # as in its files

    def __init__(self, model: Any, example: Mapping[str, Any], held: Mapping[str, Any]) -> None:
        """`held` has the modules that a plain function calls."""
        model = getattr(model, "_orig_mod", model)  # under torch.compile
        if isinstance(model, torch.nn.DataParallel | torch.nn.parallel.DistributedDataParallel):
            model = model.module
        if isinstance(model, torch.export.ExportedProgram):
            model = model.module()
        held = {"model": model} if isinstance(model, torch.nn.Module) else held
        modules = {name: own for name, own in held.items() if isinstance(own, torch.nn.Module)}
        self.owner = modules.popitem()[1] if len(modules) == 1 else torch.nn.ModuleDict(modules)
        if any(tensor.device.type != "cpu" for tensor in places_in(self.owner).values()):
            self.owner, model = copy.deepcopy((self.owner, model))
            self.owner.cpu()
        ways = bindings(_signature(getattr(model, "forward", model)), example.keys())
        super().__init__(model, example, [*ways, *(functools.partial(_with_gradients, way) for way in ways)])

    @contextlib.contextmanager
    def evaluating(self) -> Iterator[None]:
        model = self.owner
        if isinstance(self.function, torch.jit.ScriptModule):
            # Its attributes are out of Python's reach.
            model = self.function = copy.deepcopy(self.owner)
        with _restoring(model), torch.random.fork_rng([]), torch.inference_mode(False), torch.enable_grad():
            dropping = [own for own in model.modules() if self.keeps_dropout and _may_drop(own)]
            with contextlib.suppress(NotImplementedError):  # an exported program has one mode
                model.eval()
            for module in dropping:
                module.training = True
            yield

    def run(self, inputs: Arrays) -> Arrays:
        return _arrays(self.call(_tensors(inputs)))

    def adjoint(self, inputs: Arrays, weights: Arrays) -> Arrays:
        tensors = _tensors(inputs)
        reals = {name: own.requires_grad_() for name, own in tensors.items() if own.is_floating_point()}
        with SecondOrder():
            outputs = self.call({name: own.clone() for name, own in tensors.items()})
        total = sum((outputs[name].flatten() * weight.flatten()).sum() for name, weight in _tensors(weights).items())
        # The last term keeps the sum in the graph, even if the model has detached all.
        total = total + sum(own.flatten()[:0].sum() for own in reals.values())
        return _arrays(dict(zip(reals, torch.autograd.grad(total, list(reals.values())))))

    def routes(self) -> dict[str, Route]:
        if isinstance(self.function, torch.jit.ScriptModule):
            return {"TorchScript": self.by_script}
        return {
            "torch.export": self.by_export,
            "make_fx": self.by_make_fx,
            "torch.jit.script": self.by_script,
            "torch.jit.trace": self.by_trace,
        }

    def by_export(self, folder: Path, inputs: Arrays, free: Free, function: Any = None) -> Path:
        shapes = {name: dict.fromkeys(free[name], torch.export.Dim.DYNAMIC) for name in inputs}
        door = _door(self.owner, function or self.call)
        program = torch.export.export(door, (_tensors(inputs),), dynamic_shapes=(shapes,), strict=False)
        torch.export.save(program, folder / "model.pt2")
        return folder / "model.pt2"

    def by_make_fx(self, folder: Path, inputs: Arrays, free: Free) -> Path:
        """Records what `autograd.grad` computes as plain operators, which export takes."""
        from torch.fx.experimental import _config
        from torch.fx.experimental.proxy_tensor import make_fx

        door = _door(self.owner, self.call)

        def pure(weights: Tensors, tensors: Tensors) -> Any:
            with MarkingDetach():
                return torch.func.functional_call(door, weights, (tensors,))

        def weights() -> Tensors:
            return dict([*door.named_parameters(), *door.named_buffers()])

        with _config.patch(use_duck_shape=False):
            graph = make_fx(pure, tracing_mode="symbolic", _allow_non_fake_inputs=True)(weights(), _tensors(inputs))
        aten = torch.ops.aten
        meant = {aten.detach.default: aten.alias.default, aten.detach_copy.default: aten.detach.default}
        for node in graph.graph.nodes:
            node.target = meant.get(node.target, node.target)
        graph.recompile()
        return self.by_export(folder, inputs, free, lambda tensors: graph(weights(), tensors))

    def by_script(self, folder: Path, inputs: Arrays, free: Free) -> Path:
        """Keeps branches and loops that depend on the data."""
        torch.jit.save(torch.jit.script(self.function), folder / "model.pt")
        return folder / "model.pt"

    def by_trace(self, folder: Path, inputs: Arrays, free: Free) -> Path:
        with self.evaluating():
            self.call({name: own.as_subclass(Input) for name, own in _tensors(inputs).items()})
        traced = torch.jit.trace(_door(self.owner, self.call), (_tensors(inputs),), strict=False, check_trace=False)
        torch.jit.save(traced, folder / "model.pt")
        return folder / "model.pt"
