/* Checks a call's arguments against the model, and turns them into the worker's operands. */
#ifndef TB_OPERANDS_H
#define TB_OPERANDS_H

#include "worker.h"

tb_status tb_read_operands(const tb_loaded *model, tb_worker *worker, const tb_argument *inputs,
                           const tb_argument *outputs);

/* Refuses output `index`, which is not of the shape that the model gives. */
tb_status tb_refuse_output_shape(const tb_loaded *model, size_t index, const tb_array *given, int32_t rank,
                                 const int64_t *shape);

#endif
