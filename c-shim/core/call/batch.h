/* What follows from axis 0 being a batch: empty calls, and calls that run in blocks. */
#ifndef TB_BATCH_H
#define TB_BATCH_H

#include "model/worker.h"

/* Runs the worker's operands: whole, in blocks, or for an empty batch not at all. */
tb_status tb_run_batch(const tb_loaded *model, tb_worker *worker);

#endif
