#include "call/batch.h"

#include "call/blocks.h"
#include "call/operands.h"
#include "call/run.h"
#include "call/staging.h"
#include "tensor.h"

#include <inttypes.h>

static inline bool batch_is_empty(const tb_loaded *model, const tb_worker *worker) {
    bool found = false;
    for (size_t i = 0; i < model->inputs.count; i++) {
        if (model->batched[i] && worker->inputs[i].array.shape[0] != 0) return false;
        found |= model->batched[i];
    }
    return found;
}

/* Gives an output tensor memory of ours, with any free extent but the batch as 0. */
static tb_status allocate_result(const tb_spec *spec, int64_t rows, tb_operand *output) {
    tb_array like = {.data = output, .dtype = spec->dtype, .rank = spec->rank, .shape = {rows}};
    for (int32_t axis = 1; axis < spec->rank; axis++) like.shape[axis] = spec->shape[axis] < 0 ? 0 : spec->shape[axis];
    tb_span span;
    if (tb_measure_array(&like, &span)) return TB_OUT_OF_MEMORY();
    output->takes_result = false;
    return tb_tensor_allocate(&like, &output->result, &output->array);
}

/* A result that is not one row for each row, such as a sum over the batch, still has to be computed. */
static bool outputs_are_empty(const tb_loaded *model, const tb_worker *worker) {
    for (size_t i = 0; i < model->outputs.count; i++) {
        const tb_operand *output = &worker->outputs[i];
        if (!model->batched[model->inputs.count + i]) return false;
        const bool given_empty = !output->takes_result && output->array.shape[0] == 0;
        if (!model->outputs_follow_batch && !given_empty) return false;
    }
    return true;
}

static tb_status check_output_rows(const tb_loaded *model, const tb_worker *worker, int64_t rows) {
    for (size_t i = 0; i < model->outputs.count; i++) {
        const tb_array *array = &worker->outputs[i].array;
        if (worker->outputs[i].takes_result || (array->rank > 0 && array->shape[0] == rows)) continue;
        tb_array expected = *array;
        expected.shape[0] = rows;
        return tb_refuse_output_shape(model, i, array, array->rank ? array->rank : 1, expected.shape);
    }
    return TB_OK;
}

static tb_status skip_empty_batch(const tb_loaded *model, tb_worker *worker) {
    TB_TRY(check_output_rows(model, worker, 0));
    for (size_t i = 0; i < model->outputs.count; i++)
        if (worker->outputs[i].takes_result) TB_TRY(allocate_result(&model->outputs.specs[i], 0, &worker->outputs[i]));
    return TB_OK;
}

static tb_status count_rows(const tb_loaded *model, const tb_worker *worker, int64_t *rows) {
    const char *first = NULL;
    for (size_t i = 0; i < model->inputs.count; i++) {
        if (!model->batched[i]) continue;
        const int64_t extent = worker->inputs[i].array.shape[0];
        if (first && extent != *rows)
            return TB_FAIL(TB_ERROR_SHAPE,
                           "input '%s' has a batch of %" PRId64 " and input '%s' has %" PRId64
                           ". With independent_rows they must be equal.",
                           model->inputs.specs[i].name, extent, first, *rows);
        if (!first) first = model->inputs.specs[i].name;
        *rows = extent;
    }
    return check_output_rows(model, worker, *rows);
}

static bool row_shape_is_known(const tb_spec *spec) {
    for (int32_t axis = 1; axis < spec->rank; axis++)
        if (spec->shape[axis] < 0) return false;
    return spec->rank > 0;
}

static inline tb_status run_whole(const tb_loaded *model, tb_worker *worker) {
    if (model->zero_copy) TB_TRY(tb_require_zero_copy(model, worker, 0));
    return tb_run_once(model, worker, 0);
}

static tb_status run_independent_rows(const tb_loaded *model, tb_worker *worker) {
    int64_t rows = 0;
    TB_TRY(count_rows(model, worker, &rows));
    if (rows == model->fixed_batch) return run_whole(model, worker);
    for (size_t i = 0; i < model->outputs.count; i++) {
        const tb_spec *spec = &model->outputs.specs[i];
        if (!worker->outputs[i].takes_result) continue;
        if (!model->fixed_batch) return run_whole(model, worker); /* so that it gets the runtime's own buffer */
        if (!row_shape_is_known(spec))
            return TB_FAIL(TB_ERROR_SHAPE,
                           "output '%s' has free extents, so blocks cannot fill a tensor. Pass an array.", spec->name);
        TB_TRY(allocate_result(spec, rows, &worker->outputs[i]));
    }
    return tb_run_blocks(model, worker, rows);
}

tb_status tb_run_batch(const tb_loaded *model, tb_worker *worker) {
    if (batch_is_empty(model, worker) && outputs_are_empty(model, worker)) return skip_empty_batch(model, worker);
    const bool splits =
        model->independent_rows && model->batch == TB_BATCH_KNOWN && (model->fixed_batch || !model->on_device);
    return splits ? run_independent_rows(model, worker) : run_whole(model, worker);
}
