#include "model/slices.h"

#include "tensor.h"

tb_field_axes tb_axes_of(const tb_loaded *model, size_t f, bool by_rows, tb_shape *row) {
    const tb_placed_field *field = &model->fields[f];
    const tb_variable *variable = &model->variables[field->variable];
    if (!by_rows || !variable->batched) return (tb_field_axes){field, row, field->axis, 0};
    const bool lacks_axis = field->axis != TB_ANY && field->axis < variable->batch_axis && !field->width;
    return (tb_field_axes){field, row, field->axis - (field->axis > variable->batch_axis),
                           variable->batch_axis - lacks_axis};
}

tb_status tb_view_argument(const tb_loaded *model, const tb_argument *argument, tb_array *view, tb_slice *slice) {
    const tb_owned *owned = NULL;
    if (argument->tensor && tb_tensor_find(*argument->tensor, &owned)) {
        tb_error_prepend("cannot be read, as ");
        return TB_ERROR_HANDLE;
    }
    *view = slice->given = owned ? owned->array : argument->array;
    if (!owned && model->reversed_axes && view->rank <= TB_MAX_RANK) tb_reverse_axes(view);
    const bool logical = view->dtype == TB_BOOL || view->dtype == TB_LOGICAL32 || view->dtype == TB_LOGICAL64;
    if (view->dtype == TB_LOGICAL32) view->dtype = TB_INT32;
    if (view->dtype == TB_LOGICAL64) view->dtype = TB_INT64;
    slice->held = (tb_held_type){view->dtype, logical, false};
    slice->data = view->data;
    slice->alignment_mask = 0;
    return tb_measure_array(view, &slice->span);
}

static inline bool has_axis(const tb_field_axes *part, int32_t axis) {
    return axis != part->features || part->field->width;
}

static inline int32_t grid_rank(const tb_array_form *form) {
    return form->grid ? form->grid->rank : 0;
}

static inline int32_t grid_place(const tb_array_form *form) {
    return form->part_count == 1 ? form->parts->grid_at : 0;
}

/* Where the array has the axis that is this one without the grid's. */
static inline int32_t past_grid(const tb_array_form *form, int32_t axis) {
    return axis < grid_place(form) ? axis : axis + grid_rank(form);
}

void tb_expect_shape(const tb_array_form *form, tb_expected_shape *expected) {
    int32_t count = 0;
    for (int i = 0; i < form->part_count; i++) {
        const tb_field_axes *part = &form->parts[form->swapped ? 1 - i : i];
        for (int32_t axis = 0; axis < part->row->rank; axis++)
            if (has_axis(part, axis))
                expected->extents[past_grid(form, count++)] =
                    axis == part->features ? part->field->width : part->row->extents[axis];
    }
    for (int32_t axis = 0; axis < grid_rank(form); axis++)
        expected->extents[grid_place(form) + axis] = form->grid->extents[axis];
    expected->rank = count + grid_rank(form);
}

bool tb_has_shape(const tb_array *view, const tb_expected_shape *expected) {
    bool fits = view->rank == expected->rank;
    for (int32_t axis = 0; fits && axis < view->rank; axis++)
        fits = expected->extents[axis] < 0 || expected->extents[axis] == view->shape[axis];
    return fits;
}

tb_status tb_refuse_shape(const tb_loaded *model, const tb_array *view, const char *needs,
                          const tb_expected_shape *expected) {
    if (expected->rank > TB_MAX_RANK)
        return TB_FAIL(TB_ERROR_SHAPE, "would need rank %d, and the limit is %d.", expected->rank, TB_MAX_RANK);
    return TB_FAIL(TB_ERROR_SHAPE, "has shape %s, but %s %s.",
                   tb_format_shape(view->rank, view->shape, model->reversed_axes).text, needs,
                   tb_format_shape(expected->rank, expected->extents, model->reversed_axes).text);
}

/* Axes come fastest first, and are turned round at the end. */
static inline void add_axis(tb_slice *slice, tb_slice_axis axis) {
    slice->size *= axis.extent;
    if (axis.extent == 1) return;
    tb_slice_axis *last = &slice->axes[slice->axis_count ? slice->axis_count - 1 : 0];
    if (slice->axis_count && axis.stride == last->stride * last->extent &&
        axis.elements == last->elements * last->extent)
        last->extent *= axis.extent;
    else
        slice->axes[slice->axis_count++] = axis;
}

void tb_cut_slice(const tb_array *view, const tb_array_form *form, tb_slice *slice) {
    for (int32_t axis = 0; axis < TB_MAX_RANK; axis++)
        slice->grid_strides[axis] = axis < grid_rank(form) ? view->strides[grid_place(form) + axis] : 0;
    slice->first = slice->axis_count = 0;
    slice->size = 1;
    const int32_t count = view->rank - grid_rank(form);
    int32_t end = form->swapped ? 0 : count;
    for (int32_t axis = 0; form->swapped && axis < form->parts[1].row->rank; axis++)
        end += has_axis(&form->parts[1], axis);
    int64_t elements = 1;
    for (int i = form->part_count - 1; i >= 0; i--, end = end ? end : count) {
        const tb_field_axes *part = &form->parts[i];
        for (int32_t axis = part->row->rank - 1; axis >= 0; axis--) {
            if (axis == part->features) slice->first += part->field->first * elements;
            if (has_axis(part, axis)) {
                const int32_t at = past_grid(form, --end);
                if (axis != part->features) part->row->extents[axis] = view->shape[at];
                add_axis(slice, (tb_slice_axis){view->shape[at], view->strides[at], elements});
            }
            elements = (int64_t)((uint64_t)elements * (uint64_t)part->row->extents[axis]);
        }
    }
    if (!slice->axis_count) slice->axes[slice->axis_count++] = (tb_slice_axis){1, tb_dtype_size(view->dtype), 1};
    for (int low = 0, high = slice->axis_count - 1; low < high; low++, high--) {
        const tb_slice_axis axis = slice->axes[low];
        slice->axes[low] = slice->axes[high];
        slice->axes[high] = axis;
    }
    slice->field = form->part_count ? form->parts[form->part_count - 1].field : NULL;
    slice->held.from_one = slice->field && slice->field->from_one;
}
