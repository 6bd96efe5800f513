#include "batch.h"
#include "fp_state.h"
#include "operands.h"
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

static inline tb_status predict(tb_loaded *model, uint32_t thread, int traps, const tb_argument *inputs,
                                size_t input_count, const tb_argument *outputs, size_t output_count) {
    if (input_count != model->inputs.count || output_count != model->outputs.count)
        return TB_FAIL(TB_ERROR_ARGUMENT, "the model has %zu inputs and %zu outputs, but %zu and %zu were given",
                       model->inputs.count, model->outputs.count, input_count, output_count);
    if ((input_count && !inputs) || !outputs) return TB_FAIL(TB_ERROR_ARGUMENT, "the list of arguments is null");
    tb_worker *worker = atomic_load_explicit(&model->workers[thread], memory_order_acquire);
    if (!worker) {
        TB_TRY(tb_worker_create(model, &worker));
        atomic_store(&model->workers[thread], worker);
    }
    TB_TRY(tb_read_operands(model, worker, inputs, outputs));
    worker->counts = (tb_counts){0};
    worker->call.caller_traps = traps;
    const tb_status status = tb_run_batch(model, worker);
    settle_tensors(model, worker, status == TB_OK);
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
