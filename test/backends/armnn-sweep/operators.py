"""For each operator of Arm NN, a function that applies a random form of it to a tensor."""

from collections.abc import Callable

import numpy as np
from graphs import Graph


def pick(g: Graph, *choices: object) -> object:
    return choices[g.random.integers(len(choices))]


def between(g: Graph, low: int, high: int) -> int:
    return int(g.random.integers(low, high + 1))


def any_axis(g: Graph, rank: int) -> int:
    return between(g, -rank, rank - 1)


def activation(g: Graph) -> dict:
    return {"fusedActivationFunction": pick(g, *[0, 0, 1, 3] * 4, 2, 4, 5)}


def operand(g: Graph, shape: list[int], scale: tuple | None, like: int) -> int:
    """An earlier result, a constant, or another input, which has the free batch of `like` if it can."""
    earlier = [i for i in g.graph.outputs if g.shape(i) == shape and g.scale(i) == scale and i != like]
    if earlier and pick(g, False, True):
        return pick(g, *earlier)
    if pick(g, False, True):
        return g.constant(g.sample(shape, g.dtype, scale), scale)
    signature = g.graph.tensors[like].shapeSignature
    return g.input(
        shape, scale, bool(signature) and signature[0] < 0 and len(shape) == len(signature) and shape[0] == 1
    )


def unit_scale(g: Graph, signed: bool) -> tuple | None:
    """The fixed scale of a result in [0, 1], or in [-1, 1]."""
    if g.dtype in ("float32", "int16"):
        return {"float32": None, "int16": (2**-15, 0)}[g.dtype]
    return (2**-7 if signed else 2**-8), (128 if signed else 0) - 128 * (g.dtype == "int8")


def unary(g: Graph, name: str, x: int) -> int:
    bounded = name in ("LOGISTIC", "TANH", "SOFTMAX", "L2_NORMALIZATION")
    scale = unit_scale(g, name in ("TANH", "L2_NORMALIZATION")) if bounded else pick(g, g.scale(x), g.new_scale())
    if name == "SOFTMAX":
        return g.add(name, [x], scale, "Softmax", beta=pick(g, 1.0, 1.0, 0.5, 2.0))
    if name == "LEAKY_RELU":
        return g.add(name, [x], scale, "LeakyRelu", alpha=pick(g, 0.01, 0.2, 1.5, -0.5))
    return g.add(name, [x], scale, "L2Norm" * (name == "L2_NORMALIZATION"))


def conversion(g: Graph, name: str, x: int) -> int:
    g.dtype = "float32" if name == "DEQUANTIZE" else pick(g, "int8", "uint8", "int16")
    return g.add(name, [x], g.new_scale(pick(g, 4, 8)))


def binary(g: Graph, name: str, x: int) -> int:
    shape = [pick(g, n, n, 1) if n > 1 else pick(g, 1, 1, 2) for n in g.shape(x)]
    shape = pick(g, g.shape(x), shape, shape[between(g, 0, len(shape)) :], [pick(g, 1, 2), *shape])
    picks = name in ("MAXIMUM", "MINIMUM")
    other = pick(g, x, *[operand(g, shape, g.scale(x) if picks else g.new_scale(), x)] * 9)
    inputs = pick(g, [x, other], [other, x])
    if name == "DIV" and inputs[1] in g.graph.outputs:
        raise ValueError("a result may be 0, where TensorFlow Lite clips the infinity")
    return (
        g.add(name, inputs, g.scale(x))
        if picks
        else g.add(name, inputs, g.new_scale(16), name.title(), **activation(g))
    )


def weights_and_bias(g: Graph, x: int, shape: list[int], axis: int) -> list[int]:
    if g.dtype == "float32":
        values = [g.sample(each, "float32", None) / 4 for each in (shape, [shape[axis]])]
        weights, bias = map(g.constant, values)
    else:
        dtype, zero = ("uint8", between(g, 120, 135)) if g.dtype == "uint8" else ("int8", 0)
        steps = g.random.uniform(0.002, 0.004, shape[axis] if dtype == "int8" and pick(g, False, True) else 1)
        weights = g.constant((g.random.integers(-120, 120, shape) + zero).astype(dtype), (steps, zero))
        g.graph.tensors[weights].quantization.quantizedDimension = axis if len(steps) > 1 else 0
        bias = g.constant(g.random.integers(-3000, 3000, shape[axis]).astype(np.int32), (steps * g.scale(x)[0], 0))
    return [weights, *pick(g, [bias], [bias], [bias], [], [-1])]


def dense(g: Graph, name: str, x: int) -> int:
    width = pick(g, g.shape(x)[-1], g.shape(x)[-1], int(np.prod(g.shape(x)[1:])))
    inputs = [x, *weights_and_bias(g, x, [between(g, 1, 4), width], 0)]
    return g.add(name, inputs, g.new_scale(16), "FullyConnected", keepNumDims=pick(g, False, True), **activation(g))


def window(g: Graph) -> dict:
    return {"padding": pick(g, 0, 1), "strideW": pick(g, 1, 1, 2, 3), "strideH": pick(g, 1, 1, 2, 3)}


def convolution(g: Graph, name: str, x: int) -> int:
    kernel, channels = [between(g, 1, 4), between(g, 1, 4)], g.shape(x)[3]
    settings = window(g) | activation(g) | {f"dilation{side}Factor": pick(g, 1, 1, 1, 2, 3) for side in "WH"}
    if name == "CONV_2D":
        inputs = [x, *weights_and_bias(g, x, [between(g, 1, 3), *kernel, channels], 0)]
        return g.add(name, inputs, g.new_scale(16), "Conv2D", **settings)
    multiplier = pick(g, 1, 1, 2, 3)
    inputs = [x, *weights_and_bias(g, x, [1, *kernel, channels * multiplier], 3)]
    return g.add(name, inputs, g.new_scale(16), "DepthwiseConv2D", depthMultiplier=multiplier, **settings)


def transposed_convolution(g: Graph, name: str, x: int) -> int:
    batch, *sizes, channels = g.shape(x)
    kernel, settings, count = [between(g, 1, 4), between(g, 1, 4)], window(g), between(g, 1, 3)
    sizes = [
        (n - 1) * stride + (k + pick(g, 0, 0, stride - 1) if settings["padding"] else pick(g, stride, stride, 1))
        for n, k, stride in zip(sizes, kernel, (settings["strideH"], settings["strideW"]))
    ]
    weights, *bias = weights_and_bias(g, x, [count, *kernel, channels], 0)
    inputs = [g.integers([batch, *sizes, count]), weights, x, *pick(g, [], [], bias)]
    return g.add(name, inputs, g.new_scale(16), "TransposeConv", **settings)


def pool(g: Graph, name: str, x: int) -> int:
    size = {"filterWidth": between(g, 1, 4), "filterHeight": between(g, 1, 4)}
    return g.add(name, [x], g.scale(x), "Pool2D", **window(g), **size, **activation(g))


def resize(g: Graph, name: str, x: int) -> int:
    sizes = g.integers(pick(g, [n * between(g, 1, 3) for n in g.shape(x)[1:3]], [between(g, 1, 14), between(g, 1, 14)]))
    settings = pick(g, {}, {}, {"alignCorners": True}, {"halfPixelCenters": True})
    return g.add(name, [x, sizes], g.scale(x), name.title().replace("_", ""), **settings)


def blocks(g: Graph, name: str, x: int) -> int:
    block, margins = [between(g, 1, 2), between(g, 1, 3)], []
    for extent, size in zip(g.shape(x)[1:], block):
        before = pick(g, 0, 0, 1, 2)
        margins.append([before, -(extent + before) % size if name == "SPACE_TO_BATCH_ND" else pick(g, 0, 1)])
    return g.add(name, [x, g.integers(block), g.integers(margins)], g.scale(x))


def mean(g: Graph, name: str, x: int) -> int:
    axes = [any_axis(g, len(g.shape(x))) for _ in range(pick(g, 0, 1, 1, 1, 1, 1, 2, 2, 3, 4))]
    inputs = [x, g.integers(axes[0] if len(axes) == 1 and pick(g, False, True) else axes)]
    return g.add(name, inputs, pick(g, g.scale(x), g.new_scale()), "Reducer", keepDims=pick(g, False, True))


def pad(g: Graph, name: str, x: int) -> int:
    margins = [[pick(g, 0, 0, 1, 2), pick(g, 0, 0, 1)] for _ in g.shape(x)]
    if len(margins) == 4 and pick(g, False, True):
        margins[0] = margins[3] = [0, 0]
    return g.add(name, [x, g.integers(margins)], g.scale(x))


def concatenation(g: Graph, name: str, x: int) -> int:
    axis, inputs = any_axis(g, len(g.shape(x))), [x]
    for _ in range(pick(g, 0, 1, 1, 1, 2, 4)):
        shape = g.shape(x)
        shape[axis] = between(g, 1, 3)
        other = pick(g, x, *[operand(g, shape, g.new_scale() if g.dtype == "uint8" else g.scale(x), x)] * 3)
        inputs.insert(between(g, 0, len(inputs)), other)
    return g.add(name, inputs, g.scale(x), "Concatenation", axis=axis)


def pack(g: Graph, name: str, x: int) -> int:
    inputs = [x, *(pick(g, x, operand(g, g.shape(x), g.scale(x), x)) for _ in range(between(g, 0, 3)))]
    return g.add(name, inputs, g.scale(x), "Pack", valuesCount=len(inputs), axis=any_axis(g, len(g.shape(x)) + 1))


def split(g: Graph, name: str, x: int) -> int:
    axis = any_axis(g, len(g.shape(x)))
    extent = g.shape(x)[axis]
    if name == "UNPACK":
        return g.add(name, [x], g.scale(x), "Unpack", num=extent, axis=axis, results=extent)
    if name == "SPLIT":
        count = pick(g, *[n for n in range(1, extent + 1) if extent % n == 0])
        return g.add(name, [g.integers(axis), x], g.scale(x), "Split", numSplits=count, results=count)
    sizes = np.diff(np.unique([0, *g.random.integers(0, extent, 3), extent]))
    if pick(g, False, True):
        sizes[g.random.integers(len(sizes))] = -1
    inputs = [x, g.integers(sizes), g.integers(axis)]
    return g.add(name, inputs, g.scale(x), "SplitV", numSplits=len(sizes), results=len(sizes))


def reshape(g: Graph, name: str, x: int) -> int:
    left, shape = int(np.prod(g.shape(x))), []
    for _ in range(between(g, 0, 4)):
        shape.append(pick(g, *[n for n in range(1, left + 1) if left % n == 0]))
        left //= shape[-1]
    shape = pick(g, [left, *shape], [-1, *shape], [*shape, -1], [-1, *shape, left], [] if left == 1 else [-1])
    if pick(g, False, False, True):
        return g.add(name, pick(g, [x], [x, g.integers(shape)]), g.scale(x), "Reshape", newShape=shape)
    return g.add(name, [x, g.integers(shape)], g.scale(x))


def squeeze(g: Graph, name: str, x: int) -> int:
    rank = len(g.shape(x))
    axes = [pick(g, axis, axis - rank) for axis, n in enumerate(g.shape(x)) if n == 1 and pick(g, False, True, True)]
    return g.add(name, [x], g.scale(x), "Squeeze", squeezeDims=axes)


def transpose(g: Graph, name: str, x: int) -> int:
    rank = len(g.shape(x))
    return g.add(name, [x, g.integers(g.random.permutation(rank) - pick(g, 0, 0, 0, rank))], g.scale(x))


def plain_slice(g: Graph, name: str, x: int) -> int:
    begins = [between(g, 0, n - 1) for n in g.shape(x)]
    sizes = [pick(g, -1, between(g, 1, n - begin)) for n, begin in zip(g.shape(x), begins)]
    return g.add(name, [x, g.integers(begins), g.integers(sizes)], g.scale(x))


def strided_slice(g: Graph, name: str, x: int) -> int:
    ranges, masks = [], {"beginMask": 0, "endMask": 0, "shrinkAxisMask": 0}
    for axis, n in enumerate(g.shape(x)):
        low, stride = between(g, 0, n - 1), pick(g, 1, 1, 1, 2, 3, -1, -2)
        high = between(g, low, n - 1)
        begin, end = (low, pick(g, high + 1, n + 2)) if stride > 0 else (pick(g, high, n + 2), low - 1 - n)
        begin, end = pick(g, begin, begin - n * (begin < n)), pick(g, end, end - n * (0 < end < n))
        chosen = pick(g, [], ["beginMask"], ["endMask"], *[["beginMask", "endMask"]] * 2, ["shrinkAxisMask"])
        for mask in chosen:
            masks[mask] |= 1 << axis
        index = pick(g, low, low - n)
        ranges.append((index, index + 1, 1) if "shrinkAxisMask" in chosen else (begin, end, stride))
    return g.add(name, [x, *map(g.integers, zip(*ranges))], g.scale(x), "StridedSlice", **masks)


def each(form: Callable, names: str) -> dict[str, Callable]:
    return dict.fromkeys(names.split(), form)


ON_IMAGES = {
    **each(convolution, "CONV_2D DEPTHWISE_CONV_2D"),
    **each(pool, "AVERAGE_POOL_2D MAX_POOL_2D"),
    **each(resize, "RESIZE_BILINEAR RESIZE_NEAREST_NEIGHBOR"),
    **each(blocks, "BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND"),
    "TRANSPOSE_CONV": transposed_convolution,
}
OPERATORS = {
    **ON_IMAGES,
    **each(unary, "EXP HARD_SWISH L2_NORMALIZATION LEAKY_RELU LOGISTIC NEG RELU RELU6 SOFTMAX TANH"),
    **each(conversion, "DEQUANTIZE QUANTIZE"),
    **each(binary, "ADD DIV MAXIMUM MINIMUM MUL SUB"),
    **each(split, "SPLIT SPLIT_V UNPACK"),
    "CONCATENATION": concatenation,
    "FULLY_CONNECTED": dense,
    "MEAN": mean,
    "PACK": pack,
    "PAD": pad,
    "RESHAPE": reshape,
    "SLICE": plain_slice,
    "SQUEEZE": squeeze,
    "STRIDED_SLICE": strided_slice,
    "TRANSPOSE": transpose,
}
