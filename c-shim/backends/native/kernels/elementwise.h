/* One loop for each operator of a formula. */
#include "functions.h"
#include "scalar.h"

typedef vec vector_operator(vec a, vec b, vec c);

/* How many vectors a loop takes at once, so that they hide each other's latency. */
#define WIDEST_GROUP 4
#define FEWEST_ROWS_BY_COLUMN 12
#define WIDEST_BY_COLUMN 64

INLINE bool is_flat(const tbn_tile *tile, int64_t columns) {
    return tile->row_stride == columns * tile->column_stride;
}

/* Bit k of `repeats` says that operand k has one value in a row. Where that is `ANY`, masks tell as the loop runs. */
#define ANY (-1)
typedef struct sources {
    const real *data[3];
    int64_t masks[3];
    vec repeated[3];
} sources;

INLINE vec operate(vector_operator *operator, const sources * from, int64_t at, int64_t count, const int arity,
                   const int repeats) {
    vec operands[3] = {{0}};
    UNROLLED for (int k = 0; k < arity; k++) {
        operands[k] = repeats == ANY     ? load_first(from->data[k] + (at & from->masks[k]), count)
                      : repeats >> k & 1 ? from->repeated[k]
                                         : load_first(from->data[k] + at, count);
    }
    return operator(operands[0], operands[1], operands[2]);
}

INLINE void apply_to_rows(vector_operator *operator, const tbn_tile * result, const tbn_tile *const *operands,
                          int64_t rows, int64_t columns, const int arity, const int group, const int repeats) {
    const real *next[3];
    int64_t row_strides[3];
    sources from;
    UNROLLED for (int k = 0; k < arity; k++) {
        next[k] = (const real *)(const void *)operands[k]->data;
        row_strides[k] = operands[k]->row_stride;
        from.masks[k] = -operands[k]->column_stride;
    }
    /* A row's last vector overlaps the one before, so it is computed before anything is overwritten. */
    const int64_t last_at = tbn_max(columns - LANES, 0), row_stride = result->row_stride;
    for (real *to = (real *)(void *)result->data; rows > 0; rows--, to += row_stride) {
        real held[3][LANES];
        UNROLLED for (int k = 0; k < arity; k++) {
            from.data[k] = next[k];
            from.repeated[k] = splat(*next[k]);
            if (repeats == ANY && !from.masks[k]) store(held[k], from.repeated[k]), from.data[k] = held[k];
            next[k] += row_strides[k];
        }
        const vec last = operate(operator, & from, last_at, columns, arity, repeats);
        int64_t at = 0;
        for (; group > 1 && at + (group - 1) * LANES < last_at; at += group * LANES) {
            vec values[WIDEST_GROUP];
            UNROLLED for (int i = 0; i < group; i++) values[i] =
                operate(operator, & from, at + i * LANES, LANES, arity, repeats);
            UNROLLED for (int i = 0; i < group; i++) store(to + at + i * LANES, values[i]);
        }
        for (; at < last_at; at += LANES) store(to + at, operate(operator, & from, at, LANES, arity, repeats));
        store_first(to + last_at, last, columns);
    }
}

/* Where only the first operand differs from row to row, the others stay in registers. Rows are whole vectors. */
INLINE void apply_to_columns(vector_operator *operator, const tbn_tile * result, const tbn_tile *const *operands,
                             int64_t rows, int64_t columns) {
    const int64_t from_apart = operands[0]->row_stride, to_apart = result->row_stride;
    for (int64_t at = 0; at < columns; at += LANES) {
        vec held[3];
        UNROLLED for (int k = 1; k < 3; k++) {
            const real *own = (const real *)(const void *)operands[k]->data;
            held[k] = operands[k]->column_stride ? load(own + at) : splat(*own);
        }
        const real *from = (const real *)(const void *)operands[0]->data + at;
        real *to = (real *)(void *)result->data + at;
        _Pragma("GCC unroll 4") for (int64_t row = 0; row < rows; row++)
            store(to + row * to_apart, operator(load(from + row * from_apart), held[1], held[2]));
    }
}

/* A common operator has loops of its own for narrow tiles, for whole operands, and for later operands that repeat. */
INLINE void apply_to_tiles(vector_operator *operator, const tbn_tile * result, const tbn_tile *const *operands,
                           int64_t rows, int64_t columns, const int arity, const int group) {
    const bool is_common = group > 1;
    const int later = (1 << arity) - 2;
    int repeats = 0;
    if (is_common && arity > 1 && rows >= FEWEST_ROWS_BY_COLUMN && columns <= WIDEST_BY_COLUMN &&
        columns % LANES == 0 && operands[0]->column_stride &&
        !(operands[1]->row_stride | operands[arity - 1]->row_stride)) {
        apply_to_columns(operator, result, (const tbn_tile *[]){operands[0], operands[1], operands[arity - 1]}, rows,
                         columns);
        return;
    }
    bool are_flat = rows > 1 && is_flat(result, columns);
    UNROLLED for (int k = 0; k < arity; k++) {
        are_flat = are_flat && is_flat(operands[k], columns);
        repeats |= (arity > 1 && !operands[k]->column_stride) << k;
    }
    if (are_flat) columns *= rows, rows = 1;
    if (arity == 1 || (is_common && repeats == 0))
        apply_to_rows(operator, result, operands, rows, columns, arity, group, 0);
    else if (is_common && repeats == later)
        apply_to_rows(operator, result, operands, rows, columns, arity, group, later);
    else
        apply_to_rows(operator, result, operands, rows, columns, arity, 1, ANY);
}

#define FIRST(tile) *(real *)(void *)tile->data
#define APPLY(name, arity, group, value)                                                                               \
    INLINE vec name##_of_vectors(vec a, vec b, vec c) {                                                                \
        (void)b, (void)c;                                                                                              \
        return value;                                                                                                  \
    }                                                                                                                  \
    static                                                                                                             \
        __attribute__((noinline)) bool name##_of_tiles(const tbn_tile *result, const tbn_tile *a, const tbn_tile *b,   \
                                                       const tbn_tile *c, int64_t rows, int64_t columns) {             \
        apply_to_tiles(name##_of_vectors, result, (const tbn_tile *[]){a, b, c}, rows, columns, arity, group);         \
        return true;                                                                                                   \
    }                                                                                                                  \
    static bool apply_##name(const tbn_tile *result, const tbn_tile *a, const tbn_tile *b, const tbn_tile *c,          \
                             int64_t rows, int64_t columns) {                                                          \
        if (rows * columns != 1) return name##_of_tiles(result, a, b, c, rows, columns);                               \
        FIRST(result) = name##_of_vectors(splat(FIRST(a)), splat(FIRST(b)), splat(FIRST(c)))[0];                       \
        return true;                                                                                                   \
    }
#ifdef SET_PORTABLE /* Few processors use it, and every user compiles it. */
#define COMMON RARE
#define LONG RARE
#else
#define COMMON(name, arity, value) APPLY(name, arity, WIDEST_GROUP, value)
#define LONG(name, arity, value) APPLY(name, arity, VECTOR_REGISTERS / 8, value)
#endif
#define RARE(name, arity, value) APPLY(name, arity, 1, value)
#define ONE_WHERE(condition) (vec)((bits)(condition) & (bits)splat(1))

COMMON(negate, 1, -a)
RARE(abs, 1, magnitude(a))
RARE(sign, 1, WHERE(magnitude(a) > 0, with_sign_of(splat(1), a), a))
COMMON(relu, 1, at_least(a, splat(0)))
COMMON(add, 2, a + b)
COMMON(subtract, 2, a - b)
COMMON(multiply, 2, (a * b))
COMMON(divide, 2, a / b)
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
LONG(exp, 1, exp_of(a))
RARE(expm1, 1, expm1_of(a))
RARE(log, 1, log_of(a))
RARE(log1p, 1, log1p_of(a))
LONG(tanh, 1, tanh_of(a))
LONG(sigmoid, 1, sigmoid_of(a))
RARE(softplus, 1, softplus_of(a))
RARE(erf, 1, erf_of(a))
RARE(erfc, 1, erfc_of(a))
RARE(sin, 1, sin_or_cos_of(a, false))
RARE(cos, 1, sin_or_cos_of(a, true))
SCALAR(power, true, BY_TYPE(powf, pow)(a, b))
SCALAR(atan2, true, BY_TYPE(atan2f, atan2)(a, b))
COMMON(scale, 2, (vec)((bits)(a *b) & (bits)(a != 0)))
SCALAR(fmod, true, BY_TYPE(fmodf, fmod)(a, b))
RARE(log2, 1, log_to_base(a, BASE_2))
RARE(log10, 1, log_to_base(a, BASE_10))
RARE(hypot, 2, hypot_of(a, b))
LONG(gelu, 1, gelu_of(a))
LONG(silu, 1, (a * sigmoid_of(a)))
LONG(sigmoid_slope, 1, sigmoid_slope_of(a))
LONG(tanh_slope, 1, 4 * sigmoid_slope_of(a + a))

COMMON(multiply_then_add, 3, (a * b + c))
COMMON(add_then_relu, 2, at_least(a + b, splat(0)))
COMMON(subtract_then_multiply, 3, (a - b) * c)
LONG(add_then_sigmoid, 2, sigmoid_of(a + b))
LONG(gate, 2, (sigmoid_of(a) * b))
LONG(gate_of_tanh, 2, (tanh_of(a) * sigmoid_of(b)))
LONG(gate_then_add, 3, (sigmoid_of(a) * b + c))
#define FUSED_KERNELS                                                                                                  \
    [TBN_MULTIPLY_THEN_ADD] = apply_multiply_then_add, [TBN_ADD_THEN_RELU] = apply_add_then_relu,                      \
    [TBN_SUBTRACT_THEN_MULTIPLY] = apply_subtract_then_multiply, [TBN_ADD_THEN_SIGMOID] = apply_add_then_sigmoid,      \
    [TBN_GATE] = apply_gate, [TBN_GATE_OF_TANH] = apply_gate_of_tanh, [TBN_GATE_THEN_ADD] = apply_gate_then_add

#define IF_TBP_REALS(kernel) kernel
#define IF_TBP_INTEGERS(kernel) NULL
