/* Uniform numbers, each a hash of what docs/plan-format.md says that it depends on. */
#include "steps.h"

#include "plan/random.h"

#define COST_OF_NUMBER 60

typedef struct random_task {
    tbn_task task;
    int64_t columns, row_stride, column_stride;
} random_task;

static bool prepare(tbn_step *step, tbn_preparation *with) {
    step->prepared = with->entry;
    return true;
}

static tb_status run(const tbn_task *task, tbn_context *context, int64_t first, int64_t end) {
    const random_task *random = (const random_task *)task;
    const tbp_entry *entry = task->step->prepared;
    const tb_draws *draws = context->place.draws;
    const bool has_rows = task->step->planned->views->shape[0] == entry->drawn_rows;
    const uint64_t stream = tbp_stream_state(draws, task->step->planned->random.stream);
    const uint64_t first_place = context->place.iteration * (uint64_t)random->columns;
    for (int64_t row = first; row < end; row++) {
        const uint64_t state =
            tbp_mix(stream, has_rows ? tbp_row_id(draws, context->place.first_row + row) : tbp_shared_id(draws, entry));
        void *output = tbn_address(task->operands, row * random->row_stride);
        for (int64_t column = 0, at = 0; column < random->columns; column++, at += random->column_stride) {
            const uint64_t bits = tbp_mix(state, first_place + (uint64_t)column);
            if (task->operands->dtype == TB_FLOAT32)
                ((float *)output)[at] = tbp_uniform_float32(bits);
            else
                ((double *)output)[at] = tbp_uniform_float64(bits);
        }
    }
    return TB_OK;
}

static void bind(tbn_task *task, tbn_shape *views, char *memory) {
    (void)memory;
    if (views->is_empty) return;
    random_task *random = (random_task *)task;
    random->columns = views->extents[1];
    random->row_stride = views->strides[0];
    random->column_stride = views->strides[1];
    task->units = views->extents[0];
    task->cost = COST_OF_NUMBER * (double)task->units * (double)random->columns;
    task->run = run;
}

const tbn_kind tbn_random = {prepare, sizeof(random_task), bind};
