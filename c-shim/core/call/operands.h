/* Checks a call's arguments against the model, and turns them into the worker's operands. */
#ifndef TB_OPERANDS_H
#define TB_OPERANDS_H

#include "model/worker.h"

tb_status tb_read_operands(const tb_loaded *model, tb_worker *worker, const tb_argument *inputs,
                           const tb_argument *outputs);

/* The array or tensor, in the model's axis order. A failure's message goes on from the argument's name. */
tb_status tb_take_argument(const tb_loaded *model, const tb_argument *argument, tb_array *array);

/* Refuses output `index`, which is not of the shape that the model gives. */
tb_status tb_refuse_output_shape(const tb_loaded *model, size_t index, const tb_array *given, int32_t rank,
                                 const int64_t *shape);

#endif
