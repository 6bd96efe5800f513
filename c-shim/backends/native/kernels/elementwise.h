/* One loop for each operator of a formula. */
#include "functions.h"

typedef vec vector_operator(vec a, vec b, vec c);

/* A row of an operand: element i is data[i & mask]. */
typedef struct source {
    const real *data;
    int64_t mask;
} source;

INLINE source source_of(const tbn_tile *tile, int64_t row, real *repeated, const bool may_repeat) {
    const real *data = (const real *)(const void *)tile->data + row * tile->row_stride;
    if (!may_repeat || tile->column_stride) return (source){data, -1};
    store(repeated, splat(*data));
    return (source){repeated, 0};
}

INLINE vec operate(vector_operator *operator, const source * from, int64_t at, int64_t count, const int arity) {
    vec operands[3] = {{0}};
    UNROLLED for (int k = 0; k < arity; k++) operands[k] = load_first(from[k].data + (at & from[k].mask), count);
    return operator(operands[0], operands[1], operands[2]);
}

INLINE bool is_flat(const tbn_tile *tile, int64_t columns) {
    return tile->row_stride == columns * tile->column_stride;
}

/* `in_pairs` lets two vectors hide each other's latency, at the price of more code. */
INLINE void apply_to_rows(vector_operator *operator, const tbn_tile * result, const tbn_tile *const *operands,
                          int64_t rows, int64_t columns, const int arity, const bool in_pairs) {
    tbn_tile tiles[3];
    bool are_flat = is_flat(result, columns);
    UNROLLED for (int k = 0; k < arity; k++) are_flat &= is_flat(operands[k], columns), tiles[k] = *operands[k];
    if (are_flat) columns *= rows, rows = 1;
    /* A row's last vector overlaps the one before, so it is computed before anything is overwritten. */
    const int64_t last_at = tbn_max(columns - LANES, 0), row_stride = result->row_stride;
    real *to = (real *)(void *)result->data;
    for (int64_t row = 0; row < rows; row++, to += row_stride) {
        real repeated[3][LANES];
        source from[3];
        UNROLLED for (int k = 0; k < arity; k++) from[k] = source_of(&tiles[k], row, repeated[k], arity > 1);
        const vec last = operate(operator, from, last_at, columns, arity);
        int64_t at = 0;
        for (; in_pairs && at + LANES < last_at; at += 2 * LANES) {
            const vec first = operate(operator, from, at, LANES, arity);
            const vec second = operate(operator, from, at + LANES, LANES, arity);
            store(to + at, first);
            store(to + at + LANES, second);
        }
        for (; at < last_at; at += LANES) {
            store(to + at, operate(operator, from, at, LANES, arity));
            if (in_pairs) break;
        }
        store_first(to + last_at, last, columns);
    }
}

#define APPLY(name, arity, in_pairs, value)                                                                            \
    INLINE vec name##_of_vectors(vec a, vec b, vec c) {                                                                \
        (void)b, (void)c;                                                                                              \
        return value;                                                                                                  \
    }                                                                                                                  \
    static bool apply_##name(const tbn_tile *result, const tbn_tile *a, const tbn_tile *b, const tbn_tile *c,          \
                             int64_t rows, int64_t columns) {                                                          \
        apply_to_rows(name##_of_vectors, result, (const tbn_tile *[]){a, b, c}, rows, columns, arity, in_pairs);       \
        return true;                                                                                                   \
    }
#define COMMON(name, arity, value) APPLY(name, arity, true, value)
#define RARE(name, arity, value) APPLY(name, arity, false, value)
#define ONE_WHERE(condition) (vec)((bits)(condition) & (bits)splat(1))

#define ELEMENT(tile) ((real *)(void *)tile->data)[row * tile->row_stride + column * tile->column_stride]
#define FROM_LIBM(name, function)                                                                                      \
    static bool apply_##name(const tbn_tile *result, const tbn_tile *a, const tbn_tile *b, const tbn_tile *c,          \
                             int64_t rows, int64_t columns) {                                                          \
        (void)c;                                                                                                       \
        for (int64_t row = 0; row < rows; row++) {                                                                     \
            for (int64_t column = 0; column < columns; column++) ELEMENT(result) = function(ELEMENT(a), ELEMENT(b));   \
        }                                                                                                              \
        return true;                                                                                                   \
    }

COMMON(negate, 1, -a)
RARE(abs, 1, magnitude(a))
RARE(sign, 1, WHERE(magnitude(a) > 0, with_sign_of(splat(1), a), a))
COMMON(relu, 1, at_least(a, splat(0)))
COMMON(add, 2, a + b)
COMMON(subtract, 2, a - b)
COMMON(multiply, 2, (a * b))
RARE(divide, 2, a / b)
RARE(min, 2, lesser_of(a, b))
RARE(max, 2, greater_of(a, b))
RARE(equal, 2, ONE_WHERE(a == b))
COMMON(less, 2, ONE_WHERE(a < b))
RARE(less_or_equal, 2, ONE_WHERE(a <= b))
RARE(select, 3, WHERE(a != 0, b, c))
RARE(floor, 1, round_down(a))
RARE(ceil, 1, -round_down(-a))
RARE(round, 1, round_to_even(a))
RARE(sqrt, 1, square_root(a))
COMMON(exp, 1, exp_of(a))
RARE(expm1, 1, expm1_of(a))
RARE(log, 1, log_of(a))
RARE(log1p, 1, log1p_of(a))
COMMON(tanh, 1, tanh_of(a))
COMMON(sigmoid, 1, sigmoid_of(a))
RARE(softplus, 1, softplus_of(a))
RARE(erf, 1, erf_of(a))
RARE(erfc, 1, erfc_of(a))
RARE(sin, 1, sin_or_cos_of(a, false))
RARE(cos, 1, sin_or_cos_of(a, true))
FROM_LIBM(power, BY_TYPE(powf, pow))
FROM_LIBM(atan2, BY_TYPE(atan2f, atan2))
COMMON(scale, 2, (vec)((bits)(a *b) & (bits)(a != 0)))
FROM_LIBM(fmod, BY_TYPE(fmodf, fmod))

#define IF_TBP_ANY_TYPE(kernel) kernel
#define IF_TBP_REALS(kernel) kernel
#define IF_TBP_INTEGERS(kernel) NULL
#define AS_KERNEL(NAME, name, code, arity, types) [code] = IF_##types(apply_##name),
