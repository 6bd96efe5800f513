/* What module tensorbridge needs beyond tensorbridge.h. It is built with the library, so this is not a stable
 * interface. */
#include "call/call.h"
#include "model/violations.h"

#include <search.h>

/* An argument's strides hold, on entry, the address of the next element along each axis: Fortran can take addresses but
 * not subtract them. */
static inline void find_strides(tb_argument *arguments, size_t count) {
    for (size_t i = 0; i < count; i++) {
        tb_array *array = &arguments[i].array;
        for (int32_t axis = 0; axis < array->rank; axis++)
            array->strides[axis] = array->data ? array->strides[axis] - (int64_t)(intptr_t)array->data : 0;
    }
}

/* With a negative count, `source` is a path. */
TB_API tb_status tb_internal_load(const char *source, int64_t count, const tb_options *options, tb_model *model) {
    return count < 0 ? tb_model_load(source, options, model)
                     : tb_model_load_bytes(count ? source : "", (size_t)count, options, model);
}

TB_API tb_status tb_internal_predict(tb_model model, tb_argument *arguments, size_t input_count, size_t output_count) {
    find_strides(arguments, input_count + output_count);
    return tb_predict_model(model, arguments, input_count, arguments + input_count, output_count, true);
}

static tb_status read_draws(const tb_array *step, const tb_array *row_ids, tb_call *call) {
    if (!step->dtype != !row_ids->dtype)
        return TB_FAIL(TB_ERROR_ARGUMENT, "step and row_ids come together. Give both, or neither.");
    if (!step->dtype) return TB_OK;
    call->step = step->dtype == TB_INT64 ? *(const int64_t *)step->data : *(const int32_t *)step->data;
    call->row_ids = row_ids;
    return TB_OK;
}

/* The arguments are the inputs, the outputs, the entry's own, the two masks, and `accumulate` or `loss`. Its own are
 * one for each input and then each output or, for a Jacobian, for each pair. If `count` leaves room, `step` and
 * `row_ids` follow, and then the outputs' loss weights. A negative entry sets the lowest bounds, and then the highest.
 */
TB_API tb_status tb_internal_call(tb_model model, int32_t entry, tb_argument *arguments, size_t count,
                                  size_t input_count, size_t output_count, bool output_axes_first) {
    const size_t values = input_count + output_count;
    const size_t own = entry == TB_PREDICT ? 0 : entry == TB_JACOBIAN ? input_count * output_count : values;
    find_strides(arguments, count);
    if (entry < 0) return tb_model_set_bounds(model, arguments, arguments + values, values);
    const tb_argument *of_inputs = arguments + values, *of_outputs = of_inputs + (own ? input_count : 0),
                      *masks = of_inputs + own;
    const tb_array *extra = &masks[2].array;
    const size_t last = model.id ? count - values - own : 0; /* with no model, the counts are 0 and say nothing */
    const bool has_extra = last && extra->dtype;
    tb_call call = {
        .input_count = input_count,
        .output_count = output_count,
        .inputs = arguments,
        .outputs = tb_trains((tb_entry)entry) ? NULL : arguments + input_count,
        .input_tangents = entry == TB_TANGENT ? of_inputs : NULL,
        .output_tangents = entry == TB_TANGENT ? of_outputs : NULL,
        .input_adjoints = entry == TB_ADJOINT ? of_inputs : NULL,
        .output_adjoints = entry == TB_ADJOINT || entry == TB_BACKWARD ? of_outputs : NULL,
        .jacobians = entry == TB_JACOBIAN ? of_inputs : NULL,
        .targets = entry == TB_TRAIN ? of_outputs : NULL,
        .where = masks[0].array.dtype ? &masks[0].array : NULL,
        .valid = masks[1].array.dtype ? &masks[1].array : NULL,
        .loss = has_extra && entry == TB_TRAIN ? extra->data : NULL,
        .accumulate = has_extra && entry == TB_ADJOINT && *(const char *)extra->data,
        .output_axes_first = output_axes_first,
        .loss_weights = last > 5 ? &masks[5] : NULL,
    };
    if (last > 3) TB_TRY(read_draws(&masks[3].array, &masks[4].array, &call));
    return tb_call_model(model, (tb_entry)entry, &call, true);
}

TB_API tb_status tb_internal_describe(tb_model model, bool lists_rejections, char **text) {
    return lists_rejections ? tb_list_rejections(model, true, text) : tb_model_describe(model, text);
}

TB_API tb_status tb_internal_gradient(tb_model model, int32_t dtype, tb_array *gradient) {
    TB_TRY(tb_model_gradient(model, gradient));
    if (gradient->dtype == dtype) return TB_OK;
    return TB_FAIL(TB_ERROR_ARGUMENT, "this plan's gradient is %s. Declare the pointer as real(%s).",
                   tb_dtype_name(gradient->dtype), gradient->dtype == TB_FLOAT32 ? "c_float" : "c_double");
}

static void *allocations;

static int by_address(const void *a, const void *b) {
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

/* tb_alloc and tb_free for pointer arrays, where a second free or a foreign pointer is an error and not a crash. */
TB_API tb_status tb_internal_allocate(int32_t dtype, int32_t rank, const int64_t *extents, bool are_whole,
                                      void **memory) {
    if (!are_whole)
        return TB_FAIL(TB_ERROR_ARGUMENT, "tb_allocate: give one extent, and one lower bound if any, for each axis");
    const tb_array array = tb_dense_array(memory, (tb_dtype)dtype, rank, extents);
    tb_span span;
    *memory = tb_measure_array(&array, &span) ? NULL : tb_alloc((size_t)tb_byte_count(&array));
    tb_lock_library();
    const bool listed = *memory && tsearch(*memory, &allocations, by_address);
    tb_unlock_library();
    if (listed) return TB_OK;
    tb_free(*memory);
    return TB_FAIL(TB_ERROR_MEMORY, "tb_allocate: no memory for a %s array of shape %s. Check the extents.",
                   tb_dtype_name(dtype), tb_format_shape(rank, extents, false).text);
}

TB_API tb_status tb_internal_deallocate(void *memory) {
    tb_lock_library();
    const bool listed = tdelete(memory, &allocations, by_address) != NULL;
    tb_unlock_library();
    if (!listed)
        return TB_FAIL(TB_ERROR_HANDLE, "tb_deallocate: the array is not from tb_allocate, or is freed already");
    tb_free(memory);
    return TB_OK;
}

/* Given a type, it fails unless a contiguous pointer of that type and rank can stand for the tensor. */
TB_API tb_status tb_internal_view(tb_tensor tensor, bool writable, int32_t dtype, int32_t rank, tb_array *view) {
    TB_TRY(tb_tensor_view(tensor, writable, view));
    if (!dtype) return TB_OK;
    if ((view->dtype == TB_UINT8 ? TB_INT8 : view->dtype) != dtype || view->rank != rank)
        return TB_FAIL(TB_ERROR_ARGUMENT, "the tensor is %s of shape %s, but the pointer is %s of rank %d",
                       tb_dtype_name(view->dtype), tb_format_shape(view->rank, view->shape, true).text,
                       tb_dtype_name(dtype), rank);
    if (!tb_is_dense(view)) return TB_FAIL(TB_ERROR_ARGUMENT, "the tensor is not contiguous. View a clone of it.");
    if (!view->data) view->data = &allocations; /* a null pointer would be disassociated, and not merely empty */
    return TB_OK;
}
