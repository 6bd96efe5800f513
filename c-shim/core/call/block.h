/* Runs the back end on the present block. */
#ifndef TB_BLOCK_H
#define TB_BLOCK_H

#include "call/job.h"

/* Lends or gathers the inputs that have rows, or those that have none. With `judge`, checks them against their bounds.
 */
void tb_fill_inputs(tb_job *job, bool batched, bool judge);
/* Leaves each output's rows, dense, at its port's `data`. Only with `delivers` may that be the caller's memory. */
tb_status tb_run_block(tb_job *job, bool delivers);
/* Scatters the rows that are not bad, if all their values fit; without `delivers`, only finds whether they do. */
void tb_deliver_block(tb_job *job, bool delivers);

#endif
