/* Dense steps. Rows are listed by their offsets, so a kernel's tile can span the lines of an image. */
#include "steps.h"

typedef struct row_cursor {
    int64_t index[TBN_MAX_VIEW_RANK], offsets[2];
} row_cursor;

/* Lists the next rows' offsets in the output and, TBN_ROWS_PER_JOB further on, in the input. */
static void list_rows(const tbn_operand *output, row_cursor *cursor, int64_t count, int64_t *rows) {
    const int32_t last = output->rank - 2;
    const int64_t size = tb_dtype_size(output->dtype), line = output->shape[last];
    const int64_t output_stride = output->strides[last] * size, input_stride = output[1].strides[last] * size;
    for (const int64_t *end = rows + count; rows < end;) {
        const int64_t first = cursor->index[last], taken = tbn_least(end - rows, line - first);
        int64_t to = cursor->offsets[0] * size + first * output_stride,
                from = cursor->offsets[1] * size + first * input_stride;
        for (int64_t i = 0; i < taken; i++, to += output_stride, from += input_stride) {
            rows[i] = to;
            rows[i + TBN_ROWS_PER_JOB] = from;
        }
        rows += taken;
        cursor->index[last] = first + taken < line ? first + taken : 0;
        if (first + taken == line) tbn_advance(cursor->index, output->shape, 0, last, output, 2, cursor->offsets);
    }
}

static inline void multiply(const tbn_task *task, const int64_t *rows, int64_t count) {
    const tbn_operand *output = task->operands, *input = output + 1;
    task->step->kernels->dense(&(tbn_dense_job){&task->step->weights, tbn_address(input), tbn_address(output),
                                                task->run_offsets, rows + TBN_ROWS_PER_JOB, rows, count});
}

static tb_status run_listed_rows(const tbn_task *task, const tbn_scratch *scratch, tb_error *error) {
    (void)scratch, (void)error;
    multiply(task, task->run_offsets + task->step->weights.run_count, task->row_count);
    return TB_OK;
}

static tb_status run_many_rows(const tbn_task *task, const tbn_scratch *scratch, tb_error *error) {
    (void)scratch, (void)error;
    row_cursor cursor = {{0}, {0}};
    int64_t rows[2 * TBN_ROWS_PER_JOB];
    for (int64_t left = task->row_count; left > 0; left -= TBN_ROWS_PER_JOB) {
        const int64_t count = tbn_least(left, TBN_ROWS_PER_JOB);
        list_rows(task->operands, &cursor, count, rows);
        multiply(task, rows, count);
    }
    return TB_OK;
}

void tbn_ready_dense(tbn_task *task) {
    const tbn_operand *output = task->operands, *input = output + 1;
    int64_t index[TBN_MAX_VIEW_RANK] = {0}, offset = 0, *next = task->run_offsets;
    do *next++ = offset;
    while (tbn_advance(index, input->shape, output->rank - 1, input->rank - 1, input, 1, &offset));
    task->row_count = output->count / task->step->weights.columns;
    task->run = task->row_count <= TBN_ROWS_PER_JOB ? run_listed_rows : run_many_rows;
    if (task->run == run_listed_rows) list_rows(output, &(row_cursor){{0}, {0}}, task->row_count, next);
}
