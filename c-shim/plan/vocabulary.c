/* The names and properties of operators and steps, and the words for their failures. */
#include "reader.h"

#define AS_ROW(NAME, name, code, arity, types) [code] = {#name, arity, types},
static const struct {
    const char *name;
    int arity;
    tbp_operator_types types;
} OPERATORS[] = {TBP_OPERATORS(AS_ROW)};

int tbp_arity(tbp_operator code) {
    return OPERATORS[code].arity;
}

const char *tbp_operator_name(tbp_operator code) {
    return OPERATORS[code].name;
}

bool tbp_operator_takes(tbp_operator code, int32_t dtype) {
    return OPERATORS[code].types != (tbp_is_real(dtype) ? TBP_INTEGERS : TBP_REALS);
}

const char *tbp_step_name(tbp_step_kind kind) {
    static const char *const names[TBP_STEP_KIND_COUNT] = {[TBP_MAP] = "map",
                                                           [TBP_REDUCE] = "reduce",
                                                           [TBP_PRODUCT] = "product",
                                                           [TBP_GATHER] = "gather",
                                                           [TBP_SCATTER] = "scatter",
                                                           [TBP_IOTA] = "iota",
                                                           [TBP_SORT] = "sort",
                                                           [TBP_RANDOM] = "random",
                                                           [TBP_TREES] = "trees",
                                                           [TBP_LOOP] = "loop",
                                                           [TBP_SET_EXTENT] = "extent",
                                                           [TBP_FOURIER] = "fourier",
                                                           [TBP_ATTENTION] = "attention"};
    return names[kind];
}

tb_status tbp_bad_index(const tbp_step *step, int64_t index, int64_t extent, tb_error *error) {
    if (tbp_asserts(step)) return tb_fail(error, TB_ERROR_VALUE, "the model refuses these inputs: %s", step->label);
    const bool has_label = *step->label;
    return tb_fail(error, TB_ERROR_RUN,
                   "the model looked up index %lld among %lld entries, which count from 0%s%.1000s%s. Check its "
                   "integer inputs.",
                   (long long)index, (long long)extent, has_label ? ": '" : "", step->label,
                   has_label ? "' is out of range" : "");
}

tb_status tbp_divided_by_zero(tb_error *error) {
    return tb_fail(error, TB_ERROR_RUN, "the model divided an integer by 0. Check its integer inputs.");
}
