/* out[i] = i. */
#include "steps.h"

typedef struct iota_task {
    tbn_task task;
    int64_t stride;
} iota_task;

static tb_status run(const tbn_task *task, tbn_context *context, int64_t first, int64_t end) {
    (void)context;
    int64_t *output = (int64_t *)(void *)tbn_address(task->operands, 0);
    const int64_t stride = ((const iota_task *)task)->stride;
    for (int64_t i = first; i < end; i++) output[i * stride] = i;
    return TB_OK;
}

static void bind(tbn_task *task, tbn_shape *views, char *memory) {
    (void)memory;
    ((iota_task *)task)->stride = views->strides[0];
    task->units = views->extents[0];
    task->cost = TBN_COST_OF_TERM * (double)task->units;
    task->run = run;
}

const tbn_kind tbn_iota = {NULL, sizeof(iota_task), bind};
