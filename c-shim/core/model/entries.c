#include "model/entries.h"

#include <stdlib.h>

const char *tb_entry_name(tb_entry entry) {
    static const char *const names[] = {"predict", "tangent", "adjoint", "jacobian", "backward", "train"};
    return names[entry];
}

static tb_status allocate_ports(tb_entry_point *entry) {
    entry->input_count = entry->description.input_count;
    entry->ports = calloc(entry->input_count + entry->description.output_count + 1, sizeof *entry->ports);
    return entry->ports ? TB_OK : TB_OUT_OF_MEMORY();
}

static tb_status describe_predict(const tb_loaded *model, tb_entry_point *entry) {
    entry->instance = model->instance;
    entry->description = model->description;
    TB_TRY(allocate_ports(entry));
    const size_t inputs = entry->input_count;
    for (size_t i = 0; i < inputs; i++) entry->ports[i] = (tb_port){TB_ROLE_VALUE, i, 0, &model->description.inputs[i]};
    for (size_t o = 0; o < model->outputs.count; o++) {
        const size_t index = model->outputs.indices[o];
        entry->ports[inputs + o] = (tb_port){TB_ROLE_VALUE, inputs + index, 0, &model->description.outputs[index]};
    }
    entry->port_count = inputs + model->outputs.count;
    return TB_OK;
}

/* A plan is a file, so nothing that it says of its tensors is taken on trust. */
static tb_status add_port(const tb_loaded *model, tb_entry_point *entry, const tb_backend_tensor *tensor) {
    const size_t inputs = model->description.input_count;
    const bool has_input = tensor->input >= 0 && (size_t)tensor->input < inputs;
    const bool has_output = tensor->output >= 0 && (size_t)tensor->output < model->description.output_count;
    const bool is_jacobian = tensor->role == TB_ROLE_JACOBIAN;
    if (tensor->role < 0 || (tensor->role > TB_ROLE_TARGET && tensor->role != TB_ROLE_WEIGHT) ||
        has_input + has_output != 1 + is_jacobian)
        return TB_FAIL(TB_ERROR_FILE, "the plan's tensor '%s' belongs to no input or output. Compile it again.",
                       tensor->spec.name);
    const size_t output = has_output ? inputs + (size_t)tensor->output : 0;
    entry->ports[entry->port_count++] =
        (tb_port){(tb_role)tensor->role, has_input ? (size_t)tensor->input : output, is_jacobian ? output : 0, tensor};
    return TB_OK;
}

static tb_status open_entry(const tb_loaded *model, const char *name, tb_entry_point *entry) {
    const tb_backend_description *description = &entry->description;
    TB_TRY(model->backend->entry(model->instance, name, &entry->instance, &entry->description, tb_last_error()));
    if (!entry->instance) return TB_OK;
    TB_TRY(allocate_ports(entry));
    for (size_t i = 0; i < description->input_count; i++) TB_TRY(add_port(model, entry, &description->inputs[i]));
    for (size_t o = 0; o < description->output_count; o++) TB_TRY(add_port(model, entry, &description->outputs[o]));
    size_t *all = calloc(description->output_count + 1, sizeof *all);
    for (size_t o = 0; all && o < description->output_count; o++) all[o] = o;
    const tb_status status =
        all ? model->backend->select_outputs(entry->instance, all, description->output_count, tb_last_error())
            : TB_OUT_OF_MEMORY();
    free(all);
    return status;
}

tb_status tb_open_entries(tb_loaded *model) {
    if (!(model->entries = calloc(TB_ENTRY_COUNT, sizeof *model->entries))) return TB_OUT_OF_MEMORY();
    TB_TRY(describe_predict(model, &model->entries[TB_PREDICT]));
    for (int entry = TB_TANGENT; model->backend->entry && entry < TB_ENTRY_COUNT; entry++)
        TB_TRY(open_entry(model, tb_entry_name((tb_entry)entry), &model->entries[entry]));
    return TB_OK;
}

void tb_free_entries(tb_loaded *model) {
    for (int entry = 0; model->entries && entry < TB_ENTRY_COUNT; entry++) free(model->entries[entry].ports);
    free(model->entries);
}

tb_status tb_require_entry(const tb_loaded *model, tb_entry entry, const char *asked) {
    const bool trains = entry >= TB_BACKWARD, present = model->entries[entry].instance;
    if (present && (!trains || model->backend->training)) return TB_OK;
    if (model->on_device && (trains || !model->backend->entry))
        return TB_FAIL(TB_ERROR_SIGNATURE, "%s does not run on a device. Load the plan with no device.", asked);
    if (entry == TB_JACOBIAN && model->entries[TB_TANGENT].instance)
        return TB_FAIL(TB_ERROR_SIGNATURE,
                       "this plan has no Jacobian, which needs independent rows or a model with no batch. Use tangent "
                       "or adjoint; 'tensorbridge compile --explain' says what joins the rows.");
    if (entry == TB_ADJOINT && model->entries[TB_TANGENT].instance)
        return TB_FAIL(TB_ERROR_SIGNATURE, "this plan has no adjoint, as its model has a loop with no bound on its "
                                           "iterations. Give the loop one, as in i < 50, or use tangent.");
    const char *flag = trains ? "--trainable" : "--derivatives";
    if (model->format == TB_FORMAT_PLAN)
        return TB_FAIL(TB_ERROR_SIGNATURE,
                       "%s needs a plan that was compiled with %s, and this one was not. Load what this writes:\n"
                       "  tensorbridge compile MODEL -o net.tbm %s",
                       asked, flag, flag);
    const bool compiles = model->format != TB_FORMAT_TFLITE && model->format != TB_FORMAT_AOT_INDUCTOR;
    tb_fail(tb_last_error(), TB_ERROR_SIGNATURE,
            "%s needs a plan, and this is %s. Load what this writes%s:\n  tensorbridge compile '", asked,
            tb_format_title(model->format), compiles ? "" : ", from the model that it was made of");
    for (const char *c = compiles ? model->path : "MODEL"; *c; c++) tb_error_append(*c == '\'' ? "'\\'%c" : "%c", *c);
    tb_error_append("' -o net.tbm %s", flag);
    return TB_ERROR_SIGNATURE;
}
