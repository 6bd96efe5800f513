#include "model/self_check.h"

#include "../../plan/plan.h"
#include "model/entries.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static tb_status check_units(const tb_side *side, const char *const *wanted, const tb_backend_tensor *tensors) {
    for (size_t i = 0; wanted && i < side->count; i++) {
        const tb_backend_tensor *tensor = &tensors[side->indices[i]];
        if (!wanted[i] || !tensor->units || strcmp(wanted[i], tensor->units) == 0) continue;
        return TB_FAIL(TB_ERROR_SIGNATURE,
                       "the plan has '%.200s' in '%.200s', but this program has it in '%.200s'. Load a plan with the "
                       "program's units, or convert the values and generate the module from this plan.",
                       tensor->spec.name, tensor->units, wanted[i]);
    }
    return TB_OK;
}

/* Runs the example as a first call with the seed 0, and gives `use` how that went and the selected outputs. */
static tb_status with_results(const tb_loaded *model,
                              tb_status (*use)(const tb_loaded *, tb_status, const tb_backend_output *)) {
    const tb_backend_description *description = &model->description;
    tb_backend_call call = {.inputs = calloc(description->input_count + 1, sizeof *call.inputs),
                            .outputs = calloc(model->outputs.count + 1, sizeof *call.outputs),
                            .is_self_check = true};
    tb_status status = call.inputs && call.outputs ? TB_OK : TB_OUT_OF_MEMORY();
    if (status == TB_OK) {
        for (size_t i = 0; i < description->input_count; i++) call.inputs[i].array = *description->plan->example[i];
        for (size_t i = 0; i < model->outputs.count; i++) {
            call.outputs[i].array.dtype = description->outputs[model->outputs.indices[i]].spec.dtype;
            call.outputs[i].use = TB_RESULT_OWNED;
        }
        status = use(model, model->backend->run(model->instance, &call, tb_last_error()), call.outputs);
    }
    for (size_t i = 0; call.outputs && i < model->outputs.count; i++)
        if (call.outputs[i].release) call.outputs[i].release(call.outputs[i].owner);
    if (call.worker) model->backend->free_worker(model->instance, call.worker);
    free(call.inputs);
    free(call.outputs);
    return status;
}

/* Adds to the last message how they differ, if they do. */
static bool agree(const tb_array *got, const tb_array *wanted, double allowed) {
    if (!tb_same_shape(got, wanted)) return tb_error_append("has another shape"), false;
    if (got->dtype > TB_FLOAT64) {
        if (memcmp(got->data, wanted->data, (size_t)tb_byte_count(got)) == 0) return true;
        return tb_error_append("has other values"), false;
    }
    for (int64_t at = 0; at < tb_element_count(got); at++) {
        const double a = tbp_real_at(got, at), b = tbp_real_at(wanted, at);
        if (a == b || fabs(a - b) <= allowed || (isnan(a) && isnan(b))) continue;
        return tb_error_append("has %.9g for %.9g", a, b), false;
    }
    return true;
}

static tb_status compare(const tb_loaded *model, tb_status ran, const tb_backend_output *results) {
    const tb_backend_description *description = &model->description;
    const tbp_plan *plan = description->plan;
    if (ran) return tb_error_prepend("the plan's own example fails here: "), ran;
    for (size_t i = 0; i < model->outputs.count; i++) {
        const size_t output = model->outputs.indices[i], tensor = description->input_count + output;
        tb_fail(tb_last_error(), TB_OK, "the plan's own example gives other numbers on %s: output '%.200s' ",
                description->runs_on, description->outputs[output].spec.name);
        if (!plan->example[tensor] ||
            agree(&results[i].array, plan->example[tensor], tbp_allowance(plan, (uint32_t)tensor)))
            continue;
        tb_error_append(". Do not trust this machine, device or build with it: try another, or another "
                        "TENSORBRIDGE_ISA, and report this.");
        return TB_ERROR_RUN;
    }
    *tb_last_error()->message = 0;
    return TB_OK;
}

tb_status tb_check_plan(tb_loaded *model, const tb_options *options) {
    const tb_backend_description *description = &model->description;
    if (!description->plan) return TB_OK;
    TB_TRY(check_units(&model->inputs, options->inputs ? options->input_units : NULL, description->inputs));
    TB_TRY(check_units(&model->outputs, options->outputs ? options->output_units : NULL, description->outputs));
    if (description->plan->is_borrowed || !(description->stateful || model->entries[TB_BACKWARD].instance))
        tbp_drop_file(description->plan);
    return description->plan->has_example ? with_results(model, compare) : TB_OK;
}

/* An output that this load does not compute leaves the example, and if the model now refuses the inputs, all does. */
static tb_status write_example(const tb_loaded *model, tb_status ran, const tb_backend_output *results) {
    const tb_backend_description *description = &model->description;
    tbp_plan *plan = description->plan;
    if (ran == TB_ERROR_MEMORY) return ran;
    const tb_array **arrays = calloc(description->input_count + description->output_count, sizeof *arrays);
    if (!arrays) return TB_OUT_OF_MEMORY();
    for (size_t i = 0; !ran && i < description->input_count; i++) arrays[i] = plan->example[i];
    for (size_t i = 0; !ran && i < model->outputs.count; i++) {
        const size_t tensor = description->input_count + model->outputs.indices[i];
        if (plan->example[tensor]) arrays[tensor] = &results[i].array;
    }
    const bool is_written = tbp_write_arrays(plan, "example", arrays) &&
                            tbp_write_arrays(plan, "scale", (const tb_array *const *)plan->scale);
    free(arrays);
    return is_written ? TB_OK : TB_OUT_OF_MEMORY();
}

tb_status tb_renew_example(const tb_loaded *model) {
    return model->description.plan->has_example ? with_results(model, write_example) : TB_OK;
}
