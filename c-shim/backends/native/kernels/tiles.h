/* Rows times packed weights. A tile of rows by strips stays in registers while the depth streams past it. */

#define MOST_TILE_ROWS 8
#define MOST_TILE_STRIPS 12
#define MOST_LONE_ROW_STRIPS 8
/* A smaller tile is bound by its loads already. */
#define FEWEST_SUMS_TO_PREFETCH 24

/* Hides how a pointer came about. Otherwise the compiler keeps a copy of it for every row, and runs out of registers.
 */
#define OPAQUE(pointer) __asm__("" : "+r"(pointer))

/* Strips of pairs are never folded, and never skip zeros. */
#ifdef PAIR_KERNELS
#define ADD_PRODUCT add_pairs
#define FOLD(job) 1
#define SKIPS_ZEROS(job) false
#else
#define ADD_PRODUCT multiply_add
#define FOLD(job) (job)->right.fold
#define SKIPS_ZEROS(job) (job)->right.skips_zeros
#endif

/* Computes as many whole tiles as fit from `row` on, and returns the first row that is left. */
typedef int64_t tile_loop(const tbn_product_job *job, int64_t strip, int64_t row);

INLINE const real *at_byte(const void *base, int64_t offset) {
    return (const real *)(const void *)((const char *)base + offset);
}

/* One step of depth. */
INLINE void add_products(const real *at, const int64_t *row_offsets, const real *weights, int64_t apart,
                         vec sums[][MOST_TILE_STRIPS], const int rows, const int strips) {
    vec factors[MOST_TILE_STRIPS];
    UNROLLED for (int s = 0; s < strips; s++) factors[s] = load(weights + s * apart);
    UNROLLED for (int r = 0; r < rows; r++) {
        const vec input = splat(*at_byte(at, row_offsets[r]));
        UNROLLED for (int s = 0; s < strips; s++) sums[r][s] = ADD_PRODUCT(input, factors[s], sums[r][s]);
    }
}

#define EACH_SUM UNROLLED for (int r = 0; r < rows; r++) UNROLLED for (int s = 0; s < strips; s++)

/* A row's elements in the tile's columns. */
INLINE void load_strips(const tbn_product_job *job, const real *from, int64_t strip, vec *to, const int strips) {
    UNROLLED for (int s = 0; s < strips - 1; s++) to[s] = load(from + (strip + s) * LANES);
    const int64_t last = (strip + strips - 1) * LANES;
    to[strips - 1] = load_first(from + last, job->right.columns - last);
}

INLINE void resume_tile(const tbn_product_job *job, int64_t strip, int64_t row, vec sums[][MOST_TILE_STRIPS],
                        const int rows, const int strips) {
    UNROLLED for (int r = 0; r < rows; r++)
        load_strips(job, at_byte(job->output, job->output_rows[row + r]), strip, sums[r], strips);
}

INLINE void store_tile(const tbn_product_job *job, int64_t strip, int64_t row, vec sums[][MOST_TILE_STRIPS],
                       const int rows, const int strips) {
    const real *const output = at_byte(job->output, 0) + strip * LANES;
    const int64_t last_columns = job->right.columns - (strip + strips - 1) * LANES;
    const int64_t *row_offsets = job->output_rows + row;
    OPAQUE(row_offsets);
    UNROLLED for (int r = 0; r < rows; r++) {
        real *to = (real *)at_byte(output, row_offsets[r]);
        UNROLLED for (int s = 0; s < strips - 1; s++) store(to + s * LANES, sums[r][s]);
        store_first(to + (strips - 1) * LANES, sums[r][strips - 1], last_columns);
    }
}

INLINE void finish_tile(const tbn_product_job *job, int64_t strip, int64_t row, vec sums[][MOST_TILE_STRIPS],
                        const int rows, const int strips) {
    vec operands[MOST_TILE_STRIPS];
    if (SKIPS_ZEROS(job)) {
        /* Skipping can change only the sign of a sum of 0, and this makes that positive in every tile. */
        EACH_SUM sums[r][s] += 0;
    }
    if (job->scale) {
        load_strips(job, at_byte(job->scale, 0), strip, operands, strips);
        EACH_SUM sums[r][s] *= operands[s];
    }
    if (job->bias) {
        load_strips(job, at_byte(job->bias, 0), strip, operands, strips);
        EACH_SUM sums[r][s] += operands[s];
    }
    if (job->addend) {
        UNROLLED for (int r = 0; r < rows; r++) {
            load_strips(job, at_byte(job->addend, job->addend_rows[row + r]), strip, operands, strips);
            UNROLLED for (int s = 0; s < strips; s++) sums[r][s] += operands[s];
        }
    }
    if (job->relu) {
        EACH_SUM sums[r][s] = at_least(sums[r][s], splat(0));
    }
    store_tile(job, strip, row, sums, rows, strips);
}

/* Between them the tiles fetch the next strips, which a large network holds beyond the second cache. */
INLINE int64_t distance_ahead(const tbn_product_job *job, int64_t strip, int64_t tile, const int strips) {
    const int64_t wanted = strips + tile % strips;
    return strip + wanted < job->right.plain_count ? wanted * job->right.length : 0;
}

INLINE void multiply_tile(const tbn_product_job *job, int64_t strip, int64_t row, const int rows, const int strips) {
    const int64_t apart = job->right.length, *row_offsets = job->left_rows + row;
    const real *next = at_byte(job->right.data, 0) + strip * apart;
    OPAQUE(row_offsets);
    vec sums[MOST_TILE_ROWS][MOST_TILE_STRIPS];
    UNROLLED for (int r = 0; r < rows * (rows > 2); r++)
        __builtin_prefetch(at_byte(job->output, job->output_rows[row + r]) + strip * LANES, 1);
    if (__builtin_expect(job->resumes, 0))
        resume_tile(job, strip, row, sums, rows, strips);
    else
        EACH_SUM sums[r][s] = splat(0);
    const int64_t ahead = distance_ahead(job, strip, row / rows, strips);
    for (const int64_t *run = job->run_offsets; run != job->run_offsets + job->run_count; run++) {
        const real *at = at_byte(job->left, 0) + *run, *const end = next + job->run_length * LANES;
        do {
            OPAQUE(at);
            if (rows * strips >= FEWEST_SUMS_TO_PREFETCH) __builtin_prefetch(next + ahead, 0, 2);
            add_products(at, row_offsets, next += LANES, apart, sums, rows, strips);
            at += job->depth_stride;
        } while (next != end);
    }
    finish_tile(job, strip, row, sums, rows, strips);
}

/* `strips` plain strips, which may be none, and the folded one after them. */
INLINE void multiply_folded_tile(const tbn_product_job *job, int64_t strip, int64_t row, const int rows,
                                 const int strips, const int fold) {
    const int64_t apart = job->right.length, *row_offsets = job->left_rows + row;
    const real *next = at_byte(job->right.data, 0) + strip * apart, *next_folded = next + strips * apart;
    OPAQUE(row_offsets);
    vec sums[MOST_TILE_ROWS][MOST_TILE_STRIPS], folded[MOST_TILE_ROWS];
    EACH_SUM sums[r][s] = splat(0);
    UNROLLED for (int r = 0; r < rows; r++) folded[r] = splat(0);
    const int64_t *run = job->run_offsets;
    do {
        const real *at = at_byte(job->left, 0) + *run, *const end = at + job->run_length;
        do {
            const vec factor = load(next_folded += LANES);
            OPAQUE(at);
            UNROLLED for (int r = 0; r < rows; r++) {
                folded[r] = multiply_add(load_repeated(at_byte(at, row_offsets[r]), fold), factor, folded[r]);
            }
            UNROLLED for (int step = 0; step < fold; step++) {
                OPAQUE(at);
                add_products(at++, row_offsets, next += LANES, apart, sums, rows, strips);
            }
        } while (end - at >= fold);
        for (; at != end; at++) {
            const vec factor = load(next_folded += LANES);
            /* The other lanes' weights are 0, which would turn an infinite input into NaN. */
            const bits is_used = (bits)((LANE_NUMBERS & (real_bits)(fold - 1)) == 0);
            OPAQUE(at);
            UNROLLED for (int r = 0; r < rows; r++) {
                folded[r] = multiply_add((vec)((bits)splat(*at_byte(at, row_offsets[r])) & is_used), factor, folded[r]);
            }
            OPAQUE(at);
            add_products(at, row_offsets, next += LANES, apart, sums, rows, strips);
        }
    } while (++run != job->run_offsets + job->run_count);
    UNROLLED for (int r = 0; r < rows; r++) sums[r][strips] = add_groups(folded[r], fold);
    finish_tile(job, strip, row, sums, rows, strips + 1);
}

#define TILE_LOOP(name, multiply_one, rows, ...)                                                                       \
    static int64_t name(const tbn_product_job *job, int64_t strip, int64_t row) {                                      \
        for (; row + rows <= job->row_count; row += rows) multiply_one(job, strip, row, rows, __VA_ARGS__);            \
        return row;                                                                                                    \
    }
#define TILE(rows, strips) TILE_LOOP(tile_##rows##x##strips, multiply_tile, rows, strips)
#define FOLDED_TILE(rows, fold) TILE_LOOP(folded_##rows##x##fold, multiply_folded_tile, rows, 0, fold)

// clang-format off
TILE(1, 1) TILE(1, 2) TILE(1, 3) TILE(1, 4) TILE(1, 5) TILE(1, 6) TILE(1, 7) TILE(1, 8)
TILE(8, 1) TILE(4, 1) TILE(4, 2) TILE(2, 2) TILE(4, 3) TILE(2, 3)
FOLDED_TILE(8, 2) FOLDED_TILE(4, 2) FOLDED_TILE(1, 2) FOLDED_TILE(8, 4) FOLDED_TILE(4, 4) FOLDED_TILE(1, 4)

/* For each number of strips, tiles from the tallest that the registers hold down to one row. */
#if VECTOR_REGISTERS == 32
TILE(8, 2) TILE(8, 3) TILE(6, 4) TILE(4, 4) TILE(2, 4)
TILE_LOOP(joint_8, multiply_folded_tile, 8, 2, 2) TILE_LOOP(joint_1, multiply_folded_tile, 1, 2, 2)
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

INLINE void cover_rows(tile_loop *const *tiles, const tbn_product_job *job, int64_t strip, int64_t row) {
    for (; row < job->row_count; tiles++) row = (*tiles)(job, strip, row);
}

/* One row needs many strips at once to hide the latency of its sums. */
INLINE int64_t strips_for_one_row(int64_t left) {
    return left <= MOST_LONE_ROW_STRIPS ? left : left < 2 * MOST_LONE_ROW_STRIPS ? left / 2 : MOST_LONE_ROW_STRIPS;
}
