/* Patches of integers, logicals and complex numbers. */
#include "copy/patches.h"

#include <string.h>

#define READ(type, address) (*(const type *)memcpy(&(type){0}, address, sizeof(type)))
#define WRITE(type, address, value) (memcpy(address, &(type){(type)(value)}, sizeof(type)), true)

static inline int64_t read_integer(int32_t dtype, const void *address) {
    switch (dtype) {
    case TB_INT8: return READ(int8_t, address);
    case TB_INT16: return READ(int16_t, address);
    case TB_INT32: return READ(int32_t, address);
    case TB_INT64: return READ(int64_t, address);
    case TB_UINT8: return READ(uint8_t, address);
    default: return READ(uint8_t, address) != 0;
    }
}

/* False if the type does not hold the value exactly. */
static inline bool write_integer(int32_t dtype, void *address, int64_t value) {
    switch (dtype) {
    case TB_INT8: return value == (int8_t)value && WRITE(int8_t, address, value);
    case TB_INT16: return value == (int16_t)value && WRITE(int16_t, address, value);
    case TB_INT32: return value == (int32_t)value && WRITE(int32_t, address, value);
    case TB_INT64: return WRITE(int64_t, address, value);
    case TB_UINT8: return value == (uint8_t)value && WRITE(uint8_t, address, value);
    case TB_FLOAT32: return (long double)(float)value == (long double)value && WRITE(float, address, value);
    case TB_FLOAT64: return (long double)(double)value == (long double)value && WRITE(double, address, value);
    default: return WRITE(uint8_t, address, value != 0);
    }
}

double tb_read_value(int32_t dtype, const void *address) {
    if (dtype == TB_FLOAT32) return READ(float, address);
    return dtype == TB_FLOAT64 ? READ(double, address) : (double)read_integer(dtype, address);
}

static inline bool move_one(tb_move move, tb_held_type held, int32_t packed_dtype, char *field, char *packed) {
    const bool gathers = move < TB_SCATTER;
    if (packed_dtype >= TB_COMPLEX64) {
        if (move != TB_TRY_SCATTER)
            memcpy(gathers ? packed : field, gathers ? field : packed, (size_t)tb_dtype_size(packed_dtype));
        return true;
    }
    int64_t value = gathers ? read_integer(held.dtype, field) : read_integer(packed_dtype, packed), nowhere;
    if (gathers && held.logical) value = value != 0;
    if (gathers) return (!held.from_one || value-- > 0) && write_integer(packed_dtype, packed, value);
    if (held.logical && value != (value != 0)) return false;
    if (held.from_one && __builtin_add_overflow(value, 1, &value)) return false;
    return write_integer(held.dtype, move == TB_TRY_SCATTER ? (char *)&nowhere : field, value);
}

bool tb_move_others(tb_move move, tb_held_type held, int32_t packed_dtype, const tb_patch *patch, int64_t *row,
                    int64_t *element) {
    const tb_patch s = *patch;
    const int64_t packed_stride = s.elements * tb_dtype_size(packed_dtype);
    for (int64_t r = 0; r < s.count; r++) {
        char *field = tb_patch_row(&s, r), *packed = s.packed + r * s.packed_step;
        for (int64_t i = 0; i < s.width; i++) {
            if (move_one(move, held, packed_dtype, field + i * s.field_stride, packed + i * packed_stride)) continue;
            *row = r;
            *element = i;
            return false;
        }
    }
    return true;
}
