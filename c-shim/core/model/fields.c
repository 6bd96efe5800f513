#include "model/fields.h"

#include "array.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { MOST_FIELDS = 4 * TB_MAX_TENSORS };

static void set_batch_axis(tb_variable *variable, int32_t axis) {
    variable->batched = axis != TB_ANY;
    variable->batch_axis = variable->batched ? axis : 0;
}

static void describe_variables(tb_loaded *model) {
    const tb_backend_description *description = &model->description;
    const size_t inputs = description->input_count;
    for (size_t v = 0; v < tb_variable_count(model); v++) {
        tb_variable *variable = &model->variables[v];
        variable->own = v < inputs ? &description->inputs[v] : &description->outputs[v - inputs];
        const tb_spec *spec = &variable->own->spec;
        variable->spec = *spec;
        /* This stands only for an output that the caller left out. */
        const int64_t first = spec->rank > 0 ? spec->shape[0] : 0;
        const bool leads =
            model->fixed_batch ? first == model->fixed_batch : first < 0 && model->batch != TB_BATCH_NONE;
        set_batch_axis(variable, description->rows == TB_ROWS_INDEPENDENT
                                     ? tb_axis_named(spec, description->batch_symbol)
                                 : leads ? 0
                                         : TB_ANY);
    }
    for (const tb_side *side = &model->inputs; side; side = side == &model->inputs ? &model->outputs : NULL)
        for (size_t i = 0; i < side->count; i++) {
            tb_variable *variable = &model->variables[side->indices[i] + (side == &model->inputs ? 0 : inputs)];
            variable->spec = side->specs[i];
            set_batch_axis(variable, side->batch_axes[i]);
        }
}

static tb_status check_field(const tb_field *field, const tb_variable *variable) {
    const tb_spec *spec = &variable->spec;
    const bool whole = field->axis == TB_ANY;
    if (variable->field_count && whole)
        return TB_FAIL(TB_ERROR_ARGUMENT, "field '%s' is all of '%s', which has other fields too.", field->name,
                       spec->name);
    if (!whole && (field->axis < 0 || (variable->batched && field->axis == variable->batch_axis) ||
                   field->axis >= spec->rank || field->width < 0 || field->width > INT32_MAX))
        return TB_FAIL(TB_ERROR_ARGUMENT,
                       "field '%s' has an impossible width, or an axis that is the batch or that '%s' lacks.",
                       field->name, spec->name);
    if (field->from_one && !tb_is_integer(spec->dtype))
        return TB_FAIL(TB_ERROR_ARGUMENT, "field '%s' holds indices, but '%s' is %s.", field->name, spec->name,
                       tb_dtype_name(spec->dtype));
    return TB_OK;
}

static tb_status add_field(tb_loaded *model, size_t v, const tb_field *field, bool converts) {
    tb_variable *variable = &model->variables[v];
    TB_TRY(check_field(field, variable));
    tb_placed_field *placed = &model->fields[model->field_count];
    *placed = (tb_placed_field){NULL, v, field->axis, 0, field->width, field->from_one, converts};
    if (variable->field_count) {
        if (placed[-1].variable != v || placed[-1].axis != field->axis)
            return TB_FAIL(TB_ERROR_ARGUMENT, "the fields of '%s' must follow each other, along one axis.",
                           variable->spec.name);
        placed->first = placed[-1].first + (placed[-1].width ? placed[-1].width : 1);
    } else {
        variable->first_field = model->field_count;
    }
    if (!(placed->name = strdup(field->name))) return TB_OUT_OF_MEMORY();
    variable->field_count++;
    model->field_count++;
    return TB_OK;
}

/* A free axis of features takes the widths' sum. */
static tb_status add_up_widths(const tb_loaded *model, tb_variable *variable) {
    if (!variable->field_count)
        return TB_FAIL(TB_ERROR_ARGUMENT, "no field holds '%s'. List one for each tensor.", variable->spec.name);
    const tb_placed_field *last = &model->fields[variable->first_field + variable->field_count - 1];
    if (last->axis == TB_ANY) return TB_OK;
    const int64_t sum = last->first + (last->width ? last->width : 1);
    int64_t *features = &variable->spec.shape[last->axis];
    if (*features >= 0 && *features != sum)
        return TB_FAIL(TB_ERROR_SIGNATURE,
                       "the widths of the fields of '%s' add up to %" PRId64 ", but it has %" PRId64
                       " features. Load the model that they were made for, or split it anew.",
                       variable->spec.name, sum, *features);
    *features = sum;
    return TB_OK;
}

static tb_status place_side(tb_loaded *model, const tb_side *side, size_t first_variable, const tb_field *fields,
                            size_t count) {
    for (size_t i = 0; !fields && i < side->count; i++)
        TB_TRY(add_field(model, first_variable + side->indices[i],
                         &(tb_field){.name = side->specs[i].name, .axis = TB_ANY}, false));
    for (size_t f = 0; fields && f < count; f++) {
        if (!fields[f].name || !fields[f].tensor)
            return TB_FAIL(TB_ERROR_ARGUMENT, "field %zu has no name, or no tensor", f);
        size_t i = 0;
        while (i < side->count && strcmp(side->specs[i].name, fields[f].tensor) != 0) i++;
        if (i == side->count)
            return TB_FAIL(TB_ERROR_SIGNATURE,
                           "field '%s' is of '%s', which the model lacks. Use a name from its specs.", fields[f].name,
                           fields[f].tensor);
        TB_TRY(add_field(model, first_variable + side->indices[i], &fields[f], true));
    }
    for (size_t i = 0; i < side->count; i++)
        TB_TRY(add_up_widths(model, &model->variables[first_variable + side->indices[i]]));
    return TB_OK;
}

tb_status tb_place_fields(tb_loaded *model, const tb_options *options) {
    const size_t inputs = options->input_fields ? options->input_field_count : model->inputs.count;
    const size_t outputs = options->output_fields ? options->output_field_count : model->outputs.count;
    if (inputs > MOST_FIELDS || outputs > MOST_FIELDS)
        return TB_FAIL(TB_ERROR_ARGUMENT, "more than %d fields are listed. Use wider ones.", MOST_FIELDS);
    model->variables = calloc(tb_variable_count(model), sizeof *model->variables);
    model->fields = calloc(inputs + outputs + 1, sizeof *model->fields);
    if (!model->variables || !model->fields) return TB_OUT_OF_MEMORY();
    describe_variables(model);
    TB_TRY(place_side(model, &model->inputs, 0, options->input_fields, inputs));
    model->input_field_count = inputs;
    return place_side(model, &model->outputs, model->description.input_count, options->output_fields, outputs);
}

void tb_free_fields(tb_loaded *model) {
    for (size_t f = 0; f < model->field_count; f++) free(model->fields[f].name);
    for (size_t v = 0; model->variables && v < tb_variable_count(model); v++) free(model->variables[v].bounds);
    free(model->fields);
    free(model->variables);
}
