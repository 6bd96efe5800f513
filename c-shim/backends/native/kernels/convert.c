/* Strided copies, with or without a change of type. */
#include "kernels.h"

#include <string.h>

#define CONVERTER(FROM, from_type, TO, to_type, value)                                                                 \
    static void FROM##_to_##TO(const tbn_tile *to, const tbn_tile *from, int64_t rows, int64_t columns) {              \
        const int64_t to_stride = to->column_stride, from_stride = from->column_stride;                                \
        for (int64_t row = 0; row < rows; row++) {                                                                     \
            to_type *target = (to_type *)(void *)to->data + row * to->row_stride;                                      \
            const from_type *source = (const from_type *)(void *)from->data + row * from->row_stride;                  \
            for (int64_t column = 0; column < columns; column++) {                                                     \
                const from_type x = source[column * from_stride];                                                      \
                target[column * to_stride] = (to_type)(value);                                                         \
            }                                                                                                          \
        }                                                                                                              \
    }

/* C leaves NaN and values out of range undefined. These give the lowest integer, as x86 does, on every processor. */
static int32_t truncated32(double x) {
    return x > -0x1p31 && x < 0x1p31 ? (int32_t)x : INT32_MIN;
}

static int64_t truncated64(double x) {
    return x > -0x1p63 && x < 0x1p63 ? (int64_t)x : INT64_MIN;
}

/* From a type that the engine computes in, and from the others. Narrow integers wrap, as unsigned ones do in C. */
#define CONVERSIONS_OF(X, NAME, type, to_int32, to_int64)                                                              \
    X(NAME, type, FLOAT32, float, x)                                                                                   \
    X(NAME, type, FLOAT64, double, x)                                                                                  \
    X(NAME, type, INT8, uint8_t, to_int32)                                                                             \
    X(NAME, type, UINT8, uint8_t, to_int32)                                                                            \
    X(NAME, type, INT16, uint16_t, to_int32)                                                                           \
    X(NAME, type, INT32, uint32_t, to_int32)                                                                           \
    X(NAME, type, INT64, int64_t, to_int64)                                                                            \
    X(NAME, type, BOOL, uint8_t, x != 0)
#define CONVERSIONS_FROM(X, NAME, type, value)                                                                         \
    X(NAME, type, FLOAT32, float, value)                                                                               \
    X(NAME, type, FLOAT64, double, value)                                                                              \
    X(NAME, type, INT64, int64_t, value)                                                                               \
    X(NAME, type, NAME, type, x)
#define CONVERSIONS(X)                                                                                                 \
    CONVERSIONS_OF(X, FLOAT32, float, truncated32(x), truncated64(x))                                                  \
    CONVERSIONS_OF(X, FLOAT64, double, truncated32(x), truncated64(x))                                                 \
    CONVERSIONS_OF(X, INT64, int64_t, x, x)                                                                            \
    CONVERSIONS_FROM(X, INT8, int8_t, x)                                                                               \
    CONVERSIONS_FROM(X, UINT8, uint8_t, x)                                                                             \
    CONVERSIONS_FROM(X, INT16, int16_t, x)                                                                             \
    CONVERSIONS_FROM(X, INT32, int32_t, x)                                                                             \
    CONVERSIONS_FROM(X, BOOL, uint8_t, x != 0)

CONVERSIONS(CONVERTER)
#define IN_TABLE(FROM, from_type, TO, to_type, value) [TB_##FROM][TB_##TO] = FROM##_to_##TO,
static tbn_copy *const CONVERTERS[TB_BOOL + 1][TB_BOOL + 1] = {CONVERSIONS(IN_TABLE)};

/* Below this, a loop is faster than a call. */
#define FEWEST_FOR_MEMMOVE 8

void tbn_convert(const tbn_tile *to, const tbn_tile *from, int64_t rows, int64_t columns) {
    const int64_t size = tb_dtype_size(to->dtype);
    if (to->dtype == from->dtype && to->column_stride == 1 && from->column_stride == 1 &&
        columns >= FEWEST_FOR_MEMMOVE) {
        for (int64_t row = 0; row < rows; row++) {
            memmove(to->data + row * to->row_stride * size, from->data + row * from->row_stride * size,
                    (size_t)(columns * size));
        }
    } else {
        CONVERTERS[from->dtype][to->dtype](to, from, rows, columns);
    }
}
