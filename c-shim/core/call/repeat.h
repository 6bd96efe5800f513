/* A short cut for the commonest call: arrays that are laid out like those of the last one, which copied nothing.
 * All that was checked then still holds, except for where they lie. */
#ifndef TB_REPEAT_H
#define TB_REPEAT_H

#include "call/run.h"

/* After a call that succeeded: remembers its arguments if the back end used each of them where it lay. */
void tb_remember_call(const tb_loaded *model, tb_worker *worker, const tb_argument *inputs, const tb_argument *outputs);

/* Moves the operand to the argument's address, if nothing else about it has changed. */
static inline bool tb_move_operand(tb_operand *operand, const tb_argument *argument) {
    const tb_array *now = &argument->array, *last = &operand->last_argument;
    const uintptr_t address = (uintptr_t)now->data;
    if (argument->tensor || now->dtype != last->dtype || now->rank != last->rank) return false;
    if (!address || (address & operand->alignment_mask)) return false;
    int64_t difference = 0;
    for (int32_t axis = 0; axis < last->rank; axis++)
        difference |= (now->shape[axis] ^ last->shape[axis]) | (now->strides[axis] ^ last->strides[axis]);
    operand->array.data = now->data;
    operand->span = (tb_span){address, address + (operand->span.high - operand->span.low)};
    return difference == 0;
}

/* If this says no, the operands must be read afresh. */
static inline bool tb_prepare_repeat(const tb_loaded *model, tb_worker *worker, const tb_argument *inputs,
                                     const tb_argument *outputs) {
    const size_t input_count = model->inputs.count;
    for (size_t i = 0; i < input_count; i++) {
        if (!tb_move_operand(&worker->inputs[i], &inputs[i])) return false;
        worker->call.inputs[model->inputs.indices[i]].array.data = inputs[i].array.data;
    }
    for (size_t i = 0; i < model->outputs.count; i++) {
        if (!tb_move_operand(&worker->outputs[i], &outputs[i])) return false;
        for (size_t other = 0; other < input_count + i; other++)
            if (tb_spans_meet(worker->inputs[other].span, worker->outputs[i].span)) return false;
        worker->call.outputs[i].array.data = outputs[i].array.data;
    }
    return true;
}

static inline bool tb_ran_in_place(const tb_loaded *model, const tb_worker *worker) {
    bool moved = worker->call.copied_in | worker->call.copied_out;
    for (size_t i = 0; i < model->inputs.count; i++) moved |= worker->call.inputs[i].copied;
    for (size_t i = 0; i < model->outputs.count; i++) {
        const tb_backend_output *output = &worker->call.outputs[i];
        moved |= output->copied || output->release || output->array.data != worker->outputs[i].array.data;
    }
    return !moved;
}

static inline tb_status tb_repeat_call(const tb_loaded *model, tb_worker *worker) {
    const tb_status status = model->backend->run(model->instance, &worker->call, tb_last_error());
    if (status == TB_OK && tb_ran_in_place(model, worker)) return TB_OK; /* and the counts are the last call's */
    worker->repeatable = false;
    worker->counts = (tb_counts){0};
    return tb_finish_run(model, worker, 0, status);
}

#endif
