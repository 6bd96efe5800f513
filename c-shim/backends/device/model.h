/* A plan on a device. */
#ifndef TBD_MODEL_H
#define TBD_MODEL_H

#include "driver.h"
#include "form.h"

#include <pthread.h>

typedef struct tbd_model tbd_model;

/* Where a storage lies. */
typedef struct tbd_place {
    tbd_buffer buffer;
    int64_t offset; /* in bytes */
} tbd_place;

/* What the core holds as a model, or as one of its entries. All after `kernels` is the present call's. */
typedef struct tbd_entry {
    tbd_model *model;
    const tbp_entry *planned; /* null if the file lacks this entry */
    tbp_selection selection;
    uint32_t (*kernels)[TBD_VARIANT_COUNT]; /* for each step */
    int64_t *extents;
    tbp_layout layout;
    int64_t laid_out_rows; /* those that `layout` is for */
    char **arrays;         /* for each port: the caller's memory */
    bool *is_lent;         /* for each port: that memory lies on the device, and kernels may use it */
    tbd_place *places;     /* for each storage */
    tb_draws draws;
    int64_t ids_at;    /* where the block's row ids lie in the arena, in bytes */
    int64_t rows;      /* of the whole call */
    int64_t first_row; /* of the present block */
    int64_t count;
    int64_t *words; /* room for any step's arguments */
} tbd_entry;

enum { TBD_ENTRY_COUNT = 4 };

/* See `report` in kernels/common.cl. */
typedef struct tbd_fault {
    int64_t step, index, extent;
} tbd_fault;

enum { TBD_MOST_PARTIALS = 8192 };

/* It lies at the start of the constants' buffer. */
typedef struct tbd_workspace {
    tbd_fault fault;
    int64_t partials[TBD_MOST_PARTIALS]; /* see kernels/reduce.cl */
} tbd_workspace;

struct tbd_model {
    tbp_plan plan;
    char name[32]; /* of the device, as the caller gave it */
    const tbd_driver *driver;
    tbd_facts facts;
    void *session;
    bool zero_copy;
    tbd_buffer constants;
    int64_t *constant_offsets, *next_offsets; /* for each constant; a state has two places, which change roles */
    char runs_on[320];
    int64_t most_bytes; /* of the arena */
    tbd_entry entries[TBD_ENTRY_COUNT];
    pthread_mutex_t lock; /* held for a whole call; it guards the session, the entries and what follows */
    tbd_buffer arena, scratch;
    int64_t arena_bytes, scratch_bytes, reported_bytes;
    int64_t block_bytes; /* independent rows run in blocks that need no more */
    tbp_scratch truths;  /* on the host: a loop's condition */
    tbp_scratch held;    /* on the host: results that wait for the end of the call */
};

/* Leaves the session after work that ended with `status`, and gives the first failure. */
static inline tb_status tbd_leave(const tbd_model *model, tb_status status, tb_error *error) {
    tb_error later;
    const tb_status left = model->driver->leave(model->session, status ? &later : error);
    return status ? status : left;
}

/* ---- memory.c ---- */

tb_status tbd_read_memory_limit(tbd_model *model, tb_error *error);
tb_status tbd_upload_constants(tbd_model *model, tb_error *error);
/* For one step to use as it runs. */
tb_status tbd_reserve_scratch(tbd_model *model, int64_t bytes, tb_error *error);
/* Finds how many of the rows can run at once, and makes the arena large enough for them. */
tb_status tbd_choose_block(tbd_entry *entry, int64_t rows, int64_t *block_rows, tb_error *error);
/* Gives every storage its place, for the block that starts at `first_row`. */
tb_status tbd_place_block(tbd_entry *entry, int64_t first_row, int64_t rows, tb_error *error);
/* The bytes of a port, and of the row ids that must be uploaded, in the present layout. */
int64_t tbd_port_bytes(const tbd_entry *entry, uint32_t port);
int64_t tbd_id_bytes(const tbd_entry *entry);
/* Whether kernels use the caller's memory in the present layout. A block's rows of several slabs lie apart there. */
bool tbd_is_in_place(const tbd_entry *entry, uint32_t port);
/* The back end's `commit` and `store`. */
tb_status tbd_commit(void *entry, tb_error *error);
tb_status tbd_store(void *entry, tb_error *error);

/* ---- source.c ---- */

/* Writes one program for all the entries, and numbers their kernels. The caller frees *source. */
tb_status tbd_write_source(tbd_model *model, char **source, uint32_t *kernel_count, tb_error *error);

/* ---- launch.c ---- */

/* Queues the stage's needed steps, on the present layout and places. `count` has any extent once they are done. */
tb_status tbd_queue_steps(tbd_entry *entry, tb_error *error);

/* ---- call.c ---- */

tb_status tbd_run_call(void *entry, tb_backend_call *call, tb_error *error);

#endif
