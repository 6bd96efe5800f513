/* Rows times packed weights. A tile of rows by strips stays in registers while the depth streams past it. */

#define MOST_TILE_ROWS 8
#define MOST_TILE_STRIPS 8

/* Hides how a pointer came about. Otherwise the compiler keeps a copy of it for every row, and runs out of registers.
 */
#define OPAQUE(pointer) __asm__("" : "+r"(pointer))

/* Computes as many whole tiles as fit from `row` on, and returns the first row that is left. */
typedef int64_t tile_loop(const tbn_dense_job *job, int64_t strip, int64_t row);

INLINE const real *at_byte(const void *base, int64_t offset) {
    return (const real *)(const void *)((const char *)base + offset);
}

INLINE void finish_tile(const tbn_dense_job *job, int64_t strip, int64_t row, vec sums[][MOST_TILE_STRIPS],
                        const int rows, const int strips) {
    const tbn_weights *weights = job->weights;
    if (weights->skips_zeros) {
        /* Skipping can change only the sign of a sum of 0, and this makes that positive in every tile. */
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int s = 0; s < strips; s++) sums[r][s] += 0;
        }
    }
    if (weights->relu) {
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int s = 0; s < strips; s++) sums[r][s] = at_least(sums[r][s], splat(0));
        }
    }
    const real *const output = (real *)job->output + strip * LANES;
    const int64_t last_columns = weights->columns - (strip + strips - 1) * LANES;
    const int64_t *row_offsets = job->output_rows + row;
    OPAQUE(row_offsets);
    UNROLLED for (int r = 0; r < rows; r++) {
        real *to = (real *)at_byte(output, row_offsets[r]);
        UNROLLED for (int s = 0; s < strips - 1; s++) store(to + s * LANES, sums[r][s]);
        store_first(to + (strips - 1) * LANES, sums[r][strips - 1], last_columns);
    }
}

INLINE void multiply_tile(const tbn_dense_job *job, int64_t strip, int64_t row, const int rows, const int strips) {
    const tbn_weights *weights = job->weights;
    const int64_t apart = weights->strip_length, *row_offsets = job->input_rows + row;
    const real *next = (const real *)weights->strips + strip * apart;
    OPAQUE(row_offsets);
    vec sums[MOST_TILE_ROWS][MOST_TILE_STRIPS];
    UNROLLED for (int r = 0; r < rows; r++) {
        UNROLLED for (int s = 0; s < strips; s++) sums[r][s] = load(next + s * apart);
    }
    const int64_t *run = job->run_offsets;
    do {
        const real *at = (const real *)job->input + *run, *const end = at + weights->run_length;
        do {
            vec factors[MOST_TILE_STRIPS];
            next += LANES;
            OPAQUE(at);
            UNROLLED for (int s = 0; s < strips; s++) factors[s] = load(next + s * apart);
            UNROLLED for (int r = 0; r < rows; r++) {
                const vec input = splat(*at_byte(at, row_offsets[r]));
                UNROLLED for (int s = 0; s < strips; s++) sums[r][s] = multiply_add(input, factors[s], sums[r][s]);
            }
        } while (++at != end);
    } while (++run != job->run_offsets + weights->run_count);

    finish_tile(job, strip, row, sums, rows, strips);
}

INLINE void multiply_folded_tile(const tbn_dense_job *job, int64_t strip, int64_t row, const int rows, const int fold) {
    const tbn_weights *weights = job->weights;
    const real *next = (const real *)weights->strips + strip * weights->strip_length;
    const int64_t *row_offsets = job->input_rows + row;
    OPAQUE(row_offsets);
    vec sums[MOST_TILE_ROWS];
    UNROLLED for (int r = 0; r < rows; r++) sums[r] = load(next);
    const int64_t *run = job->run_offsets;
    do {
        const real *at = (const real *)job->input + *run, *const end = at + weights->run_length;
        do {
            const vec factor = load(next += LANES);
            OPAQUE(at);
            UNROLLED for (int r = 0; r < rows; r++) {
                sums[r] = multiply_add(load_repeated(at_byte(at, row_offsets[r]), fold), factor, sums[r]);
            }
            at += fold;
        } while (end - at >= fold);
        for (; at != end; at++) {
            const vec factor = load(next += LANES);
            /* The other lanes' weights are 0, which would turn an infinite input into NaN. */
            const bits is_used = (bits)((LANE_NUMBERS & (real_bits)(fold - 1)) == 0);
            OPAQUE(at);
            UNROLLED for (int r = 0; r < rows; r++) {
                sums[r] = multiply_add((vec)((bits)splat(*at_byte(at, row_offsets[r])) & is_used), factor, sums[r]);
            }
        }
    } while (++run != job->run_offsets + weights->run_count);

    const real *const output = (real *)job->output + strip * LANES;
    const int64_t columns = weights->columns & (LANES - 1);
    const bool relu = weights->relu;
    row_offsets = job->output_rows + row;
    OPAQUE(row_offsets);
    UNROLLED for (int r = 0; r < rows; r++) sums[r] = add_groups(sums[r], fold);
    if (relu) {
        UNROLLED for (int r = 0; r < rows; r++) sums[r] = at_least(sums[r], splat(0));
    }
    UNROLLED for (int r = 0; r < rows; r++) store_first((real *)at_byte(output, row_offsets[r]), sums[r], columns);
}

/* One row is bound by reading the weights, so those that would meet a 0 are left unread. */
INLINE void multiply_sparse_row(const tbn_dense_job *job, int64_t strip, const uint32_t *places, int64_t count,
                                const int strips) {
    const int64_t apart = job->weights->strip_length;
    const real *first = (const real *)job->weights->strips + strip * apart, *input = job->input;
    vec sums[1][MOST_TILE_STRIPS];
    UNROLLED for (int s = 0; s < strips; s++) sums[0][s] = load(first + s * apart);
    for (int64_t i = 0; i < count; i++) {
        const real *next = first + ((int64_t)places[i] + 1) * LANES;
        const vec factor = splat(input[places[i]]);
        OPAQUE(next);
        UNROLLED for (int s = 0; s < strips; s++) sums[0][s] = multiply_add(factor, load(next + s * apart), sums[0][s]);
    }
    finish_tile(job, strip, 0, sums, 1, strips);
}

#define TILE_LOOP(name, multiply, rows, width)                                                                         \
    static int64_t name(const tbn_dense_job *job, int64_t strip, int64_t row) {                                        \
        for (; row + rows <= job->row_count; row += rows) multiply(job, strip, row, rows, width);                      \
        return row;                                                                                                    \
    }
#define TILE(rows, strips) TILE_LOOP(tile_##rows##x##strips, multiply_tile, rows, strips)
#define FOLDED_TILE(rows, fold) TILE_LOOP(folded_##rows##x##fold, multiply_folded_tile, rows, fold)

// clang-format off
TILE(1, 1) TILE(1, 2) TILE(1, 3) TILE(1, 4) TILE(1, 5) TILE(1, 6) TILE(1, 7) TILE(1, 8)
TILE(8, 1) TILE(4, 1) TILE(4, 2) TILE(2, 2) TILE(4, 3) TILE(2, 3)
FOLDED_TILE(8, 2) FOLDED_TILE(4, 2) FOLDED_TILE(1, 2) FOLDED_TILE(8, 4) FOLDED_TILE(4, 4) FOLDED_TILE(1, 4)

/* For each number of strips, tiles from the tallest that the registers hold down to one row. */
#if VECTOR_REGISTERS == 32
TILE(8, 2) TILE(8, 3) TILE(6, 4) TILE(4, 4) TILE(2, 4)
static tile_loop *const TILES[][4] = {
    {tile_8x1, tile_4x1, tile_1x1},
    {tile_8x2, tile_4x2, tile_2x2, tile_1x2},
    {tile_8x3, tile_4x3, tile_2x3, tile_1x3},
    {tile_6x4, tile_4x4, tile_2x4, tile_1x4},
};
/* 5 strips run as 3 and 2, and 9 as three threes, as a tile of one strip is bound by its loads. */
INLINE int64_t strips_for_tile(int64_t left) { return left <= 4 ? left : left % 4 == 0 ? 4 : 3; }
#else
TILE(6, 2)
static tile_loop *const TILES[][4] = {
    {tile_8x1, tile_4x1, tile_1x1},
    {tile_6x2, tile_4x2, tile_2x2, tile_1x2},
    {tile_4x3, tile_2x3, tile_1x3},
};
INLINE int64_t strips_for_tile(int64_t left) { return left <= 3 ? left : 2; }
#endif
static tile_loop *const FOLDED_TILES[][3] = {
    {folded_8x2, folded_4x2, folded_1x2},
    {folded_8x4, folded_4x4, folded_1x4},
};
static tile_loop *const ONE_ROW_TILES[] = {
    tile_1x1, tile_1x2, tile_1x3, tile_1x4, tile_1x5, tile_1x6, tile_1x7, tile_1x8,
};
// clang-format on

INLINE void cover_rows(tile_loop *const *tiles, const tbn_dense_job *job, int64_t strip) {
    for (int64_t row = 0; row < job->row_count; tiles++) row = (*tiles)(job, strip, row);
}

/* One row needs many strips at once to hide the latency of its sums. */
INLINE int64_t strips_for_one_row(int64_t left) {
    return left <= MOST_TILE_STRIPS ? left : left < 2 * MOST_TILE_STRIPS ? left / 2 : MOST_TILE_STRIPS;
}

static __attribute__((noinline)) void cover_sparse_row(const tbn_dense_job *job) {
    uint32_t places[TBN_LONGEST_SPARSE_ROW + 16];
    const int64_t count = list_nonzero(job->input, job->weights->run_length, places),
                  strips = job->weights->plain_strips;
    for (int64_t strip = 0, width; strip < strips; strip += width) {
#define SPARSE(n)                                                                                                      \
    case n: multiply_sparse_row(job, strip, places, count, n); break;
        switch (width = strips_for_one_row(strips - strip)) {
            SPARSE(1) SPARSE(2) SPARSE(3) SPARSE(4) SPARSE(5) SPARSE(6) SPARSE(7) SPARSE(8)
        }
    }
}

static void dense(const tbn_dense_job *job) {
    const int64_t strips = job->weights->plain_strips;
    if (job->row_count > 1) {
        for (int64_t strip = 0, width; strip < strips; strip += width) {
            width = strips_for_tile(strips - strip);
            cover_rows(TILES[width - 1], job, strip);
        }
    } else if (job->weights->skips_zeros && job->input_rows[0] == 0) {
        cover_sparse_row(job);
    } else {
        for (int64_t strip = 0, width; strip < strips; strip += width) {
            width = strips_for_one_row(strips - strip);
            ONE_ROW_TILES[width - 1](job, strip, 0);
        }
    }
    if (job->weights->fold == 1) return;
    tile_loop *const *folded = FOLDED_TILES[job->weights->fold / 4];
    cover_rows(job->row_count == 1 ? folded + 2 : folded, job, strips);
}
