#include "call/staging.h"

#include "copy/copy.h"

#include <string.h>

typedef enum obstacle { NONE, PADDED, OTHER_KIND, STRIDED, OVERLAPPED, MISALIGNED, ODD_TRUTHS } obstacle;

static bool has_whole_positive_strides(const tb_array *array) {
    for (int32_t axis = 0; axis < array->rank; axis++)
        if (array->shape[axis] > 1 && (array->strides[axis] <= 0 || array->strides[axis] % tb_dtype_size(array->dtype)))
            return false;
    return true;
}

static inline obstacle find_obstacle(const tb_loaded *model, const tb_operand *operand, int32_t dtype, bool padded,
                                     bool takes_strides) {
    const tb_array *array = &operand->array;
    if (padded) return PADDED;
    if (array->dtype != dtype) return OTHER_KIND;
    if (!tb_is_dense(array) && !(takes_strides && has_whole_positive_strides(array))) return STRIDED;
    if (operand->overlapped) return OVERLAPPED;
    const size_t alignment = tb_alignment_for(model, dtype);
    /* An empty array may have no address, which runtimes take for "allocate one". */
    return ((uintptr_t)array->data & (alignment - 1)) || !array->data ? MISALIGNED : NONE;
}

static inline obstacle input_obstacle(const tb_loaded *model, const tb_worker *worker, size_t i, int64_t padded_rows) {
    const tb_array *array = &worker->inputs[i].array;
    const obstacle found = find_obstacle(model, &worker->inputs[i], model->inputs.specs[i].dtype,
                                         padded_rows && model->batched[i], model->description.takes_strides);
    if (found != NONE || array->dtype != TB_BOOL || tb_is_on_device(model, array->data)) return found;
    return tb_has_odd_truths(array) ? ODD_TRUTHS : NONE;
}

tb_status tb_require_zero_copy(const tb_loaded *model, const tb_worker *worker, int64_t padded_rows) {
    static const char *const reasons[] = {
        [PADDED] = "its last block must be padded to the model's fixed batch. Pass a multiple of that batch",
        [OTHER_KIND] = "it is not of the model's own real kind. Hold it in that kind",
        [STRIDED] = "it is not contiguous in the model's axis order. Pass a whole array, with the axes reversed",
        [OVERLAPPED] = "it overlaps an output. Give the output its own memory",
        [MISALIGNED] = "it is not aligned as the runtime needs. Get it from tb_allocate, or link with "
                       "'tensorbridge flags --align-allocate'",
        [ODD_TRUTHS] = "its compiler does not store true as 1. Compile with -fpscomp logicals (ifx) or -Munixlogical "
                       "(nvfortran)",
    };
    for (size_t i = 0; i < model->inputs.count; i++) {
        const char *reason = model->description.inputs[model->inputs.indices[i]].copy_reason;
        if (!reason) reason = reasons[input_obstacle(model, worker, i, padded_rows)];
        if (reason && tb_element_count(&worker->inputs[i].array))
            return TB_FAIL(TB_ERROR_COPY, "zero_copy is set, but input '%s' would be copied: %s.",
                           model->inputs.specs[i].name, reason);
    }
    return TB_OK;
}

/* The operand as a dense array of the model's type. */
static inline void describe_dense(const tb_array *operand, int32_t dtype, int64_t padded_rows, tb_array *dense) {
    dense->dtype = dtype;
    dense->rank = operand->rank;
    int64_t stride = tb_dtype_size(dtype);
    for (int32_t axis = operand->rank - 1; axis >= 0; axis--) {
        const int64_t extent = axis == 0 && padded_rows ? padded_rows : operand->shape[axis];
        dense->shape[axis] = extent;
        dense->strides[axis] = stride;
        stride = (int64_t)((uint64_t)stride * (uint64_t)extent);
    }
}

tb_status tb_refuse_device_copy(const char *name) {
    return TB_FAIL(TB_ERROR_COPY,
                   "'%s' lies on the device, where it cannot be copied or checked. Pass a whole array of "
                   "the model's own type and axis order, with no masks, bounds or record.",
                   name);
}

static tb_status reserve(const tb_loaded *model, tb_worker *worker, size_t slot, const tb_spec *spec, tb_array *dense) {
    if (tb_is_on_device(model, worker->inputs[slot].array.data)) return tb_refuse_device_copy(spec->name);
    tb_span span;
    dense->data = worker; /* any address will do to check the size, which padding may have made absurd */
    const tb_status status = tb_measure_array(dense, &span);
    if (status) tb_error_prepend("an array, as the model takes it, ");
    return status ? status : tb_arena_reserve(&worker->arena, slot, tb_byte_count(dense));
}

static inline tb_status plan_input(const tb_loaded *model, tb_worker *worker, size_t i, int64_t padded_rows) {
    tb_operand *operand = &worker->inputs[i];
    tb_backend_input *input = &worker->call.inputs[model->inputs.indices[i]];
    input->copied = false;
    operand->staged = input_obstacle(model, worker, i, padded_rows) != NONE;
    describe_dense(&operand->array, model->inputs.specs[i].dtype, model->batched[i] ? padded_rows : 0, &input->array);
    if (operand->staged) return reserve(model, worker, i, &model->inputs.specs[i], &input->array);
    for (int32_t axis = 0; model->description.takes_strides && axis < input->array.rank; axis++)
        if (input->array.shape[axis] > 1) input->array.strides[axis] = operand->array.strides[axis];
    input->array.data = operand->array.data;
    return TB_OK;
}

static inline tb_status plan_output(const tb_loaded *model, tb_worker *worker, size_t i, int64_t padded_rows) {
    tb_operand *operand = &worker->outputs[i];
    tb_backend_output *output = &worker->call.outputs[i];
    const int32_t dtype = model->outputs.specs[i].dtype;
    output->use = operand->takes_result ? TB_RESULT_OWNED : TB_RESULT_ARRAY;
    output->release = NULL;
    output->owner = output->array.data = NULL;
    output->shared = output->copied = operand->staged = false;
    if (operand->takes_result) {
        output->array.dtype = dtype;
        output->array.rank = 0;
        return TB_OK;
    }
    describe_dense(&operand->array, dtype, padded_rows, &output->array);
    if (!model->description.writes_outputs) return TB_OK;
    operand->staged = find_obstacle(model, operand, dtype, padded_rows, false) != NONE;
    if (operand->staged)
        return reserve(model, worker, model->inputs.count + i, &model->outputs.specs[i], &output->array);
    output->array.data = operand->array.data;
    return TB_OK;
}

static void fill_input(const tb_array *staged, const tb_array *operand) {
    tb_array rows = *staged;
    if (rows.rank) rows.shape[0] = operand->shape[0];
    tb_copy_array(&rows, operand);
    /* Padding repeats a real row, as zeros might be outside the model's domain. */
    for (int64_t row = rows.rank ? rows.shape[0] : 0; rows.rank && row < staged->shape[0]; row++)
        memcpy((char *)rows.data + row * rows.strides[0], rows.data, (size_t)rows.strides[0]);
}

static tb_status fill_arena(const tb_loaded *model, tb_worker *worker) {
    TB_TRY(tb_arena_commit(&worker->arena));
    for (size_t i = 0; i < model->inputs.count; i++) {
        if (!worker->inputs[i].staged) continue;
        tb_array *staged = &worker->call.inputs[model->inputs.indices[i]].array;
        staged->data = tb_arena_address(&worker->arena, i);
        fill_input(staged, &worker->inputs[i].array);
    }
    for (size_t i = 0; i < model->outputs.count; i++)
        if (worker->outputs[i].staged)
            worker->call.outputs[i].array.data = tb_arena_address(&worker->arena, model->inputs.count + i);
    return TB_OK;
}

tb_status tb_stage(const tb_loaded *model, tb_worker *worker, int64_t padded_rows) {
    tb_arena_begin(&worker->arena);
    for (size_t i = 0; i < model->inputs.count; i++) TB_TRY(plan_input(model, worker, i, padded_rows));
    for (size_t i = 0; i < model->outputs.count; i++) TB_TRY(plan_output(model, worker, i, padded_rows));
    return worker->arena.planned ? fill_arena(model, worker) : TB_OK;
}
