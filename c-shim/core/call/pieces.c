#include "call/pieces.h"

#include "call/operands.h"

tb_status tb_view_argument(const tb_loaded *model, const tb_argument *argument, tb_array *view, tb_piece *piece) {
    TB_TRY(tb_take_argument(model, argument, view));
    piece->logical = view->dtype == TB_BOOL || view->dtype == TB_LOGICAL32 || view->dtype == TB_LOGICAL64;
    if (view->dtype == TB_LOGICAL32) view->dtype = TB_INT32;
    if (view->dtype == TB_LOGICAL64) view->dtype = TB_INT64;
    piece->given = argument->tensor ? (tb_array){0} : argument->array;
    piece->data = view->data;
    piece->dtype = view->dtype;
    return tb_measure_array(view, &piece->span);
}

static inline bool is_feature_axis(const tb_field_axes *part, int32_t axis) {
    return part->field->axis == axis + part->lead;
}

static int32_t expect_axes(const tb_field_axes *part, int64_t *expected) {
    int32_t count = 0;
    for (int32_t axis = 0; axis < part->row->rank; axis++)
        if (!is_feature_axis(part, axis))
            expected[count++] = part->row->extents[axis];
        else if (part->field->width)
            expected[count++] = part->field->width;
    return count;
}

static tb_status check_shape(const tb_loaded *model, const tb_array *view, const int64_t *expected, int32_t rank) {
    bool fits = view->rank == rank;
    for (int32_t axis = 0; fits && axis < rank; axis++)
        fits = expected[axis] < 0 || expected[axis] == view->shape[axis];
    if (fits) return TB_OK;
    if (rank > TB_MAX_RANK)
        return TB_FAIL(TB_ERROR_SHAPE, "would need rank %d, and the limit is %d.", rank, TB_MAX_RANK);
    return TB_FAIL(TB_ERROR_SHAPE, "has shape %s, but the model and the other arguments need %s.",
                   tb_format_shape(view->rank, view->shape, model->reversed_axes).text,
                   tb_format_shape(rank, expected, model->reversed_axes).text);
}

/* Axes come fastest first, and are turned round at the end. */
static inline void add_axis(tb_piece *piece, tb_piece_axis axis) {
    piece->size *= axis.extent;
    if (axis.extent == 1) return;
    tb_piece_axis *last = &piece->axes[piece->axis_count ? piece->axis_count - 1 : 0];
    if (piece->axis_count && axis.stride == last->stride * last->extent &&
        axis.elements == last->elements * last->extent)
        last->extent *= axis.extent;
    else
        piece->axes[piece->axis_count++] = axis;
}

/* `end` is one past the field's last axis in the view, and `elements` the port's stride for that axis. */
static int64_t add_field_axes(const tb_array *view, int32_t end, const tb_field_axes *part, int64_t elements,
                              tb_piece *piece) {
    for (int32_t axis = part->row->rank - 1; axis >= 0; axis--) {
        const bool features = is_feature_axis(part, axis);
        if (features) piece->first += part->field->first * elements;
        if (!features || part->field->width) {
            end--;
            if (!features) part->row->extents[axis] = view->shape[end];
            add_axis(piece, (tb_piece_axis){view->shape[end], view->strides[end], elements});
        }
        elements = (int64_t)((uint64_t)elements * (uint64_t)part->row->extents[axis]);
    }
    return elements;
}

tb_status tb_cut_piece(const tb_loaded *model, const tb_array *view, const tb_shape *grid, const tb_field_axes *parts,
                       int part_count, bool swapped, tb_piece *piece) {
    int64_t expected[3 * TB_MAX_RANK];
    int32_t rank = 0, ends[2];
    for (; grid && rank < grid->rank; rank++) expected[rank] = grid->extents[rank];
    for (int i = 0; i < part_count; i++) {
        const int part = swapped ? part_count - 1 - i : i;
        ends[part] = rank += expect_axes(&parts[part], expected + rank);
    }
    TB_TRY(check_shape(model, view, expected, rank));
    for (int32_t axis = 0; axis < TB_MAX_RANK; axis++)
        piece->grid_strides[axis] = grid && axis < grid->rank ? view->strides[axis] : 0;
    piece->first = piece->axis_count = 0;
    piece->size = 1;
    int64_t elements = 1;
    for (int part = part_count - 1; part >= 0; part--)
        elements = add_field_axes(view, ends[part], &parts[part], elements, piece);
    if (!piece->axis_count) piece->axes[piece->axis_count++] = (tb_piece_axis){1, tb_dtype_size(view->dtype), 1};
    for (int low = 0, high = piece->axis_count - 1; low < high; low++, high--) {
        const tb_piece_axis axis = piece->axes[low];
        piece->axes[low] = piece->axes[high];
        piece->axes[high] = axis;
    }
    piece->field = part_count ? parts[part_count - 1].field : NULL;
    piece->from_one = part_count && piece->field->from_one;
    return TB_OK;
}
