/* What a step's kernel and its launch must agree on. None of it depends on a call's extents. */
#ifndef TBD_FORM_H
#define TBD_FORM_H

#include "plan/plan.h"

/* Every kernel's extras are its step's number, its items, up to four of its own, and then its formula's sizes. */
enum { TBD_FIXED_EXTRAS = 6 };

typedef struct tbd_form {
    uint32_t axes, extras;
    uint32_t column_axis, right_axis; /* of a product */
    /* If either holds, one more buffer follows the views': that of the fault record, or that of the row ids. */
    bool can_fail, draws;
} tbd_form;

tbd_form tbd_form_of(const tbp_step *step);

static inline size_t tbd_word_count(const tbp_step *step, const tbd_form *form) {
    return (size_t)step->view_count * (2 + form->axes) + form->can_fail + form->draws + form->axes + form->extras;
}

/* Of a product: each of a group's 16 by 16 threads has `each_row` by `each_column` sums, and the depth is taken in
 * slices. */
typedef struct tbd_tile {
    int each_row, each_column, slice;
} tbd_tile;

tbd_tile tbd_tile_of(const tbp_entry *entry, const tbp_step *step, bool is_large);

#endif
