/* The threads that share a model's calls with the calling thread. */
#ifndef TBN_THREAD_POOL_H
#define TBN_THREAD_POOL_H

#include "worker.h"

typedef struct tbn_thread_pool tbn_thread_pool;

/* Threads start with the first call that is worth splitting. Null if memory is short. */
tbn_thread_pool *tbn_create_pool(int64_t threads);
void tbn_free_pool(tbn_thread_pool *pool);

/* Runs a pass over all rows, and adds up its sums in the order of the blocks. Threads take a share of the rows each or,
 * where those are too few, of every large step. The caller works alone with no pool, on a small call, or while another
 * caller has the pool. */
tb_status tbn_run_pass(tbn_thread_pool *pool, tbn_worker *caller, tbn_pass pass, int64_t rows, tb_error *error);

#endif
