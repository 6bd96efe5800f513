/* Attention for a band of queries, which lie along the lanes. So a softmax needs no sum across lanes, and keys and
 * values are read where they lie. A line has one element for each query of the band. */
#include "functions.h"

#define BAND (TBN_BAND_VECTORS * LANES)
#define BAND_ROWS (VECTOR_REGISTERS == 32 ? TBN_MOST_BAND_ROWS : 6)
#define FEW_BAND_ROWS 4
/* Terms are added in batches, so that a long sum does not drift. */
#define TERMS_PER_BATCH 64
#define ACROSS_BAND UNROLLED for (int v = 0; v < TBN_BAND_VECTORS; v++)

INLINE void multiply_band_tile(real *to, const tbn_tile *left, int64_t row, int64_t rows, const real *line,
                               int64_t depth, const real *factors, const int height) {
    const real *starts[BAND_ROWS], *const last = line + depth * BAND;
    const int64_t step = left->column_stride;
    vec sums[BAND_ROWS][TBN_BAND_VECTORS];
    UNROLLED for (int r = 0; r < height; r++) {
        starts[r] = (const real *)(const void *)left->data + tbn_min(row + r, rows - 1) * left->row_stride;
        ACROSS_BAND sums[r][v] = splat(0);
    }
    for (int64_t at = 0; line != last; at += step, line += BAND) {
        vec held[TBN_BAND_VECTORS];
        OPAQUE(at);
        ACROSS_BAND held[v] = load(line + v * LANES);
        UNROLLED for (int r = 0; r < height; r++) ACROSS_BAND sums[r][v] =
            multiply_add(splat(starts[r][at]), held[v], sums[r][v]);
    }
    if (factors) UNROLLED for (int r = 0; r < height; r++) ACROSS_BAND sums[r][v] *= load(factors + v * LANES);
    UNROLLED for (int r = 0; r < height; r++) ACROSS_BAND store(to + (row + r) * BAND + v * LANES, sums[r][v]);
}

static void multiply_band(void *output, const tbn_tile *left, const void *lines, int64_t rows, int64_t depth,
                          const void *factors) {
    int64_t row = 0;
    for (; rows - row >= BAND_ROWS && (BAND_ROWS != 6 || rows - row != 8); row += BAND_ROWS)
        multiply_band_tile(output, left, row, INT64_MAX, lines, depth, factors, BAND_ROWS);
    for (; row < rows; row += FEW_BAND_ROWS)
        multiply_band_tile(output, left, row, rows, lines, depth, factors, FEW_BAND_ROWS);
}

/* The powers are lowered until their total is under 1, so no sum of values overflows. One that would be subnormal is 0.
 * A NaN need not reach the largest score: it reaches the total, and so every result. */
static void soften_band(void *lines, int64_t count, double scale, bool spares_blind, void *factors) {
    real *const first = lines, *const end = first + count * BAND;
    const int lowering = 64 - __builtin_clzll((uint64_t)count | 1);
    const vec rate = splat((real)(scale / 0.69314718055994530942)), rounder = splat(ROUNDER - (real)lowering);
    const vec lowest = splat((real)(lowering - EXPONENT_BIAS)) / rate;
    vec largest[TBN_BAND_VECTORS], totals[TBN_BAND_VECTORS];
    ACROSS_BAND largest[v] = splat(-INFINITY), totals[v] = splat(0);
    for (const real *line = first; line < end; line += BAND)
        ACROSS_BAND largest[v] = at_least(largest[v], load(line + v * LANES));
    ACROSS_BAND if (spares_blind) largest[v] = WHERE(largest[v] == -(real)INFINITY, splat(0), largest[v]);
    for (real *line = first; line < end;) {
        vec sums[TBN_BAND_VECTORS] = {{0}};
        for (const real *stop = line + tbn_min(end - line, TERMS_PER_BATCH * BAND); line < stop; line += BAND) {
            ACROSS_BAND {
                const vec x = at_least(load(line + v * LANES) - largest[v], lowest),
                          rounded = multiply_add(x, rate, rounder);
                const vec power = power_of_two(rounded) * POLYNOMIAL(EXP2, multiply_add(x, rate, rounder - rounded));
                store(line + v * LANES, power);
                sums[v] += power;
            }
        }
        ACROSS_BAND totals[v] += sums[v];
    }
    /* A total is at least its largest term, unless the query is blind. */
    ACROSS_BAND store((real *)factors + v * LANES, 1 / at_least(totals[v], power_of_two(rounder)));
}
