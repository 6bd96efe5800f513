#include "model/bounds.h"

#include "model/change.h"
#include "model/slices.h"
#include "model/worker.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Keeps what the caller set in `old`, if that has the same shape. */
static tb_status create_bounds(const tb_shape *row, const tb_bounds *old, tb_bounds **created) {
    const int64_t size = tb_shape_size(row);
    tb_bounds *bounds = *created = malloc(sizeof *bounds + 4 * (size_t)size * sizeof(double));
    if (!bounds) return TB_OUT_OF_MEMORY();
    double *values = bounds->values;
    *bounds = (tb_bounds){*row, size, false, values + 2 * size, values + 3 * size, {values, values + size}};
    const bool keeps = old && old->row.rank == row->rank && tb_shape_ends_with(&old->row, row);
    for (int64_t i = 0; i < 2 * size; i++) values[i] = keeps ? old->values[i] : NAN;
    return TB_OK;
}

/* A fixed batch is part of a row to the compiler, so the plan may have bounds for several. A float32 bound takes in
 * each double that rounds to it. */
static double plan_bound(const tb_array *stated, int64_t size, int64_t element, double outwards) {
    if (!stated || tb_element_count(stated) % size) return outwards;
    double bound = -outwards;
    for (int64_t i = element; i < tb_element_count(stated); i += size) {
        const double value = tb_read_value(stated->dtype, (char *)stated->data + i * tb_dtype_size(stated->dtype));
        bound = outwards < 0 ? fmin(bound, value) : fmax(bound, value);
    }
    if (stated->dtype != TB_FLOAT32 || isinf(bound)) return bound;
    return nextafter((bound + nextafterf((float)bound, (float)outwards)) / 2, bound);
}

static void put_in_force(const tb_variable *variable, tb_bounds *bounds) {
    bounds->are_finite = true;
    for (int64_t i = 0; i < bounds->size; i++) {
        const double lowest = bounds->set[0][i], highest = bounds->set[1][i];
        bounds->lowest[i] = isnan(lowest) ? plan_bound(variable->own->lowest, bounds->size, i, -INFINITY) : lowest;
        bounds->highest[i] = isnan(highest) ? plan_bound(variable->own->highest, bounds->size, i, INFINITY) : highest;
        bounds->are_finite &= isfinite(bounds->lowest[i]) && isfinite(bounds->highest[i]);
    }
}

static void install(tb_loaded *model, tb_variable *variable, tb_bounds *bounds) {
    put_in_force(variable, bounds);
    free(variable->bounds);
    variable->bounds = bounds;
    model->has_bounds = true;
}

tb_status tb_take_plan_bounds(tb_loaded *model) {
    for (tb_variable *variable = model->variables; variable < model->variables + tb_variable_count(model); variable++) {
        const tb_array *stated = variable->own->lowest ? variable->own->lowest : variable->own->highest;
        if (!stated || !variable->field_count) continue;
        const int32_t lead = variable->batched && stated->rank == variable->spec.rank;
        tb_shape row = {stated->rank - lead, {0}};
        memcpy(row.extents, stated->shape + lead, (size_t)row.rank * sizeof *row.extents);
        tb_bounds *bounds;
        TB_TRY(create_bounds(&row, NULL, &bounds));
        install(model, variable, bounds);
    }
    return TB_OK;
}

static tb_status inherit(tb_loaded *model, const tb_variable *old, bool is_input) {
    bool is_set = false;
    for (int64_t i = 0; old->bounds && i < 2 * old->bounds->size; i++) is_set |= !isnan(old->bounds->values[i]);
    if (!is_set) return TB_OK;
    const tb_side *side = is_input ? &model->inputs : &model->outputs;
    for (size_t i = 0; i < side->count; i++) {
        tb_variable *variable = &model->variables[side->indices[i] + (is_input ? 0 : model->inputs.count)];
        tb_shape row;
        tb_row_of(variable, true, &row);
        bool fits =
            variable->batched && row.rank == old->bounds->row.rank && !strcmp(variable->spec.name, old->spec.name);
        for (int32_t axis = 0; fits && axis < row.rank; axis++)
            fits = row.extents[axis] < 0 || row.extents[axis] == old->bounds->row.extents[axis];
        if (!fits || variable->spec.dtype >= TB_BOOL) continue;
        tb_bounds *bounds;
        TB_TRY(create_bounds(&old->bounds->row, old->bounds, &bounds));
        install(model, variable, bounds);
        return TB_OK;
    }
    return TB_FAIL(TB_ERROR_SIGNATURE,
                   "bounds were set for '%s', and this model has no such tensor of that shape. Close the old model "
                   "first.",
                   old->spec.name);
}

tb_status tb_inherit_bounds(tb_loaded *model, tb_model handle) {
    tb_thread *thread;
    tb_loaded *old;
    if (!handle.id || tb_model_enter(handle, &thread, &old)) return TB_OK;
    tb_status status = TB_OK;
    for (size_t v = 0; v < tb_variable_count(old) && !status; v++)
        status = inherit(model, &old->variables[v], v < old->inputs.count);
    tb_model_leave(thread);
    return status;
}

static tb_status read_bound(const tb_loaded *model, size_t f, const tb_argument *argument, tb_shape *row,
                            tb_slice *slice) {
    const tb_variable *variable = &model->variables[model->fields[f].variable];
    if (!variable->batched)
        return TB_FAIL(TB_ERROR_ARGUMENT,
                       "is for a tensor that has no rows. If its batch is fixed, load with independent_rows.");
    const int32_t dtype = argument->array.dtype;
    if ((!argument->tensor && !tb_is_real(dtype) && !tb_is_integer(dtype)) || variable->spec.dtype >= TB_BOOL)
        return TB_FAIL(TB_ERROR_ARGUMENT, "and its tensor must be real or integer.");
    tb_array view;
    TB_TRY(tb_view_argument(model, argument, &view, slice));
    if (view.dtype >= TB_BOOL) return TB_FAIL(TB_ERROR_ARGUMENT, "must be real or integer.");
    const tb_array_form form = {.part_count = 1, .parts = {tb_axes_of(model, f, true, row)}};
    tb_expected_shape expected;
    tb_expect_shape(&form, &expected);
    if (!tb_has_shape(&view, &expected)) return tb_refuse_shape(model, &view, "one row has", &expected);
    tb_cut_slice(&view, &form, slice);
    return TB_OK;
}

/* Copies the slice to its part of a row, unless it holds NaN. */
static bool fill(const tb_slice *slice, int depth, const char *from, double *to) {
    if (depth == slice->axis_count) return !isnan(*to = tb_read_value(slice->held.dtype, from) - slice->held.from_one);
    const tb_slice_axis axis = slice->axes[depth];
    for (int64_t i = 0; i < axis.extent; i++)
        if (!fill(slice, depth + 1, from + i * axis.stride, to + i * axis.elements)) return false;
    return true;
}

static tb_status set_field(const tb_loaded *model, size_t f, const tb_argument *const lists[2], tb_bounds **changed) {
    const tb_variable *variable = &model->variables[model->fields[f].variable];
    const char *name = model->fields[f].name;
    bool is_given = false, has_room = true;
    for (int side = 0; side < 2; side++) {
        if (!lists[side] || !tb_is_present(&lists[side][f])) continue;
        tb_shape row;
        tb_slice slice;
        tb_row_of(variable, true, &row);
        const tb_status status = read_bound(model, f, &lists[side][f], *changed ? &(*changed)->row : &row, &slice);
        if (status) {
            tb_error_prepend("the bound %s_%s ", name, side ? "max" : "min");
            return status;
        }
        if (!*changed) TB_TRY(create_bounds(&row, variable->bounds, changed));
        has_room &= fill(&slice, 0, slice.data, (*changed)->set[side] + slice.first);
        is_given = true;
    }
    if (!is_given) return TB_OK;
    put_in_force(variable, *changed);
    for (int64_t i = 0; i < (*changed)->size; i++) has_room &= (*changed)->lowest[i] <= (*changed)->highest[i];
    if (has_room) return TB_OK;
    return TB_FAIL(TB_ERROR_VALUE,
                   "%s_min is above %s_max, or one of them is NaN, so no row could be valid. Check them%s.", name, name,
                   variable->own->lowest ? ", and give both in place of the plan's" : "");
}

static tb_status set_bounds(tb_loaded *model, const tb_argument *const lists[2], size_t count) {
    if (count != model->field_count)
        return TB_FAIL(TB_ERROR_ARGUMENT, "the model has %zu inputs and outputs, but bounds for %zu were given",
                       model->field_count, count);
    tb_bounds **changed = calloc(tb_variable_count(model), sizeof *changed);
    if (!changed) return TB_OUT_OF_MEMORY();
    tb_status status = TB_OK;
    for (size_t f = 0; f < count && !status; f++)
        status = set_field(model, f, lists, &changed[model->fields[f].variable]);
    for (size_t v = 0; v < tb_variable_count(model); v++) {
        if (status) free(changed[v]);
        if (!status && changed[v]) install(model, &model->variables[v], changed[v]);
    }
    free(changed);
    tb_forget_calls(model);
    return status;
}

tb_status tb_model_set_bounds(tb_model handle, const tb_argument *lowest, const tb_argument *highest, size_t count) {
    tb_change change;
    TB_TRY(tb_begin_change(handle, &change));
    return tb_end_change(&change, set_bounds(change.model, (const tb_argument *[]){lowest, highest}, count));
}
