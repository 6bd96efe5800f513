/* Checks and measures array views. */
#ifndef TB_ARRAY_H
#define TB_ARRAY_H

#include "error.h"

#define INLINE static inline __attribute__((always_inline))

/* The addresses [low, high) between which an array's elements lie. Empty for an array with no elements. */
typedef struct tb_span {
    uintptr_t low, high;
} tb_span;

static inline bool tb_spans_meet(tb_span a, tb_span b) {
    return a.low < b.high && b.low < a.high;
}

static inline int64_t tb_least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static inline bool tb_is_real(int32_t dtype) {
    return dtype == TB_FLOAT32 || dtype == TB_FLOAT64;
}

static inline bool tb_is_integer(int32_t dtype) {
    return dtype >= TB_INT8 && dtype <= TB_UINT8;
}

static inline bool tb_is_dense(const tb_array *array) {
    uint64_t stride = (uint64_t)tb_dtype_size(array->dtype);
    for (int32_t axis = array->rank - 1; axis >= 0; axis--) {
        if (array->shape[axis] != 1 && (uint64_t)array->strides[axis] != stride) return tb_element_count(array) == 0;
        stride *= (uint64_t)array->shape[axis];
    }
    return true;
}

static inline void tb_reverse(int64_t *values, int32_t count) {
    for (int32_t low = 0, high = count - 1; low < high; low++, high--) {
        const int64_t value = values[low];
        values[low] = values[high];
        values[high] = value;
    }
}

static inline void tb_reverse_axes(tb_array *array) {
    tb_reverse(array->shape, array->rank);
    tb_reverse(array->strides, array->rank);
}

/* The subscripts of an element, from its place in row-major order. */
static inline void tb_unravel(int64_t index, int32_t rank, const int64_t *extents, int64_t *subscripts) {
    for (int32_t axis = rank - 1; axis >= 0; index /= extents[axis--]) subscripts[axis] = index % extents[axis];
}

/* Refuses a view that makes no sense, with a message that goes on from the array's name. Once it has passed, byte
 * counts of its shape do not overflow in any type. */
tb_status tb_measure_array(const tb_array *array, tb_span *span);

/* Whether a dense logical array holds a byte other than 0 and 1. Some Fortran compilers store true as 255. */
bool tb_has_odd_truths(const tb_array *array);
/* Makes each true of a dense logical array 1. */
void tb_mend_truths(const tb_array *array);

typedef struct tb_shape_text {
    char text[TB_MAX_RANK * 22 + 3];
} tb_shape_text;

/* "(40, :)", where a colon is a free extent. */
tb_shape_text tb_format_shape(int32_t rank, const int64_t *shape, bool reversed);

#endif
