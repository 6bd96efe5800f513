#include "copy/copy_kernels.h"

#include "tensorbridge_backend.h"

#ifdef __SSE2__
#include <immintrin.h>
#endif

/* Elements and vectors that may lie at any address. */
#define LOOSE __attribute__((aligned(1), may_alias))
typedef uint8_t b8 LOOSE;
typedef uint16_t b16 LOOSE;
typedef uint32_t b32 LOOSE;
typedef uint64_t b64 LOOSE;
typedef float f32 LOOSE;
typedef double f64 LOOSE;
typedef struct {
    unsigned char bytes[16];
} __attribute__((may_alias)) b128;
typedef float f32x4 __attribute__((vector_size(16))) LOOSE;
typedef double f64x2 __attribute__((vector_size(16))) LOOSE;

/* The processor's own prefetcher stops at each page, so a long source is asked for some pages ahead. */
enum { LINE_BYTES = 64, PAGE_BYTES = 4096, AHEAD_BYTES = 4 * PAGE_BYTES, CACHED_BYTES = 1 << 20 };

static inline void prefetch_ahead(const char *from) {
    __builtin_prefetch((const void *)((uintptr_t)from + AHEAD_BYTES), 0, 2);
}

/* A long run is read four pages at a time, which keeps more requests in flight. */
#define DEFINE_ROWS(name, To, From)                                                                                    \
    static inline void name##_run(To *restrict to, const From *restrict from, int64_t count) {                         \
        enum { LINE = LINE_BYTES / sizeof(From), PAGE = PAGE_BYTES / sizeof(From), GROUP = 4 * PAGE };                 \
        for (; count >= GROUP; count -= GROUP, to += GROUP, from += GROUP)                                             \
            for (int64_t line = 0; line < PAGE; line += LINE)                                                          \
                for (int64_t at = line; at < GROUP; at += PAGE) {                                                      \
                    prefetch_ahead((const char *)(from + at));                                                         \
                    for (int i = 0; i < LINE; i++) to[at + i] = from[at + i];                                          \
                }                                                                                                      \
        for (int64_t i = 0; i < count; i++) to[i] = from[i];                                                           \
    }                                                                                                                  \
    static void name(char *to, const char *from, tb_copy_axis outer, tb_copy_axis inner) {                             \
        const bool dense = inner.to == sizeof(To) && inner.from == sizeof(From);                                       \
        for (int64_t row = 0; row < outer.extent; row++) {                                                             \
            char *restrict t = to + row * outer.to;                                                                    \
            const char *restrict f = from + row * outer.from;                                                          \
            if (dense)                                                                                                 \
                name##_run((To *)t, (const From *)f, inner.extent);                                                    \
            else                                                                                                       \
                for (int64_t i = 0; i < inner.extent; i++)                                                             \
                    *(To *)(t + i * inner.to) = *(const From *)(f + i * inner.from);                                   \
        }                                                                                                              \
    }

DEFINE_ROWS(rows_8, b8, b8)
DEFINE_ROWS(rows_truth, bool, b8)
DEFINE_ROWS(rows_16, b16, b16)
DEFINE_ROWS(rows_32, b32, b32)
DEFINE_ROWS(rows_64, b64, b64)
DEFINE_ROWS(rows_128, b128, b128)
DEFINE_ROWS(rows_narrowing, f32, f64)
DEFINE_ROWS(rows_widening, f64, f32)

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
typedef int32_t lanes __attribute__((vector_size(16)));
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (lanes){__VA_ARGS__})
#endif

static inline f32x4 load_32(const char *from) {
    return *(const f32x4 *)from;
}

static inline f32x4 load_narrowing(const char *from) {
    const f64 *x = (const f64 *)from;
    return (f32x4){(float)x[0], (float)x[1], (float)x[2], (float)x[3]};
}

static inline void store_32(char *to, f32x4 x) {
    *(f32x4 *)to = x;
}

static inline void store_widening(char *to, f32x4 x) {
    ((f64x2 *)to)[0] = (f64x2){x[0], x[1]};
    ((f64x2 *)to)[1] = (f64x2){x[2], x[3]};
}

#ifdef __SSE2__
/* Stores that bypass the cache save reading the target first. Even the ends of a row use them: an ordinary store to
 * the same cache line would flush it half-written. */
static inline void stream_one(char *to, float x) {
    _mm_stream_si32((int *)(void *)to, _mm_cvtsi128_si32(_mm_castps_si128(_mm_set_ss(x))));
}

static inline void stream_four(char *to, f32x4 x, const char *from, bool cold) {
    if (cold) prefetch_ahead(from);
    _mm_stream_ps((float *)(void *)to, x);
}

#define SSE2 /* the compiler's own target */
#define AVX512 __attribute__((target("avx512f")))

static inline void stream_line_32(char *to, const char *from) {
    for (int i = 0; i < 4; i++) _mm_stream_ps((float *)(void *)to + 4 * i, load_32(from + 16 * i));
}

static inline void stream_line_narrowing(char *to, const char *from) {
    for (int i = 0; i < 4; i++) _mm_stream_ps((float *)(void *)to + 4 * i, load_narrowing(from + 32 * i));
}

/* A line that is stored at once frees its buffer sooner, which makes the copy half as fast again. */
AVX512 static inline void stream_whole_line_32(char *to, const char *from) {
    _mm512_stream_si512((void *)to, _mm512_loadu_si512(from));
}

AVX512 static inline void stream_whole_line_narrowing(char *to, const char *from) {
    const __m256i low = _mm256_castps_si256(_mm512_cvtpd_ps(_mm512_loadu_pd(from)));
    const __m256i high = _mm256_castps_si256(_mm512_cvtpd_ps(_mm512_loadu_pd(from + LINE_BYTES)));
    _mm512_stream_si512((void *)to, _mm512_inserti64x4(_mm512_castsi256_si512(low), high, 1));
}

#define DEFINE_STREAM(name, TARGET, From, load, stream_line)                                                           \
    TARGET static void name(char *to, const char *from, tb_copy_axis outer, tb_copy_axis inner) {                      \
        /* Prefetches compete with the stores, so a source that is in the cache gets none. */                          \
        const bool cold = outer.extent * inner.extent * inner.from > CACHED_BYTES;                                     \
        for (int64_t row = 0; row < outer.extent; row++) {                                                             \
            const char *f = from + row * outer.from;                                                                   \
            char *t = to + row * outer.to, *end = t + inner.extent * inner.to;                                         \
            for (; t < end && (uintptr_t)t % 16; t += 4, f += sizeof(From)) stream_one(t, (float)*(const From *)f);    \
            for (; end - t >= 16 && (uintptr_t)t % LINE_BYTES; t += 16, f += 4 * sizeof(From))                         \
                stream_four(t, load(f), f, cold);                                                                      \
            for (; end - t >= LINE_BYTES; t += LINE_BYTES, f += 16 * sizeof(From)) {                                   \
                for (size_t at = 0; cold && at < 16 * sizeof(From); at += LINE_BYTES) prefetch_ahead(f + at);          \
                stream_line(t, f);                                                                                     \
            }                                                                                                          \
            for (; end - t >= 16; t += 16, f += 4 * sizeof(From)) stream_four(t, load(f), f, cold);                    \
            for (; t < end; t += 4, f += sizeof(From)) stream_one(t, (float)*(const From *)f);                         \
        }                                                                                                              \
        _mm_sfence();                                                                                                  \
    }

DEFINE_STREAM(stream_bits_sse2, SSE2, f32, load_32, stream_line_32)
DEFINE_STREAM(stream_narrowing_sse2, SSE2, f64, load_narrowing, stream_line_narrowing)
DEFINE_STREAM(stream_bits_avx512, AVX512, f32, load_32, stream_whole_line_32)
DEFINE_STREAM(stream_narrowing_avx512, AVX512, f64, load_narrowing, stream_whole_line_narrowing)

#define BEST_STREAM(name) (__builtin_cpu_supports("avx512f") ? name##_avx512 : name##_sse2)
#else
#define BEST_STREAM(name) NULL
#endif

/* Asks for the next band of the source, a row each time: there are more of them than the processor would follow. */
static inline void prefetch_next_band(const char *from, int64_t row, int64_t stride) {
    __builtin_prefetch((const void *)((uintptr_t)from + (uintptr_t)((16 + row / 4 % 4) * stride)), 0, 2);
}

#define DEFINE_TRANSPOSE(name, load, store)                                                                            \
    static void name(char *to, const char *from, tb_copy_axis outer, tb_copy_axis inner) {                             \
        for (int64_t row = 0; row < outer.extent; row += 4)                                                            \
            for (int64_t i = 0; i < inner.extent; i += 4) {                                                            \
                const char *f = from + row * outer.from + i * inner.from;                                              \
                char *t = to + row * outer.to + i * inner.to;                                                          \
                prefetch_next_band(f, row, inner.from);                                                                \
                const f32x4 a = load(f), b = load(f + inner.from);                                                     \
                const f32x4 c = load(f + 2 * inner.from), d = load(f + 3 * inner.from);                                \
                const f32x4 ab_low = SHUFFLE(a, b, 0, 4, 1, 5), ab_high = SHUFFLE(a, b, 2, 6, 3, 7);                   \
                const f32x4 cd_low = SHUFFLE(c, d, 0, 4, 1, 5), cd_high = SHUFFLE(c, d, 2, 6, 3, 7);                   \
                store(t, SHUFFLE(ab_low, cd_low, 0, 1, 4, 5));                                                         \
                store(t + outer.to, SHUFFLE(ab_low, cd_low, 2, 3, 6, 7));                                              \
                store(t + 2 * outer.to, SHUFFLE(ab_high, cd_high, 0, 1, 4, 5));                                        \
                store(t + 3 * outer.to, SHUFFLE(ab_high, cd_high, 2, 3, 6, 7));                                        \
            }                                                                                                          \
    }

DEFINE_TRANSPOSE(transpose_32, load_32, store_32)
DEFINE_TRANSPOSE(transpose_narrowing, load_narrowing, store_32)
DEFINE_TRANSPOSE(transpose_widening, load_32, store_widening)

static void transpose_64(char *to, const char *from, tb_copy_axis outer, tb_copy_axis inner) {
    for (int64_t row = 0; row < outer.extent; row += 2)
        for (int64_t i = 0; i < inner.extent; i += 2) {
            const char *f = from + row * outer.from + i * inner.from;
            char *t = to + row * outer.to + i * inner.to;
            const f32x4 a = load_32(f), b = load_32(f + inner.from);
            store_32(t, SHUFFLE(a, b, 0, 1, 4, 5));
            store_32(t + outer.to, SHUFFLE(a, b, 2, 3, 6, 7));
        }
}

tb_copy_kernels tb_copy_kernels_for(int32_t to_dtype, int32_t from_dtype) {
    if (to_dtype != from_dtype)
        return to_dtype == TB_FLOAT32
                   ? (tb_copy_kernels){rows_narrowing, transpose_narrowing, BEST_STREAM(stream_narrowing)}
                   : (tb_copy_kernels){rows_widening, transpose_widening, NULL};
    if (to_dtype == TB_BOOL) return (tb_copy_kernels){rows_truth, NULL, NULL};
    switch (tb_dtype_size(to_dtype)) {
    case 1: return (tb_copy_kernels){rows_8, NULL, NULL};
    case 2: return (tb_copy_kernels){rows_16, NULL, NULL};
    case 4: return (tb_copy_kernels){rows_32, transpose_32, BEST_STREAM(stream_bits)};
    case 8: return (tb_copy_kernels){rows_64, transpose_64, BEST_STREAM(stream_bits)};
    default: return (tb_copy_kernels){rows_128, NULL, NULL};
    }
}
