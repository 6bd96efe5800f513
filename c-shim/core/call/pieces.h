/* Makes a piece of one of the caller's arrays. */
#ifndef TB_PIECES_H
#define TB_PIECES_H

#include "call/job.h"

/* A field's share of an array's axes. Free extents of `row` are learnt from the array. */
typedef struct tb_field_axes {
    const tb_placed_field *field;
    int32_t lead; /* 1 if the row lacks the tensor's axis 0 */
    tb_shape *row;
} tb_field_axes;

static inline bool tb_is_present(const tb_argument *argument) {
    return argument && (argument->tensor || argument->array.dtype || argument->array.data);
}

static inline size_t tb_count_present(const tb_lists *lists) {
    size_t count = 0;
    for (int list = 0; list < TB_LISTS; list++)
        for (size_t i = 0; lists->arguments[list] && i < lists->counts[list]; i++)
            count += tb_is_present(&lists->arguments[list][i]);
    return count;
}

/* The argument in the model's axis order. A failure's message goes on from the argument's name. */
tb_status tb_view_argument(const tb_loaded *model, const tb_argument *argument, tb_array *view, tb_piece *piece);

/* Checks that the view's axes are the grid's, if any, and then those of one field or, for a Jacobian, two. The port's
 * row has them in the order given; the view has the second's first if `swapped`. */
tb_status tb_cut_piece(const tb_loaded *model, const tb_array *view, const tb_shape *grid, const tb_field_axes *parts,
                       int part_count, bool swapped, tb_piece *piece);

#endif
