/* Moves owned tensors to and from foreign code. */
#include "dlpack_abi.h"
#include "tensor.h"

#include <stdlib.h>

static const uint8_t type_codes[] = {
    [TB_FLOAT32] = TB_DL_FLOAT,     [TB_FLOAT64] = TB_DL_FLOAT,      [TB_INT8] = TB_DL_INT,   [TB_INT16] = TB_DL_INT,
    [TB_INT32] = TB_DL_INT,         [TB_INT64] = TB_DL_INT,          [TB_UINT8] = TB_DL_UINT, [TB_BOOL] = TB_DL_BOOL,
    [TB_COMPLEX64] = TB_DL_COMPLEX, [TB_COMPLEX128] = TB_DL_COMPLEX,
};

/* One allocation holds whichever form was asked for, and all that it points to. */
typedef struct exported {
    tb_dl_versioned versioned;
    tb_dl_legacy legacy;
    tb_owned owned;
    int64_t strides[TB_MAX_RANK];
} exported;

static void delete_exported(exported *tensor) {
    tensor->owned.release(tensor->owned.owner);
    free(tensor);
}

static void delete_versioned(tb_dl_versioned *self) {
    delete_exported(self->context);
}
static void delete_legacy(tb_dl_legacy *self) {
    delete_exported(self->context);
}

static tb_status refuse_null(void) {
    return TB_FAIL(TB_ERROR_ARGUMENT, "a DLPack call was given a null pointer");
}

/* `managed` is where the pointer to either form goes. */
static tb_status export_tensor(tb_tensor *tensor, bool legacy, void *managed) {
    if (!tensor || !managed) return refuse_null();
    const tb_owned *owned;
    TB_TRY(tb_tensor_find(*tensor, &owned));
    if (legacy && owned->read_only)
        return TB_FAIL(TB_ERROR_ARGUMENT, "the tensor is read-only, which legacy DLPack cannot say. Use the versioned "
                                          "form, or hand over a clone.");
    exported *out = calloc(1, sizeof *out);
    if (!out) return TB_OUT_OF_MEMORY();
    const tb_status status = tb_tensor_take(tensor, &out->owned);
    if (status) {
        free(out);
        return status;
    }
    tb_array *array = &out->owned.array;
    const int64_t element = tb_dtype_size(array->dtype);
    for (int32_t axis = 0; axis < array->rank; axis++) out->strides[axis] = array->strides[axis] / element;
    const tb_dl_view view = {.data = array->data,
                             .device_kind = TB_DL_CPU,
                             .rank = array->rank,
                             .type_code = type_codes[array->dtype],
                             .type_bits = (uint8_t)(8 * element),
                             .type_lanes = 1,
                             .shape = array->shape,
                             .strides = out->strides};
    const uint64_t flags = out->owned.read_only ? TB_DL_READ_ONLY : 0;
    out->versioned = (tb_dl_versioned){TB_DL_MAJOR, 0, out, delete_versioned, flags, view};
    out->legacy = (tb_dl_legacy){view, out, delete_legacy};
    if (legacy) *(struct DLManagedTensor **)managed = (void *)&out->legacy;
    if (!legacy) *(struct DLManagedTensorVersioned **)managed = (void *)&out->versioned;
    return TB_OK;
}

tb_status tb_tensor_to_dlpack(tb_tensor *tensor, struct DLManagedTensorVersioned **managed) {
    return export_tensor(tensor, false, managed);
}

tb_status tb_tensor_to_legacy_dlpack(tb_tensor *tensor, struct DLManagedTensor **managed) {
    return export_tensor(tensor, true, managed);
}

static int32_t dtype_of(const tb_dl_view *view) {
    for (int32_t dtype = TB_FLOAT32; dtype <= TB_COMPLEX128; dtype++)
        if (view->type_lanes == 1 && view->type_code == type_codes[dtype] &&
            view->type_bits == 8 * tb_dtype_size(dtype))
            return dtype;
    return TB_UNKNOWN_DTYPE;
}

static tb_status read_view(const tb_dl_view *view, tb_array *array) {
    if (view->device_kind != TB_DL_CPU)
        return TB_FAIL(TB_ERROR_ARGUMENT, "is on device type %d, not the CPU. Move it there first.", view->device_kind);
    const int32_t dtype = dtype_of(view);
    if (!dtype)
        return TB_FAIL(TB_ERROR_ARGUMENT, "has an unsupported type (code %d, %d bits, %d lanes). Convert it first.",
                       view->type_code, view->type_bits, view->type_lanes);
    void *data = view->data ? (char *)view->data + view->byte_offset : NULL;
    *array = tb_dense_array(data, (tb_dtype)dtype, view->rank, view->shape);
    for (int32_t axis = 0; view->strides && view->rank <= TB_MAX_RANK && axis < view->rank; axis++)
        if (__builtin_mul_overflow(view->strides[axis], tb_dtype_size(dtype), &array->strides[axis]))
            return TB_FAIL(TB_ERROR_MEMORY, "has a stride that is larger than any memory");
    tb_span span;
    return tb_measure_array(array, &span);
}

static tb_status adopt(const tb_dl_view *view, tb_owned owned, tb_tensor *tensor) {
    const tb_status status = read_view(view, &owned.array);
    if (status) {
        tb_error_prepend("the DLPack tensor ");
        return status;
    }
    tb_tensor adopted;
    TB_TRY(tb_tensor_adopt(&owned, &adopted));
    tb_tensor_replace(tensor, adopted);
    return TB_OK;
}

static void release_versioned(void *owner) {
    tb_dl_versioned *foreign = owner;
    if (foreign->deleter) foreign->deleter(foreign);
}

static void release_legacy(void *owner) {
    tb_dl_legacy *foreign = owner;
    if (foreign->deleter) foreign->deleter(foreign);
}

tb_status tb_tensor_from_dlpack(struct DLManagedTensorVersioned *managed, tb_tensor *tensor) {
    if (!tensor || !managed) return refuse_null();
    tb_dl_versioned *foreign = (tb_dl_versioned *)managed;
    if (foreign->major != TB_DL_MAJOR)
        return TB_FAIL(TB_ERROR_ARGUMENT, "the tensor is of DLPack version %u. Ask its producer for version %d.",
                       foreign->major, TB_DL_MAJOR);
    const bool read_only = foreign->flags & TB_DL_READ_ONLY;
    return adopt(&foreign->view, (tb_owned){.release = release_versioned, .owner = foreign, .read_only = read_only},
                 tensor);
}

tb_status tb_tensor_from_legacy_dlpack(struct DLManagedTensor *managed, tb_tensor *tensor) {
    if (!tensor || !managed) return refuse_null();
    tb_dl_legacy *foreign = (tb_dl_legacy *)managed;
    return adopt(&foreign->view, (tb_owned){.release = release_legacy, .owner = foreign}, tensor);
}
