#include "call/repeat.h"

#include "call/staging.h"

static bool remember(const tb_loaded *model, tb_operand *operand, const tb_argument *argument) {
    operand->last_argument = argument->array;
    operand->alignment_mask = tb_alignment_for(model, operand->array.dtype) - 1;
    /* Logicals are looked at in each call. */
    return !argument->tensor && operand->array.dtype != TB_BOOL && !operand->staged &&
           operand->span.low == (uintptr_t)operand->array.data;
}

void tb_remember_call(const tb_loaded *model, tb_worker *worker, const tb_argument *inputs,
                      const tb_argument *outputs) {
    bool repeatable = worker->runs == 1 && tb_ran_in_place(model, worker);
    for (size_t i = 0; i < model->inputs.count && repeatable; i++)
        repeatable = remember(model, &worker->inputs[i], &inputs[i]);
    for (size_t i = 0; i < model->outputs.count && repeatable; i++)
        repeatable = remember(model, &worker->outputs[i], &outputs[i]);
    worker->repeatable = repeatable;
}
