/* A loaded model. Threads share it freely: only one that has it to itself changes anything that is not atomic. */
#ifndef TB_MODEL_H
#define TB_MODEL_H

#include "files/identify.h"
#include "model/handles.h"
#include "model/signature.h"
#include "model/thread.h"

typedef struct tb_worker tb_worker;
typedef struct tb_variable tb_variable;
typedef struct tb_placed_field tb_placed_field;
typedef struct tb_entry_point tb_entry_point;
typedef struct tb_recorder tb_recorder;

enum { TB_ENTRY_COUNT = TB_TRAIN + 1 };

/* How sure it is which inputs carry the batch. Only a known batch is split merely to save memory. */
typedef enum tb_batch { TB_BATCH_NONE, TB_BATCH_KNOWN, TB_BATCH_LIKELY, TB_BATCH_AMBIGUOUS } tb_batch;

typedef struct tb_loaded {
    const tb_backend *backend;
    void *instance;
    tb_backend_description description;
    tb_side inputs, outputs;
    bool independent_rows, zero_copy, reversed_axes;
    int64_t threads;
    int64_t fixed_batch; /* with independent_rows, the only batch that the runtime takes; otherwise 0 */
    tb_batch batch;
    bool splits;                  /* the batch is known, and its rows are independent by proof or by promise */
    bool outputs_follow_batch;    /* the batched outputs are certain to be empty when the batch is */
    uint32_t forks;               /* tb_fork_count at the load */
    _Atomic(tb_thread *) changer; /* the thread that has the model to itself, or null */
    tb_variable *variables;
    tb_placed_field *fields;
    size_t field_count, input_field_count;
    bool has_bounds;
    tb_entry_point *entries; /* for each tb_entry */
    tb_recorder *recorder;   /* or null */
    tb_format format;
    char *path; /* null for a plan from memory */
    bool on_device, on_engine;
    bool has_seed;
    uint64_t seed;
    _Atomic int64_t rows_drawn;          /* by the calls that drew in sequence */
    _Atomic(tb_thread *) drawing_thread; /* with a seed, the only one that may */
    struct tb_group *group;              /* the ranks that loaded it together, or null */
    _Atomic(tb_worker *) workers[TB_MAX_THREADS];
} tb_loaded;

/* With both a path and bytes, it is a plan whose path is only its name. */
typedef struct tb_model_source {
    const char *path;
    const void *bytes;
    size_t byte_count;
    struct tb_backend_ranks *ranks; /* for the back end's request, or null */
} tb_model_source;

tb_status tb_load(tb_model_source source, const tb_options *options, tb_matching matching, tb_model *handle);
/* All of a load but its handle. After a failure nothing is left to free. */
tb_status tb_open_model(tb_model_source source, const tb_options *options, tb_matching matching, tb_loaded **model);
/* Frees a model, or the part of one that a failed load made. */
void tb_loaded_free(tb_loaded *model);
/* Finds which tensors carry the batch: a free axis 0 may as well be the length of a lookup table. `declared` says that
 * the specs' symbols are the caller's. With independent_rows, a fixed batch is freed. */
tb_status tb_find_batch(tb_loaded *model, bool declared);
/* Puts the model behind *handle, in place of the one that was there. */
tb_status tb_model_publish(tb_loaded *model, tb_model *handle);

/* Announced before the look-up, so that a close either is seen here or sees this. Null for a bad handle. */
static inline tb_loaded *tb_announce(tb_thread *thread, tb_model handle) {
    atomic_store(&thread->model_in_use, handle.id);
    return tb_handle_find(TB_MODEL_HANDLE, handle.id);
}

/* Between these two, no other thread can free the model. */
tb_status tb_model_enter(tb_model handle, tb_thread **thread, tb_loaded **model);

static inline void tb_model_leave(tb_thread *thread) {
    atomic_store_explicit(&thread->model_in_use, 0, memory_order_release);
}

/* The same, but other threads' calls have ended, and new ones wait until `changer` is cleared. */
tb_status tb_model_enter_alone(tb_model handle, tb_thread **thread, tb_loaded **model);

#endif
