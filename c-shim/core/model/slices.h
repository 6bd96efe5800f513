/* A field slice is one of the caller's arrays, seen as a box within every row of one tensor. */
#ifndef TB_SLICES_H
#define TB_SLICES_H

#include "array.h"
#include "copy/patches.h"
#include "model/fields.h"

/* Fortran's default logicals, which are integers of these sizes. Only module tensorbridge passes them. */
enum { TB_LOGICAL32 = 101, TB_LOGICAL64 = 102 };

typedef struct tb_slice_axis {
    int64_t extent;
    int64_t stride;   /* in the caller's array, in bytes */
    int64_t elements; /* the stride in the tensor's row */
} tb_slice_axis;

typedef struct tb_slice {
    /* The argument that it was made from: its place in the request, and what a later call must repeat. */
    size_t number, list, index;
    uintptr_t alignment_mask;
    bool is_result;
    tb_array given;
    char *data;
    tb_span span;

    const tb_placed_field *field; /* of a Jacobian, the output's; null for a mask */
    tb_held_type held;
    int64_t grid_strides[TB_MAX_RANK];
    int64_t first;  /* its first element in the row */
    int64_t size;   /* its elements in one row */
    int axis_count; /* at least 1; axes of extent 1 are left out, and those that continue each other are joined */
    tb_slice_axis axes[TB_MAX_RANK];
} tb_slice;

/* A field's share of an array's axes. */
typedef struct tb_field_axes {
    const tb_placed_field *field;
    tb_shape *row;    /* its free extents are learnt from the array */
    int32_t features; /* the field's axis in the row, or TB_ANY */
    int32_t grid_at;  /* how many of the field's axes come before the batch */
} tb_field_axes;

/* An array has the axes of no field (a mask), of one, or of two (a Jacobian), and those of a grid. */
typedef struct tb_array_form {
    const tb_shape *grid; /* or null */
    int part_count;
    tb_field_axes parts[2]; /* in the row's order */
    bool swapped;           /* the array has the second part's axes first */
} tb_array_form;

typedef struct tb_expected_shape {
    int32_t rank;
    int64_t extents[3 * TB_MAX_RANK];
} tb_expected_shape;

static inline bool tb_is_present(const tb_argument *argument) {
    return argument && (argument->tensor || argument->array.dtype || argument->array.data);
}

tb_field_axes tb_axes_of(const tb_loaded *model, size_t field, bool by_rows, tb_shape *row);
/* Gives the argument in the model's axis order, and starts its slice. A failure's message, here and below, goes on from
 * the argument's name. */
tb_status tb_view_argument(const tb_loaded *model, const tb_argument *argument, tb_array *view, tb_slice *slice);
void tb_expect_shape(const tb_array_form *form, tb_expected_shape *expected);
bool tb_has_shape(const tb_array *view, const tb_expected_shape *expected);
/* "has shape (3), but `needs` (4)". */
tb_status tb_refuse_shape(const tb_loaded *model, const tb_array *view, const char *needs,
                          const tb_expected_shape *expected);
/* Finishes the slice of a view that has the form's shape. */
void tb_cut_slice(const tb_array *view, const tb_array_form *form, tb_slice *slice);

#endif
