/* All that differs between instruction sets. Arithmetic and comparisons are the compiler's own, on vector types. */
#if defined(__SANITIZE_ADDRESS__) || !defined(__OPTIMIZE__) /* Spelled out, the kernels would take long to compile. */
#define INLINE static inline
#define UNROLLED
#elif defined(__clang__)
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("unroll")
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 32")
#endif

/* Hides how a pointer came about. Otherwise the compiler keeps a copy of it for every row, and runs out of registers.
 */
#define OPAQUE(pointer) __asm__("" : "+r"(pointer))

#if REAL_BYTES == 4
typedef float real;
typedef uint32_t real_bits;
#define BY_TYPE(float32, float64) float32
#else
typedef double real;
typedef uint64_t real_bits;
#define BY_TYPE(float32, float64) float64
#endif

#if defined(SET_AVX512)
#define VECTOR_BYTES 64
#define VECTOR_REGISTERS 32
#define X86(name) BY_TYPE(_mm512_##name##_ps, _mm512_##name##_pd)
#elif defined(SET_AVX2)
#define VECTOR_BYTES 32
#define VECTOR_REGISTERS 16
#define X86(name) BY_TYPE(_mm256_##name##_ps, _mm256_##name##_pd)
#elif defined(SET_NEON)
#define VECTOR_BYTES 16
#define VECTOR_REGISTERS 32
#define NEON(name) BY_TYPE(name##_f32, name##_f64)
#else
#define VECTOR_BYTES 16
#define VECTOR_REGISTERS 16
#endif

#define LANES (VECTOR_BYTES / REAL_BYTES)
#if LANES == 16
#define EACH_LANE(f)                                                                                                   \
    f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7), f(8), f(9), f(10), f(11), f(12), f(13), f(14), f(15)
#define EACH_WIDTH(f) f(1) f(2) f(4) f(8)
#elif LANES == 8
#define EACH_LANE(f) f(0), f(1), f(2), f(3), f(4), f(5), f(6), f(7)
#define EACH_WIDTH(f) f(1) f(2) f(4)
#elif LANES == 4
#define EACH_LANE(f) f(0), f(1), f(2), f(3)
#define EACH_WIDTH(f) f(1) f(2)
#else
#define EACH_LANE(f) f(0), f(1)
#define EACH_WIDTH(f) f(1)
#endif

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
typedef real_bits bits __attribute__((vector_size(VECTOR_BYTES)));
typedef real loose_vec __attribute__((vector_size(VECTOR_BYTES), aligned(REAL_BYTES), may_alias));

#define ITS_NUMBER(lane) lane
#define LANE_NUMBERS ((bits){EACH_LANE(ITS_NUMBER)})
/* Lane i of the result is lane from(i) of `v`, or of `a` followed by `b`. */
#ifdef __clang__
#define SHUFFLE(v, from) __builtin_shufflevector(v, v, EACH_LANE(from))
#define SHUFFLE_TWO(a, b, from) __builtin_shufflevector(a, b, EACH_LANE(from))
#else
#define SHUFFLE(v, from) __builtin_shuffle(v, (bits){EACH_LANE(from)})
#define SHUFFLE_TWO(a, b, from) __builtin_shuffle(a, b, (bits){EACH_LANE(from)})
#endif
/* For SHUFFLE_TWO: the even, or the odd, blocks of a width, from each vector in turn. */
#define KEPT_LOW(width, lane) (lane & width ? lane - width + LANES : lane)
#define KEPT_HIGH(width, lane) (lane & width ? lane + LANES : lane + width)
#define LOW_1(lane) KEPT_LOW(1, lane)
#define LOW_2(lane) KEPT_LOW(2, lane)
#define LOW_4(lane) KEPT_LOW(4, lane)
#define LOW_8(lane) KEPT_LOW(8, lane)
#define HIGH_1(lane) KEPT_HIGH(1, lane)
#define HIGH_2(lane) KEPT_HIGH(2, lane)
#define HIGH_4(lane) KEPT_HIGH(4, lane)
#define HIGH_8(lane) KEPT_HIGH(8, lane)
#ifdef SET_AVX2
#define WHERE(condition, yes, no) X86(blendv)(no, yes, (vec)(condition))
#else
#define WHERE(condition, yes, no) blend((bits)(condition), yes, no)
#endif

INLINE vec splat(real x) {
#define THE_VALUE(lane) x
    return (vec){EACH_LANE(THE_VALUE)};
}

INLINE vec blend(bits mask, vec yes, vec no) {
#ifdef SET_AVX512
    return (vec)_mm512_ternarylogic_epi32((__m512i)yes, (__m512i)mask, (__m512i)no, 0xe2);
#else
    return (vec)(((bits)yes & mask) | ((bits)no & ~mask));
#endif
}

INLINE vec load(const real *from) {
    return *(const loose_vec *)from;
}

INLINE void store(real *to, vec v) {
    *(loose_vec *)to = v;
}

#if REAL_BYTES == 4
/* Floats from their high halves. */
INLINE vec load_halves(const uint16_t *from) {
#if defined(SET_AVX2)
#define BYTES_OF_HALF(lane) 0x0100ffffu + lane * 0x02020000u
    const __m256i twice = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)from));
    return (vec)_mm256_shuffle_epi8(twice, (__m256i)(bits){EACH_LANE(BYTES_OF_HALF)});
#elif defined(SET_AVX512)
    return (vec)((bits)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const void *)from)) << 16);
#elif defined(SET_NEON)
    return (vec)vshll_n_u16(vld1_u16(from), 16);
#else
#define ITS_HALF(lane) from[lane]
    return (vec)((bits){EACH_LANE(ITS_HALF)} << 16);
#endif
}
#endif

/* a * b + c, with one rounding except in the portable set. */
INLINE vec multiply_add(vec a, vec b, vec c) {
#if defined(X86)
    return X86(fmadd)(a, b, c);
#elif defined(NEON)
    return NEON(vfmaq)(c, a, b);
#else
    return a * b + c;
#endif
}

/* These two keep a NaN in `x`. */
INLINE vec at_least(vec x, vec bound) {
#if defined(X86)
    return X86(max)(bound, x);
#elif defined(NEON)
    return NEON(vmaxq)(bound, x);
#else
    return WHERE(x < bound, bound, x);
#endif
}

INLINE vec at_most(vec x, vec bound) {
#if defined(X86)
    return X86(min)(bound, x);
#elif defined(NEON)
    return NEON(vminq)(bound, x);
#else
    return WHERE(x > bound, bound, x);
#endif
}

INLINE vec square_root(vec x) {
#if defined(X86)
    return X86(sqrt)(x);
#elif defined(NEON)
    return NEON(vsqrtq)(x);
#else
    for (int lane = 0; lane < LANES; lane++) x[lane] = BY_TYPE(sqrtf, sqrt)(x[lane]);
    return x;
#endif
}

/* Reads only the first `count` elements, and gives 0 for the rest. */
INLINE vec load_first(const real *from, int64_t count) {
    if (__builtin_expect(count >= LANES, 1)) return load(from);
#if defined(SET_AVX512)
    return X86(maskz_loadu)((1u << count) - 1, from);
#elif defined(SET_AVX2)
    return X86(maskload)(from, (__m256i)(LANE_NUMBERS < (real_bits)count));
#else
    vec v = {0};
    UNROLLED for (int lane = 0; lane < LANES - 1; lane++) if (lane < count) v[lane] = from[lane];
    return v;
#endif
}

INLINE void store_first(real *to, vec v, int64_t count) {
    if (__builtin_expect(count >= LANES, 1)) {
        store(to, v);
        return;
    }
#if defined(SET_AVX512)
    X86(mask_storeu)(to, (1u << count) - 1, v);
#elif defined(SET_AVX2) /* Its masked store is slow on AMD's processors. */
    const int64_t bytes = count * REAL_BYTES;
    float *at = (float *)(void *)to;
    __m128 rest = _mm256_castps256_ps128((__m256)v);
    if (bytes & 16) _mm_storeu_ps(at, rest), at += 4, rest = _mm256_extractf128_ps((__m256)v, 1);
    if (bytes & 8) _mm_storel_epi64((__m128i *)(void *)at, (__m128i)rest), at += 2, rest = _mm_movehl_ps(rest, rest);
    if (bytes & 4) _mm_store_ss(at, rest);
#else
    real lanes[LANES];
    int done = 0;
    store(lanes, v);
    UNROLLED for (int piece = LANES / 2; piece > 0; piece /= 2) {
        if (count & piece) memcpy(to + done, lanes + done, piece * sizeof(real));
        done += count & piece;
    }
#endif
}

/* The `count` elements at `from`, again and again. `count` is 2 or 4, and at most LANES. */
INLINE vec load_repeated(const real *from, int count) {
    if (count >= LANES) return load(from);
    if (count * REAL_BYTES == 8) {
        typedef double pairs __attribute__((vector_size(VECTOR_BYTES)));
        double pair;
        memcpy(&pair, from, sizeof pair);
#if VECTOR_BYTES == 64
        return (vec)(pairs){pair, pair, pair, pair, pair, pair, pair, pair};
#elif VECTOR_BYTES == 32
        return (vec)(pairs){pair, pair, pair, pair};
#else
        return (vec)(pairs){pair, pair};
#endif
    }
#if defined(SET_AVX512)
    if (count * REAL_BYTES == 16) return (vec)_mm512_broadcast_f32x4(_mm_loadu_ps((const float *)from));
    return (vec)_mm512_broadcast_f64x4(_mm256_loadu_pd((const double *)from));
#elif defined(SET_AVX2)
    return (vec)_mm256_broadcast_ps((const __m128 *)(const void *)from);
#else
    __builtin_unreachable();
#endif
}

/* Lane i of the result is the sum of the i-th group of `count` lanes, where `count` is 2 or 4. */
INLINE vec add_groups(vec v, int count) {
#define NEIGHBOUR(lane) (lane ^ 1)
#define NEXT_PAIR(lane) (lane ^ 2) % LANES
#define EVEN(lane) 2 * lane % LANES
#define FOURTH(lane) 4 * lane % LANES
    v += SHUFFLE(v, NEIGHBOUR);
    if (count == 2) return SHUFFLE(v, EVEN);
    v += SHUFFLE(v, NEXT_PAIR);
    return SHUFFLE(v, FOURTH);
}

/* Bit i says whether lane i has any bit set. */
INLINE uint64_t lanes_in_use(bits v) {
#if defined(SET_AVX512)
    return BY_TYPE(_mm512_test_epi32_mask, _mm512_test_epi64_mask)((__m512i)v, (__m512i)v);
#elif defined(SET_AVX2)
    return (uint64_t)X86(movemask)((vec)(v != 0));
#else
    const bits weighted = (bits)(v != 0) & (((bits){0} + 1) << LANE_NUMBERS);
    uint64_t mask = 0;
    UNROLLED for (int lane = 0; lane < LANES; lane++) mask |= weighted[lane];
    return mask;
#endif
}

/* Of the result of a comparison. */
INLINE bool is_anywhere(bits condition) {
#ifdef SET_AVX2
    return !X86(testz)((vec)condition, (vec)condition);
#else
    return lanes_in_use(condition) != 0;
#endif
}

/* These two keep a NaN in either operand. */
INLINE vec greater_of(vec a, vec b) {
    return (vec)((bits)at_least(a, b) | (bits)(b != b));
}

INLINE vec lesser_of(vec a, vec b) {
    return (vec)((bits)at_most(a, b) | (bits)(b != b));
}
