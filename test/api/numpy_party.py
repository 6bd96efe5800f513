"""NumPy as the other party to DLPack. Arguments: libtensorbridge, and a model that doubles [batch, 4]."""

import ctypes as c
import gc
import sys

import numpy as np

library = c.CDLL(sys.argv[1])
library.tb_error_message.restype = c.c_char_p
new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(("PyCapsule_New", c.pythonapi))
capsule_pointer = c.PYFUNCTYPE(c.c_void_p, c.py_object, c.c_char_p)(("PyCapsule_GetPointer", c.pythonapi))
rename_capsule = c.PYFUNCTYPE(c.c_int, c.py_object, c.c_char_p)(("PyCapsule_SetName", c.pythonapi))
# A capsule keeps the pointer to its name, so these must live on.
FORMS = {
    "dlpack": (b"dltensor_versioned", b"used_dltensor_versioned"),
    "legacy_dlpack": (b"dltensor", b"used_dltensor"),
}


class Argument(c.Structure):
    _fields_ = [("data", c.c_void_p), ("rest", c.c_int64 * 15), ("tensor", c.POINTER(c.c_uint64))]


def call(name, *arguments):
    assert getattr(library, name)(*arguments) == 0, library.tb_error_message()


def adopt(array, form):
    capsule = array.__dlpack__(max_version=(1, 0) if form == "dlpack" else None)
    tensor = c.c_uint64()
    call(f"tb_tensor_from_{form}", c.c_void_p(capsule_pointer(capsule, FORMS[form][0])), c.byref(tensor))
    rename_capsule(capsule, FORMS[form][1])
    return tensor


def hand_over(tensor, form):
    class Producer:
        def __dlpack__(self, **_):
            managed = c.c_void_p()
            call(f"tb_tensor_to_{form}", c.byref(tensor), c.byref(managed))
            return new_capsule(managed, FORMS[form][0], None)

        def __dlpack_device__(self):
            return 1, 0

    return np.from_dlpack(Producer())


model = c.c_uint64()
call("tb_model_load", sys.argv[2].encode(), None, c.byref(model))
for form in FORMS:
    for dtype in ["f4", "f8", "i1", "i2", "i4", "i8", "u1", "?", "c8", "c16"]:
        original = np.arange(24).astype(dtype).reshape(4, 6)[::-1, 1::2]
        references = sys.getrefcount(original)
        returned = hand_over(adopt(original, form), form)
        assert returned.dtype == original.dtype and (returned == original).all()
        assert np.shares_memory(returned, original) and sys.getrefcount(original) == references + 1
        del returned
        gc.collect()
        assert sys.getrefcount(original) == references, "the deleter runs exactly once"

    x = np.arange(12.0).reshape(4, 3).T
    given, result = adopt(x, form), c.c_uint64()
    one = c.c_size_t(1)
    inputs, outputs = Argument(tensor=c.pointer(given)), Argument(tensor=c.pointer(result))
    call("tb_model_predict", model, c.byref(inputs), one, c.byref(outputs), one)
    call("tb_tensor_release", c.byref(given))
    assert (hand_over(result, form) == 2 * x).all()

frozen = np.ones(3)
frozen.flags.writeable = False
tensor = adopt(frozen, "dlpack")
assert library.tb_tensor_view(tensor, c.c_bool(True), c.byref(Argument())) != 0
assert not hand_over(tensor, "dlpack").flags.writeable
print("passed")
