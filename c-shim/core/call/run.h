#ifndef TB_RUN_H
#define TB_RUN_H

#include "model/worker.h"

/* Runs the back end once on the worker's operands, and delivers and counts the results. See tb_stage for
 * `padded_rows`. */
tb_status tb_run_once(const tb_loaded *model, tb_worker *worker, int64_t padded_rows);
/* The part of that which follows the back end's run, whose outcome is `status`. */
tb_status tb_finish_run(const tb_loaded *model, tb_worker *worker, int64_t padded_rows, tb_status status);

#endif
