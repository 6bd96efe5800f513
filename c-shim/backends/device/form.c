#include "form.h"

tbd_form tbd_form_of(const tbp_step *step) {
    tbd_form form = {.extras = TBD_FIXED_EXTRAS, .draws = step->kind == TBP_RANDOM};
    form.has_workspace = step->can_fail || step->kind == TBP_REDUCE;
    form.has_scratch = step->kind == TBP_FOURIER;
    form.buffers = step->view_count + form.has_workspace + form.draws + form.has_scratch;
    for (uint32_t i = 0; i < step->term_count; i++) form.extras += step->terms[i].kind == TBP_TERM_SIZE;
    for (uint32_t i = 0; i < step->view_count; i++)
        if (step->views[i].rank > form.axes) form.axes = step->views[i].rank;
    if (step->kind == TBP_SCATTER) form.axes = 2 * form.axes - 1;
    if (step->kind == TBP_ATTENTION) form.axes += 2;
    if (step->kind == TBP_PRODUCT) {
        form.column_axis = step->views->rank - 1;
        form.right_axis = step->views[TBP_LEFT].rank + 1;
        form.axes = form.right_axis + step->views[TBP_RIGHT].rank - 1 - step->product.batch_rank;
    }
    return form;
}

bool tbd_is_untiled(const tbp_step *step, const int64_t *sizes) {
    const uint32_t batch_rank = step->product.batch_rank, column = step->views->rank - 1;
    const double rows = (double)tbp_count_elements(step->views->shape + batch_rank, column - batch_rank, sizes);
    const double columns = (double)sizes[step->views->shape[column]];
    return batch_rank > 0 && (rows < 16 ? rows : 16) * (columns < 16 ? columns : 16) <= 16 * 16 / 4;
}

bool tbd_has_variant(const tbp_entry *entry, const tbp_step *step, int variant) {
    if (step->kind != TBP_PRODUCT) return variant == 0;
    const uint32_t batch_rank = step->product.batch_rank;
    for (uint32_t axis = batch_rank; axis < step->views->rank && batch_rank > 0; axis++)
        if (!entry->sizes[step->views->shape[axis]].is_fixed) return true;
    return (batch_rank > 0 && tbd_is_untiled(step, entry->fixed)) == (variant == TBD_NO_TILES);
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
