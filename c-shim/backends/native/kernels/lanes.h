/* A product whose rows lie along the lanes, so that a narrow layer leaves none idle. It reads the same strips as the
 * other tiles, a weight at a time, and forms the same sums in the same order. */
#include "product.h"

#ifndef X86 /* Narrow vectors leave few lanes idle. */
#define MULTIPLY_LANES NULL
#else
#define MULTIPLY_LANES multiply_lanes
#define MOST_ROW_VECTORS 3
#define MOST_WEIGHTS 8
#define DOWN_ROWS UNROLLED for (int v = 0; v < vectors; v++)
#define EACH_WEIGHT UNROLLED for (int w = 0; w < width; w++)

/* Adds a run of depth, times `width` lanes of the weights, and gives the weights that follow. */
INLINE const real *add_run(vec sums[][MOST_ROW_VECTORS], const real *at, int64_t stride, const real *weights,
                           uint64_t length, const int vectors, const int width, const int fold) {
    for (const real *end = weights + length / fold * LANES; weights != end; weights += LANES) {
        UNROLLED for (int step = 0; step < fold; step++) {
            OPAQUE(at);
            vec held[MOST_ROW_VECTORS];
            DOWN_ROWS {
                held[v] = load(at + v * LANES);
                if (width > fold) __asm__("" : "+v"(held[v])); /* GCC would load it once for each column. */
            }
            EACH_WEIGHT DOWN_ROWS {
                if (w % fold == step) sums[w][v] = multiply_add(held[v], splat(weights[w]), sums[w][v]);
            }
            at += stride;
        }
    }
    for (uint64_t left = length % fold; left > 0; left--, at += stride, weights += LANES) {
        EACH_WEIGHT DOWN_ROWS sums[w][v] =
            w % fold ? sums[w][v] + 0 : multiply_add(load(at + v * LANES), splat(weights[w]), sums[w][v]);
    }
    return weights;
}

/* Computes tiles of columns from `first` until `end`. A `usual` job has one run, a bias, and at most a relu. */
INLINE void multiply_lanes_tiles(const tbn_product_job *job, int64_t row, uint64_t first, uint64_t end,
                                 const int vectors, const int width, const int fold, const bool usual) {
    const real *const left = at_byte(job->left, 0) + row + (usual ? *job->run_offsets : 0);
    const real *const data = at_byte(job->right.data, 0), *const bias = at_byte(job->bias, 0);
    const int64_t stride = job->depth_stride, apart = job->right.length, step = job->output_step;
    const uint64_t length = (uint64_t)job->run_length;
    const real *to = at_byte(job->output, (int64_t)first * step) + row;
    tb_wanted *const wanted = job->wanted;
    const bool relu = job->relu;
    for (uint64_t column = first; column < end;) {
        const real *weights = data + (int64_t)(column / LANES) * apart + LANES + column % LANES * fold;
        vec sums[MOST_WEIGHTS][MOST_ROW_VECTORS];
        EACH_WEIGHT DOWN_ROWS sums[w][v] = splat(0);
        if (wanted) fetch_wanted(wanted, 3 + length * width / 16);
        for (int64_t run = 0; run < (usual ? 1 : job->run_count); run++)
            weights = add_run(sums, left + (usual ? 0 : job->run_offsets[run]), stride, weights, length, vectors, width,
                              fold);
        UNROLLED for (int w = 0; w < width; w += fold, column++, to = at_byte(to, step)) {
            if (!usual && column == end) return;
            DOWN_ROWS {
                vec sum = sums[w][v];
                if (fold > 1) sum += sums[w + 1][v];
                if (fold > 2) sum += sums[w + 2][v] + sums[w + 3][v];
                sums[w][v] = sum;
            }
            if (!usual && job->right.skips_zeros) DOWN_ROWS sums[w][v] += 0;
            if (!usual && job->scale) DOWN_ROWS sums[w][v] *= at_byte(job->scale, 0)[column];
            if (usual || bias) DOWN_ROWS sums[w][v] += bias[column];
            if (!usual && job->addend)
                DOWN_ROWS sums[w][v] +=
                    load(at_byte(job->addend, (int64_t)column * job->addend_step) + row + v * LANES);
            if (relu) DOWN_ROWS sums[w][v] = at_least(sums[w][v], splat(0));
            OPAQUE(to);
            DOWN_ROWS store((real *)to + v * LANES, sums[w][v]);
        }
    }
}

#define LANES_TILES(name, vectors, width, fold, usual)                                                                 \
    static __attribute__((noinline)) void name##_##vectors(const tbn_product_job *job, int64_t row, int64_t first,     \
                                                           int64_t end) {                                              \
        multiply_lanes_tiles(job, row, (uint64_t)first, (uint64_t)end, vectors, width, fold, usual);                   \
    }
#define ROW_VECTORS(vectors, wide, narrow)                                                                             \
    LANES_TILES(usual_lanes, vectors, wide, 1, true)                                                                   \
    LANES_TILES(plain_lanes, vectors, narrow, 1, false)                                                                \
    LANES_TILES(lanes_by_2, vectors, wide, 2, false)                                                                   \
    LANES_TILES(lanes_by_4, vectors, wide, 4, false)                                                                   \
    INLINE void cover_lanes_##vectors(const tbn_product_job *job, int64_t row) {                                       \
        const int64_t columns = job->right.columns, plain = tbn_min(columns, job->right.plain_count * LANES);          \
        const bool is_usual = job->run_count == 1 && job->bias && !job->scale && !job->addend && !SKIPS_ZEROS(job);    \
        const int64_t usual = is_usual ? plain & -wide : 0;                                                            \
        if (usual > 0) usual_lanes_##vectors(job, row, 0, usual);                                                      \
        if (usual < plain) plain_lanes_##vectors(job, row, usual, plain);                                              \
        if (plain < columns) (FOLD(job) == 2 ? lanes_by_2_##vectors : lanes_by_4_##vectors)(job, row, plain, columns); \
    }
#define FULL_WIDTH (LANES < MOST_WEIGHTS ? LANES : MOST_WEIGHTS)
// clang-format off
ROW_VECTORS(1, FULL_WIDTH, FULL_WIDTH)
ROW_VECTORS(2, (VECTOR_REGISTERS / 4), 4)
ROW_VECTORS(3, (VECTOR_REGISTERS / 4), 4)
// clang-format on

static void multiply_lanes(const tbn_product_job *job) {
    for (int64_t row = 0, vectors; row < job->row_count; row += vectors * LANES) {
        const int64_t left = (job->row_count - row) / LANES;
        switch (vectors = left == 4 ? 2 : tbn_min(left, MOST_ROW_VECTORS)) {
        case 1: cover_lanes_1(job, row); break;
        case 2: cover_lanes_2(job, row); break;
        case 3: cover_lanes_3(job, row); break;
        }
    }
}
#endif
