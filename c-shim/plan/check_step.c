/* Checks what holds of a step for all extents: types, ranks, and that its views share their axes. It then touches only
 * the elements of its views, and bounds.c proves that those lie in their storages. */
#include "reader.h"

static bool is_arithmetic(int32_t dtype) {
    return tbp_is_real(dtype) || dtype == TB_INT64;
}

static bool share_axes(const tbp_view *a, const tbp_view *b, uint32_t count) {
    return a->rank >= count && b->rank >= count && memcmp(a->shape, b->shape, count * sizeof *a->shape) == 0;
}

static bool same_shape(const tbp_view *a, const tbp_view *b) {
    return a->rank == b->rank && share_axes(a, b, a->rank);
}

static bool has_one_type(const tbp_entry *entry, const tbp_step *step) {
    for (uint32_t i = 1; i < step->view_count; i++) {
        if (tbp_dtype_of(entry, &step->views[i]) != step->dtype) return false;
    }
    return true;
}

/* The views from `first` on have the output's shape, and the terms read no more than `input_count` inputs. */
static bool is_valid_formula(const tbp_step *step, uint32_t first, uint32_t input_count) {
    for (uint32_t i = first; i < step->view_count; i++) {
        if (!same_shape(&step->views[i], step->views)) return false;
    }
    for (const tbp_term *term = step->terms; term < step->terms + step->term_count; term++) {
        if (term->kind == TBP_TERM_INPUT && term->index >= input_count) return false;
        if (term->kind == TBP_TERM_OPERATOR && !tbp_operator_takes(term->index, step->dtype)) return false;
    }
    return step->term_count > 0 && is_arithmetic(step->dtype) && step->views->rank >= 2;
}

static bool is_valid_product(const tbp_entry *entry, const tbp_step *step) {
    if (step->view_count < 3 || !tbp_is_real(step->dtype) || !has_one_type(entry, step)) return false;
    const tbp_view *output = step->views, *left = output + TBP_LEFT, *right = output + TBP_RIGHT;
    const uint32_t batch_rank = step->product.batch_rank, last = output->rank - 1;
    return output->rank >= batch_rank + 2 && left->rank > last && right->rank > batch_rank &&
           share_axes(left, output, last) && share_axes(right, output, batch_rank) &&
           right->shape[right->rank - 1] == output->shape[last] &&
           (!step->product.rounds_to_bfloat16 || step->dtype == TB_FLOAT32) &&
           is_valid_formula(step, TBP_RIGHT + 1, step->view_count - TBP_RIGHT);
}

static bool is_valid_attention(const tbp_entry *entry, const tbp_step *step) {
    const tbp_view *views = step->views;
    if (step->view_count < 4 || !tbp_is_real(step->dtype) || !has_one_type(entry, step)) return false;
    for (const tbp_view *view = views; view < views + step->view_count; view++) {
        if (view->rank < 2 || view->rank != views->rank || !share_axes(view, views, view->rank - 2)) return false;
    }
    const uint32_t at = views->rank - 2, queries = views->shape[at], width = views->shape[at + 1];
    const uint32_t features = views[TBP_KEYS].shape[at], keys = views[TBP_KEYS].shape[at + 1];
    const uint32_t matrices[][2] = {{queries, keys}, {queries, features}, {features, keys}, {keys, width}};
    for (uint32_t i = 1; i < step->view_count; i++) {
        if (memcmp(views[i].shape + at, matrices[i <= TBP_VALUES ? i : 0], sizeof *matrices) != 0) return false;
    }
    return (uint64_t)entry->fixed[features] - 1 < TBP_MAX_ATTENTION_FEATURES &&
           (uint64_t)entry->fixed[width] - 1 < TBP_MAX_ATTENTION_FEATURES &&
           is_valid_formula(step, step->view_count, step->view_count - TBP_VALUES);
}

static bool is_valid_reduce(const tbp_entry *entry, const tbp_step *step) {
    if (step->view_count != 2 && (step->view_count != 3 || step->reduce.combiner != TBP_BY_SUM)) return false;
    const tbp_view *output = step->views, *first = output + 1, *last = output + step->view_count - 1;
    return is_arithmetic(step->dtype) && has_one_type(entry, step) && output->rank >= 2 && first->rank > output->rank &&
           share_axes(first, output, output->rank) && same_shape(first, last);
}

static bool is_valid_lookup(const tbp_entry *entry, const tbp_step *step) {
    if (step->view_count != 3) return false;
    const bool is_gather = step->kind == TBP_GATHER;
    const tbp_view *indexed = &step->views[is_gather], *walked = &step->views[!is_gather], *indices = &step->views[2];
    const int32_t index_type = tbp_dtype_of(entry, indices);
    return walked->rank >= 2 && indexed->rank == walked->rank + 1 && share_axes(indexed, walked, walked->rank) &&
           same_shape(indices, walked) && tbp_dtype_of(entry, &step->views[1]) == step->dtype &&
           (index_type == TB_INT32 || index_type == TB_INT64) &&
           (is_gather || step->lookup.combiner == TBP_BY_REPLACING || is_arithmetic(step->dtype));
}

static bool is_valid_fourier(const tbp_entry *entry, const tbp_step *step) {
    if (step->view_count != 2 && step->view_count != 3) return false;
    const tbp_view *output = step->views, *first = output + 1, *last = output + step->view_count - 1;
    if (first->rank < 2 || output->rank != first->rank + 1) return false;
    const int64_t parts = entry->fixed[output->shape[first->rank - 1]];
    return tbp_is_real(step->dtype) && has_one_type(entry, step) && step->fourier.length < entry->size_count &&
           (parts == 1 || parts == 2) && share_axes(first, output, first->rank - 1) && same_shape(first, last);
}

/* A constant of `width` columns, or of rank 1 if that is 1, which training leaves alone and loops do not move. */
static bool is_table(const tbp_plan *plan, const tbp_entry *entry, const tbp_step *step, uint32_t index, int32_t dtype,
                     int64_t width) {
    const tbp_view *view = &step->views[index];
    const tbp_storage *storage = &entry->storages[view->storage];
    const int64_t *fixed = entry->fixed;
    if (storage->place != TBP_CONSTANT || storage->dtype != dtype || view->rank != (width > 1 ? 2 : 1)) return false;
    if (tbp_are_fixed(entry, view->shape, 1) && fixed[view->shape[0]] == 0) return true;
    return tbp_is_fixed_constant(entry, step, view) && plan->constants[storage->constant].use != TBP_PARAMETER &&
           (fixed[view->shape[0]] == 1 || fixed[view->strides[0]] == width) &&
           (width == 1 || (fixed[view->shape[1]] == width && fixed[view->strides[1]] == 1));
}

static void read_table(const tbp_plan *plan, const tbp_entry *entry, const tbp_view *view, int64_t first, int64_t count,
                       void *to) {
    const tbp_constant *constant = &plan->constants[entry->storages[view->storage].constant];
    tbp_decode(plan, constant, entry->fixed[view->offset] + first, count, to);
}

/* Links only lead forwards, so every walk ends. */
static bool has_valid_links(const tbp_plan *plan, const tbp_entry *entry, tbp_step *step) {
    const tbp_view *roots = &step->views[TBP_ROOTS], *nodes = &step->views[TBP_NODES];
    const int64_t node_count = entry->fixed[nodes->shape[0]];
    for (int64_t i = 0; i < entry->fixed[roots->shape[0]]; i++) {
        int32_t root;
        read_table(plan, entry, roots, i, 1, &root);
        if (root >= node_count) return false;
    }
    for (int64_t i = 0; i < node_count; i++) {
        tbp_node node;
        read_table(plan, entry, nodes, 4 * i, 4, &node);
        if (node.feature < 0 || (uint32_t)node.nan_takes_first > 1) return false;
        if (node.feature >= step->features_used) step->features_used = (int64_t)node.feature + 1;
        for (int k = 0; k < 2; k++) {
            if (node.links[k] >= node_count || (node.links[k] >= 0 && node.links[k] <= i)) return false;
        }
    }
    return true;
}

static bool is_valid_trees(const tbp_plan *plan, const tbp_entry *entry, tbp_step *step) {
    const tbp_view *views = step->views;
    return step->view_count == 5 && tbp_is_real(step->dtype) && views[0].rank == 2 && views[TBP_FEATURES].rank == 2 &&
           share_axes(views, &views[TBP_FEATURES], 1) && is_table(plan, entry, step, TBP_ROOTS, TB_INT32, 1) &&
           is_table(plan, entry, step, TBP_NODES, TB_INT32, 4) &&
           is_table(plan, entry, step, TBP_THRESHOLDS, step->dtype, 1) &&
           views[TBP_ROOTS].shape[0] == views[0].shape[1] && share_axes(&views[TBP_NODES], &views[TBP_THRESHOLDS], 1) &&
           has_valid_links(plan, entry, step);
}

static bool is_valid(const tbp_plan *plan, const tbp_entry *entry, tbp_step *step) {
    const tbp_view *output = step->views;
    const bool gives_indices = tbp_dtype_of(entry, output) == TB_INT64;
    const bool has_formula = step->kind == TBP_MAP || step->kind == TBP_PRODUCT || step->kind == TBP_ATTENTION;
    if (step->term_count > 0 && !has_formula) return false;
    switch (step->kind) {
    case TBP_MAP: return is_valid_formula(step, 1, step->view_count - 1);
    case TBP_PRODUCT: return is_valid_product(entry, step);
    case TBP_ATTENTION: return is_valid_attention(entry, step);
    case TBP_REDUCE: return is_valid_reduce(entry, step);
    case TBP_FOURIER: return is_valid_fourier(entry, step);
    case TBP_IOTA: return gives_indices && step->view_count == 1 && output->rank == 1;
    case TBP_TREES: return gives_indices && is_valid_trees(plan, entry, step);
    case TBP_SORT:
        return gives_indices && step->view_count == 2 && is_arithmetic(step->dtype) && output->rank >= 2 &&
               same_shape(output, output + 1);
    case TBP_RANDOM:
        return step->view_count == 1 && tbp_is_real(step->dtype) && output->rank == 2 &&
               (output->shape[0] == entry->drawn_rows || entry->fixed[output->shape[0]] == 1);
    default: return is_valid_lookup(entry, step);
    }
}

/* Constant indices into a fixed axis are checked here, once. */
static bool may_miss(const tbp_plan *plan, const tbp_entry *entry, const tbp_step *step) {
    const tbp_view *indexed = &step->views[step->kind == TBP_GATHER];
    const tbp_storage *storage = &entry->storages[step->views[2].storage];
    const int64_t extent = entry->fixed[indexed->shape[indexed->rank - 1]];
    if (step->lookup.indexing == TBP_LENIENT) return step->kind == TBP_GATHER && extent <= 0;
    if (storage->place != TBP_CONSTANT || storage->is_state || extent <= 0) return true;
    const tbp_constant *indices = &plan->constants[storage->constant];
    for (int64_t at = 0; at < indices->length; at++) {
        union {
            int32_t narrow;
            int64_t wide;
        } index;
        tbp_decode(plan, indices, at, 1, &index);
        if (!tbp_is_in_range(step, indices->dtype == TB_INT64 ? index.wide : index.narrow, extent)) return true;
    }
    return false;
}

static bool may_divide_by_zero(const tbp_step *step) {
    for (const tbp_term *term = step->terms; term < step->terms + step->term_count; term++) {
        if (term->kind != TBP_TERM_OPERATOR || term->index != TBP_DIVIDE || step->dtype != TB_INT64) continue;
        const tbp_term *divisor = &step->terms[term->operands[1]];
        if (divisor->kind != TBP_TERM_CONSTANT || divisor->integer == 0) return true;
    }
    return false;
}

static bool is_fixed_step(const tbp_entry *entry, const tbp_step *step) {
    for (const tbp_view *view = step->views; view < step->views + step->view_count; view++) {
        if (!tbp_is_fixed_view(entry, step, view) || !entry->sizes[entry->storages[view->storage].length].is_fixed)
            return false;
    }
    return tbp_are_fixed(entry, step->trip_count, step->loop_depth) &&
           (step->kind != TBP_FOURIER || entry->sizes[step->fourier.length].is_fixed);
}

const char *tbp_check_step(const tbp_plan *plan, const tbp_entry *entry, tbp_step *step) {
    static const char misfit[] = "a step's operands do not fit together";
    if (step->kind == TBP_LOOP) {
        const bool has_condition = step->view_count == 1 && tbp_dtype_of(entry, step->views) == TB_BOOL;
        return (has_condition || step->view_count == 0) && step->term_count == 0 ? NULL : misfit;
    }
    if (step->view_count == 0) return misfit;
    if (step->kind == TBP_SET_EXTENT) {
        const tbp_view *count = step->views;
        step->can_fail = true;
        const bool is_one = count->rank == 1 && entry->fixed[*count->shape] == 1;
        return is_one && tbp_dtype_of(entry, count) == TB_INT64 && step->view_count == 1 && step->term_count == 0
                   ? NULL
                   : misfit;
    }
    const tbp_place place = entry->storages[step->views->storage].place;
    if (place == TBP_INPUT || place == TBP_CONSTANT) return "a step writes to an input or a constant";
    const bool compares = (step->kind == TBP_SORT || step->kind == TBP_TREES) && step->view_count > 1;
    step->dtype = step->kind == TBP_MAP ? (int32_t)step->map.dtype : tbp_dtype_of(entry, &step->views[compares]);
    if (!is_valid(plan, entry, step)) return misfit;
    step->can_fail = tbp_is_lookup(step) ? may_miss(plan, entry, step) : may_divide_by_zero(step);
    return is_fixed_step(entry, step) ? tbp_prove_step(entry, step, entry->fixed) : NULL;
}
