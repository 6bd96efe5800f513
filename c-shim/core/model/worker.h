/* One thread's scratch state for one model. It is allocated once, so that a call needs no lock and no malloc. */
#ifndef TB_WORKER_H
#define TB_WORKER_H

#include "arena.h"
#include "array.h"
#include "model/model.h"

/* An argument of the running call. */
typedef struct tb_operand {
    tb_array array; /* in the model's axis order; narrowed to the block while a batch runs in blocks */
    tb_span span;
    tb_tensor *tensor; /* of an output: where an owned result goes, or null */
    tb_tensor result;  /* that result, until the whole call has succeeded */
    bool takes_result; /* of an output: it has no array, and adopts what the runtime returns */
    bool overlapped;   /* of an input: an output may lie in it */
    bool staged;
    /* For repeat.h. */
    tb_array last_argument;
    uintptr_t alignment_mask;
} tb_operand;

typedef struct tb_counts {
    int64_t borrowed, copied_in, copied_out, skipped, rejected;
} tb_counts;

typedef struct tb_job tb_job;

struct tb_worker {
    tb_operand *inputs, *outputs;
    tb_backend_call call;
    tb_arena arena;   /* a slot for each input, then one for each output; or a job's */
    tb_counts counts; /* of the running call */
    int64_t runs;     /* of the back end, in the running call */
    bool repeatable;
    bool records;       /* the running call */
    tb_array *recorded; /* room for an array for each variable */
    tb_job *jobs[TB_ENTRY_COUNT];
    int64_t entries_bytes; /* the back end's scratch memory for all entries but predict */
    /* Written by this worker's thread alone. */
    _Atomic int64_t calls, borrowed, copied_in, copied_out, scratch_bytes, skipped, rejected;
};

/* Whole cache lines, so that no two threads write to one. For tb_free. */
void *tb_allocate_zeroed(size_t count, size_t size);
tb_status tb_worker_create(const tb_loaded *model, tb_worker **worker);
/* Makes each thread check its next call afresh. For a thread that has the model to itself. */
void tb_forget_calls(tb_loaded *model);
/* These two take null. */
void tb_worker_free(const tb_loaded *model, tb_worker *worker);
void tb_worker_add_stats(tb_worker *worker, tb_stats *stats);

static inline tb_status tb_worker_for(tb_loaded *model, uint32_t thread, tb_worker **worker) {
    *worker = atomic_load_explicit(&model->workers[thread], memory_order_acquire);
    if (*worker) return TB_OK;
    TB_TRY(tb_worker_create(model, worker));
    atomic_store(&model->workers[thread], *worker);
    return TB_OK;
}

static inline void tb_add_to(_Atomic int64_t *total, int64_t amount) {
    atomic_store_explicit(total, atomic_load_explicit(total, memory_order_relaxed) + amount, memory_order_relaxed);
}

static inline void tb_worker_record_call(tb_worker *worker, bool succeeded) {
    const int64_t scratch_bytes = (int64_t)worker->arena.capacity + worker->call.worker_bytes + worker->entries_bytes;
    atomic_store_explicit(&worker->scratch_bytes, scratch_bytes, memory_order_relaxed);
    if (!succeeded) return;
    tb_add_to(&worker->calls, 1);
    tb_add_to(&worker->borrowed, worker->counts.borrowed);
    tb_add_to(&worker->copied_in, worker->counts.copied_in);
    tb_add_to(&worker->copied_out, worker->counts.copied_out);
}

#endif
