/* Reads the count that the worker takes for an extent, before it binds the next stage. */
#include "steps.h"

static tb_status run(const tbn_task *task, tbn_context *context, int64_t first, int64_t end) {
    (void)first, (void)end;
    context->count = *(const int64_t *)(const void *)tbn_address(task->operands, 0);
    return TB_OK;
}

static void bind(tbn_task *task, tbn_shape *views, char *memory) {
    (void)views, (void)memory;
    task->units = 1;
    task->run = run;
}

const tbn_kind tbn_set_extent = {NULL, sizeof(tbn_task), bind};
