"""tensorbridge.h, for ctypes."""

import ctypes
import functools
import struct
from ctypes import c_bool, c_char_p, c_double, c_int32, c_int64, c_size_t, c_void_p
from typing import Any

import numpy as np

from . import _bundle
from ._arrays import Array
from ._error import Error

MAX_RANK = 7
ANY = -1
DTYPES = [np.dtype(code) for code in ("V", "f4", "f8", "i1", "i2", "i4", "i8", "u1", "?", "c8", "c16")]
PREDICT, TANGENT, ADJOINT, JACOBIAN, BACKWARD, TRAIN = range(6)
WRONG_ARGUMENT, NO_RUNTIME, WRONG_SIGNATURE, WRONG_SHAPE = 1, 4, 5, 6

# A tb_argument, which starts with a tb_array. Packing bytes is several times as fast as filling a ctypes.Structure.
ARGUMENT = struct.Struct(f"Pii{2 * MAX_RANK}qP")
ABSENT = bytes(ARGUMENT.size)

# An array's address follows its object's header, as in NumPy's PyArray_DATA. `array.ctypes` takes as long as a small net.
DATA_OFFSET = object.__basicsize__
pointer_at = (ctypes.c_char * ctypes.sizeof(c_void_p)).from_address


def _fields(*groups: tuple[str, Any]) -> list[tuple[str, Any]]:
    return [(name, kind) for names, kind in groups for name in names.split()]


class Spec(ctypes.Structure):
    _fields_ = _fields(("name", c_char_p), ("dtype rank", c_int32), ("shape", c_int64 * MAX_RANK))


class Options(ctypes.Structure):
    _fields_ = _fields(
        ("size inputs input_count outputs output_count signature tags", c_size_t),
        ("threads", c_int64),
        ("independent_rows zero_copy reversed_axes", c_bool),
        ("seed", c_int64),
        ("has_seed", c_bool),
        ("device", c_char_p),
        ("operators operator_count input_fields input_field_count output_fields output_field_count", c_size_t),
        ("input_units output_units ranks", c_void_p),
    )


class Call(ctypes.Structure):
    _fields_ = _fields(
        ("size input_count output_count", c_size_t),
        ("inputs outputs input_tangents output_tangents input_adjoints output_adjoints", c_char_p),
        ("jacobians targets where valid", c_char_p),
        ("loss", ctypes.POINTER(c_double)),
        ("accumulate output_axes_first", c_bool),
        ("row_ids", c_char_p),
        ("step", c_int64),
        ("loss_weights", c_char_p),
    )


AMOUNTS = "rate weight_decay momentum beta1 beta2 epsilon clip"
COUNTS = "calls bytes_borrowed bytes_copied_in bytes_copied_out arena_bytes rows_skipped rows_rejected"


class Optimizer(ctypes.Structure):
    _fields_ = _fields(("size", c_size_t), ("name", c_char_p), (AMOUNTS, c_double))


class Stats(ctypes.Structure):
    _fields_ = _fields(("size", c_size_t), (COUNTS, c_int64))


class Refusal(Error):
    """A failure of the C library."""

    status = 0


@functools.cache
def core() -> ctypes.CDLL:
    library = ctypes.CDLL(str(_bundle.library()))
    library.tb_error_message.restype = c_char_p
    return library


def check(status: int) -> None:
    if status:
        refusal = Refusal(core().tb_error_message().decode(errors="replace"))
        refusal.status = status
        raise refusal


def c_text(text: bytes) -> bytes:
    if b"\0" in text:
        raise Error(f"{text!r} has a NUL in it. Leave that out.")
    return text


def argument(array: Array | None) -> bytes:
    """Borrows the array, so the caller must hold on to it."""
    if array is None:
        return ABSENT
    if array.ndim > MAX_RANK or array.dtype not in DTYPES:
        raise Error(f"an array of {array.dtype} and rank {array.ndim} cannot be passed. See `net.inputs`.")
    rest = (0,) * (MAX_RANK - array.ndim)
    address = c_void_p.from_address(id(array) + DATA_OFFSET).value or 0
    return ARGUMENT.pack(address, DTYPES.index(array.dtype), array.ndim, *array.shape, *rest, *array.strides, *rest, 0)


def owned_argument(tensor: ctypes.c_uint64) -> bytes:
    return ABSENT[: -ctypes.sizeof(c_void_p)] + struct.pack("P", ctypes.addressof(tensor))


def viewed(function: Any, *arguments: object) -> Array:
    """The library's own memory, which `function` describes in its last argument."""
    described = ctypes.create_string_buffer(ARGUMENT.size)
    check(function(*arguments, described))
    address, dtype, rank, *extents = ARGUMENT.unpack(described.raw)
    shape, strides = extents[:rank], extents[MAX_RANK : MAX_RANK + rank]
    if 0 in shape:
        return np.empty(shape, DTYPES[dtype])
    span = DTYPES[dtype].itemsize + sum((extent - 1) * stride for extent, stride in zip(shape, strides))
    return np.ndarray(shape, DTYPES[dtype], (ctypes.c_char * span).from_address(address), strides=strides)
