#define _POSIX_C_SOURCE 200809L
#include "crew.h"

#include <sched.h>

/* Less work than this is done before another thread has fetched its operands. */
#define LEAST_COST_PER_PART 5e4
#define PARTS_PER_THREAD 4
#define ROUNDS_BEFORE_YIELDING 2000

void tbn_pause(int *rounds) {
    if (*rounds == ROUNDS_BEFORE_YIELDING) {
        sched_yield();
        return;
    }
    ++*rounds;
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

/* False if no part was open. */
static bool do_part(tbn_crew *crew, tbn_context *context, bool from_front) {
    uint64_t open = atomic_load(&crew->open_parts);
    do {
        if (open >> 32 == (uint32_t)open) return false;
    } while (
        !atomic_compare_exchange_weak(&crew->open_parts, &open, from_front ? open + ((uint64_t)1 << 32) : open - 1));
    const tbn_task *task = crew->task;
    const int64_t part = from_front ? (int64_t)(open >> 32) : (uint32_t)open - 1, count = crew->part_count;
    context->place = crew->place;
    const tb_status status = task->run(task, context, task->units * part / count, task->units * (part + 1) / count);
    if (status != TB_OK && !atomic_exchange(&crew->has_failed, true))
        crew->status = status, crew->error = *context->error;
    crew->unfinished--;
    return true;
}

tb_status tbn_share_task(const tbn_task *task, tbn_context *context) {
    tbn_crew *crew = context->dispatcher;
    const int64_t most = tbn_min(task->units, PARTS_PER_THREAD * crew->threads);
    const double worth = task->cost / LEAST_COST_PER_PART;
    const int64_t count = worth < (double)most ? (int64_t)worth : most;
    if (count < 2 || task->workspace_bytes > crew->workspace_bytes) return task->run(task, context, 0, task->units);
    crew->task = task;
    crew->part_count = count;
    crew->place = context->place;
    crew->unfinished = count;
    crew->open_parts = (uint64_t)count;
    while (do_part(crew, context, true)) continue;
    for (int rounds = 0; crew->unfinished > 0;) tbn_pause(&rounds);
    if (crew->has_failed) *context->error = crew->error;
    return crew->status;
}

void tbn_serve(tbn_crew *crew, tbn_context *context) {
    for (int rounds = 0; !crew->is_over;) {
        if (do_part(crew, context, false))
            rounds = 0;
        else
            tbn_pause(&rounds);
    }
}
