/* One thread's state for one model: its arena, and the plan resolved for the extents that it met last. */
#ifndef TBN_WORKER_H
#define TBN_WORKER_H

#include "steps.h"

/* The plan, and what the caller wants of it. */
typedef struct tbn_program {
    tbn_plan plan;
    bool *is_borrowed; /* for each input and output: the caller gives its memory */
    bool *is_needed;   /* for each step */
} tbn_program;

/* The steps with numbers in place of sizes, for one number of rows. */
typedef struct tbn_binding {
    int64_t rows; /* -1 if it is not bound; 1 if the plan has no row extent */
    int64_t *sizes;
    int64_t *arena_offsets, *arena_ends; /* for each storage */
    int64_t arena_bytes;
    double cost; /* roughly, in multiply-adds */
    tbn_task *tasks;
    uint32_t task_count;
    tbn_task *task_of_step;
} tbn_binding;

typedef struct tbn_worker {
    /* What a call fills in. The row extent's entry is not used. */
    int64_t *extents;
    char **ports;
    int64_t block_rows; /* 0 after a change to `extents` */
    int64_t *row_bytes; /* for each input and output; 0 if it has no rows */
    tbn_binding whole_block, last_block;
    char **bases; /* of the inputs and outputs in this block, of the constants, and last of the arena */
    int64_t arena_bytes, scratch_bytes;
    int64_t helper_bytes; /* what other threads allocated while they helped this one */
    tbn_scratch scratch;
    void *allocations, *arena_allocation;
    const tbn_program *program;
} tbn_worker;

/* Null if memory is short. */
tbn_worker *tbn_create_worker(const tbn_program *program);
void tbn_free_worker(tbn_worker *worker);

/* Chooses `block_rows` for the worker's extents, and makes the arena large enough for a block. */
tb_status tbn_plan_blocks(tbn_worker *worker, tb_error *error);

/* Runs `count` rows from row `first` of the worker's ports, a block at a time. */
tb_status tbn_run_rows(tbn_worker *worker, int64_t first, int64_t count, tb_error *error);

/* Resolves the plan for the worker's extents and `rows`, and proves every access in bounds. It allocates nothing. */
tb_status tbn_bind(tbn_worker *worker, tbn_binding *binding, int64_t rows, tb_error *error);

/* False if memory is short. */
bool tbn_create_binding(tbn_worker *worker, tbn_binding *binding);

#endif
