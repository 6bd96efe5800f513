/* What a step's kernel and its launch must agree on. None of it depends on a call's extents. */
#ifndef TBD_FORM_H
#define TBD_FORM_H

#include "plan/plan.h"

/* Every kernel's extras are its step's number, its items, up to four of its own, and then its formula's sizes. */
enum { TBD_FIXED_EXTRAS = 6 };

typedef struct tbd_form {
    uint32_t buffers, axes, extras;
    uint32_t column_axis, right_axis; /* of a product */
    /* If one holds, one more buffer follows the views': that of the tbd_workspace, of the row ids, or the scratch. */
    bool has_workspace, draws, has_scratch;
} tbd_form;

tbd_form tbd_form_of(const tbp_step *step);

static inline size_t tbd_word_count(const tbp_step *step, const tbd_form *form) {
    return (size_t)step->view_count * (1 + form->axes) + form->buffers + form->axes + form->extras;
}

/* A product has a kernel for each size of tile. Other steps have only the first. */
enum { TBD_SMALL_TILES, TBD_LARGE_TILES, TBD_NO_TILES, TBD_VARIANT_COUNT };

/* Whether a batch of products of this size, in `sizes`, would leave even small tiles mostly empty. */
bool tbd_is_untiled(const tbp_step *step, const int64_t *sizes);
/* Whether any call can need this variant of the step's kernel. */
bool tbd_has_variant(const tbp_entry *entry, const tbp_step *step, int variant);

/* Of a product: each of a group's 16 by 16 threads has `each_row` by `each_column` sums, and the depth is taken in
 * slices. */
typedef struct tbd_tile {
    int each_row, each_column, slice;
} tbd_tile;

tbd_tile tbd_tile_of(const tbp_entry *entry, const tbp_step *step, bool is_large);

#endif
