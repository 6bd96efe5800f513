/* Elementary functions of a vector. docs/plan-format.md states their errors, and a test holds them to it. */
#ifndef TBN_FUNCTIONS_H
#define TBN_FUNCTIONS_H

#include "coefficients.h"

#define FRACTION_BITS BY_TYPE(23, 52)
#define EXPONENT_BIAS BY_TYPE(127, 1023)
#define SIGN_BIT ((real_bits)1 << (8 * REAL_BYTES - 1))
/* From here on every float is a whole number. */
#define ALL_WHOLE ((real)((real_bits)1 << FRACTION_BITS))
/* Adding this rounds to a whole number, and leaves that number's biased exponent in the lowest bits. */
#define ROUNDER (ALL_WHOLE * (real)1.5 + EXPONENT_BIAS)
#define LN2 ((real)0.69314718055994530942)
#define ROOT_HALF ((real)0.70710678118654752440)
#define POLYNOMIAL(coefficients, x) polynomial(coefficients, sizeof coefficients / sizeof(real), x)

INLINE vec polynomial(const real *coefficients, int count, vec x) {
    vec sum = splat(coefficients[0]);
    UNROLLED for (int term = 1; term < count; term++) sum = multiply_add(sum, x, splat(coefficients[term]));
    return sum;
}

INLINE vec magnitude(vec x) {
    return (vec)((bits)x & ~SIGN_BIT);
}

INLINE vec with_sign_of(vec size, vec x) {
    return blend((bits){0} + SIGN_BIT, x, size);
}

INLINE vec round_to_even(vec x) {
    vec size = magnitude(x);
    return WHERE(size < ALL_WHOLE, with_sign_of(size + ALL_WHOLE - ALL_WHOLE, x), x);
}

INLINE vec round_down(vec x) {
    vec nearest = round_to_even(x);
    return WHERE(nearest > x, nearest - 1, nearest);
}

/* 2^n, from n + ROUNDER. */
INLINE vec power_of_two(vec rounded) {
    return (vec)((bits)rounded << FRACTION_BITS);
}

/* n + ROUNDER, for the n that brings x - n ln 2 nearest to 0. */
INLINE vec count_doublings(vec x) {
    return multiply_add(x, splat(1 / LN2), splat(ROUNDER));
}

INLINE vec remove_doublings(vec x, vec n) {
    return multiply_add(n, splat(-LN2_PIECES[1]), multiply_add(n, splat(-LN2_PIECES[0]), x));
}

/* For |r| <= ln 2 / 2. */
INLINE vec small_expm1(vec r) {
    return multiply_add(r * r, POLYNOMIAL(EXPM1_REST, r), r);
}

/* x * 2^n, in two steps, as 2^n itself may be out of range. */
INLINE vec apply_doublings(vec x, vec rounded) {
#ifdef SET_AVX512
    return X86(scalef)(x, rounded - ROUNDER);
#else
    const bits both = (bits)rounded + EXPONENT_BIAS, half = both >> 1;
    return x * power_of_two((vec)half) * power_of_two((vec)(both - half));
#endif
}

INLINE vec exp_of(vec x) {
    x = at_most(at_least(x, splat(BY_TYPE(-105, -747))), splat(BY_TYPE(89, 710)));
    vec rounded = count_doublings(x);
    return apply_doublings(1 + small_expm1(remove_doublings(x, rounded - ROUNDER)), rounded);
}

/* The same bits as exp_of(-magnitude(x)), in fewer steps. */
INLINE vec exp_of_minus_size(vec x) {
    x = at_least((vec)((bits)x | SIGN_BIT), splat(BY_TYPE(-105, -747)));
    vec rounded = count_doublings(x);
    vec near_one = 1 + small_expm1(remove_doublings(x, rounded - ROUNDER));
#ifdef SET_AVX512
    return apply_doublings(near_one, rounded);
#else
    return near_one * power_of_two((vec)((bits)rounded + 64)) * (real)0x1p-64;
#endif
}

INLINE vec expm1_of(vec x) {
    vec bounded = at_most(at_least(x, splat(-40)), splat(BY_TYPE(89, 710)));
    vec rounded = count_doublings(bounded);
    vec half_scale = power_of_two(rounded - 1);
    vec half =
        multiply_add(half_scale, small_expm1(remove_doublings(bounded, rounded - ROUNDER)), half_scale - (real)0.5);
    return WHERE(magnitude(x) < (real)1e-20, x, half + half);
}

/* h / tanh(h), for |h| <= 1/4. */
INLINE vec times_coth(vec h) {
    return multiply_add(h * h, POLYNOMIAL(COTH_REST, h * h), splat(1));
}

/* The addition theorem for |x| = a + h, arranged to need one division. */
INLINE vec tanh_of(vec x) {
#if defined(SET_AVX512) && REAL_BYTES == 4
    vec size = at_most(magnitude(x), splat(10));
    /* a is a multiple of a half, and two registers hold the table of its tanh. */
    vec tanh_a =
        _mm512_permutex2var_ps(load(TANH_OF_HALVES), (__m512i)(size + ALL_WHOLE / 2), load(TANH_OF_HALVES + LANES));
    vec h = _mm512_reduce_ps(size, 1 << 4 | _MM_FROUND_CUR_DIRECTION), ratio = times_coth(h);
    return with_sign_of(multiply_add(tanh_a, ratio, h) / multiply_add(tanh_a, h, ratio), x);
#elif defined(SET_PORTABLE)
    /* As below, in a form whose products need not be fused to keep within the stated error. */
    vec size = at_most(magnitude(x), splat(BY_TYPE(10, 20))), rounded = size * (2 / LN2) + (ROUNDER - 1);
    vec h = size - (rounded - (ROUNDER - 1)) * (LN2 / 2), ratio = times_coth(h);
    vec above = (power_of_two(rounded) - (real)0.5) * (ratio + h) + h;
    return with_sign_of(above / (above + (ratio - h)), x);
#else
    /* exp(2a) is a power of two. The error of a one-piece ln 2 grows with x, but tanh flattens faster. Negating x
     * scales both sides of the quotient by that power, so the function is exactly odd. */
    x = at_most(at_least(x, splat(BY_TYPE(-10, -20))), splat(BY_TYPE(10, 20)));
    vec rounded = multiply_add(x, splat(2 / LN2), splat(ROUNDER));
    vec h = multiply_add(rounded - ROUNDER, splat(-LN2 / 2), x), ratio = times_coth(h);
    vec less = 1 - power_of_two(rounded), more = 1 + power_of_two(rounded);
    return multiply_add(-less, ratio, more * h) / multiply_add(more, ratio, -(less * h));
#endif
}

/* exp(r) = p / (p - 2r) for p = r + r coth(r / 2), so the one division also serves the exponential. Both its sides are
 * lifted, as 2^n may be subnormal. */
INLINE vec sigmoid_of(vec x) {
    const real lift = 0x1p64;
    x = at_most(at_least(x, splat(BY_TYPE(-105, -747))), splat(40));
    vec rounded = multiply_add(x, splat(1 / LN2), splat(ROUNDER + 64)), power = power_of_two(rounded);
    vec r = remove_doublings(x, rounded - (ROUNDER + 64));
    vec p = multiply_add(r * r, POLYNOMIAL(HALF_COTH_REST, r * r), 2 + r);
    return power * p / multiply_add(power + lift, p, r * (-2 * lift));
}

INLINE vec sigmoid_slope_of(vec x) {
    vec small = exp_of_minus_size(x);
    return small / multiply_add(small, small + 2, splat(1));
}

INLINE vec leading_half(vec x) {
    return (vec)((bits)x & (~(real_bits)0 << (FRACTION_BITS / 2 + 1)));
}

/* log(x) = n ln 2 + f + s * rest */
typedef struct log_parts {
    vec n, f, s, rest;
} log_parts;

INLINE log_parts split_log(vec x) {
    bits is_subnormal = (bits)(x < (real)BY_TYPE(0x1p-126, 0x1p-1022));
    bits root_half = (bits)splat(ROOT_HALF);
    /* x = 2^n (1 + f), with 1 + f between the roots of a half and of 2. */
    bits moved = (bits)blend(is_subnormal, x * ALL_WHOLE, x) + ((bits)splat(1) - root_half);
    vec f = (vec)((moved & (((real_bits)1 << FRACTION_BITS) - 1)) + root_half) - 1;
    vec n = (vec)((moved >> FRACTION_BITS) | (bits)splat(ALL_WHOLE)) -
            blend(is_subnormal, splat(ALL_WHOLE + EXPONENT_BIAS + FRACTION_BITS), splat(ALL_WHOLE + EXPONENT_BIAS));
    /* log(1 + f) = 2 atanh(s), and 2s = f - s f. */
    vec s = f / (2 + f), z = s * s;
    return (log_parts){n, f, s, multiply_add(z, POLYNOMIAL(LOG_REST, z), -f)};
}

INLINE vec with_log_limits(vec x, vec result) {
    vec special = WHERE(x == 0, splat(-INFINITY), WHERE(x < 0, splat(NAN), x));
    return WHERE((x > 0) & (x < (real)INFINITY), result, special);
}

/* log(x) + extra, where `extra` is tiny. */
INLINE vec log_plus(vec x, vec extra) {
    log_parts of = split_log(x);
    vec small = multiply_add(of.s, of.rest, multiply_add(of.n, splat(LN2_PIECES[1]), extra));
    return with_log_limits(x, multiply_add(of.n, splat(LN2_PIECES[0]), of.f + small));
}

/* `base` has the logarithms of 2 and of e, each in two pieces. The large terms are exact, and so a power of the base
 * gives a whole number. */
INLINE vec log_to_base(vec x, const real *base) {
    log_parts of = split_log(x);
    vec high = leading_half(multiply_add(of.s, of.rest, of.f)), low = multiply_add(of.s, of.rest, of.f - high);
    vec whole = of.n * base[0], part = high * base[2], sum = whole + part;
    vec small = of.n * base[1] + (high + low) * base[3] + low * base[2];
    return with_log_limits(x, sum + (whole - sum + part + small));
}

/* The sides are scaled by a power of two, so that their squares stay in range and keep their digits. */
INLINE vec hypot_of(vec x, vec y) {
    const real far = BY_TYPE(0x1p90f, 0x1p600);
    vec size = magnitude(x) + magnitude(y);
    vec scale = WHERE(size > (real)BY_TYPE(0x1p50, 0x1p400), splat(1 / far), splat(1));
    scale = WHERE(size < (real)BY_TYPE(0x1p-40, 0x1p-400), splat(far), scale);
    vec a = x * scale, b = y * scale, length = square_root(multiply_add(a, a, b * b)) / scale;
    return WHERE((magnitude(x) == (real)INFINITY) | (magnitude(y) == (real)INFINITY), splat(INFINITY), length);
}

INLINE vec log_of(vec x) {
    return log_plus(x, splat(0));
}

INLINE vec log1p_of(vec x) {
    vec sum = 1 + x;
    return WHERE(sum == 1, x, log_plus(sum, (x - (sum - 1)) / sum));
}

INLINE vec softplus_of(vec x) {
    return at_least(x, splat(0)) + log1p_of(exp_of_minus_size(x));
}

/* For x >= 0. */
INLINE vec erfc_of_size(vec x) {
    x = at_most(x, splat(ERFC_LIMIT));
    /* The square of `high` is exact, so exp(-x^2) loses nothing to the rounding of x^2. */
    vec high = leading_half(x);
    vec rounded = count_doublings(-(x * x));
    vec rest = small_expm1(multiply_add(high - x, high + x, remove_doublings(-(high * high), rounded - ROUNDER)));
    vec scaled = (1 + POLYNOMIAL(ERFC_REST, (x - ERFC_PIVOT) / (x + ERFC_PIVOT))) / (1 + x + x);
    return apply_doublings(multiply_add(scaled, rest, scaled), rounded);
}

INLINE vec erfc_of(vec x) {
    vec tail = erfc_of_size(magnitude(x));
    return WHERE(x < 0, 2 - tail, tail);
}

INLINE vec erf_of(vec x) {
    vec size = magnitude(x);
    vec near_zero = multiply_add(size, POLYNOMIAL(ERF_REST, x * x), size);
    /* The bound spares the slow arithmetic of subnormal numbers. */
    return with_sign_of(WHERE(size < 1, near_zero, 1 - erfc_of_size(at_most(size, splat(6)))), x);
}

/* x times the normal distribution of x. */
static __attribute__((noinline)) vec gelu_by_erfc(vec x) {
    return x / 2 * erfc_of(x * -ROOT_HALF);
}

/* In float32 the distribution's logarithm is a polynomial, but for the far negative tail, which few inputs reach. */
INLINE vec gelu_of(vec x) {
#if REAL_BYTES == 4
    const vec size = at_most(magnitude(x), splat(GELU_LIMIT)), rate = POLYNOMIAL(LOG2_OF_TAIL, size);
    const vec rounded = multiply_add(rate, size, splat(ROUNDER - 1));
    const vec tail = POLYNOMIAL(EXP2, multiply_add(rate, size, ROUNDER - 1 - rounded));
    const vec near = multiply_add(-(size * power_of_two(rounded)), tail, at_least(x, splat(0)));
    if (__builtin_expect(!is_anywhere((bits)(x < GELU_TAIL)), 1)) return near;
    return WHERE(x < GELU_TAIL, gelu_by_erfc(x), near);
#else
    return gelu_by_erfc(x);
#endif
}

/* Up to here, the multiples of the pieces of pi are exact. */
#define LARGEST_ANGLE BY_TYPE(4096, 1048576)

INLINE vec sin_or_cos_of(vec x, bool is_cos) {
    vec size = magnitude(x);
    /* |r| <= pi / 4, where the cosine's own polynomial starts from exactly 1. */
    vec rounded = multiply_add(size, splat((real)0.63661977236758134308), splat(ALL_WHOLE)), r = size;
    UNROLLED for (int piece = 0; piece < 4; piece++) r =
        multiply_add(rounded - ALL_WHOLE, splat(-PI_PIECES[piece] / 2), r);
    vec z = r * r, sine = multiply_add(z * r, POLYNOMIAL(SIN_REST, z), r);
    vec cosine = multiply_add(z, POLYNOMIAL(COS_REST, z), splat(1));
    bits quadrant = (bits)rounded + (real_bits)is_cos,
         flip = quadrant << (8 * REAL_BYTES - 2) ^ (is_cos ? (bits){0} : (bits)x);
    vec result = (vec)((bits)blend(-(quadrant & 1), cosine, sine) ^ (flip & SIGN_BIT));
    bits is_large = (bits)(size > LARGEST_ANGLE);
    if (!is_anywhere(is_large)) return result;
    for (int lane = 0; lane < LANES; lane++) {
        if (is_large[lane]) result[lane] = (real)(is_cos ? cos(x[lane]) : sin(x[lane]));
    }
    return result;
}

#endif
