/* Integer arithmetic, which wraps. Models use little of it, so it is scalar. */
#include "../kernels.h"

typedef int64_t real;
#include "../scalar.h"

#define WRAPPED(a, operator, b) (int64_t)((uint64_t)(a) operator(uint64_t)(b))

SCALAR(negate, true, WRAPPED(0, -, a))
SCALAR(abs, true, a < 0 ? WRAPPED(0, -, a) : a)
SCALAR(sign, true, (a > 0) - (a < 0))
SCALAR(relu, true, a < 0 ? 0 : a)
SCALAR(add, true, WRAPPED(a, +, b))
SCALAR(subtract, true, WRAPPED(a, -, b))
SCALAR(multiply, true, WRAPPED(a, *, b))
SCALAR(divide, b != 0, b == -1 ? WRAPPED(0, -, a) : a / b)
SCALAR(min, true, a < b ? a : b)
SCALAR(max, true, a < b ? b : a)
SCALAR(equal, true, a == b)
SCALAR(less, true, a < b)
SCALAR(less_or_equal, true, a <= b)
SCALAR(select, true, a ? b : c)
SCALAR(bit_and, true, (a & b))
SCALAR(bit_or, true, a | b)
SCALAR(bit_xor, true, a ^ b)
SCALAR(shift_left, true, (uint64_t)b > 63 ? 0 : WRAPPED(a, <<, b))
SCALAR(shift_right, true, a >> ((uint64_t)b > 63 ? 63 : b))

static int64_t combine(tbp_combiner combiner, int64_t a, int64_t b) {
    if (combiner == TBP_BY_SUM) return WRAPPED(a, +, b);
    if (combiner == TBP_BY_PRODUCT) return WRAPPED(a, *, b);
    return (combiner == TBP_BY_MIN) == (a < b) ? a : b;
}

static int64_t term_of(const tbn_reduce_job *job, int factor, int64_t line, int64_t index, int64_t run, int64_t term) {
    const int64_t *data = (const int64_t *)job->factors[factor] + line * job->line_strides[factor];
    return data[index * job->output_strides[factor] + job->run_offsets[run][factor] + term * job->term_strides[factor]];
}

static void reduce_one(const tbn_reduce_job *job, int64_t line, int64_t index) {
    static const int64_t identities[] = {0, 1, INT64_MAX, INT64_MIN};
    int64_t *to = (int64_t *)job->output + line * job->line_stride + index * job->output_stride;
    int64_t result = job->continues ? *to : identities[job->combiner];
    for (int64_t run = 0; run < job->run_count; run++) {
        for (int64_t term = 0; term < job->run_length; term++) {
            const int64_t second = job->has_two_factors ? term_of(job, 1, line, index, run, term) : 1;
            result = combine(job->combiner, result, WRAPPED(term_of(job, 0, line, index, run, term), *, second));
        }
    }
    *to = result;
}

static void reduce(const tbn_reduce_job *job) {
    for (int64_t line = 0; line < job->line_count; line++) {
        for (int64_t index = 0; index < job->output_count; index++) reduce_one(job, line, index);
    }
}

#define IF_TBP_INTEGERS(kernel) kernel
#define IF_TBP_REALS(kernel) NULL

const tbn_kernels tbn_int64_kernels = {
    .lanes = 1, .apply = {TBP_OPERATORS(AS_KERNEL)}, .copy = tbn_convert, .reduce = reduce};
