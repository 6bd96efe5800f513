/* Strided copies, with or without a change of type. */
#include "kernels.h"

#include <string.h>

#define CONVERTER(name, to_type, from_type, value)                                                                     \
    static void name(const tbn_tile *to, const tbn_tile *from, int64_t rows, int64_t columns) {                        \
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

#define CONVERTERS(name, type, to_int32, to_int64)                                                                     \
    CONVERTER(name##_to_float32, float, type, x)                                                                       \
    CONVERTER(name##_to_float64, double, type, x)                                                                      \
    CONVERTER(name##_to_int8, uint8_t, type, to_int32)                                                                 \
    CONVERTER(name##_to_int16, uint16_t, type, to_int32)                                                               \
    CONVERTER(name##_to_int32, uint32_t, type, to_int32)                                                               \
    CONVERTER(name##_to_int64, int64_t, type, to_int64)                                                                \
    CONVERTER(name##_to_bool, uint8_t, type, x != 0)                                                                   \
    CONVERTER(name##_from_int8, type, int8_t, x)                                                                       \
    CONVERTER(name##_from_int16, type, int16_t, x)                                                                     \
    CONVERTER(name##_from_int32, type, int32_t, x)                                                                     \
    CONVERTER(name##_from_uint8, type, uint8_t, x)                                                                     \
    CONVERTER(name##_from_bool, type, uint8_t, x != 0)                                                                 \
    static tbn_copy *const name##_to[] = {NULL,                                                                        \
                                          name##_to_float32,                                                           \
                                          name##_to_float64,                                                           \
                                          name##_to_int8,                                                              \
                                          name##_to_int16,                                                             \
                                          name##_to_int32,                                                             \
                                          name##_to_int64,                                                             \
                                          name##_to_int8,                                                              \
                                          name##_to_bool};                                                             \
    static tbn_copy *const name##_from[] = {NULL,                                                                      \
                                            NULL,                                                                      \
                                            NULL,                                                                      \
                                            name##_from_int8,                                                          \
                                            name##_from_int16,                                                         \
                                            name##_from_int32,                                                         \
                                            NULL,                                                                      \
                                            name##_from_uint8,                                                         \
                                            name##_from_bool};

CONVERTERS(float32, float, truncated32(x), truncated64(x))
CONVERTERS(float64, double, truncated32(x), truncated64(x))
CONVERTERS(int64, int64_t, x, x)
CONVERTER(copy8, uint8_t, uint8_t, x)
CONVERTER(copy16, int16_t, int16_t, x)
CONVERTER(copy32, int32_t, int32_t, x)

/* Below this, a loop is faster than a call. */
#define FEWEST_FOR_MEMMOVE 8

void tbn_convert(const tbn_tile *to, const tbn_tile *from, int64_t rows, int64_t columns) {
    static tbn_copy *const *const by_source[TB_BOOL + 1] = {
        [TB_FLOAT32] = float32_to, [TB_FLOAT64] = float64_to, [TB_INT64] = int64_to};
    static tbn_copy *const *const by_target[TB_BOOL + 1] = {
        [TB_FLOAT32] = float32_from, [TB_FLOAT64] = float64_from, [TB_INT64] = int64_from};
    const int64_t size = tb_dtype_size(to->dtype);
    if (to->dtype == from->dtype && to->column_stride == 1 && from->column_stride == 1 &&
        columns >= FEWEST_FOR_MEMMOVE) {
        for (int64_t row = 0; row < rows; row++) {
            memmove(to->data + row * to->row_stride * size, from->data + row * from->row_stride * size,
                    (size_t)(columns * size));
        }
    } else if (by_source[from->dtype]) {
        by_source[from->dtype][to->dtype](to, from, rows, columns);
    } else if (by_target[to->dtype]) {
        by_target[to->dtype][from->dtype](to, from, rows, columns);
    } else {
        (size == 1 ? copy8 : size == 2 ? copy16 : copy32)(to, from, rows, columns);
    }
}
