/* What module tensorbridge needs beyond tensorbridge.h. It is built with the library, so this is not a stable
 * interface. */
#include "array.h"

#include <pthread.h>
#include <search.h>

/* The arguments' strides hold, on entry, the address of the next element along each axis: Fortran can take addresses
 * but not subtract them. */
TB_API tb_status tb_internal_predict(tb_model model, tb_argument *arguments, size_t input_count, size_t output_count);
/* tb_alloc and tb_free for pointer arrays, where a second free or a foreign pointer is an error and not a crash. */
TB_API tb_status tb_internal_allocate(int32_t dtype, int32_t rank, const int64_t *extents, void **memory);
TB_API tb_status tb_internal_deallocate(void *memory);
/* Fails unless a contiguous pointer of that type and rank can stand for the tensor. */
TB_API tb_status tb_internal_view(tb_tensor tensor, bool writable, int32_t dtype, int32_t rank, tb_array *view);
TB_API tb_status tb_internal_fail(const char *message);

tb_status tb_internal_predict(tb_model model, tb_argument *arguments, size_t input_count, size_t output_count) {
    for (size_t i = 0; i < input_count + output_count; i++) {
        tb_array *array = &arguments[i].array;
        for (int32_t axis = 0; axis < array->rank; axis++)
            array->strides[axis] = array->data ? array->strides[axis] - (int64_t)(intptr_t)array->data : 0;
    }
    return tb_model_predict(model, arguments, input_count, arguments + input_count, output_count);
}

static void *allocations;
static pthread_mutex_t allocations_lock = PTHREAD_MUTEX_INITIALIZER;

static int by_address(const void *a, const void *b) {
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

tb_status tb_internal_allocate(int32_t dtype, int32_t rank, const int64_t *extents, void **memory) {
    const tb_array array = tb_dense_array(memory, (tb_dtype)dtype, rank, extents);
    tb_span span;
    *memory = tb_measure_array(&array, &span) ? NULL : tb_alloc((size_t)tb_byte_count(&array));
    pthread_mutex_lock(&allocations_lock);
    const bool listed = *memory && tsearch(*memory, &allocations, by_address);
    pthread_mutex_unlock(&allocations_lock);
    if (listed) return TB_OK;
    tb_free(*memory);
    return TB_FAIL(TB_ERROR_MEMORY, "tb_allocate: no memory for a %s array of shape %s. Check the extents.",
                   tb_dtype_name(dtype), tb_format_shape(rank, extents, false).text);
}

tb_status tb_internal_deallocate(void *memory) {
    pthread_mutex_lock(&allocations_lock);
    const bool listed = tdelete(memory, &allocations, by_address) != NULL;
    pthread_mutex_unlock(&allocations_lock);
    if (!listed)
        return TB_FAIL(TB_ERROR_HANDLE, "tb_deallocate: the array is not from tb_allocate, or is freed already");
    tb_free(memory);
    return TB_OK;
}

static int32_t as_fortran_holds(int32_t dtype) {
    return dtype == TB_UINT8 ? TB_INT8 : dtype;
}

tb_status tb_internal_view(tb_tensor tensor, bool writable, int32_t dtype, int32_t rank, tb_array *view) {
    TB_TRY(tb_tensor_view(tensor, writable, view));
    if (as_fortran_holds(view->dtype) != dtype || view->rank != rank)
        return TB_FAIL(TB_ERROR_ARGUMENT, "the tensor is %s of shape %s, but the pointer is %s of rank %d",
                       tb_dtype_name(view->dtype), tb_format_shape(view->rank, view->shape, true).text,
                       tb_dtype_name(dtype), rank);
    if (!tb_is_dense(view)) return TB_FAIL(TB_ERROR_ARGUMENT, "the tensor is not contiguous. View a clone of it.");
    if (!view->data) view->data = &allocations; /* a null pointer would be disassociated, and not merely empty */
    return TB_OK;
}

tb_status tb_internal_fail(const char *message) {
    return TB_FAIL(TB_ERROR_ARGUMENT, "%s", message);
}
