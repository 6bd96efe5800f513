"""Keras on TensorFlow."""

import contextlib
import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from .._arrays import Arrays
from .._extents import Free
from .live import LiveModel, Route


def _over_merged_axes(layer: Any, inputs: Any, training: Any = None, mask: Any = None) -> Any:
    """What TimeDistributed computes, with the steps as more rows."""
    steps = tf.shape(inputs)[:2]

    def merged(x: Any) -> Any:
        return tf.reshape(x, [steps[0] * steps[1], *_extents(x)[2:]])

    options = {"mask": merged(mask)} if mask is not None and layer.layer._call_has_mask_arg else {}
    outputs = layer.layer(merged(inputs), training=False, **options)
    return tf.reshape(outputs, [*_extents(inputs)[:2], *_extents(outputs)[1:]])


def _extents(x: Any) -> list[Any]:
    return [tf.shape(x)[axis] if extent is None else extent for axis, extent in enumerate(x.shape)]


class OnTensorFlow(LiveModel):
    owner: Any
    keras: Any

    def _outputs(self, tensors: dict[str, Any]) -> dict[str, Any]:
        """Fortran has no half precision."""
        outputs = self.call(tensors).items()
        return {
            name: tf.cast(own, "float32") if own.dtype in (tf.float16, tf.bfloat16) else own for name, own in outputs
        }

    def run(self, inputs: Arrays) -> Arrays:
        outputs = self._outputs({name: tf.constant(own) for name, own in inputs.items()})
        return {name: np.array(own) for name, own in outputs.items()}

    def adjoint(self, inputs: Arrays, weights: Arrays) -> Arrays:
        tensors = {name: tf.constant(own) for name, own in inputs.items()}
        reals = {name: own for name, own in tensors.items() if own.dtype.is_floating}
        with tf.GradientTape(watch_accessed_variables=False) as tape:
            tape.watch(reals)
            outputs = self._outputs(tensors)
            total = [tf.reduce_sum(outputs[name] * weight) for name, weight in weights.items()]
        gradient = tape.gradient(total, reals, unconnected_gradients="zero")
        return {name: np.array(tf.convert_to_tensor(own)) for name, own in gradient.items()}

    def routes(self) -> dict[str, Route]:
        return {"Keras's export": self.by_export}

    @contextlib.contextmanager
    def _mended(self) -> Iterator[None]:
        """Over a free length, Keras 3's TimeDistributed takes as many steps as the batch has rows."""
        kind = self.keras.layers.TimeDistributed if hasattr(self.keras, "ops") else None
        layers = [layer for layer in self.owner._flatten_layers() if kind and type(layer).call is kind.call]
        for layer in layers:
            vars(layer)["call"] = functools.partial(_over_merged_axes, layer)
        try:
            yield
        finally:
            for layer in layers:
                del vars(layer)["call"]

    def by_export(self, folder: Path, inputs: Arrays, free: Free) -> Path:
        def spec(name: str) -> Any:
            shape = [None if axis in free[name] else size for axis, size in enumerate(inputs[name].shape)]
            return tf.TensorSpec(shape, inputs[name].dtype, name)

        archive = self.keras.export.ExportArchive()
        archive.track(self.owner)
        with self._mended():
            specs = list(map(spec, inputs))
            archive.add_endpoint("serve", lambda *tensors: self._outputs(dict(zip(inputs, tensors))), specs)
            archive.write_out(str(folder / "model"))
        return folder / "model"
