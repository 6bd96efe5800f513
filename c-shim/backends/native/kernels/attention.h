/* Attention for a band of queries, which lie along the lanes. So a softmax needs no sum across lanes, and keys and
 * values are read where they lie. A line has one element for each query of the band. */
#include "functions.h"

#define BAND (TBN_BAND_VECTORS * LANES)
#define BAND_ROWS (VECTOR_REGISTERS == 32 ? TBN_MOST_BAND_ROWS : 4)
/* Terms are added in batches, so that a long sum does not drift. */
#define TERMS_PER_BATCH 64
#define ACROSS_BAND UNROLLED for (int v = 0; v < TBN_BAND_VECTORS; v++)

static void multiply_band(void *output, const tbn_tile *left, const void *lines, int64_t rows, int64_t depth) {
    const int64_t step = left->column_stride;
    for (int64_t row = 0; row < rows; row += BAND_ROWS) {
        const real *starts[BAND_ROWS], *line = lines;
        vec sums[BAND_ROWS][TBN_BAND_VECTORS];
        UNROLLED for (int r = 0; r < BAND_ROWS; r++) {
            starts[r] = (const real *)(const void *)left->data + tbn_min(row + r, rows - 1) * left->row_stride;
            ACROSS_BAND sums[r][v] = splat(0);
        }
        for (int64_t at = 0, left_over = depth; left_over > 0; left_over--, at += step, line += BAND) {
            vec factors[TBN_BAND_VECTORS];
            ACROSS_BAND factors[v] = load(line + v * LANES);
            UNROLLED for (int r = 0; r < BAND_ROWS; r++) {
                const vec x = splat(starts[r][at]);
                ACROSS_BAND sums[r][v] = multiply_add(x, factors[v], sums[r][v]);
            }
        }
        UNROLLED for (int r = 0; r < BAND_ROWS; r++)
            ACROSS_BAND store((real *)output + (row + r) * BAND + v * LANES, sums[r][v]);
    }
}

/* A NaN need not reach the largest score: it reaches the total, and so every share. */
static void soften_band(void *lines, int64_t count, bool spares_blind) {
    real *const first = lines, *const end = first + count * BAND;
    vec largest[TBN_BAND_VECTORS], totals[TBN_BAND_VECTORS];
    ACROSS_BAND largest[v] = splat(-INFINITY), totals[v] = splat(0);
    for (const real *line = first; line < end; line += BAND)
        ACROSS_BAND largest[v] = at_least(largest[v], load(line + v * LANES));
    ACROSS_BAND if (spares_blind) largest[v] = WHERE(largest[v] == -(real)INFINITY, splat(0), largest[v]);
    for (real *line = first; line < end;) {
        vec sums[TBN_BAND_VECTORS] = {{0}};
        for (const real *stop = line + tbn_min(end - line, TERMS_PER_BATCH * BAND); line < stop; line += BAND) {
            ACROSS_BAND {
                const vec power = exp_of_minus_size(load(line + v * LANES) - largest[v]);
                store(line + v * LANES, power);
                sums[v] += power;
            }
        }
        ACROSS_BAND totals[v] += sums[v];
    }
    /* A total is at least 1, unless the query is blind. */
    ACROSS_BAND totals[v] = 1 / at_least(totals[v], splat(1));
    for (real *line = first; line < end; line += BAND)
        ACROSS_BAND store(line + v * LANES, load(line + v * LANES) * totals[v]);
}
