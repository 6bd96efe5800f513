#ifndef TBN_MODEL_H
#define TBN_MODEL_H

#include "run/thread_pool.h"
#include "weights.h"

typedef struct tbn_training tbn_training;

struct tbn_model {
    tbn_program predict; /* first, as the core passes a model or an entry to the same functions */
    tbp_plan plan;
    const tbn_instruction_set *set;
    tbn_weights weights;
    tbn_thread_pool *pool;   /* null for one thread */
    char **next_state;       /* for each constant; null unless it is state */
    tb_backend_ranks *ranks; /* null for a lone process */
    char runs_on[64];
    tbn_training *training; /* null until an entry with sums is loaded */
};

/* A context's `dispatch`, with a profile as its `dispatcher`. */
tb_status tbn_time_task(const tbn_task *task, tbn_context *context);

/* False if memory is short. */
bool tbn_prepare_state(tbn_model *model);
tb_status tbn_store_optimizer(tbn_model *model, tb_error *error);

/* The back end's `commit`, `store` and `run`. */
tb_status tbn_commit(void *model, tb_error *error);
tb_status tbn_store(void *model, tb_error *error);
tb_status tbn_run_call(void *program, tb_backend_call *call, tb_error *error);

#endif
