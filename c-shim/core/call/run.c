#include "call/run.h"

#include "call/operands.h"
#include "call/staging.h"
#include "copy/copy.h"
#include "files/record.h"
#include "tensor.h"

static inline bool has_expected_shape(const tb_array *result, const tb_array *operand, int64_t padded_rows) {
    if (result->rank != operand->rank) return false;
    for (int32_t axis = 0; axis < result->rank; axis++)
        if (result->shape[axis] != (axis == 0 && padded_rows ? padded_rows : operand->shape[axis])) return false;
    return true;
}

static inline tb_status check_shapes(const tb_loaded *model, const tb_worker *worker, int64_t padded_rows) {
    for (size_t i = 0; i < model->outputs.count; i++) {
        const tb_array *result = &worker->call.outputs[i].array, *operand = &worker->outputs[i].array;
        if (!worker->outputs[i].takes_result && !has_expected_shape(result, operand, padded_rows))
            return tb_refuse_output_shape(model, i, operand, result->rank, result->shape);
    }
    return TB_OK;
}

static inline tb_status check_types(const tb_loaded *model, const tb_worker *worker) {
    for (size_t i = 0; i < model->outputs.count; i++) {
        const tb_spec *spec = &model->outputs.specs[i];
        const int32_t dtype = worker->call.outputs[i].array.dtype;
        if (dtype != spec->dtype)
            return TB_FAIL(TB_ERROR_RUN, "the model gave %s for output '%s', which it declared as %s. Export it again.",
                           tb_dtype_name(dtype), spec->name, tb_dtype_name(spec->dtype));
    }
    return TB_OK;
}

static inline tb_status count_inputs(const tb_loaded *model, tb_worker *worker) {
    for (size_t i = 0; i < model->inputs.count; i++) {
        const tb_backend_input *input = &worker->call.inputs[model->inputs.indices[i]];
        const int64_t bytes = tb_byte_count(&input->array), copies = worker->inputs[i].staged + input->copied;
        if (copies && bytes && model->zero_copy)
            return TB_FAIL(TB_ERROR_COPY, "zero_copy is set, but the runtime copied input '%s'. Load without it.",
                           model->inputs.specs[i].name);
        worker->counts.copied_in += copies * bytes;
        worker->counts.borrowed += copies ? 0 : bytes;
    }
    return TB_OK;
}

static bool lies_in_an_input(const tb_loaded *model, const tb_worker *worker, const tb_array *result) {
    tb_span span, input;
    if (tb_measure_array(result, &span)) return true;
    for (size_t i = 0; i < model->inputs.count; i++)
        if (tb_measure_array(&worker->call.inputs[i].array, &input) || tb_spans_meet(span, input)) return true;
    return false;
}

static tb_status own_result(const tb_loaded *model, tb_worker *worker, size_t i) {
    tb_backend_output *output = &worker->call.outputs[i];
    tb_tensor *tensor = &worker->outputs[i].result;
    if (output->copied) worker->counts.copied_out += tb_byte_count(&output->array);
    if (output->release && !output->shared && tb_element_count(&output->array) && tb_is_dense(&output->array) &&
        !lies_in_an_input(model, worker, &output->array) &&
        !(output->array.dtype == TB_BOOL && tb_has_odd_truths(&output->array))) {
        TB_TRY(tb_tensor_adopt(&(tb_owned){output->array, output->release, output->owner, false}, tensor));
        output->release = NULL;
        return TB_OK;
    }
    worker->counts.copied_out += tb_byte_count(&output->array);
    return tb_tensor_from_array(&output->array, tensor);
}

static inline void deliver_array(const tb_loaded *model, tb_worker *worker, size_t i) {
    const tb_backend_output *output = &worker->call.outputs[i];
    const tb_array *operand = &worker->outputs[i].array;
    if (output->copied) worker->counts.copied_out += tb_byte_count(&output->array);
    if (output->array.data == operand->data) {
        if (operand->dtype == TB_BOOL && !tb_is_on_device(model, operand->data)) tb_mend_truths(operand);
        return;
    }
    tb_array rows = output->array;
    if (rows.rank) rows.shape[0] = operand->shape[0]; /* without any padding */
    tb_copy_block(operand, &rows, (int64_t)(worker->outputs[i].span.high - worker->outputs[i].span.low));
    worker->counts.copied_out += tb_byte_count(operand);
}

/* Without the rows that only pad a fixed batch. */
static tb_status record_run(const tb_loaded *model, tb_worker *worker, int64_t padded_rows) {
    const size_t inputs = model->inputs.count;
    for (size_t i = 0; i < inputs + model->outputs.count; i++) {
        const size_t variable = i < inputs ? model->inputs.indices[i] : inputs + model->outputs.indices[i - inputs];
        tb_array *array = &worker->recorded[variable];
        *array = i < inputs ? worker->call.inputs[variable].array : worker->call.outputs[i - inputs].array;
        if (padded_rows && model->batched[i]) array->shape[0] = worker->inputs[i].array.shape[0];
        if (tb_is_on_device(model, array->data))
            return tb_refuse_device_copy(i < inputs ? model->inputs.specs[i].name
                                                    : model->outputs.specs[i - inputs].name);
    }
    return tb_record(model, worker->recorded);
}

static inline tb_status deliver(const tb_loaded *model, tb_worker *worker, int64_t padded_rows) {
    TB_TRY(check_types(model, worker));
    if (worker->records && model->recorder) TB_TRY(record_run(model, worker, padded_rows));
    TB_TRY(count_inputs(model, worker));
    worker->counts.copied_in += worker->call.copied_in;
    worker->counts.copied_out += worker->call.copied_out;
    /* Tensors first: they can fail, and no array may have changed by then. */
    for (size_t i = 0; i < model->outputs.count; i++)
        if (worker->outputs[i].takes_result) TB_TRY(own_result(model, worker, i));
    for (size_t i = 0; i < model->outputs.count; i++)
        if (!worker->outputs[i].takes_result) deliver_array(model, worker, i);
    return TB_OK;
}

tb_status tb_run_once(const tb_loaded *model, tb_worker *worker, int64_t padded_rows) {
    TB_TRY(tb_stage(model, worker, padded_rows));
    worker->runs++;
    worker->call.copied_in = worker->call.copied_out = 0;
    const tb_status status = model->backend->run(model->instance, &worker->call, tb_last_error());
    return tb_finish_run(model, worker, padded_rows, status);
}

tb_status tb_finish_run(const tb_loaded *model, tb_worker *worker, int64_t padded_rows, tb_status status) {
    if ((status == TB_OK || status == TB_ERROR_SHAPE) && check_shapes(model, worker, padded_rows))
        status = TB_ERROR_SHAPE;
    if (status == TB_OK) status = deliver(model, worker, padded_rows);
    for (size_t i = 0; i < model->outputs.count; i++) {
        const tb_backend_output *output = &worker->call.outputs[i];
        if (output->release) output->release(output->owner);
    }
    return status;
}
