/* What follows from axis 0 being a batch: empty calls, and calls that run in blocks. */
#ifndef TB_BATCH_H
#define TB_BATCH_H

#include "worker.h"

/* At load: finds the inputs that carry the batch, and with independent_rows frees a fixed one. */
tb_status tb_find_batch(tb_loaded *model);

/* Runs the worker's operands: whole, in blocks, or for an empty batch not at all. */
tb_status tb_run_batch(const tb_loaded *model, tb_worker *worker);

#endif
