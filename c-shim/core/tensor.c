#include "tensor.h"

#include "copy/copy.h"
#include "model/handles.h"
#include "platform/fp_state.h"

#include <stdlib.h>

static tb_status refuse_handle(tb_tensor tensor) {
    return TB_FAIL(TB_ERROR_HANDLE, "%s",
                   tensor.id ? "the tensor was released through another copy of its handle; clone a tensor to keep it"
                             : "the tensor is empty: it was never filled, or it has been released or handed over");
}

tb_status tb_tensor_adopt(const tb_owned *owned, tb_tensor *tensor) {
    tb_owned *record = malloc(sizeof *record);
    if (record) *record = *owned;
    if (record && (tensor->id = tb_handle_create(TB_TENSOR_HANDLE, record))) return TB_OK;
    free(record);
    return TB_FAIL(TB_ERROR_MEMORY, "no room for another tensor. Release those that are unused.");
}

tb_status tb_tensor_allocate(const tb_array *like, tb_tensor *tensor, tb_array *view) {
    const int64_t bytes = tb_byte_count(like);
    void *data = tb_alloc((size_t)bytes);
    if (!data) return TB_OUT_OF_MEMORY();
    *view = tb_dense_array(data, (tb_dtype)like->dtype, like->rank, like->shape);
    const tb_status status = tb_tensor_adopt(&(tb_owned){*view, tb_free, data, false}, tensor);
    if (status) tb_free(data);
    return status;
}

tb_status tb_tensor_find(tb_tensor tensor, const tb_owned **owned) {
    return (*owned = tb_handle_find(TB_TENSOR_HANDLE, tensor.id)) ? TB_OK : refuse_handle(tensor);
}

static bool take(tb_tensor tensor, tb_owned *owned) {
    tb_owned *record = tensor.id ? tb_handle_take(TB_TENSOR_HANDLE, tensor.id) : NULL;
    if (!record) return false;
    *owned = *record;
    free(record);
    return true;
}

static bool release(tb_tensor tensor) {
    tb_owned owned;
    if (!take(tensor, &owned)) return false;
    tb_fp_state caller;
    tb_fp_enter(&caller);
    owned.release(owned.owner);
    tb_fp_leave(&caller);
    return true;
}

tb_status tb_tensor_take(tb_tensor *tensor, tb_owned *owned) {
    if (!take(*tensor, owned)) return refuse_handle(*tensor);
    tensor->id = 0;
    return TB_OK;
}

void tb_tensor_replace(tb_tensor *tensor, tb_tensor replacement) {
    const tb_tensor old = *tensor;
    *tensor = replacement;
    release(old);
}

tb_status tb_tensor_release(tb_tensor *tensor) {
    if (!tensor) return TB_FAIL(TB_ERROR_ARGUMENT, "tb_tensor_release was given a null pointer");
    const tb_tensor old = *tensor;
    tensor->id = 0;
    return release(old) ? TB_OK : refuse_handle(old);
}

tb_status tb_tensor_from_array(const tb_array *source, tb_tensor *tensor) {
    if (!source || !tensor) return TB_FAIL(TB_ERROR_ARGUMENT, "tb_tensor_from_array was given a null pointer");
    tb_span span;
    const tb_status status = tb_measure_array(source, &span);
    if (status) {
        tb_error_prepend("the array ");
        return status;
    }
    tb_tensor copy;
    tb_array view;
    TB_TRY(tb_tensor_allocate(source, &copy, &view));
    tb_copy_array(&view, source);
    tb_tensor_replace(tensor, copy);
    return TB_OK;
}

tb_status tb_tensor_view(tb_tensor tensor, bool writable, tb_array *view) {
    if (!view) return TB_FAIL(TB_ERROR_ARGUMENT, "tb_tensor_view was given a null pointer");
    const tb_owned *owned;
    TB_TRY(tb_tensor_find(tensor, &owned));
    if (writable && owned->read_only)
        return TB_FAIL(TB_ERROR_ARGUMENT, "the tensor is read-only. Ask for a read-only view, or clone it.");
    *view = owned->array;
    return TB_OK;
}
