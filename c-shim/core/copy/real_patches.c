#include "copy/patches.h"

#include "array.h"

#define LOOSE __attribute__((aligned(1), may_alias))
typedef float f32 LOOSE;
typedef double f64 LOOSE;
typedef float f32x4 __attribute__((vector_size(16))) LOOSE;
typedef double f64x4 __attribute__((vector_size(32))) LOOSE;
typedef int64_t truths __attribute__((vector_size(32)));

/* GCC makes two instructions and a shuffle of __builtin_convertvector. */
#define AS(type, v) ((type##x4){(type)(v)[0], (type)(v)[1], (type)(v)[2], (type)(v)[3]})
/* GCC 12 would join neighbouring stores, and then make them a byte at a time. */
#define KEEP_APART(a, b) __asm__("" : "+r"(a), "+r"(b))
/* It would also see through a conversion and a transposition, and then move single elements. */
#ifdef __x86_64__
#define KEEP_WHOLE_f32(v) __asm__("" : "+x"(v))
#else
#define KEEP_WHOLE_f32(v)
#endif
#define KEEP_WHOLE_f64(v)

/* Several fields are read in turn, a few pages of each, which the processor's own prefetcher does not follow. */
INLINE void prefetch(const char *address) {
    __builtin_prefetch((const void *)((uintptr_t)address + 2048));
}

#ifdef __clang__
#define SHUFFLE(type, a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
typedef int32_t f32_lanes __attribute__((vector_size(16)));
typedef truths f64_lanes;
#define SHUFFLE(type, a, b, ...) __builtin_shuffle(a, b, (type##_lanes){__VA_ARGS__})
#endif
#define TRANSPOSE(type, v)                                                                                             \
    do {                                                                                                               \
        const type##x4 a = SHUFFLE(type, v[0], v[1], 0, 4, 1, 5), b = SHUFFLE(type, v[0], v[1], 2, 6, 3, 7);           \
        const type##x4 c = SHUFFLE(type, v[2], v[3], 0, 4, 1, 5), d = SHUFFLE(type, v[2], v[3], 2, 6, 3, 7);           \
        v[0] = SHUFFLE(type, a, c, 0, 1, 4, 5), v[1] = SHUFFLE(type, a, c, 2, 3, 6, 7);                                \
        v[2] = SHUFFLE(type, b, d, 0, 1, 4, 5), v[3] = SHUFFLE(type, b, d, 2, 3, 6, 7);                                \
    } while (0)
#define EACH_OF_FOUR _Pragma("GCC unroll 4") for (int k = 0; k < 4; k++)

/* Each body is compiled for each move, as `move` is a constant where it is inlined. */
#define DEFINE_BODIES(Field, Packed)                                                                                   \
    /* Four elements at a time. The last four overlap those before them, so this cannot add. */                        \
    INLINE bool by_rows_##Field##_##Packed(tb_move move, const tb_patch s, int64_t fours) {                            \
        truths within = {-1, -1, -1, -1};                                                                              \
        for (int64_t row = 0; row < s.count; row++) {                                                                  \
            char *field = tb_patch_row(&s, row), *packed = s.packed + row * s.packed_step;                             \
            int64_t four = 0;                                                                                          \
            for (; (move == TB_GATHER || move == TB_SCATTER) && four + 4 < fours; four += 4) {                         \
                Field##x4 *theirs = (Field##x4 *)field + four;                                                         \
                Packed##x4 *ours = (Packed##x4 *)packed + four;                                                        \
                EACH_OF_FOUR {                                                                                         \
                    KEEP_APART(theirs, ours);                                                                          \
                    if (!s.at && k % (64 / sizeof *theirs) == 0) prefetch((const char *)(theirs + k));                 \
                    if (move == TB_SCATTER)                                                                            \
                        theirs[k] = AS(Field, ours[k]);                                                                \
                    else                                                                                               \
                        ours[k] = AS(Packed, theirs[k]);                                                               \
                }                                                                                                      \
            }                                                                                                          \
            _Pragma("GCC unroll 4") for (; four < fours; four++) {                                                     \
                const int64_t i = four == fours - 1 ? s.width - 4 : 4 * four;                                          \
                Field##x4 *theirs = (Field##x4 *)(field + i * (int64_t)sizeof(Field));                                 \
                if (!s.at && four % (64 / sizeof *theirs) == 0) prefetch((const char *)theirs);                        \
                Packed##x4 *ours = (Packed##x4 *)(packed + i * (int64_t)sizeof(Packed));                               \
                KEEP_APART(theirs, ours);                                                                              \
                if (move == TB_SCATTER) {                                                                              \
                    *theirs = AS(Field, *ours);                                                                        \
                } else {                                                                                               \
                    const Field##x4 x = *theirs;                                                                       \
                    if (move != TB_CHECK) *ours = AS(Packed, x);                                                       \
                    if (move != TB_GATHER)                                                                             \
                        within &= (AS(f64, x) >= *(const f64x4 *)(s.lowest + i)) &                                     \
                                  (AS(f64, x) <= *(const f64x4 *)(s.highest + i));                                     \
                }                                                                                                      \
            }                                                                                                          \
        }                                                                                                              \
        return within[0] & within[1] & within[2] & within[3];                                                          \
    }                                                                                                                  \
    /* Squares of four by four, for a crossed patch. The last ones overlap those before them. */                       \
    INLINE bool by_squares_##Field##_##Packed(tb_move move, const tb_patch s) {                                        \
        truths within = {-1, -1, -1, -1};                                                                              \
        for (int64_t next = 0; next < s.width; next += 4) {                                                            \
            const int64_t i = next + 4 < s.width ? next : s.width - 4;                                                 \
            for (int64_t row = 0;; row = row + 8 < s.count ? row + 4 : s.count - 4) {                                  \
                char *theirs = s.field + i * s.field_stride + row * (int64_t)sizeof(Field);                            \
                char *ours = s.packed + row * s.packed_step + i * (int64_t)sizeof(Packed);                             \
                Packed##x4 square[4];                                                                                  \
                KEEP_APART(theirs, ours);                                                                              \
                if (move == TB_SCATTER) {                                                                              \
                    EACH_OF_FOUR square[k] = *(Packed##x4 *)(ours + k * s.packed_step);                                \
                    TRANSPOSE(Packed, square);                                                                         \
                    EACH_OF_FOUR {                                                                                     \
                        KEEP_WHOLE_##Packed(square[k]);                                                                \
                        *(Field##x4 *)(theirs + k * s.field_stride) = AS(Field, square[k]);                            \
                    }                                                                                                  \
                } else {                                                                                               \
                    EACH_OF_FOUR {                                                                                     \
                        const Field##x4 x = *(Field##x4 *)(theirs + k * s.field_stride);                               \
                        square[k] = AS(Packed, x);                                                                     \
                        KEEP_WHOLE_##Packed(square[k]);                                                                \
                        if (move != TB_GATHER)                                                                         \
                            within &= (AS(f64, x) >= s.lowest[i + k]) & (AS(f64, x) <= s.highest[i + k]);              \
                    }                                                                                                  \
                    TRANSPOSE(Packed, square);                                                                         \
                    if (move != TB_CHECK) EACH_OF_FOUR *(Packed##x4 *)(ours + k * s.packed_step) = square[k];          \
                }                                                                                                      \
                if (row == s.count - 4) break;                                                                         \
            }                                                                                                          \
        }                                                                                                              \
        return within[0] & within[1] & within[2] & within[3];                                                          \
    }                                                                                                                  \
    INLINE bool by_columns_##Field##_##Packed(tb_move move, const tb_patch s) {                                        \
        bool within = true;                                                                                            \
        for (int64_t i = 0; i < s.width; i++) {                                                                        \
            char *packed = s.packed + i * s.elements * (s.pitch ? s.pitch : 1) * (int64_t)sizeof(Packed);              \
            const bool checks = move == TB_CHECK || move == TB_GATHER_AND_CHECK;                                       \
            const bool dense = !s.at && s.field_step == sizeof(Field);                                                 \
            const double lowest = checks ? s.lowest[i * s.elements] : 0,                                               \
                         highest = checks ? s.highest[i * s.elements] : 0;                                             \
            const Field *column = (const Field *)(s.field + i * s.field_stride);                                       \
            for (int64_t row = 0; dense && row < s.count; row += 64 / sizeof(Field))                                   \
                prefetch((const char *)(column + row));                                                                \
            int64_t outside = 0;                                                                                       \
            for (int64_t row = 0; checks && dense && row < s.count; row++)                                             \
                outside |= !((column[row] >= lowest) & (column[row] <= highest));                                      \
            _Pragma("GCC unroll 4") for (int64_t row = 0; row < s.count; row++) {                                      \
                Field *theirs = (Field *)(tb_patch_row(&s, row) + i * s.field_stride);                                 \
                Packed *ours = (Packed *)(packed + row * s.packed_step);                                               \
                if (move == TB_SCATTER) *theirs = (Field) * ours;                                                      \
                if (move == TB_ADD) *theirs += (Field) * ours;                                                         \
                if (checks && !dense) outside |= !((*theirs >= lowest) & (*theirs <= highest));                        \
                if (move == TB_GATHER || move == TB_GATHER_AND_CHECK) *ours = (Packed) * theirs;                       \
            }                                                                                                          \
            within &= !outside;                                                                                        \
        }                                                                                                              \
        return within;                                                                                                 \
    }                                                                                                                  \
    INLINE bool move_##Field##_##Packed(tb_move move, const tb_patch *s) {                                             \
        const bool rows = move != TB_ADD && s->width >= 4 && s->field_stride == sizeof(Field) && s->elements == 1 &&   \
                          (!s->pitch || move == TB_CHECK);                                                             \
        if (!rows && move != TB_ADD && tb_is_crossed(s, sizeof(Field)))                                                \
            return by_squares_##Field##_##Packed(move, *s);                                                            \
        if (!rows) return by_columns_##Field##_##Packed(move, *s);                                                     \
        /* On a short row, counting would cost as much as moving. */                                                   \
        const int64_t fours = (s->width + 3) / 4;                                                                      \
        return fours == 1   ? by_rows_##Field##_##Packed(move, *s, 1)                                                  \
               : fours == 2 ? by_rows_##Field##_##Packed(move, *s, 2)                                                  \
               : fours == 3 ? by_rows_##Field##_##Packed(move, *s, 3)                                                  \
                            : by_rows_##Field##_##Packed(move, *s, fours);                                             \
    }                                                                                                                  \
    INLINE bool any_##Field##_##Packed(tb_move move, const tb_patch *s) {                                              \
        switch (move) {                                                                                                \
        case TB_GATHER: return move_##Field##_##Packed(TB_GATHER, s);                                                  \
        case TB_GATHER_AND_CHECK: return move_##Field##_##Packed(TB_GATHER_AND_CHECK, s);                              \
        case TB_CHECK: return move_##Field##_##Field(TB_CHECK, s);                                                     \
        case TB_SCATTER: return move_##Field##_##Packed(TB_SCATTER, s);                                                \
        case TB_ADD: return move_##Field##_##Packed(TB_ADD, s);                                                        \
        default: return true;                                                                                          \
        }                                                                                                              \
    }

DEFINE_BODIES(f32, f32)
DEFINE_BODIES(f64, f64)
DEFINE_BODIES(f32, f64)
DEFINE_BODIES(f64, f32)

INLINE bool move_reals(tb_move move, int32_t field_dtype, int32_t packed_dtype, const tb_patch *patch) {
    if (field_dtype == TB_FLOAT32)
        return packed_dtype == TB_FLOAT32 ? any_f32_f32(move, patch) : any_f32_f64(move, patch);
    return packed_dtype == TB_FLOAT32 ? any_f64_f32(move, patch) : any_f64_f64(move, patch);
}

/* An exponent of all ones carries into the sign bit. */
INLINE bool all_finite(int32_t dtype, const void *values, int64_t count) {
    typedef uint32_t word LOOSE;
    typedef uint64_t long_word LOOSE;
    const word *words = values;
    const long_word *long_words = values;
    uint32_t bits = 0;
    uint64_t long_bits = 0;
    if (dtype == TB_FLOAT32)
        for (int64_t i = 0; i < count; i++) bits |= (words[i] & 0x7f800000u) + 0x00800000u;
    else
        for (int64_t i = 0; i < count; i++) long_bits |= (long_words[i] & UINT64_C(0x7ff) << 52) + (UINT64_C(1) << 52);
    return !(bits >> 31 | long_bits >> 63);
}

#ifdef __x86_64__
#define WIDE __attribute__((target("avx2")))
#define HAS_WIDE __builtin_cpu_supports("avx2")
#else
#define WIDE
#define HAS_WIDE false
#endif

WIDE static bool move_reals_wide(tb_move move, int32_t field_dtype, int32_t packed_dtype, const tb_patch *patch) {
    return move_reals(move, field_dtype, packed_dtype, patch);
}

WIDE static bool all_finite_wide(int32_t dtype, const void *values, int64_t count) {
    return all_finite(dtype, values, count);
}

bool tb_move_reals(tb_move move, int32_t field_dtype, int32_t packed_dtype, const tb_patch *patch) {
    /* With a pitch, each element's line is to be moved as a row otherwise is. */
    if (patch->pitch && !patch->at && move != TB_CHECK) {
        const int64_t step = patch->elements * patch->pitch * tb_dtype_size(packed_dtype);
        tb_move_reals(move == TB_GATHER_AND_CHECK ? TB_GATHER : move, field_dtype, packed_dtype,
                      &(tb_patch){patch->field, patch->field_stride, patch->field_step, NULL, patch->packed, step, 1,
                                  patch->width, patch->count, NULL, NULL, 0});
        return move != TB_GATHER_AND_CHECK || tb_move_reals(TB_CHECK, field_dtype, field_dtype, patch);
    }
    return HAS_WIDE ? move_reals_wide(move, field_dtype, packed_dtype, patch)
                    : move_reals(move, field_dtype, packed_dtype, patch);
}

bool tb_all_finite(int32_t dtype, const void *values, int64_t count) {
    return HAS_WIDE ? all_finite_wide(dtype, values, count) : all_finite(dtype, values, count);
}
