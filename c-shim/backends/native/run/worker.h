/* One thread's state for one program: its arena, and the steps bound to the extents that it met last. */
#ifndef TBN_WORKER_H
#define TBN_WORKER_H

#include "program.h"

/* The steps of one pass with numbers in place of sizes, for one number of rows. */
typedef struct tbn_binding {
    int64_t rows;  /* -1 if it is not bound; 1 if the entry has no row extent */
    int64_t lanes; /* 0 without a pitch; otherwise `rows` in whole vectors, and the layout is that of one row */
    tbn_task *first;
    tbn_pass pass;
    tbp_layout layout;
    int64_t workspace_bytes;
    double cost;
    tbn_task **tasks; /* two for each step: its check of indices, and its own */
} tbn_binding;

typedef struct tbn_worker {
    /* What a call fills in. */
    int64_t *extents;
    char **ports; /* null for an output that is not wanted */
    int64_t rows;
    int64_t pitch;
    int64_t block_rows; /* 0 after a change to `pitch` or to `extents`, other than to the rows */
    tbp_slabs *slabs;   /* for each port */
    tbn_binding whole_block[TBN_PASS_COUNT], last_block[TBN_PASS_COUNT];
    const tbn_binding *plain; /* that the last call ran, if it was a plain call of one block; or null */
    char **bases;             /* of the ports in this block, of the constants, and last of the arena */
    tbn_context context;
    tbp_scratch arena, workspace;
    tbp_scratch staging; /* a block's rows of the ports that have several slabs */
    tbp_scratch held;    /* results that wait for the end of the call */
    int64_t chunk_bytes;
    int64_t helper_bytes; /* what other threads allocated while they helped this one */
    void *allocations;
    const tbn_program *program;
} tbn_worker;

/* Null if memory is short. */
tbn_worker *tbn_create_worker(const tbn_program *program);
/* The back end's `free_worker`. */
void tbn_free_worker(void *program, void *worker);

static inline int64_t tbn_worker_bytes(const tbn_worker *worker) {
    return worker->arena.bytes + worker->workspace.bytes + worker->staging.bytes + worker->held.bytes +
           worker->chunk_bytes;
}

/* Chooses `block_rows` for the worker's extents, and makes its memory large enough for a block. */
tb_status tbn_size_blocks(tbn_worker *worker, tb_error *error);

/* False if memory is short. */
bool tbn_reserve_workspace(tbn_worker *worker, int64_t bytes);

static inline tbn_binding *tbn_binding_for(tbn_worker *worker, tbn_pass pass, int64_t rows) {
    return &(rows == worker->block_rows ? worker->whole_block : worker->last_block)[pass];
}

/* Runs `count` rows from row `first` of the worker's ports, a block at a time. Sums stay in the arena. */
tb_status tbn_run_rows(tbn_worker *worker, tbn_pass pass, int64_t first, int64_t count, tb_error *error);

/* Binds the steps to the worker's extents and `rows`, once every access is proven in bounds. It allocates nothing. */
tb_status tbn_bind(tbn_worker *worker, tbn_binding *binding, int64_t rows, tb_error *error);

/* False if memory is short. */
bool tbn_create_binding(tbn_worker *worker, tbn_binding *binding, tbn_pass pass);

#endif
