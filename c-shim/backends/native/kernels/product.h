/* Chooses the tiles that cover a product. */
#include "sparse.h"

static __attribute__((noinline)) void cover(const tbn_product_job *job) {
    const int64_t strips = job->right.plain_count;
#if VECTOR_REGISTERS == 32
    /* So narrow a layer fits in one tile, whose plain strips hide the folded one's many loads. */
    if (strips == 2 && FOLD(job) == 2) {
        const int64_t row = job->row_count >= 8 ? joint_8(job, 0, 0) : 0;
        if (row < job->row_count) joint_1(job, 0, row);
        return;
    }
#endif
    if (SKIPS_ZEROS(job) && job->row_count == 1) {
        cover_sparse_row(job, 0);
#ifdef SET_AVX2
    } else if (SKIPS_ZEROS(job) && (cover_rows_two_by_two(job) || cover_rows_one_by_one(job, false))) {
#endif
#ifdef SET_AVX512
    } else if (SKIPS_ZEROS(job) && strips >= FEWEST_SPARSE_STRIPS) {
        cover_sparse_rows(job);
#endif
    } else if (job->row_count == 1) {
        for (int64_t strip = 0, width; strip < strips; strip += width) {
            width = strips_for_one_row(strips - strip);
            ONE_ROW_TILES[width - 1](job, strip, 0);
        }
    } else {
        for (int64_t strip = 0, width; strip < strips; strip += width) {
            width = strips_for_tile(strips - strip, job->row_count);
            cover_rows(TILES[width - 1], job, strip, 0);
        }
    }
    if (FOLD(job) == 1) return;
    tile_loop *const *folded = FOLDED_TILES[FOLD(job) / 4];
    cover_rows(job->row_count == 1 ? folded + 2 : folded, job, strips, 0);
}

/* A tiny network at a batch of one spends much of its time between the sums. */
static void multiply(const tbn_product_job *job) {
    if (job->row_count == 1 && FOLD(job) == 1 && is_usual(job)) {
        switch (job->right.plain_count) {
        case 1: multiply_usual_tiles(job, 0, 0, 1, 1); return;
        case 2: multiply_usual_tiles(job, 0, 0, 1, 2); return;
        case 3: multiply_usual_tiles(job, 0, 0, 1, 3); return;
        case 4: multiply_usual_tiles(job, 0, 0, 1, 4); return;
        }
    }
    cover(job);
}

#if REAL_BYTES == 4 && !defined(SET_PORTABLE) && !defined(PAIR_KERNELS)
#include "halves.h"
#define MULTIPLY_HALVES multiply_halves
#else
#define MULTIPLY_HALVES NULL /* The portable set multiplies pairs. */
#endif

#ifndef PAIR_KERNELS
static int64_t spin(int64_t rounds) {
    enum { CHAINS = VECTOR_REGISTERS * 3 / 4 };
    volatile real unknown = 0;
    const vec factor = splat(unknown);
    vec sums[CHAINS];
    UNROLLED for (int c = 0; c < CHAINS; c++) sums[c] = splat(unknown);
    for (int64_t round = 0; round < rounds; round++) {
        UNROLLED for (int c = 0; c < CHAINS; c++) sums[c] = multiply_add(sums[c], factor, factor);
    }
    UNROLLED for (int c = 1; c < CHAINS; c++) sums[0] += sums[c];
    __asm__ volatile("" : : "m"(sums[0]));
    return rounds * CHAINS * LANES;
}
#endif
