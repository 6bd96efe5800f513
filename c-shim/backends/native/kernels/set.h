/* Defines the table KERNELS or PAIR_KERNELS, for the instruction set SET_* and floats of REAL_BYTES. */
#include <math.h>
#include <string.h>

/* The headers come before the target is changed, and only this file's functions get the new one. */
#if defined(SET_AVX512) || defined(SET_AVX2)
#include <immintrin.h>
#if defined(__clang__) && defined(SET_AVX512)
#pragma clang attribute push(__attribute__((target("avx512f,avx512dq,avx512vl,fma"))), apply_to = function)
#elif defined(__clang__)
#pragma clang attribute push(__attribute__((target("avx2,fma,bmi,popcnt"))), apply_to = function)
#elif defined(SET_AVX512)
#pragma GCC target("avx512f,avx512dq,avx512vl,fma")
#else
#pragma GCC target("avx2,fma,bmi,popcnt")
#endif
#elif defined(SET_NEON)
#include <arm_neon.h>
#endif

#include "vector.h"

#ifdef PAIR_KERNELS
#include "bfloat16.h"
#include "product.h"
#else
#include "attention.h"
#include "copy.h"
#include "elementwise.h"
#include "fourier.h"
#include "lanes.h"
#include "optimizer.h"
#include "reduce.h"
#include "winograd.h"
#endif

#if defined(__clang__) && (defined(SET_AVX512) || defined(SET_AVX2))
#pragma clang attribute pop
#endif

#ifdef PAIR_KERNELS
const tbn_pair_kernels PAIR_KERNELS = {pair_neighbours, pair_steps, multiply};
#else
const tbn_kernels KERNELS = {.lanes = LANES,
                             .apply = {TBP_OPERATORS(AS_KERNEL) FUSED_KERNELS},
                             .copy = copy,
                             .multiply = multiply,
                             .multiply_halves = MULTIPLY_HALVES,
                             .multiply_lanes = MULTIPLY_LANES,
                             .transform_inputs = transform_inputs,
                             .transform_outputs = transform_outputs,
                             .reduce = reduce,
                             .fourier = fourier,
                             .multiply_band = multiply_band,
                             .soften_band = soften_band,
                             .round_to_bfloat16 = BY_TYPE(round_to_bfloat16, NULL),
                             .spin = spin,
                             .are_finite = are_finite,
                             .optimize = optimize};
#endif
