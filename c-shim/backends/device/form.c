#include "form.h"

tbd_form tbd_form_of(const tbp_step *step) {
    tbd_form form = {.extras = TBD_FIXED_EXTRAS, .draws = step->kind == TBP_RANDOM};
    form.can_fail = tbp_is_lookup(step);
    for (const tbp_term *term = step->terms; term < step->terms + step->term_count; term++) {
        form.extras += term->kind == TBP_TERM_SIZE;
        form.can_fail |= term->kind == TBP_TERM_OPERATOR && term->index == TBP_DIVIDE && step->dtype == TB_INT64;
    }
    for (uint32_t i = 0; i < step->view_count; i++)
        if (step->views[i].rank > form.axes) form.axes = step->views[i].rank;
    if (step->kind == TBP_SCATTER) form.axes = 2 * form.axes - 1;
    if (step->kind == TBP_PRODUCT) {
        form.column_axis = step->views->rank - 1;
        form.right_axis = step->views[TBP_LEFT].rank + 1;
        form.axes = form.right_axis + step->views[TBP_RIGHT].rank - 1 - step->product.batch_rank;
    }
    return form;
}

/* A large tile has as many sums as a thread's registers hold, but is no wider than the product. */
tbd_tile tbd_tile_of(const tbp_entry *entry, const tbp_step *step, bool is_large) {
    if (!is_large) return (tbd_tile){1, 1, 64};
    const uint32_t columns = step->views->shape[step->views->rank - 1];
    const int most = step->dtype == TB_FLOAT32 ? 8 : 4;
    int each_column = entry->sizes[columns].is_fixed ? 1 : 4;
    while (each_column < most && 16 * each_column < entry->fixed[columns]) each_column *= 2;
    return (tbd_tile){most, each_column, each_column == 1 ? 16 : 8};
}
