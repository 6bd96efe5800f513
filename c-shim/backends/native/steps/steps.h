/* A step is prepared once, when its entry is loaded. It is bound to a task whenever the extents change, and a task is
 * what runs. Each kind of step has one file, which gives a tbn_kind. */
#ifndef TBN_STEPS_H
#define TBN_STEPS_H

#include "walk.h"

/* A formula is computed a chunk at a time, so that its values stay in the first cache. */
#define TBN_CHUNK_BYTES 4096
/* Costs count multiply-adds of a product. An element-wise operator costs about this many. */
#define TBN_COST_OF_TERM 4.0

typedef struct tbn_weights tbn_weights;

/* A step, readied for this processor. */
typedef struct tbn_step {
    const tbp_step *planned;
    const struct tbn_kind *kind;
    const tbn_kernels *kernels;
    const tbn_pair_kernels *pairs; /* null unless it is a product that multiplies pairs of bfloat16 */
    const void *prepared;          /* the kind's own */
    size_t extra_bytes;            /* what binding takes of a task's memory, besides its walks */
    uint32_t unread_views;         /* a bit for each view of a constant that is not read after the load */
    bool checks_indices;           /* a task of tbn_index_check comes before its own */
} tbn_step;

/* What the steps of an entry are prepared with, and what they need in all. */
typedef struct tbn_preparation {
    const tbp_plan *plan;
    const tbp_entry *entry;
    tbn_weights *weights;
    void **allocations;
    uint32_t most_terms, most_chunks;
    int64_t packed_bytes;
} tbn_preparation;

/* Where a view that is proven to be in bounds starts. */
typedef struct tbn_operand {
    char *const *base; /* where its storage's address is to be found */
    int64_t offset;    /* in bytes; a loop moves it */
    int32_t dtype, element_bytes;
} tbn_operand;

typedef struct tbn_task tbn_task;
typedef struct tbn_context tbn_context;

/* Does units `first` to `end` of a task. Threads may do different units at once. */
typedef tb_status tbn_run(const tbn_task *task, tbn_context *context, int64_t first, int64_t end);

/* Each kind's own task starts with this. */
struct tbn_task {
    tbn_run *run;
    tbn_task *next;
    tbn_operand *operands; /* one for each view */
    const tbn_step *step;
    const int64_t *sizes;
    int64_t units; /* 0 if there is nothing to do */
    int64_t workspace_bytes;
    double cost;
    double multiply_adds; /* of a product, or of a sum of products */
};

/* What a task may use of the thread that runs it. */
struct tbn_context {
    /* Null, or what runs each whole task in place of this thread alone. */
    tb_status (*dispatch)(const tbn_task *task, tbn_context *context);
    void *dispatcher;
    tb_error *error;
    char *chunks;
    tbn_tile *values; /* one for each term */
    char *workspace;
    struct tb_wanted *wanted; /* null, or memory that the core will need after this run */
    int64_t count;            /* that the last step of a stage has read */
    /* What random numbers depend on. Iterations run through all the loops around a step. */
    struct tbn_place {
        const tb_draws *draws;
        int64_t first_row; /* of the block */
        uint64_t iteration;
    } place;
};

typedef struct tbn_kind {
    /* May be null. False if memory is short. */
    bool (*prepare)(tbn_step *step, tbn_preparation *with);
    size_t task_bytes;
    /* Sets `run`, `units` and the rest. It may change `views`, and has `memory` for walks over each of their axes. */
    void (*bind)(tbn_task *task, tbn_shape *views, char *memory);
} tbn_kind;

extern const tbn_kind tbn_map, tbn_reduce, tbn_product, tbn_gather, tbn_scatter, tbn_iota, tbn_sort, tbn_random,
    tbn_trees, tbn_fourier, tbn_attention, tbn_loop, tbn_set_extent, tbn_index_check;

static inline char *tbn_address(const tbn_operand *operand, int64_t element) {
    return *operand->base + (operand->offset + element * operand->element_bytes);
}

/* Takes some of the workspace for a task, and says where it starts. */
static inline int64_t tbn_reserve(tbn_task *task, int64_t bytes) {
    const int64_t at = task->workspace_bytes;
    task->workspace_bytes += tbp_aligned(bytes);
    return at;
}

static inline tb_status tbn_run_tasks(const tbn_task *task, tbn_context *context) {
    if (__builtin_expect(context->dispatch != NULL, 0)) {
        for (; task; task = task->next) TB_TRY(context->dispatch(task, context));
    }
    for (; task; task = task->next) TB_TRY(task->run(task, context, 0, task->units));
    return TB_OK;
}

#endif
