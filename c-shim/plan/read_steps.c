/* Parses an entry's steps, and restates those of version 1 in today's kinds. */
#include "reader.h"

enum { VERSION_1_DENSE = 1, VERSION_1_GATHER = 3 };
#define ANY_VALUE UINT32_MAX

/* For each kind, how many values each of its options has. */
static const uint32_t OPTION_LIMITS[TBP_STEP_KIND_COUNT][3] = {
    [TBP_MAP] = {TB_INT64 + 1},
    [TBP_REDUCE] = {TBP_BY_MAX + 1},
    [TBP_PRODUCT] = {TBP_MAX_VIEW_RANK, 2},
    [TBP_GATHER] = {TBP_ASSERTS + 1},
    [TBP_SCATTER] = {TBP_LENIENT + 1, TBP_BY_REPLACING + 1},
    [TBP_SORT] = {2},
    [TBP_RANDOM] = {ANY_VALUE},
    [TBP_LOOP] = {ANY_VALUE, ANY_VALUE},
    [TBP_SET_EXTENT] = {ANY_VALUE},
    [TBP_FOURIER] = {ANY_VALUE, 2, 3},
    [TBP_ATTENTION] = {2},
};

static void read_views(tbp_reader *in, const tbp_entry *entry, tbp_step *step) {
    step->views = tbp_reserve(in, step->view_count, sizeof(tbp_view));
    for (uint32_t i = 0; i < step->view_count && !in->fault; i++) {
        tbp_view *view = &step->views[i];
        view->storage = tbp_read_below(in, entry->storage_count);
        view->offset = tbp_read_below(in, entry->size_count);
        view->rank = tbp_read_below(in, TBP_MAX_VIEW_RANK + 1);
        view->shape = tbp_read_indices(in, 2 * view->rank + step->loop_depth, entry->size_count);
        if (view->shape) view->strides = view->shape + view->rank;
    }
}

static void read_terms(tbp_reader *in, const tbp_entry *entry, tbp_step *step) {
    step->term_count = tbp_read_count(in, 8);
    tbp_term *terms = tbp_reserve(in, step->term_count, sizeof *terms);
    step->terms = terms;
    for (uint32_t i = 0; i < step->term_count && !in->fault; i++) {
        tbp_term *term = &terms[i];
        switch (term->kind = tbp_read_code(in, TBP_TERM_KIND_COUNT, "a kind of term")) {
        case TBP_TERM_INPUT: term->index = tbp_read_below(in, TBP_MAX_VIEWS); break;
        case TBP_TERM_CONSTANT: term->integer = tbp_read_int64(in); break;
        case TBP_TERM_SIZE: term->index = tbp_read_below(in, entry->size_count); break;
        default:
            term->index = tbp_read_code(in, TBP_OPERATOR_COUNT, "an operator");
            for (int k = 0; k < 3; k++)
                term->operands[k] = k < tbp_arity(term->index) ? tbp_read_below(in, i) : term->operands[0];
        }
    }
}

static void read_step(tbp_reader *in, const tbp_entry *entry, tbp_step *step) {
    step->kind = tbp_read_code(in, TBP_STEP_KIND_COUNT, "a kind of step");
    if (!tbp_step_name(step->kind)) tbp_fail(in, "a step is of a kind that only version 1 has");
    step->label = tbp_read_text(in);
    const uint32_t *limits = OPTION_LIMITS[step->kind], known = (limits[0] > 0) + (limits[1] > 0) + (limits[2] > 0);
    if (tbp_read_code(in, known + 1, "an option of a step") != known) tbp_fail(in, "a step lacks an option");
    for (uint32_t i = 0; i < known; i++) step->options[i] = tbp_read_code(in, limits[i], "an option of a step");
    step->view_count = tbp_read_below(in, TBP_MAX_VIEWS + 1);
    read_views(in, entry, step);
    read_terms(in, entry, step);
}

/* Gives a view the shape, whose axis i is the view's own axis from[i], or is broadcast where that is TBP_NONE. */
static void rearrange(tbp_reader *in, const tbp_entry *entry, tbp_view *view, const tbp_view *like, uint32_t rank,
                      const uint32_t *from) {
    uint32_t *sizes = tbp_reserve(in, 2 * rank, sizeof *sizes);
    if (!sizes) return;
    for (uint32_t axis = 0; axis < rank; axis++) {
        sizes[axis] = from[axis] == TBP_NONE ? like->shape[axis] : view->shape[from[axis]];
        sizes[rank + axis] = from[axis] == TBP_NONE ? entry->zero : view->strides[from[axis]];
    }
    *view = (tbp_view){view->storage, view->offset, rank, sizes, sizes + rank};
}

static bool restate_dense(tbp_reader *in, const tbp_entry *entry, tbp_step *step, bool has_relu) {
    if (step->view_count != 4 || step->views[0].rank < 2 || step->views[3].rank != 1) return false;
    const uint32_t rank = step->views[0].rank;
    uint32_t from[TBP_MAX_VIEW_RANK];
    for (uint32_t axis = 0; axis < rank; axis++) from[axis] = axis == rank - 1 ? 0 : TBP_NONE;
    rearrange(in, entry, &step->views[3], step->views, rank, from);
    step->kind = TBP_PRODUCT;
    static const tbp_term epilogue[] = {{.kind = TBP_TERM_INPUT, .index = 0},
                                        {.kind = TBP_TERM_INPUT, .index = 1},
                                        {.kind = TBP_TERM_OPERATOR, .index = TBP_ADD, .operands = {0, 1, 0}},
                                        {.kind = TBP_TERM_OPERATOR, .index = TBP_RELU, .operands = {2, 2, 2}}};
    step->terms = epilogue;
    step->term_count = 3 + has_relu;
    return true;
}

static bool restate_gather(tbp_reader *in, const tbp_entry *entry, tbp_step *step) {
    tbp_view *views = step->views;
    if (step->view_count != 3 || views[0].rank != 3 || views[1].rank != 3 || views[2].rank != 1) return false;
    rearrange(in, entry, &views[1], views, 4, (uint32_t[]){0, TBP_NONE, 2, 1});
    rearrange(in, entry, &views[2], views, 3, (uint32_t[]){TBP_NONE, 0, TBP_NONE});
    step->kind = TBP_GATHER;
    return true;
}

static void read_version_1_step(tbp_reader *in, const tbp_entry *entry, tbp_step *step) {
    const uint32_t kind = tbp_read_below(in, VERSION_1_GATHER + 1);
    const uint32_t option = tbp_read_below(in, kind == TBP_MAP || kind == TBP_REDUCE ? OPTION_LIMITS[kind][0] : 2);
    step->kind = kind;
    step->label = "";
    step->options[0] = kind == VERSION_1_DENSE ? 0 : option;
    step->view_count = tbp_read_below(in, TBP_MAX_VIEWS) + 1;
    read_views(in, entry, step);
    if (kind == TBP_MAP) read_terms(in, entry, step);
    if (in->fault) return;
    if ((kind == VERSION_1_DENSE && !restate_dense(in, entry, step, option)) ||
        (kind == VERSION_1_GATHER && !restate_gather(in, entry, step)))
        tbp_fail(in, "a step's operands do not fit together");
}

void tbp_read_steps(tbp_reader *in, tbp_entry *entry) {
    entry->step_count = tbp_read_count(in, 20);
    entry->steps = tbp_reserve(in, entry->step_count, sizeof(tbp_step));
    /* The loops that are open, and the step at which each level ends. */
    uint32_t depth = 0, trip_count[TBP_MAX_LOOP_DEPTH] = {0}, ends[TBP_MAX_LOOP_DEPTH + 1] = {entry->step_count};
    for (uint32_t i = 0; i < entry->step_count && !in->fault; i++) {
        tbp_step *step = &entry->steps[i];
        while (ends[depth] == i) depth--;
        step->loop_depth = depth;
        memcpy(step->trip_count, trip_count, sizeof trip_count);
        (in->plan->version == 1 ? read_version_1_step : read_step)(in, entry, step);
        entry->is_stochastic |= step->kind == TBP_RANDOM;
        if (step->kind != TBP_LOOP) continue;
        if (depth == TBP_MAX_LOOP_DEPTH || step->loop.trip_count >= entry->size_count ||
            step->loop.step_count >= ends[depth] - i) {
            tbp_fail(in, "a loop is nested too deeply, or does not end where it can");
            return;
        }
        trip_count[depth++] = step->loop.trip_count;
        ends[depth] = i + 1 + step->loop.step_count;
    }
}
