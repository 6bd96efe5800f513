/* Element-wise steps. The last two axes are cut into tiles of one chunk, and each operator runs over a whole tile. */
#include "steps.h"

/* A transposing copy takes this many columns at a time, so that the lines that it reads stay in the first cache. */
#define TRANSPOSED_COLUMNS 64

/* A part of the last two axes, at some place along the others. */
typedef struct window {
    const int64_t *offsets;
    int64_t row, column, rows, columns;
} window;

static tbn_tile tile_of(const tbn_task *task, uint32_t index, const window *at) {
    const tbn_operand *operand = &task->operands[index];
    const int64_t row_stride = operand->strides[operand->rank - 2], column_stride = operand->strides[operand->rank - 1];
    const int64_t offset = at->offsets[index] + at->row * row_stride + at->column * column_stride;
    return (tbn_tile){tbn_address(operand) + offset * tb_dtype_size(operand->dtype), operand->dtype, row_stride,
                      column_stride};
}

static bool is_chunk_like(const tbn_tile *tile, int32_t arithmetic, const window *at) {
    return tile->dtype == arithmetic && (at->columns == 1 || tile->column_stride == 1) &&
           (at->rows == 1 || tile->row_stride == at->columns);
}

static tbn_source repeat(char *chunk, int32_t arithmetic, const tbn_tile *value) {
    tbn_convert(&(tbn_tile){chunk, arithmetic, 0, 1}, value, 1, TBN_VECTOR_BYTES / tb_dtype_size(arithmetic));
    return (tbn_source){chunk, 0};
}

static void load_input(const tbn_task *task, const tbn_scratch *scratch, uint32_t term, const window *at) {
    const int32_t arithmetic = (int32_t)task->step->option;
    const tbn_tile from = tile_of(task, task->step->terms[term].index + 1, at);
    char *chunk = scratch->chunks + (size_t)task->step->terms[term].chunk * TBN_CHUNK_BYTES;
    /* An input that is the same for every row is spread out once. Later tiles are never taller than the first. */
    const bool is_whole_row = at->columns == task->operands->shape[task->operands->rank - 1];
    if (is_whole_row && at->row > 0 && from.row_stride == 0) return;
    if (is_chunk_like(&from, arithmetic, at)) {
        scratch->sources[term] = (tbn_source){from.data, -1};
    } else if (from.column_stride == 0 && (from.row_stride == 0 || at->rows == 1)) {
        scratch->sources[term] = repeat(chunk, arithmetic, &(tbn_tile){from.data, from.dtype, 0, 0});
    } else {
        tbn_convert(&(tbn_tile){chunk, arithmetic, at->columns, 1}, &from, at->rows, at->columns);
        scratch->sources[term] = (tbn_source){chunk, -1};
    }
}

static tb_status divided_by_zero(tb_error *error) {
    return tb_fail(error, TB_ERROR_RUN, "the model divided an integer by 0. Check its integer inputs.");
}

static bool compute_tile(const tbn_task *task, const tbn_scratch *scratch, const window *at) {
    const tbn_step *step = task->step;
    const int32_t arithmetic = (int32_t)step->option;
    const tbn_tile output = tile_of(task, 0, at);
    tbn_source *sources = scratch->sources;
    for (uint32_t i = 0; i < step->term_count; i++) {
        const tbn_term *term = &step->terms[i];
        if (term->kind == TBN_TERM_INPUT) load_input(task, scratch, i, at);
        if (term->kind != TBN_TERM_OPERATOR) continue;
        const bool writes_output = i == step->term_count - 1 && is_chunk_like(&output, arithmetic, at);
        char *result = writes_output ? output.data : scratch->chunks + (size_t)term->chunk * TBN_CHUNK_BYTES;
        if (!step->kernels->apply[term->index](at->rows * at->columns, result, &sources[term->operands[0]],
                                               &sources[term->operands[1]], &sources[term->operands[2]]))
            return false;
        if (writes_output) return true;
        sources[i] = (tbn_source){result, -1};
    }
    const tbn_source *last = &sources[step->term_count - 1];
    const tbn_tile result = {(char *)last->data, arithmetic, at->columns & last->mask, 1 & last->mask};
    tbn_convert(&output, &result, at->rows, at->columns);
    return true;
}

static tb_status run_formula(const tbn_task *task, const tbn_scratch *scratch, tb_error *error) {
    const tbn_step *step = task->step;
    for (uint32_t i = 0; i < step->term_count; i++) {
        const tbn_term *term = &step->terms[i];
        if (term->kind == TBN_TERM_CONSTANT) scratch->sources[i] = (tbn_source){term->repeated, 0};
        if (term->kind != TBN_TERM_SIZE) continue;
        const tbn_tile size = {(char *)&task->sizes[term->index], TB_INT64, 0, 0};
        scratch->sources[i] =
            repeat(scratch->chunks + (size_t)term->chunk * TBN_CHUNK_BYTES, (int32_t)step->option, &size);
    }
    const tbn_operand *output = task->operands;
    const int64_t rows = output->shape[output->rank - 2], columns = output->shape[output->rank - 1];
    const int64_t capacity = step->option == TB_FLOAT32 ? TBN_CHUNK_BYTES / 4 : TBN_CHUNK_BYTES / 8;
    /* Long rows are taken one at a time, where they lie, and short ones are gathered. */
    const int64_t tile_rows = rows == 1 || columns > capacity / 4 ? 1 : capacity / columns;
    int64_t index[TBN_MAX_VIEW_RANK], offsets[TBN_MAX_MAP_INPUTS + 1];
    for (int32_t axis = 0; axis < output->rank; axis++) index[axis] = 0;
    for (uint32_t i = 0; i < step->view_count; i++) offsets[i] = 0;
    do {
        for (int64_t row = 0; row < rows; row += tile_rows) {
            for (int64_t column = 0; column < columns; column += capacity) {
                const window at = {offsets, row, column, tbn_least(tile_rows, rows - row),
                                   tbn_least(capacity, columns - column)};
                if (!compute_tile(task, scratch, &at)) return divided_by_zero(error);
            }
        }
    } while (tbn_advance(index, output->shape, 0, output->rank - 2, task->operands, step->view_count, offsets));
    return TB_OK;
}

static tb_status run_copy(const tbn_task *task, const tbn_scratch *scratch, tb_error *error) {
    (void)scratch, (void)error;
    const tbn_operand *output = task->operands;
    const int32_t last = output->rank - 1;
    const int64_t columns = output->shape[last], width = output[1].strides[last] > 1 ? TRANSPOSED_COLUMNS : columns;
    int64_t index[TBN_MAX_VIEW_RANK], offsets[2] = {0, 0};
    for (int32_t axis = 0; axis < last; axis++) index[axis] = 0;
    do {
        for (int64_t column = 0; column < columns; column += width) {
            const window at = {offsets, 0, column, output->shape[last - 1], tbn_least(width, columns - column)};
            const tbn_tile to = tile_of(task, 0, &at), from = tile_of(task, 1, &at);
            tbn_convert(&to, &from, at.rows, at.columns);
        }
    } while (tbn_advance(index, output->shape, 0, last - 1, task->operands, 2, offsets));
    return TB_OK;
}

/* Most activations: one operator on one input, with no conversion and no gap. */
static tb_status run_one_operator(const tbn_task *task, const tbn_scratch *scratch, tb_error *error) {
    (void)scratch;
    const tbn_source input = {tbn_address(&task->operands[1]), -1};
    tbn_apply *apply = task->step->kernels->apply[task->step->terms[1].index];
    return apply(task->operands->count, tbn_address(task->operands), &input, &input, &input) ? TB_OK
                                                                                             : divided_by_zero(error);
}

static bool is_one_run(const tbn_operand *operand, uint32_t dtype) {
    const int32_t last = operand->rank - 1;
    return (uint32_t)operand->dtype == dtype && operand->shape[last] == operand->count && operand->strides[last] == 1;
}

void tbn_ready_map(tbn_task *task) {
    const tbn_step *step = task->step;
    const tbn_operand *output = task->operands;
    task->run = run_formula;
    if (step->view_count != 2 || step->terms[0].kind != TBN_TERM_INPUT) return;
    const bool is_float = output->dtype <= TB_FLOAT64;
    const bool keeps_values = is_float ? (uint32_t)output->dtype == step->option : step->option == TB_INT64;
    if (step->term_count == 1 && output->dtype == output[1].dtype && keeps_values) task->run = run_copy;
    if (step->term_count == 2 && step->terms[1].kind == TBN_TERM_OPERATOR && is_one_run(output, step->option) &&
        is_one_run(output + 1, step->option)) {
        task->run = run_one_operator;
    }
}
