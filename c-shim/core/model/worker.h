/* One thread's scratch state for one model. It only grows, so that a repeated call needs no lock and no malloc. */
#ifndef TB_WORKER_H
#define TB_WORKER_H

#include "array.h"
#include "model/model.h"

typedef struct tb_buffer {
    char *data;
    int64_t bytes;
} tb_buffer;

/* For one entry. */
typedef struct tb_scratch {
    uint64_t form;            /* of the calls that the cursor's schedule serves, or 0 if it serves none */
    struct tb_cursor *cursor; /* null, or one allocation, which also holds the lists of `call` and `buffers` */
    tb_backend_call call;
    tb_buffer *buffers;
    size_t buffer_count;
    int64_t buffer_bytes;
    _Atomic int64_t bytes; /* with the back end's */
} tb_scratch;

struct tb_worker {
    /* Written by this worker's thread alone. */
    _Atomic int64_t calls, borrowed, copied_in, copied_out, skipped, rejected;
    tb_scratch entries[TB_ENTRY_COUNT];
    struct tb_tallies *tallies;
};

/* Whole cache lines, so that no two threads write to one. For tb_free. */
void *tb_allocate_zeroed(size_t count, size_t size);
/* Makes one of the scratch's buffers at least so large, and aligned. What it held is lost. */
tb_status tb_reserve(tb_scratch *scratch, tb_buffer *buffer, int64_t count, int64_t size);
/* Makes each thread check its next call afresh. For a thread that has the model to itself. */
void tb_forget_calls(tb_loaded *model);
/* These two take null. */
void tb_worker_free(const tb_loaded *model, tb_worker *worker);
void tb_worker_add_stats(tb_worker *worker, tb_stats *stats);

static inline void tb_add_to(_Atomic int64_t *total, int64_t amount) {
    atomic_store_explicit(total, atomic_load_explicit(total, memory_order_relaxed) + amount, memory_order_relaxed);
}

#endif
