#include "epilogue.h"

static bool is_same_value(const tbp_step *planned, uint32_t a, uint32_t b) {
    const tbp_term *first = &planned->terms[a], *second = &planned->terms[b];
    return a == b || (first->kind == TBP_TERM_INPUT && second->kind == TBP_TERM_INPUT && first->index == second->index);
}

/* The one term that reads `value`, or TBP_NONE. */
static uint32_t only_reader(const tbp_step *planned, uint32_t value) {
    uint32_t reader = TBP_NONE;
    if (is_same_value(planned, planned->term_count - 1, value)) return TBP_NONE;
    for (uint32_t i = 0; i < planned->term_count; i++) {
        const tbp_term *term = &planned->terms[i];
        for (int k = 0; term->kind == TBP_TERM_OPERATOR && k < tbp_arity(term->index); k++) {
            if (!is_same_value(planned, term->operands[k], value)) continue;
            if (reader != TBP_NONE) return TBP_NONE;
            reader = i;
        }
    }
    return reader;
}

static bool is_literal(const tbp_entry *entry, uint32_t size, int64_t value) {
    return entry->sizes[size].is_fixed && entry->fixed[size] == value;
}

/* Whether the kernel can read the view: its columns are neighbours and, if asked, all its rows are the same. */
static bool is_readable(const tbp_entry *entry, const tbp_step *planned, const tbp_view *view, bool by_column_only) {
    const uint32_t last = view->rank - 1;
    for (uint32_t axis = planned->product.batch_rank; axis < last && by_column_only; axis++) {
        if (!is_literal(entry, view->strides[axis], 0) && !is_literal(entry, view->shape[axis], 1)) return false;
    }
    return is_literal(entry, view->strides[last], 1) || is_literal(entry, view->shape[last], 1);
}

/* If all that reads *value is `operator` with a readable input, moves *value on to that term and gives the view. */
static uint32_t take(const tbp_entry *entry, const tbp_step *planned, uint32_t *value, tbp_operator operator,
                     bool by_column_only) {
    const uint32_t reader = only_reader(planned, *value);
    if (reader == TBP_NONE || planned->terms[reader].index != operator) return 0;
    const uint32_t *operands = planned->terms[reader].operands;
    const tbp_term *other = &planned->terms[operands[is_same_value(planned, operands[0], *value)]];
    const uint32_t view = TBP_RIGHT + other->index;
    if (other->kind != TBP_TERM_INPUT || !is_readable(entry, planned, &planned->views[view], by_column_only)) return 0;
    *value = reader;
    return view;
}

bool tbn_prepare_epilogue(tbn_epilogue *epilogue, tbn_step *step, tbn_preparation *with) {
    const tbp_step *planned = step->planned;
    uint32_t value = 0;
    while (value < planned->term_count &&
           !(planned->terms[value].kind == TBP_TERM_INPUT && planned->terms[value].index == 0))
        value++;
    if (value < planned->term_count) {
        epilogue->scale = take(with->entry, planned, &value, TBP_MULTIPLY, true);
        epilogue->bias = take(with->entry, planned, &value, TBP_ADD, true);
        epilogue->addend = take(with->entry, planned, &value, TBP_ADD, false);
        const uint32_t reader = only_reader(planned, value);
        epilogue->relu = reader != TBP_NONE && planned->terms[reader].index == TBP_RELU;
        if (epilogue->relu) value = reader;
    } else {
        value = TBP_NONE;
    }
    epilogue->has_rest = value != planned->term_count - 1;
    return !epilogue->has_rest || tbn_prepare_formula(&epilogue->rest, step, TBP_RIGHT, value, with);
}
