/* tb_model_set_bounds. A tensor's bounds are laid out like one of its rows, and each field fills its own part. */
#include "call/pieces.h"
#include "call/strips.h"
#include "model/change.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static tb_status read_bound(const tb_loaded *model, size_t f, const tb_argument *argument, tb_shape *row,
                            tb_piece *piece) {
    const tb_variable *variable = &model->variables[model->fields[f].variable];
    if (!variable->batched)
        return TB_FAIL(TB_ERROR_ARGUMENT,
                       "is for a tensor that has no rows. If its batch is fixed, load with independent_rows.");
    const int32_t dtype = argument->array.dtype;
    if ((!argument->tensor && !tb_is_real(dtype) && !tb_is_integer(dtype)) || variable->spec.dtype >= TB_BOOL)
        return TB_FAIL(TB_ERROR_ARGUMENT, "and its tensor must be real or integer.");
    tb_array view;
    TB_TRY(tb_view_argument(model, argument, &view, piece));
    if (view.dtype >= TB_BOOL) return TB_FAIL(TB_ERROR_ARGUMENT, "must be real or integer.");
    return tb_cut_piece(model, &view, NULL, &(tb_field_axes){&model->fields[f], 1, row}, 1, false, piece);
}

static tb_status start_bounds(const tb_bounds *old, tb_bounds *bounds) {
    const int64_t size = tb_shape_size(&bounds->row);
    if (!(bounds->lowest = calloc(2 * (size_t)size + 1, sizeof(double)))) return TB_OUT_OF_MEMORY();
    bounds->highest = bounds->lowest + size;
    const bool keeps =
        old->lowest && memcmp(old->row.extents, bounds->row.extents, (size_t)old->row.rank * sizeof(int64_t)) == 0;
    for (int64_t i = 0; i < size; i++) {
        bounds->lowest[i] = keeps ? old->lowest[i] : -INFINITY;
        bounds->highest[i] = keeps ? old->highest[i] : INFINITY;
    }
    return TB_OK;
}

/* Copies the piece to `side` or, with no side, says whether each of its elements' ranges holds a number. */
static bool fill(const tb_piece *piece, int depth, const char *from, int64_t element, const tb_bounds *bounds,
                 double *side) {
    if (depth == piece->axis_count) {
        if (side) side[element] = tb_read_value(piece->dtype, from) - piece->from_one;
        return side || bounds->lowest[element] <= bounds->highest[element];
    }
    const tb_piece_axis axis = piece->axes[depth];
    for (int64_t i = 0; i < axis.extent; i++)
        if (!fill(piece, depth + 1, from + i * axis.stride, element + i * axis.elements, bounds, side)) return false;
    return true;
}

static tb_status set_field(const tb_loaded *model, size_t f, const tb_argument *const given[2], tb_bounds *bounds) {
    const tb_variable *variable = &model->variables[model->fields[f].variable];
    tb_piece piece = {0};
    for (int side = 0; side < 2; side++) {
        if (!tb_is_present(given[side])) continue;
        if (!bounds->lowest) tb_row_of(variable, variable->batched, &bounds->row);
        const tb_status status = read_bound(model, f, given[side], &bounds->row, &piece);
        if (status) {
            tb_error_prepend("the bound %s_%s ", model->fields[f].name, side ? "max" : "min");
            return status;
        }
        if (!bounds->lowest) TB_TRY(start_bounds(&variable->bounds, bounds));
        fill(&piece, 0, piece.data, piece.first, bounds, side ? bounds->highest : bounds->lowest);
    }
    if (!piece.size || fill(&piece, 0, piece.data, piece.first, bounds, NULL)) return TB_OK;
    const char *name = model->fields[f].name;
    return TB_FAIL(TB_ERROR_VALUE,
                   "%s_min is above %s_max, or one of them is NaN, so no row could be valid. Check them.", name, name);
}

static tb_status set_bounds(tb_loaded *model, const tb_argument *lowest, const tb_argument *highest, size_t count) {
    if (count != model->field_count)
        return TB_FAIL(TB_ERROR_ARGUMENT, "the model has %zu inputs and outputs, but bounds for %zu were given",
                       model->field_count, count);
    tb_bounds *changed = calloc(tb_variable_count(model), sizeof *changed);
    if (!changed) return TB_OUT_OF_MEMORY();
    tb_status status = TB_OK;
    for (size_t f = 0; f < count && !status; f++)
        status = set_field(model, f, (const tb_argument *[]){lowest ? &lowest[f] : NULL, highest ? &highest[f] : NULL},
                           &changed[model->fields[f].variable]);
    for (size_t v = 0; v < tb_variable_count(model); v++) {
        if (!changed[v].lowest) continue;
        free(status ? changed[v].lowest : model->variables[v].bounds.lowest);
        if (!status) model->variables[v].bounds = changed[v];
        model->has_bounds |= !status;
    }
    free(changed);
    tb_forget_calls(model);
    return status;
}

tb_status tb_model_set_bounds(tb_model handle, const tb_argument *lowest, const tb_argument *highest, size_t count) {
    tb_change change;
    TB_TRY(tb_begin_change(handle, &change));
    return tb_end_change(&change, set_bounds(change.model, lowest, highest, count));
}
