/* Dense steps. Rows are listed by their offsets, so a kernel's tile can span the lines of an image. */
#include "steps.h"

/* A multiple of every tile's height. These rows stay in cache while all the weights pass over them. */
#define ROWS_PER_JOB 192

static void multiply(const tbn_task *task, const int64_t *output_rows, const int64_t *input_rows, int64_t row_count) {
    const tbn_operand *output = task->operands, *input = output + 1;
    task->step->kernels->dense(&(tbn_dense_job){&task->step->weights, tbn_address(input), tbn_address(output),
                                                task->run_offsets, input_rows, output_rows, row_count});
}

static tb_status run_one_row(const tbn_task *task, const tbn_scratch *scratch, tb_error *error) {
    (void)scratch, (void)error;
    static const int64_t start = 0;
    multiply(task, &start, &start, 1);
    return TB_OK;
}

static tb_status run_rows(const tbn_task *task, const tbn_scratch *scratch, tb_error *error) {
    (void)scratch, (void)error;
    const tbn_operand *output = task->operands, *input = output + 1;
    const int32_t last = output->rank - 2;
    const int64_t line = output->shape[last], output_stride = output->strides[last],
                  input_stride = input->strides[last];
    int64_t index[TBN_MAX_VIEW_RANK], offsets[2] = {0, 0}, output_rows[ROWS_PER_JOB], input_rows[ROWS_PER_JOB];
    for (int32_t axis = 0; axis < last; axis++) index[axis] = 0;
    int64_t listed = 0;
    do {
        for (int64_t row = 0; row < line; row++) {
            output_rows[listed] = offsets[0] + row * output_stride;
            input_rows[listed] = offsets[1] + row * input_stride;
            if (++listed < ROWS_PER_JOB) continue;
            multiply(task, output_rows, input_rows, listed);
            listed = 0;
        }
    } while (tbn_advance(index, output->shape, 0, last, task->operands, 2, offsets));
    if (listed > 0) multiply(task, output_rows, input_rows, listed);
    return TB_OK;
}

void tbn_ready_dense(tbn_task *task) {
    const tbn_operand *output = task->operands, *input = output + 1;
    int64_t index[TBN_MAX_VIEW_RANK] = {0}, offset = 0, *next = task->run_offsets;
    do *next++ = offset;
    while (tbn_advance(index, input->shape, output->rank - 1, input->rank - 1, input, 1, &offset));
    task->run = output->count == task->step->weights.columns ? run_one_row : run_rows;
}
