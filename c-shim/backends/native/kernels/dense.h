/* Rows times packed weights. A tile of rows by strips stays in registers while the depth streams past it. */

#define MOST_TILE_ROWS 8
#define MOST_TILE_STRIPS 8

/* Computes as many whole tiles as fit from `row` on, and returns the first row that is left. */
typedef int64_t tile_loop(const tbn_dense_job *job, int64_t strip, int64_t row);

INLINE void multiply_tile(const tbn_dense_job *job, int64_t strip, int64_t row, const int rows, const int strips) {
    const tbn_weights *weights = job->weights;
    const int64_t apart = weights->strip_length;
    const real *next = (const real *)weights->strips + strip * apart;
    const real *inputs[MOST_TILE_ROWS];
    vec sums[MOST_TILE_ROWS][MOST_TILE_STRIPS];
    UNROLLED for (int r = 0; r < rows; r++) {
        inputs[r] = (const real *)job->input + job->input_rows[row + r];
        UNROLLED for (int s = 0; s < strips; s++) sums[r][s] = load(next + s * apart);
    }
    int64_t run = 0;
    do {
        int64_t at = job->run_offsets[run];
        const int64_t end = at + weights->run_length;
        do {
            vec factors[MOST_TILE_STRIPS];
            next += LANES;
            UNROLLED for (int s = 0; s < strips; s++) factors[s] = load(next + s * apart);
            UNROLLED for (int r = 0; r < rows; r++) {
                const vec input = splat(inputs[r][at]);
                UNROLLED for (int s = 0; s < strips; s++) sums[r][s] = multiply_add(input, factors[s], sums[r][s]);
            }
        } while (++at != end);
    } while (++run != weights->run_count);

    if (weights->relu) {
        UNROLLED for (int r = 0; r < rows; r++) {
            UNROLLED for (int s = 0; s < strips; s++) sums[r][s] = at_least(sums[r][s], splat(0));
        }
    }
    real *const output = (real *)job->output + strip * LANES;
    const int64_t *const output_rows = job->output_rows + row;
    const int64_t last_columns = weights->columns - (strip + strips - 1) * LANES;
    UNROLLED for (int r = 0; r < rows; r++) {
        real *to = output + output_rows[r];
        UNROLLED for (int s = 0; s < strips - 1; s++) store(to + s * LANES, sums[r][s]);
        store_first(to + (strips - 1) * LANES, sums[r][strips - 1], last_columns);
    }
}

INLINE void multiply_folded_tile(const tbn_dense_job *job, int64_t strip, int64_t row, const int rows, const int fold) {
    const tbn_weights *weights = job->weights;
    const real *next = (const real *)weights->strips + strip * weights->strip_length;
    const real *inputs[MOST_TILE_ROWS];
    vec sums[MOST_TILE_ROWS];
    UNROLLED for (int r = 0; r < rows; r++) {
        inputs[r] = (const real *)job->input + job->input_rows[row + r];
        sums[r] = load(next);
    }
    for (int64_t run = 0; run < weights->run_count; run++) {
        int64_t at = job->run_offsets[run];
        const int64_t end = at + weights->run_length;
        for (; at + fold <= end; at += fold) {
            const vec factor = load(next += LANES);
            UNROLLED for (int r = 0; r < rows; r++) {
                sums[r] = multiply_add(load_repeated(inputs[r] + at, fold), factor, sums[r]);
            }
        }
        for (; at < end; at++) {
            const vec factor = load(next += LANES);
            /* The other lanes' weights are 0, which would turn an infinite input into NaN. */
            const bits is_used = (bits)((LANE_NUMBERS & (real_bits)(fold - 1)) == 0);
            UNROLLED for (int r = 0; r < rows; r++) {
                sums[r] = multiply_add((vec)((bits)splat(inputs[r][at]) & is_used), factor, sums[r]);
            }
        }
    }
    real *const output = (real *)job->output + strip * LANES;
    const int64_t *const output_rows = job->output_rows + row;
    const int64_t columns = (weights->columns - strip * LANES) & (LANES - 1);
    const bool relu = weights->relu;
    UNROLLED for (int r = 0; r < rows; r++) {
        const vec sum = fold == 2 ? add_neighbours(sums[r]) : add_neighbours(add_neighbours(sums[r]));
        store_first(output + output_rows[r], relu ? at_least(sum, splat(0)) : sum, columns);
    }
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

static void dense(const tbn_dense_job *job) {
    const int64_t strips = job->weights->plain_strips;
    for (int64_t strip = 0, width; strip < strips; strip += width) {
        const int64_t left = strips - strip;
        if (job->row_count == 1) {
            /* One row needs many strips at once to hide the latency of its sums. */
            width = left <= MOST_TILE_STRIPS ? left : left < 2 * MOST_TILE_STRIPS ? left / 2 : MOST_TILE_STRIPS;
            ONE_ROW_TILES[width - 1](job, strip, 0);
        } else {
            width = strips_for_tile(left);
            cover_rows(TILES[width - 1], job, strip);
        }
    }
    if (job->weights->fold == 1) return;
    tile_loop *const *folded = FOLDED_TILES[job->weights->fold / 4];
    cover_rows(job->row_count == 1 ? folded + 2 : folded, job, strips);
}
