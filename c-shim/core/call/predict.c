#include "call/batch.h"
#include "call/job.h"
#include "call/operands.h"
#include "call/repeat.h"
#include "files/record.h"
#include "platform/fp_state.h"
#include "tensor.h"

/* Output tensors change only when the whole call has succeeded. */
static inline void settle_tensors(const tb_loaded *model, tb_worker *worker, bool succeeded) {
    for (size_t i = 0; i < model->outputs.count; i++) {
        tb_operand *output = &worker->outputs[i];
        if (!output->result.id) continue;
        if (succeeded)
            tb_tensor_replace(output->tensor, output->result);
        else
            tb_tensor_replace(&output->result, (tb_tensor){0});
        output->result.id = 0;
    }
}

__attribute__((noinline)) static tb_status call_afresh(const tb_loaded *model, tb_worker *worker,
                                                       const tb_argument *inputs, const tb_argument *outputs) {
    worker->repeatable = false;
    worker->runs = 0;
    worker->counts = (tb_counts){0};
    TB_TRY(tb_read_operands(model, worker, inputs, outputs));
    worker->records = tb_record_wants_call(model->recorder);
    const tb_status status = tb_run_batch(model, worker);
    settle_tensors(model, worker, status == TB_OK);
    if (status == TB_OK && !model->recorder) tb_remember_call(model, worker, inputs, outputs);
    return status;
}

static inline tb_status predict(tb_loaded *model, uint32_t thread, int traps, const tb_argument *inputs,
                                size_t input_count, const tb_argument *outputs, size_t output_count) {
    if (__builtin_expect(model->has_fields | model->has_bounds, 0)) {
        const tb_call request = {
            .input_count = input_count, .output_count = output_count, .inputs = inputs, .outputs = outputs};
        return tb_call_entry(model, thread, traps, TB_PREDICT, &request, false);
    }
    if (input_count != model->inputs.count || output_count != model->outputs.count)
        return TB_FAIL(TB_ERROR_ARGUMENT, "the model has %zu inputs and %zu outputs, but %zu and %zu were given",
                       model->inputs.count, model->outputs.count, input_count, output_count);
    if ((input_count && !inputs) || !outputs) return TB_FAIL(TB_ERROR_ARGUMENT, "the list of arguments is null");
    tb_worker *worker;
    TB_TRY(tb_worker_for(model, thread, &worker));
    worker->call.caller_traps = traps;
    const bool repeats = worker->repeatable && tb_prepare_repeat(model, worker, inputs, outputs);
    const tb_status status = repeats ? tb_repeat_call(model, worker) : call_afresh(model, worker, inputs, outputs);
    tb_worker_record_call(worker, status == TB_OK);
    return status;
}

tb_status tb_model_predict(tb_model handle, const tb_argument *inputs, size_t input_count, const tb_argument *outputs,
                           size_t output_count) {
    tb_thread *thread;
    tb_loaded *model;
    TB_TRY(tb_model_enter(handle, &thread, &model));
    const int traps = model->threads > 1 ? tb_fp_traps() : 0;
    tb_fp_state caller;
    tb_fp_enter(&caller);
    const tb_status status = predict(model, thread->number, traps, inputs, input_count, outputs, output_count);
    tb_fp_leave(&caller);
    tb_model_leave(thread);
    return status;
}
