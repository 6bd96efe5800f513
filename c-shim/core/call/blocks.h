#ifndef TB_BLOCKS_H
#define TB_BLOCKS_H

#include "model/worker.h"

/* Runs a batch of independent rows a block at a time. Every output is an array. */
tb_status tb_run_blocks(const tb_loaded *model, tb_worker *worker, int64_t rows);

#endif
