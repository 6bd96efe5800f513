#include "shared_steps.h"

/* Less work than this is done before another thread has fetched its operands. */
#define LEAST_COST_PER_PART 5e4
#define PARTS_PER_THREAD 4
#define ROUNDS_BEFORE_YIELDING 2000

void tbn_pause(int *rounds) {
    if (*rounds == ROUNDS_BEFORE_YIELDING) {
        tb_os_yield();
        return;
    }
    ++*rounds;
#ifdef __x86_64__
    __builtin_ia32_pause();
#endif
}

/* False if no part was open. */
static bool do_part(tbn_shared_steps *shared, tbn_context *context, bool from_front) {
    uint64_t open = atomic_load(&shared->open_parts);
    do {
        if (open >> 32 == (uint32_t)open) return false;
    } while (
        !atomic_compare_exchange_weak(&shared->open_parts, &open, from_front ? open + ((uint64_t)1 << 32) : open - 1));
    const tbn_task *task = shared->task;
    const int64_t part = from_front ? (int64_t)(open >> 32) : (uint32_t)open - 1, count = shared->part_count;
    context->place = shared->place;
    const tb_status status = task->run(task, context, task->units * part / count, task->units * (part + 1) / count);
    if (status != TB_OK && !atomic_exchange(&shared->has_failed, true))
        shared->status = status, shared->error = *context->error;
    shared->unfinished--;
    return true;
}

tb_status tbn_share_task(const tbn_task *task, tbn_context *context) {
    tbn_shared_steps *shared = context->dispatcher;
    const int64_t most = tbn_min(task->units, PARTS_PER_THREAD * shared->threads);
    const double worth = task->cost / LEAST_COST_PER_PART;
    const int64_t count = worth < (double)most ? (int64_t)worth : most;
    if (count < 2 || task->workspace_bytes > shared->workspace_bytes) return task->run(task, context, 0, task->units);
    shared->task = task;
    shared->part_count = count;
    shared->place = context->place;
    shared->unfinished = count;
    shared->open_parts = (uint64_t)count;
    while (do_part(shared, context, true)) continue;
    for (int rounds = 0; shared->unfinished > 0;) tbn_pause(&rounds);
    if (shared->has_failed) *context->error = shared->error;
    return shared->status;
}

void tbn_serve(tbn_shared_steps *shared, tbn_context *context) {
    for (int rounds = 0; !shared->is_over;) {
        if (do_part(shared, context, false))
            rounds = 0;
        else
            tbn_pause(&rounds);
    }
}
