/* Integer arithmetic, which wraps. Models use little of it, so it is scalar. */
#include "../kernels.h"

#define OPERAND(name) ((const int64_t *)name##_source->data)[at & name##_source->mask]
#define WRAPPED(a, operator, b) (int64_t)((uint64_t)(a) operator(uint64_t)(b))

/* Operands that an operator lacks are passed as its first. */
#define APPLY(name, is_defined, value)                                                                                 \
    static bool apply_##name(int64_t count, void *result, const tbn_source *a_source, const tbn_source *b_source,      \
                             const tbn_source *c_source) {                                                             \
        for (int64_t at = 0; at < count; at++) {                                                                       \
            const int64_t a = OPERAND(a), b = OPERAND(b), c = OPERAND(c);                                              \
            (void)b, (void)c;                                                                                          \
            if (!(is_defined)) return false;                                                                           \
            ((int64_t *)result)[at] = value;                                                                           \
        }                                                                                                              \
        return true;                                                                                                   \
    }

APPLY(negate, true, WRAPPED(0, -, a))
APPLY(abs, true, a < 0 ? WRAPPED(0, -, a) : a)
APPLY(sign, true, (a > 0) - (a < 0))
APPLY(relu, true, a < 0 ? 0 : a)
APPLY(add, true, WRAPPED(a, +, b))
APPLY(subtract, true, WRAPPED(a, -, b))
APPLY(multiply, true, WRAPPED(a, *, b))
APPLY(divide, b != 0, b == -1 ? WRAPPED(0, -, a) : a / b)
APPLY(min, true, a < b ? a : b)
APPLY(max, true, a < b ? b : a)
APPLY(equal, true, a == b)
APPLY(less, true, a < b)
APPLY(less_or_equal, true, a <= b)
APPLY(select, true, a ? b : c)

static int64_t combine(tbn_reduction reduction, int64_t a, int64_t b) {
    if (reduction == TBN_SUM) return WRAPPED(a, +, b);
    if (reduction == TBN_PRODUCT) return WRAPPED(a, *, b);
    return (reduction == TBN_LEAST) == (a < b) ? a : b;
}

static int64_t term_of(const tbn_reduce_job *job, int factor, int64_t line, int64_t index, int64_t run, int64_t term) {
    const int64_t *data = (const int64_t *)job->factors[factor] + line * job->line_strides[factor];
    return data[index * job->output_strides[factor] + job->run_offsets[run][factor] + term * job->term_strides[factor]];
}

static void reduce_one(const tbn_reduce_job *job, int64_t line, int64_t index) {
    static const int64_t identities[] = {0, 1, INT64_MAX, INT64_MIN};
    int64_t *to = (int64_t *)job->output + line * job->line_stride + index * job->output_stride;
    int64_t result = job->continues ? *to : identities[job->reduction];
    for (int64_t run = 0; run < job->run_count; run++) {
        for (int64_t term = 0; term < job->run_length; term++) {
            const int64_t second = job->has_two_factors ? term_of(job, 1, line, index, run, term) : 1;
            result = combine(job->reduction, result, WRAPPED(term_of(job, 0, line, index, run, term), *, second));
        }
    }
    *to = result;
}

static void reduce(const tbn_reduce_job *job) {
    for (int64_t line = 0; line < job->line_count; line++) {
        for (int64_t index = 0; index < job->output_count; index++) reduce_one(job, line, index);
    }
}

const tbn_kernels tbn_int64_kernels = {
    .lanes = 1,
    .apply = {apply_negate, apply_abs, apply_sign, apply_relu, apply_add, apply_subtract, apply_multiply, apply_divide,
              apply_min, apply_max, apply_equal, apply_less, apply_less_or_equal, apply_select},
    .reduce = reduce,
};
