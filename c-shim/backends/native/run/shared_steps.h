/* Threads that share each large step of one block. Between steps they spin, as a step may take only microseconds. */
#ifndef TBN_SHARED_STEPS_H
#define TBN_SHARED_STEPS_H

#include "../steps/steps.h"

#include <stdatomic.h>

typedef struct tbn_shared_steps {
    int64_t threads, workspace_bytes; /* the second is what each helper has */
    _Atomic bool is_over;
    /* The parts that nobody has taken: the first in the high half, and the end in the low one. The caller takes from
     * the front and helpers from the back, so each tends to meet what it wrote in the step before. */
    _Atomic uint64_t open_parts;
    _Atomic int64_t unfinished;
    _Atomic bool has_failed;
    tb_status status;
    tb_error error;
    /* These hold while a part is unfinished. */
    const tbn_task *task;
    int64_t part_count;
    struct tbn_place place;
} tbn_shared_steps;

/* A context's `dispatch`, with these as its `dispatcher`. */
tb_status tbn_share_task(const tbn_task *task, tbn_context *context);

/* Takes parts until the block is over. */
void tbn_serve(tbn_shared_steps *shared, tbn_context *context);

/* One round of a busy wait, which counts them. */
void tbn_pause(int *rounds);

#endif
