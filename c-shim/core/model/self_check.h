/* A plan's example, which every load runs. */
#ifndef TB_SELF_CHECK_H
#define TB_SELF_CHECK_H

#include "model/model.h"

/* Ends the load of any model. For a plan, it compares the units, runs the example, and frees the file's bytes unless
 * `save` may need them. No count, draw or state changes. */
tb_status tb_check_plan(tb_loaded *model, const tb_options *options);

/* Gives the example in the plan's bytes the outputs of the present weights and state. */
tb_status tb_renew_example(const tb_loaded *model);

#endif
