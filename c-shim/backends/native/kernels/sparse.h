/* After a relu, half the inputs or more are 0, and neighbouring rows tend to agree on which. A tile passes over each
 * step of depth at which all its rows are 0. The sums that it does form are the same, in the same order. */
#include "tiles.h"

#define SPARSE_ROWS 6
/* With fewer strips to share the search, it costs more than it saves. */
#define FEWEST_SPARSE_STRIPS 8

/* One bit for each step of depth. */
typedef uint64_t depth_marks[TBN_LONGEST_SPARSE_ROW / 64];

/* Gives the number of steps that it marks. */
INLINE int64_t mark_nonzero(const tbn_product_job *job, int64_t row, const int rows, depth_marks marks) {
    const int64_t depth = job->run_length;
    int64_t count = 0;
    for (int64_t first = 0; first < depth; first += 64) {
        uint64_t word = 0;
        for (int64_t at = first; at < first + 64 && at < depth; at += LANES) {
            bits any = {0};
            UNROLLED for (int r = 0; r < rows; r++) {
                any |= (bits)load_first(at_byte(job->left, job->left_rows[row + r]) + at, depth - at);
            }
            word |= lanes_in_use(any) << (at - first);
        }
        count += __builtin_popcountll(*marks++ = word);
    }
    return count;
}

/* A tile of several rows also fetches the weights from `ahead` on. Weights that are `halves` need no marks. */
INLINE void multiply_sparse_tile(const tbn_product_job *job, int64_t strip, int64_t row, const uint64_t *marks,
                                 uintptr_t ahead, const int rows, const int strips, const bool halves) {
    const int64_t bytes = halves ? 2 : REAL_BYTES, apart = job->right.length * bytes;
    const int64_t *row_offsets = job->left_rows + row;
    const char *weights = job->right.data + strip * apart + LANES * bytes;
    const real *inputs = at_byte(job->left, 0);
    OPAQUE(row_offsets);
    vec sums[MOST_TILE_ROWS][MOST_TILE_STRIPS];
    EACH_SUM sums[r][s] = splat(0);
    if (!ahead) ahead = (uintptr_t)weights;
    for (const real *end = inputs + job->run_length; halves && !marks && inputs < end; weights += LANES * bytes) {
        OPAQUE(inputs);
        if (rows > 1) fetch_line(&ahead);
        add_step(inputs++, row_offsets, weights, apart, sums, rows, strips, halves);
    }
    for (int64_t left = halves && !marks ? 0 : job->run_length; left > 0;
         left -= 64, inputs += 64, weights += 64 * LANES * bytes) {
        for (uint64_t word = *marks++; word; word &= word - 1) {
            const int64_t step = (unsigned)__builtin_ctzll(word);
            const char *next = weights + step * LANES * bytes;
            const real *at = inputs + step;
            OPAQUE(next);
            OPAQUE(at);
            if (rows > 1) fetch_line(&ahead);
            add_step(at, row_offsets, next, apart, sums, rows, strips, halves);
        }
    }
    finish_tile(job, strip, row, sums, rows, strips);
}

static __attribute__((noinline)) void cover_sparse_row(const tbn_product_job *job, int64_t row) {
    depth_marks marks;
    mark_nonzero(job, row, 1, marks);
    const int64_t strips = job->right.plain_count;
    for (int64_t strip = 0, width; strip < strips; strip += width) {
        switch (width = strips_for_one_row(strips - strip)) {
#define WIDTH(n)                                                                                                       \
    case n: multiply_sparse_tile(job, strip, row, marks, 0, 1, n, false); break
            WIDTH(1);
            WIDTH(2);
            WIDTH(3);
            WIDTH(4);
            WIDTH(5);
            WIDTH(6);
            WIDTH(7);
            WIDTH(8);
        }
    }
}

/* AVX2 loads as fast as it multiplies. So each row can pass over its own zeros, if the weights are in the first cache.
 */
#ifdef SET_AVX2
#define FEWEST_LONE_STRIPS 6
#define FEWEST_LONE_ROWS 12
/* With more of the inputs in use, tiles of several rows are faster. */
#define MOST_PERCENT_IN_USE 62
#define MOST_PERCENT_OF_PAIR 85
#define DEEPEST_PAIR 160
#define MOST_PAIRED_ROWS 24

INLINE void fill_panel(vec *panel, const char *from, int64_t apart, int64_t steps, const int strips,
                       const bool halves) {
    for (int64_t step = 0; step < steps; step++) {
        const char *at = from + step * (halves ? 2 * LANES : VECTOR_BYTES);
        UNROLLED for (int s = 0; s < strips; s++, at += apart) {
            OPAQUE(at);
            panel[step * strips + s] = load_weights(at, halves);
        }
    }
}

/* Adds 64 steps of depth from `first` on to every row. Their strips are first put side by side in `panel`. */
INLINE void add_panel(const tbn_product_job *job, int64_t strip, int64_t first, vec *panel, depth_marks *marks,
                      const int strips, bool halves) {
    const bool is_last = first + 64 >= job->run_length;
    const int64_t step_bytes = halves ? 2 * LANES : VECTOR_BYTES, apart = job->right.length / LANES * step_bytes;
    const char *from = job->right.data + strip * apart + (first + 1) * step_bytes;
    if (BY_TYPE(halves, false))
        fill_panel(panel, from, apart, tbn_min(64, job->run_length - first), strips, true);
    else
        fill_panel(panel, from, apart, tbn_min(64, job->run_length - first), strips, false);
    /* Between them the rows fetch the next panel, which a large network holds beyond the second cache. */
    uintptr_t ahead = (uintptr_t)from + (uintptr_t)(is_last ? strips * apart - first * step_bytes : 64 * step_bytes);
    if (is_last && strip + strips == job->right.plain_count && job->right.following)
        ahead = (uintptr_t)job->right.following;
    for (int64_t row = 0; row < job->row_count; row++) {
        if (row % 2 == 0 && row <= 2 * step_bytes) {
            UNROLLED for (int s = 0; s < strips; s++)
                __builtin_prefetch((const void *)(ahead + (uintptr_t)(s * apart)), 0, 2);
            ahead += LINE_BYTES;
        }
        const real *inputs = at_byte(job->left, job->left_rows[row]) + first;
        vec sums[1][MOST_TILE_STRIPS];
        if (first > 0)
            resume_tile(job, strip, row, sums, 1, strips);
        else
            UNROLLED for (int s = 0; s < strips; s++) sums[0][s] = splat(0);
        for (uint64_t word = marks[row][first / 64]; word; word &= word - 1) {
            const uint64_t step = (unsigned)__builtin_ctzll(word);
            const vec input = splat(inputs[step]), *factors = panel + step * strips;
            OPAQUE(factors);
            UNROLLED for (int s = 0; s < strips; s++) sums[0][s] = multiply_add(input, factors[s], sums[0][s]);
        }
        if (is_last)
            finish_tile(job, strip, row, sums, 1, strips);
        else
            store_tile(job, strip, row, sums, 1, strips);
    }
}

static __attribute__((noinline)) bool cover_rows_one_by_one(const tbn_product_job *job, bool halves) {
    const int64_t strips = job->right.plain_count, depth = job->run_length;
    if (strips < FEWEST_LONE_STRIPS || job->row_count < FEWEST_LONE_ROWS || !job->may_rest) return false;
    depth_marks marks[TBN_ROWS_PER_JOB];
    int64_t in_use = 0;
    for (int64_t row = 0; row < job->row_count; row++) {
        in_use += mark_nonzero(job, row, 1, marks[row]);
        if (row == FEWEST_LONE_ROWS - 1 && 100 * in_use > MOST_PERCENT_IN_USE * FEWEST_LONE_ROWS * depth) return false;
    }
    vec panel[64 * MOST_TILE_STRIPS] __attribute__((aligned(64)));
    for (int64_t strip = 0, width, panels = tbn_divide_up(strips, MOST_TILE_STRIPS); panels > 0;
         strip += width, panels--) {
        width = (strips - strip) / panels;
        for (int64_t first = 0; first < depth; first += 64) {
            switch (width) {
#define PANEL(n)                                                                                                       \
    case n: add_panel(job, strip, first, panel, marks, n, halves); break
                PANEL(6);
                PANEL(7);
                PANEL(8);
                PANEL(9);
                PANEL(10);
                PANEL(11);
                PANEL(12);
            }
        }
    }
    return true;
}

#define PAIR_OF_ROWS(strips)                                                                                           \
    static __attribute__((noinline)) void pair_of_rows_##strips(const tbn_product_job *job, int64_t strip,             \
                                                                int64_t row, const uint64_t *marks, int64_t steps) {   \
        multiply_sparse_tile(job, strip, row, marks, first_to_fetch(job, strip, steps, strips, REAL_BYTES), 2, strips, \
                             false);                                                                                   \
    }
// clang-format off
PAIR_OF_ROWS(3) PAIR_OF_ROWS(4) PAIR_OF_ROWS(5) PAIR_OF_ROWS(6)
    // clang-format on

    /* Too few rows to repay a panel go two at a time, where the strips of a tile stay in the first cache. */
    static __attribute__((noinline)) bool cover_rows_two_by_two(const tbn_product_job *job) {
    const int64_t strips = job->right.plain_count, pairs = job->row_count / 2;
    if (!pairs || strips < 4 || job->run_length > DEEPEST_PAIR || job->row_count > MOST_PAIRED_ROWS) return false;
    depth_marks marks[MOST_PAIRED_ROWS / 2];
    int64_t steps[MOST_PAIRED_ROWS / 2 + 1]; /* in use, in the pairs before each */
    for (int64_t pair = *steps = 0; pair < pairs; pair++) {
        steps[pair + 1] = steps[pair] + mark_nonzero(job, 2 * pair, 2, marks[pair]);
        if (100 * steps[1] > MOST_PERCENT_OF_PAIR * job->run_length) return false;
    }
    for (int64_t strip = 0, width, tiles = tbn_divide_up(strips, 6); tiles > 0; strip += width) {
        width = (strips - strip) / tiles--;
        for (int64_t pair = 0; pair < pairs; pair++)
            (width == 6   ? pair_of_rows_6
             : width == 5 ? pair_of_rows_5
             : width == 4 ? pair_of_rows_4
                          : pair_of_rows_3)(job, strip, 2 * pair, marks[pair], steps[pair]);
    }
    if (job->row_count % 2) cover_sparse_row(job, 2 * pairs);
    return true;
}
#endif

/* Only the widest vectors do enough at each step of a tall tile to pay for finding the next. */
#ifdef SET_AVX512
static __attribute__((noinline)) void sparse_tile(const tbn_product_job *job, int64_t strip, int64_t row,
                                                  const depth_marks marks, int64_t steps) {
    const uintptr_t ahead = first_to_fetch(job, strip, steps, WIDEST_TILE, REAL_BYTES);
    multiply_sparse_tile(job, strip, row, marks, ahead, SPARSE_ROWS, WIDEST_TILE, false);
}

static __attribute__((noinline)) void cover_sparse_rows(const tbn_product_job *job) {
    depth_marks marks[TBN_ROWS_PER_JOB / SPARSE_ROWS];
    int64_t steps[TBN_ROWS_PER_JOB / SPARSE_ROWS + 1]; /* in use, in the tiles before each */
    const int64_t strips = job->right.plain_count;
    int64_t tiles = *steps = 0;
    for (; takes_rows(job->row_count - tiles * SPARSE_ROWS, SPARSE_ROWS); tiles++)
        steps[tiles + 1] = steps[tiles] + mark_nonzero(job, tiles * SPARSE_ROWS, SPARSE_ROWS, marks[tiles]);
    for (int64_t strip = 0, width; strip < strips; strip += width) {
        width = strips_for_tile(strips - strip, tiles ? SPARSE_ROWS : job->row_count);
        int64_t tile = 0;
        for (; width == WIDEST_TILE && tile < tiles; tile++)
            sparse_tile(job, strip, tile * SPARSE_ROWS, marks[tile], steps[tile]);
        cover_rows(TILES[width - 1], job, strip, tile * SPARSE_ROWS);
    }
}
#endif
