/* Repeats a list of tasks. Only the offsets of their operands change between iterations. */
#include "loop.h"

/* The trip count of a loop with a condition is only a limit. */
#define LIKELY_ITERATIONS 8

static bool prepare(tbn_step *step, tbn_preparation *with) {
    (void)with;
    const tbp_step *planned = step->planned;
    /* A step that checks its indices has two tasks. */
    for (uint32_t i = 1; i <= planned->loop.step_count; i++)
        step->extra_bytes += 2 * planned[i].view_count * sizeof(tbn_move);
    return true;
}

static inline void move(const tbn_loop_task *loop, int64_t iterations) {
    for (const tbn_move *move = loop->moves; move < loop->moves + loop->move_count; move++)
        *move->offset += iterations * move->bytes;
}

static tb_status run(const tbn_task *task, tbn_context *context, int64_t first, int64_t end) {
    (void)first, (void)end;
    const tbn_loop_task *loop = (const tbn_loop_task *)task;
    const uint64_t outer_iteration = context->place.iteration;
    const bool has_condition = task->step->planned->view_count > 0;
    tb_status status = TB_OK;
    int64_t iteration = 0;
    for (; iteration < loop->trip_count && status == TB_OK; iteration++) {
        if (has_condition && !tbp_any(tbn_address(task->operands, loop->condition.first), loop->condition.count)) break;
        context->place.iteration = outer_iteration * (uint64_t)loop->trip_count + (uint64_t)iteration;
        status = tbn_run_tasks(loop->body, context);
        move(loop, 1);
    }
    move(loop, -iteration);
    context->place.iteration = outer_iteration;
    return status;
}

static void bind(tbn_task *task, tbn_shape *views, char *memory) {
    (void)views;
    tbn_loop_task *loop = (tbn_loop_task *)task;
    const tbp_step *planned = task->step->planned;
    loop->likely_count = loop->trip_count = task->sizes[planned->loop.trip_count];
    if (planned->view_count > 0) {
        loop->likely_count = tbn_min(loop->trip_count, LIKELY_ITERATIONS);
        loop->condition = tbp_span_of(planned->views, task->sizes);
    }
    loop->moves = (tbn_move *)(void *)memory;
    loop->move_count = 0;
    task->units = loop->trip_count > 0;
    task->run = run;
}

const tbn_kind tbn_loop = {prepare, sizeof(tbn_loop_task), bind};
