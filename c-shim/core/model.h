/* A loaded model. All of it but `workers` is fixed once the load is done, so threads share it freely. */
#ifndef TB_MODEL_H
#define TB_MODEL_H

#include "signature.h"
#include "thread.h"

typedef struct tb_worker tb_worker;

typedef struct tb_loaded {
    const tb_backend *backend;
    void *instance;
    tb_backend_description description;
    tb_side inputs, outputs;
    bool independent_rows, zero_copy, reversed_axes;
    bool has_symbols; /* some inputs' extents must equal each other */
    int64_t threads;
    int64_t fixed_batch; /* with independent_rows, the only batch that the runtime takes; otherwise 0 */
    bool *batched;       /* for each input, whether axis 0 is the batch */
    _Atomic(tb_worker *) workers[TB_MAX_THREADS];
} tb_loaded;

typedef struct tb_model_source {
    const char *path;
    const void *bytes;
    size_t byte_count;
} tb_model_source;

tb_status tb_load(tb_model_source source, const tb_options *options, tb_matching matching, tb_model *handle);
/* Frees a model, or the part of one that a failed load made. */
void tb_loaded_free(tb_loaded *model);
/* Puts the model behind *handle, in place of the one that was there. */
tb_status tb_model_publish(tb_loaded *model, tb_model *handle);

/* Between these two, no other thread can free the model. */
tb_status tb_model_enter(tb_model handle, tb_thread **thread, tb_loaded **model);

static inline void tb_model_leave(tb_thread *thread) {
    atomic_store_explicit(&thread->model_in_use, 0, memory_order_release);
}

#endif
