/* One loop for each operator of a formula. */
#include "functions.h"

#define SOURCE(name)                                                                                                   \
    const real *name##_data = name##_source->data;                                                                     \
    const int64_t name##_mask = name##_source->mask
#define OPERAND(name) const vec name = load_first(name##_data + (at & name##_mask), count - at)

#define APPLY(name, sources, operands, value)                                                                          \
    static bool apply_##name(int64_t count, void *result, const tbn_source *a_source, const tbn_source *b_source,      \
                             const tbn_source *c_source) {                                                             \
        (void)b_source, (void)c_source;                                                                                \
        sources;                                                                                                       \
        for (int64_t at = 0; at < count; at += LANES) {                                                                \
            operands;                                                                                                  \
            store_first((real *)result + at, value, count - at);                                                       \
        }                                                                                                              \
        return true;                                                                                                   \
    }
#define UNARY(name, value) APPLY(name, SOURCE(a), OPERAND(a), value)
#define BINARY(name, value) APPLY(name, SOURCE(a); SOURCE(b), OPERAND(a); OPERAND(b), value)
#define ONE_WHERE(condition) (vec)((bits)(condition) & (bits)splat(1))

#define FROM_LIBM(name, function)                                                                                      \
    static bool apply_##name(int64_t count, void *result, const tbn_source *a, const tbn_source *b,                    \
                             const tbn_source *c) {                                                                    \
        (void)c;                                                                                                       \
        const real *first = a->data, *second = b->data;                                                                \
        for (int64_t at = 0; at < count; at++)                                                                         \
            ((real *)result)[at] = function(first[at & a->mask], second[at & b->mask]);                                \
        return true;                                                                                                   \
    }

UNARY(negate, -a)
UNARY(abs, magnitude(a))
UNARY(sign, WHERE(magnitude(a) > 0, with_sign_of(splat(1), a), a))
UNARY(relu, at_least(a, splat(0)))
BINARY(add, a + b)
BINARY(subtract, a - b)
BINARY(multiply, (a * b))
BINARY(divide, a / b)
BINARY(min, lesser_of(a, b))
BINARY(max, greater_of(a, b))
BINARY(equal, ONE_WHERE(a == b))
BINARY(less, ONE_WHERE(a < b))
BINARY(less_or_equal, ONE_WHERE(a <= b))
APPLY(select, SOURCE(a); SOURCE(b); SOURCE(c), OPERAND(a); OPERAND(b); OPERAND(c), WHERE(a != 0, b, c))
UNARY(floor, round_down(a))
UNARY(ceil, -round_down(-a))
UNARY(round, round_to_even(a))
UNARY(sqrt, square_root(a))
UNARY(exp, exp_of(a))
UNARY(expm1, expm1_of(a))
UNARY(log, log_of(a))
UNARY(log1p, log1p_of(a))
UNARY(tanh_of_few, tanh_of(a))
UNARY(sigmoid, sigmoid_of(a))
UNARY(softplus, softplus_of(a))
UNARY(erf, erf_of(a))
UNARY(erfc, erfc_of(a))
UNARY(sin, sin_or_cos_of(a, false))
UNARY(cos, sin_or_cos_of(a, true))
FROM_LIBM(power, BY_TYPE(powf, pow))
FROM_LIBM(atan2, BY_TYPE(atan2f, atan2))

/* Small networks spend a third of their time here, so whole vectors go two at a time, with no checks. */
static bool apply_tanh(int64_t count, void *result, const tbn_source *a, const tbn_source *b, const tbn_source *c) {
    const real *from = a->data;
    real *to = result;
    for (; a->mask && count >= 2 * LANES; count -= 2 * LANES, from += 2 * LANES, to += 2 * LANES) {
        const vec first = tanh_of(load(from)), second = tanh_of(load(from + LANES));
        store(to, first);
        store(to + LANES, second);
    }
    return count == 0 || apply_tanh_of_few(count, to, &(tbn_source){from, a->mask}, b, c);
}

/* In the order of tbn_operator. */
#define APPLY_TABLE                                                                                                    \
    {apply_negate, apply_abs,   apply_sign,    apply_relu,     apply_add,  apply_subtract,      apply_multiply,        \
     apply_divide, apply_min,   apply_max,     apply_equal,    apply_less, apply_less_or_equal, apply_select,          \
     apply_floor,  apply_ceil,  apply_round,   apply_sqrt,     apply_exp,  apply_expm1,         apply_log,             \
     apply_log1p,  apply_tanh,  apply_sigmoid, apply_softplus, apply_erf,  apply_erfc,          apply_sin,             \
     apply_cos,    apply_power, apply_atan2}
