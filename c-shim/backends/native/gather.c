#include "steps.h"

static tb_status run_gather(const tbn_task *task, const tbn_scratch *scratch, tb_error *error) {
    (void)scratch;
    const tbn_operand *output = task->operands, *data = output + 1, *indices = output + 2;
    const int64_t size = tb_dtype_size(output->dtype), extent = data->shape[1],
                  lowest = task->step->option ? -extent : 0;
    for (int64_t i = 0; i < indices->count; i++) {
        const int64_t index = ((const int64_t *)(void *)tbn_address(indices))[i * indices->strides[0]];
        if (index < lowest || index >= extent) {
            return tb_fail(
                error, TB_ERROR_RUN,
                "the model looked up index %lld among %lld entries, which count from 0. Check its integer inputs.",
                (long long)index, (long long)extent);
        }
        char *entry = tbn_address(data) + (index < 0 ? index + extent : index) * data->strides[1] * size;
        const tbn_tile from = {entry, data->dtype, data->strides[0], data->strides[2]};
        const tbn_tile to = {tbn_address(output) + i * output->strides[1] * size, output->dtype, output->strides[0],
                             output->strides[2]};
        tbn_convert(&to, &from, output->shape[0], output->shape[2]);
    }
    return TB_OK;
}

void tbn_ready_gather(tbn_task *task) {
    task->run = run_gather;
}
