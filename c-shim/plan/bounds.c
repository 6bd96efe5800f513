/* Arithmetic on a file's own numbers, none of which is trusted. */
#include "reader.h"

bool tbp_evaluate(const tbp_size *size, const int64_t *sizes, int64_t *result) {
    const int64_t a = sizes[size->left], b = sizes[size->right];
    switch (size->kind) {
    case TBP_SIZE_ADD: return !__builtin_add_overflow(a, b, result);
    case TBP_SIZE_MULTIPLY: return !__builtin_mul_overflow(a, b, result);
    case TBP_SIZE_MIN: *result = a < b ? a : b; return true;
    case TBP_SIZE_MAX: *result = a < b ? b : a; return true;
    default:
        if (b <= 0) return false;
        *result = a / b - (a % b < 0);
        return true;
    }
}

int64_t tbp_count_elements(const uint32_t *shape, uint32_t rank, const int64_t *sizes) {
    /* The other extents of an empty shape are held to the limit too, so no part of a product can overflow. */
    int64_t count = 1;
    bool is_empty = false;
    for (uint32_t axis = 0; axis < rank; axis++) {
        const int64_t extent = sizes[shape[axis]];
        if (extent == 0)
            is_empty = true;
        else if (extent < 0 || __builtin_mul_overflow(count, extent, &count) || count > TBP_MAX_ELEMENTS)
            return -1;
    }
    return is_empty ? 0 : count;
}

bool tbp_are_fixed(const tbp_entry *entry, const uint32_t *sizes, uint32_t count) {
    for (uint32_t i = 0; i < count; i++) {
        if (!entry->sizes[sizes[i]].is_fixed) return false;
    }
    return true;
}

bool tbp_is_fixed_view(const tbp_entry *entry, const tbp_step *step, const tbp_view *view) {
    return tbp_are_fixed(entry, view->shape, view->rank) &&
           tbp_are_fixed(entry, view->strides, view->rank + step->loop_depth) && entry->sizes[view->offset].is_fixed;
}

/* The axis that indices choose from is not walked, so it does not multiply the count of elements. */
static int64_t count_walked(const tbp_step *step, const tbp_view *view, const int64_t *sizes) {
    const bool is_indexed =
        view == step->views ? step->kind == TBP_SCATTER : step->kind == TBP_GATHER && view == step->views + 1;
    if (!is_indexed) return tbp_count_elements(view->shape, view->rank, sizes);
    const int64_t extent = tbp_count_elements(view->shape + view->rank - 1, 1, sizes);
    const int64_t count = tbp_count_elements(view->shape, view->rank - 1, sizes);
    return count < 0 || extent > 0 ? count : extent;
}

/* Each of the first `loops` around the step is one more axis. */
static bool is_in_bounds(const tbp_entry *entry, const tbp_step *step, const tbp_view *view, uint32_t loops,
                         const int64_t *sizes) {
    const int64_t count = count_walked(step, view, sizes);
    if (count <= 0) return count == 0;
    int64_t lowest = sizes[view->offset], highest = lowest;
    for (uint32_t axis = 0; axis < view->rank + loops; axis++) {
        const int64_t extent = sizes[axis < view->rank ? view->shape[axis] : step->trip_count[axis - view->rank]];
        int64_t reach;
        if (__builtin_mul_overflow(extent - 1, sizes[view->strides[axis]], &reach)) return false;
        int64_t *end = reach < 0 ? &lowest : &highest;
        if (__builtin_add_overflow(*end, reach, end)) return false;
    }
    return lowest >= 0 && highest < sizes[entry->storages[view->storage].length];
}

tbp_span tbp_span_of(const tbp_view *view, const int64_t *sizes) {
    tbp_span span = {0, tbp_count_elements(view->shape, view->rank, sizes) > 0};
    for (uint32_t axis = 0; axis < view->rank && span.count > 0; axis++) {
        const int64_t reach = (sizes[view->shape[axis]] - 1) * sizes[view->strides[axis]];
        if (reach < 0) span.first += reach;
        span.count += reach < 0 ? -reach : reach;
    }
    return span;
}

bool tbp_is_fixed_constant(const tbp_entry *entry, const tbp_step *step, const tbp_view *view) {
    const tbp_storage *storage = &entry->storages[view->storage];
    if (storage->place != TBP_CONSTANT || storage->is_state || !tbp_is_fixed_view(entry, step, view)) return false;
    for (uint32_t loop = 0; loop < step->loop_depth; loop++) {
        if (entry->fixed[view->strides[view->rank + loop]] != 0) return false;
    }
    const int64_t count = tbp_count_elements(view->shape, view->rank, entry->fixed);
    return count > 0 && count <= entry->fixed[storage->length] && is_in_bounds(entry, step, view, 0, entry->fixed);
}

static bool depths_agree(const tbp_step *step, const int64_t *sizes) {
    const tbp_view *left = &step->views[TBP_LEFT], *right = &step->views[TBP_RIGHT];
    const uint32_t last = step->views->rank - 1, batch_rank = step->product.batch_rank;
    return tbp_count_elements(left->shape + last, left->rank - last, sizes) ==
           tbp_count_elements(right->shape + batch_rank, right->rank - 1 - batch_rank, sizes);
}

static bool ends_in_run(const tbp_view *view, const int64_t *sizes) {
    return sizes[view->strides[view->rank - 1]] == 1 || sizes[view->shape[view->rank - 1]] <= 1;
}

bool tbp_has_fixed_weights(const tbp_entry *entry, const tbp_step *step) {
    const tbp_view *left = &step->views[TBP_LEFT], *right = &step->views[TBP_RIGHT];
    const uint32_t last = step->views->rank - 1;
    return tbp_is_fixed_constant(entry, step, right) && tbp_are_fixed(entry, left->shape + last, left->rank - last) &&
           depths_agree(step, entry->fixed);
}

/* A real result has only the first half of its spectrum given. */
static bool has_its_modes(const tbp_step *step, const int64_t *sizes) {
    const uint32_t last = step->views[1].rank - 1, *shape = step->views->shape;
    const int64_t length = tbp_count_elements(&step->fourier.length, 1, sizes);
    return length > 0 && sizes[shape[last + 1]] <= length &&
           sizes[step->views[1].shape[last]] <= (sizes[shape[last]] == 1 ? length / 2 + 1 : length);
}

const char *tbp_prove_step(const tbp_entry *entry, const tbp_step *step, const int64_t *sizes) {
    const int64_t trip_count = tbp_count_elements(step->trip_count, step->loop_depth, sizes);
    if (trip_count < 0 || (step->kind == TBP_LOOP && tbp_count_elements(&step->loop.trip_count, 1, sizes) < 0))
        return "a loop has an impossible number of iterations";
    if (trip_count == 0) return NULL;
    for (const tbp_view *view = step->views; view < step->views + step->view_count; view++) {
        if (!is_in_bounds(entry, step, view, step->loop_depth, sizes)) return "a step reaches outside a tensor";
    }
    if (step->kind == TBP_PRODUCT && !(depths_agree(step, sizes) && ends_in_run(step->views, sizes)))
        return "the factors of a product do not fit together";
    if (step->kind == TBP_FOURIER && !has_its_modes(step, sizes))
        return "a Fourier transform has more points than its length";
    if (step->kind == TBP_TREES && sizes[step->views[TBP_FEATURES].shape[1]] < step->features_used)
        return "a tree reads a feature that is not there";
    return NULL;
}
