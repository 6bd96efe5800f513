/* Rows times packed weights. A tile of rows by strips stays in registers while the depth streams past it. */

#define MOST_TILE_ROWS 8
#define MOST_TILE_STRIPS 12
#define MOST_LONE_ROW_STRIPS 8
#define FEW_ROWS 24
#define DEEPEST_USUAL_TILE 96
/* With more rows, narrow vectors lose more by fetching weights ahead than they gain. */
#define MOST_FETCHING_ROWS (VECTOR_BYTES == 64 ? TBN_ROWS_PER_JOB : 48)
#define LEAST_FETCHED_BYTES 8192
#define LINE_BYTES 64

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

/* With `halves`, the weights are bfloat16. */
INLINE vec load_weights(const void *from, const bool halves) {
    return halves ? BY_TYPE(load_halves, load)(from) : load(from);
}

/* One step of depth. The strips lie `apart` bytes. */
INLINE void add_step(const real *at, const int64_t *row_offsets, const char *weights, int64_t apart,
                     vec sums[][MOST_TILE_STRIPS], const int rows, const int strips, const bool halves) {
    vec held[MOST_TILE_STRIPS]; /* the shorter side */
    if (rows > 2) {
        UNROLLED for (int s = 0; s < strips; s++) held[s] = load_weights(weights + s * apart, halves);
        UNROLLED for (int r = 0; r < rows; r++) {
            const vec input = splat(*at_byte(at, row_offsets[r]));
            UNROLLED for (int s = 0; s < strips; s++) sums[r][s] = ADD_PRODUCT(input, held[s], sums[r][s]);
        }
        return;
    }
    UNROLLED for (int r = 0; r < rows; r++) held[r] = splat(*at_byte(at, row_offsets[r]));
    UNROLLED for (int s = 0; s < strips; s++) {
        vec factor = load_weights(weights + s * apart, halves);
#ifdef X86 /* GCC would load it once for each row. */
        if (rows > 1) __asm__("" : "+v"(factor));
#endif
        UNROLLED for (int r = 0; r < rows; r++) sums[r][s] = ADD_PRODUCT(held[r], factor, sums[r][s]);
    }
}

INLINE void add_products(const real *at, const int64_t *row_offsets, const real *weights, int64_t apart,
                         vec sums[][MOST_TILE_STRIPS], const int rows, const int strips) {
    add_step(at, row_offsets, (const char *)weights, apart * REAL_BYTES, sums, rows, strips, false);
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

/* Between them, the tiles of some strips fetch as many of the weights that come next, which may have left the cache: a
 * line at each step of depth. This is where a tile starts that follows `steps` such steps, or 0 if it need not. */
INLINE uintptr_t first_to_fetch(const tbn_product_job *job, int64_t strip, int64_t steps, const int strips,
                                const int weight_bytes) {
    const int64_t strip_bytes = job->right.length * weight_bytes, done = steps * LINE_BYTES;
    if (done >= strips * strip_bytes || job->right.plain_count * strip_bytes < LEAST_FETCHED_BYTES) return 0;
    const char *next = strip + strips < job->right.plain_count ? job->right.data + (strip + strips) * strip_bytes
                                                               : job->right.following;
    return next ? (uintptr_t)next + (uintptr_t)done : 0;
}

INLINE void fetch_line(uintptr_t *ahead) {
    __builtin_prefetch((const void *)*ahead, 0, 2);
    *ahead += LINE_BYTES;
}

/* A few lines at a time, so that the memory works while the tiles do. */
INLINE void fetch_wanted(tb_wanted *wanted, int64_t lines) {
    if (wanted->next == wanted->end) return;
    uintptr_t at = wanted->next->from;
    while (lines-- > 0) fetch_line(&at);
    wanted->next->from = at;
    wanted->next += at >= wanted->next->to;
}

/* With `fetches`, it asks for the weights from `ahead` on. */
INLINE void multiply_tile(const tbn_product_job *job, int64_t strip, int64_t row, const int rows, const int strips,
                          const bool fetches, uintptr_t ahead) {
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
    for (const int64_t *run = job->run_offsets; run != job->run_offsets + job->run_count; run++) {
        const real *at = at_byte(job->left, 0) + *run, *const end = next + job->run_length * LANES;
        do {
            OPAQUE(at);
            if (fetches) fetch_line(&ahead);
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

/* 8 rows run as 4 and 4, as a tile of 2 waits for its own sums. */
INLINE bool takes_rows(int64_t left, const int rows) {
    return left >= rows && (rows != 6 || left / 2 != 4);
}

/* The usual layer has evenly spaced rows, one run, and no more than a bias and a relu. Its tiles start and finish in a
 * third of the instructions, which is what counts where the depth is short. */
INLINE bool is_usual(const tbn_product_job *job) {
    return (job->output_step || job->row_count == 1) && job->run_count == 1 && job->depth_stride == 1 &&
           !job->resumes && !job->scale && !job->addend && !SKIPS_ZEROS(job) && job->run_length <= DEEPEST_USUAL_TILE;
}

INLINE int64_t multiply_usual_tiles(const tbn_product_job *job, int64_t strip, int64_t row, const int rows,
                                    const int strips) {
    const int64_t apart = job->right.length, left_step = job->left_step, output_step = job->output_step;
    const int64_t last_columns = job->right.columns - (strip + strips - 1) * LANES;
    const real *const first = at_byte(job->right.data, 0) + strip * apart, *const end = first + job->run_length * LANES;
    const real *left = at_byte(job->left, job->left_rows[row]) + *job->run_offsets;
    const real *to = at_byte(job->output, job->output_rows[row]) + strip * LANES;
    vec bias[MOST_TILE_STRIPS];
    UNROLLED for (int s = 0; s < strips; s++) bias[s] = splat((real)-0.0);
    if (job->bias) load_strips(job, at_byte(job->bias, 0), strip, bias, strips);
    if (rows > 1) __asm__("" : : "r"(bias) : "memory"); /* there are no registers to spare for it */
    do {
        vec sums[MOST_TILE_ROWS][MOST_TILE_STRIPS];
        EACH_SUM sums[r][s] = splat(0);
        if (rows > 1 && job->wanted) fetch_wanted(job->wanted, 3 + job->run_length / 8);
        int64_t row_offsets[MOST_TILE_ROWS];
        UNROLLED for (int r = 0; r < rows; r++) row_offsets[r] = r * left_step;
        const real *at = left, *next = first;
        do {
            OPAQUE(at);
            add_products(at++, row_offsets, next += LANES, apart, sums, rows, strips);
        } while (next != end);
        EACH_SUM sums[r][s] += bias[s];
        if (job->relu) {
            EACH_SUM sums[r][s] = at_least(sums[r][s], splat(0));
        }
        UNROLLED for (int r = 0; r < rows; r++, to = at_byte(to, output_step)) {
            OPAQUE(to);
            UNROLLED for (int s = 0; s < strips - 1; s++) store((real *)to + s * LANES, sums[r][s]);
            store_first((real *)to + (strips - 1) * LANES, sums[r][strips - 1], last_columns);
        }
        row += rows, left = at_byte(left, rows * left_step);
    } while (rows > 1 && takes_rows(job->row_count - row, rows));
    return row;
}

INLINE int64_t multiply_tiles(const tbn_product_job *job, int64_t strip, int64_t row, const int rows,
                              const int strips) {
    for (; takes_rows(job->row_count - row, rows); row += rows) multiply_tile(job, strip, row, rows, strips, false, 0);
    return row;
}

/* As many tiles as have weights to fetch. */
INLINE int64_t multiply_and_fetch(const tbn_product_job *job, int64_t strip, int64_t row, const int rows,
                                  const int strips) {
    uintptr_t ahead;
    for (int64_t steps = 0;
         takes_rows(job->row_count - row, rows) && (ahead = first_to_fetch(job, strip, steps, strips, REAL_BYTES));
         row += rows, steps += job->right.length / LANES)
        multiply_tile(job, strip, row, rows, strips, true, ahead);
    return row;
}

#define FOLDED_LOOP(name, rows, strips, fold)                                                                          \
    static int64_t name(const tbn_product_job *job, int64_t strip, int64_t row) {                                      \
        for (; row + rows <= job->row_count; row += rows) multiply_folded_tile(job, strip, row, rows, strips, fold);   \
        return row;                                                                                                    \
    }
/* Each loop is a function of its own, which leaves it all the registers. */
#define TILE_LOOP(name, body, rows, strips)                                                                            \
    static __attribute__((noinline)) int64_t name##_##rows##x##strips(const tbn_product_job *job, int64_t strip,       \
                                                                      int64_t row) {                                   \
        return body(job, strip, row, rows, strips);                                                                    \
    }
#define TILE(rows, strips) TILE_LOOP(tile, multiply_tiles, rows, strips)
#ifdef SET_PORTABLE /* Few processors use it, and every user compiles it. */
#define LARGE_TILE TILE
#else
#define LARGE_TILE(rows, strips)                                                                                       \
    TILE_LOOP(fetching, multiply_and_fetch, rows, strips)                                                              \
    TILE_LOOP(usual, multiply_usual_tiles, rows, strips)                                                               \
    TILE_LOOP(general, multiply_tiles, rows, strips)                                                                   \
    static int64_t tile_##rows##x##strips(const tbn_product_job *job, int64_t strip, int64_t row) {                    \
        if (job->row_count <= MOST_FETCHING_ROWS && first_to_fetch(job, strip, 0, strips, REAL_BYTES))                 \
            row = fetching_##rows##x##strips(job, strip, row);                                                         \
        if (!takes_rows(job->row_count - row, rows)) return row;                                                       \
        return (is_usual(job) ? usual_##rows##x##strips : general_##rows##x##strips)(job, strip, row);                 \
    }
#endif
#define FOLDED_TILE(rows, fold) FOLDED_LOOP(folded_##rows##x##fold, rows, 0, fold)

// clang-format off
TILE(1, 1) TILE(1, 2) TILE(1, 3) TILE(1, 4) TILE(1, 5) TILE(1, 6) TILE(1, 7) TILE(1, 8)
TILE(8, 1) TILE(4, 1) TILE(2, 2) TILE(2, 3)
FOLDED_TILE(8, 2) FOLDED_TILE(4, 2) FOLDED_TILE(1, 2) FOLDED_TILE(8, 4) FOLDED_TILE(4, 4) FOLDED_TILE(1, 4)

/* For each number of strips, tiles from the tallest that the registers hold down to one row. */
#if VECTOR_REGISTERS == 32
LARGE_TILE(8, 2) LARGE_TILE(8, 3) LARGE_TILE(6, 4) TILE(4, 2) TILE(4, 3) TILE(4, 4) TILE(2, 4)
FOLDED_LOOP(joint_8, 8, 2, 2) FOLDED_LOOP(joint_1, 1, 2, 2)
static tile_loop *const TILES[][4] = {
    {tile_8x1, tile_4x1, tile_1x1},
    {tile_8x2, tile_4x2, tile_2x2, tile_1x2},
    {tile_8x3, tile_4x3, tile_2x3, tile_1x3},
    {tile_6x4, tile_4x4, tile_2x4, tile_1x4},
};
#define WIDEST_TILE 4
#else
LARGE_TILE(6, 2) LARGE_TILE(4, 2) LARGE_TILE(4, 3)
static tile_loop *const TILES[][4] = {
    {tile_8x1, tile_4x1, tile_1x1},
    {tile_6x2, tile_4x2, tile_2x2, tile_1x2},
    {tile_4x3, tile_2x3, tile_1x3},
};
#define WIDEST_TILE 3
#endif
static tile_loop *const FOLDED_TILES[][3] = {
    {folded_8x2, folded_4x2, folded_1x2},
    {folded_8x4, folded_4x4, folded_1x4},
};
static tile_loop *const ONE_ROW_TILES[] = {
    tile_1x1, tile_1x2, tile_1x3, tile_1x4, tile_1x5, tile_1x6, tile_1x7, tile_1x8,
};
// clang-format on

/* A tile of one strip is bound by its loads, so none is left over. Few rows suit the tiles of three strips, unless
 * they fill those of 6 rows. */
INLINE int64_t strips_for_tile(int64_t left, int64_t rows) {
    if (left <= WIDEST_TILE) return left;
    if (rows < FEW_ROWS && rows % 6) return left == 4 ? 2 : 3;
    return WIDEST_TILE == 3 ? 2 : left % 4 == 0 ? 4 : 3;
}

INLINE void cover_rows(tile_loop *const *tiles, const tbn_product_job *job, int64_t strip, int64_t row) {
    for (; row < job->row_count; tiles++) row = (*tiles)(job, strip, row);
}

/* One row needs many strips at once to hide the latency of its sums. */
INLINE int64_t strips_for_one_row(int64_t left) {
    return left <= MOST_LONE_ROW_STRIPS ? left : left < 2 * MOST_LONE_ROW_STRIPS ? left / 2 : MOST_LONE_ROW_STRIPS;
}
