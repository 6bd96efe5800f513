/* A model's gradient, and the optimiser that applies it to the parameters. */
#ifndef TBN_TRAINING_H
#define TBN_TRAINING_H

#include "run/worker.h"

/* Called for each entry that has sums, before it runs. */
tb_status tbn_prepare_training(tbn_model *model, tb_error *error);

/* Adds the sums of the block of `rows` that the worker has just run to those of the call, or notes its next state. */
void tbn_add_sums(tbn_worker *worker, int64_t rows);

extern const tb_backend_training tbn_training_hooks;

#endif
