#include "call/blocks.h"

#include "call/run.h"
#include "call/staging.h"

#include <stdlib.h>

/* For each thread, a block's inputs and outputs fit in L2 together. */
enum { BLOCK_BYTES = 512 << 10 };

static bool is_batched(const tb_loaded *model, size_t operand) {
    return operand >= model->inputs.count || model->batched[operand];
}

static size_t operand_count(const tb_loaded *model) {
    return model->inputs.count + model->outputs.count;
}

/* A multiple of what keeps every block of an aligned array aligned. */
static int64_t cache_sized_rows(const tb_loaded *model, const tb_worker *worker, int64_t rows) {
    int64_t row_bytes = 0, multiple = 1;
    for (size_t i = 0; i < operand_count(model); i++) {
        if (!is_batched(model, i)) continue;
        const int64_t bytes = tb_byte_count(&worker->inputs[i].array) / rows;
        row_bytes += bytes;
        while (i < model->inputs.count && bytes * multiple % TB_ALIGNMENT) multiple *= 2;
    }
    const int64_t fitting = row_bytes ? BLOCK_BYTES * model->threads / row_bytes : rows;
    return fitting > multiple ? fitting / multiple * multiple : multiple;
}

static tb_span first_row(const tb_array *array) {
    tb_array row = *array;
    tb_span span = {0, 0};
    row.shape[0] = 1;
    tb_measure_array(&row, &span);
    return span;
}

/* Whether a row of the output can only meet the same row of the input, which has been staged by then. */
static bool overlap_stays_in_rows(const tb_array *input, const tb_array *output) {
    const tb_span a = first_row(input), b = first_row(output);
    const uintptr_t width = (a.high > b.high ? a.high : b.high) - (a.low < b.low ? a.low : b.low);
    return input->strides[0] == output->strides[0] && width <= (uintptr_t)llabs(input->strides[0]);
}

/* The name of an input that one block's output could overwrite before a later block reads it. */
static const char *endangered_input(const tb_loaded *model, const tb_worker *worker) {
    for (size_t i = 0; i < model->inputs.count; i++)
        for (size_t o = 0; worker->inputs[i].overlapped && o < model->outputs.count; o++)
            if (tb_spans_meet(worker->inputs[i].span, worker->outputs[o].span) &&
                !(model->batched[i] && overlap_stays_in_rows(&worker->inputs[i].array, &worker->outputs[o].array)))
                return model->inputs.specs[i].name;
    return NULL;
}

/* Moves the batched operands on by `step` rows, and gives them `rows` rows. */
static void move_window(const tb_loaded *model, tb_worker *worker, int64_t step, int64_t rows) {
    for (size_t i = 0; i < operand_count(model); i++) {
        tb_array *array = &worker->inputs[i].array;
        if (!is_batched(model, i)) continue;
        if (array->data) array->data = (char *)array->data + step * array->strides[0];
        array->shape[0] = rows;
    }
}

static tb_status check_block(const tb_loaded *model, tb_worker *worker, int64_t padded_rows) {
    return tb_require_zero_copy(model, worker, padded_rows);
}

static tb_status for_each_block(const tb_loaded *model, tb_worker *worker, int64_t rows, int64_t block,
                                tb_status (*action)(const tb_loaded *, tb_worker *, int64_t padded_rows)) {
    int64_t at = 0;
    for (int64_t first = 0; first < rows; first += block) {
        const int64_t count = rows - first < block ? rows - first : block;
        move_window(model, worker, first - at, count);
        at = first;
        TB_TRY(action(model, worker, count < model->fixed_batch ? model->fixed_batch : 0));
    }
    move_window(model, worker, -at, rows);
    return TB_OK;
}

tb_status tb_run_blocks(const tb_loaded *model, tb_worker *worker, int64_t rows) {
    int64_t block = model->fixed_batch ? model->fixed_batch : cache_sized_rows(model, worker, rows);
    const char *endangered = block < rows ? endangered_input(model, worker) : NULL;
    if (endangered && model->fixed_batch)
        return TB_FAIL(TB_ERROR_ARGUMENT,
                       "input '%s' overlaps an output, so it cannot run in blocks. Give the output its own memory.",
                       endangered);
    if (endangered) block = rows;
    /* A pass of its own, so that a refusal comes before any output has changed. */
    if (model->zero_copy) TB_TRY(for_each_block(model, worker, rows, block, check_block));
    const tb_status status = for_each_block(model, worker, rows, block, tb_run_once);
    if (status == TB_ERROR_SHAPE && block < rows) tb_error_prepend("in a block of the batch, ");
    return status;
}
