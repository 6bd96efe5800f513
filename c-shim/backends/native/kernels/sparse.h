/* After a relu, half the inputs or more are 0, and neighbouring rows tend to agree on which. A tile passes over each
 * step of depth at which all its rows are 0. The sums that it does form are the same, in the same order. */

#define SPARSE_ROWS 6
#define SPARSE_STRIPS 4
/* With fewer strips to share the search, it costs more than it saves. */
#define FEWEST_SPARSE_STRIPS 8

/* One bit for each step of depth. */
typedef uint64_t depth_marks[TBN_LONGEST_SPARSE_ROW / 64];

INLINE void mark_nonzero(const tbn_product_job *job, int64_t row, const int rows, depth_marks marks) {
    const int64_t depth = job->run_length;
    for (int64_t first = 0; first < depth; first += 64) {
        uint64_t word = 0;
        for (int64_t at = first; at < first + 64 && at < depth; at += LANES) {
            bits any = {0};
            UNROLLED for (int r = 0; r < rows; r++) {
                any |= (bits)load_first(at_byte(job->left, job->left_rows[row + r]) + at, depth - at);
            }
            word |= lanes_in_use(any) << (at - first);
        }
        *marks++ = word;
    }
}

/* A tile of several rows also asks for the weights that lie `ahead` elements past its own. */
INLINE void multiply_sparse_tile(const tbn_product_job *job, int64_t strip, int64_t row, const depth_marks marks,
                                 int64_t ahead, const int rows, const int strips) {
    const int64_t apart = job->right.length, *row_offsets = job->left_rows + row;
    const real *factors = at_byte(job->right.data, 0) + strip * apart, *inputs = at_byte(job->left, 0);
    OPAQUE(row_offsets);
    vec sums[MOST_TILE_ROWS][MOST_TILE_STRIPS];
    start_tile(factors, apart, sums, rows, strips);
    for (int64_t first = 0; first < job->run_length; first += 64) {
        for (uint64_t word = *marks++; word; word &= word - 1) {
            const int64_t step = first + __builtin_ctzll(word);
            const real *next = factors + (step + 1) * LANES, *at = inputs + step;
            OPAQUE(next);
            OPAQUE(at);
            if (rows > 1) __builtin_prefetch(next + ahead, 0, 2);
            add_products(at, row_offsets, next, apart, sums, rows, strips);
        }
    }
    finish_tile(job, strip, row, sums, rows, strips);
}

static __attribute__((noinline)) void cover_sparse_row(const tbn_product_job *job) {
    depth_marks marks;
    mark_nonzero(job, 0, 1, marks);
    const int64_t strips = job->right.plain_count;
    for (int64_t strip = 0, width; strip < strips; strip += width) {
        switch (width = strips_for_one_row(strips - strip)) {
#define WIDTH(n)                                                                                                       \
    case n: multiply_sparse_tile(job, strip, 0, marks, 0, 1, n); break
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

/* Narrower vectors do too little at each step to pay for finding the next. */
#ifdef SET_AVX512
static __attribute__((noinline)) void sparse_tile(const tbn_product_job *job, int64_t strip, int64_t row,
                                                  const depth_marks marks, int64_t ahead) {
    multiply_sparse_tile(job, strip, row, marks, ahead, SPARSE_ROWS, SPARSE_STRIPS);
}

static __attribute__((noinline)) void cover_sparse_rows(const tbn_product_job *job) {
    depth_marks marks[TBN_ROWS_PER_JOB / SPARSE_ROWS];
    const int64_t strips = job->right.plain_count;
    const int64_t tiles = job->row_count / SPARSE_ROWS;
    for (int64_t tile = 0; tile < tiles; tile++) mark_nonzero(job, tile * SPARSE_ROWS, SPARSE_ROWS, marks[tile]);
    for (int64_t strip = 0, width; strip < strips; strip += width) {
        width = strips_for_tile(strips - strip);
        int64_t tile = 0;
        for (; width == SPARSE_STRIPS && tile < tiles; tile++) {
            /* Between them the tiles fetch the next strips, which a large network holds beyond the second cache. */
            const int64_t wanted = SPARSE_STRIPS + tile % SPARSE_STRIPS;
            const int64_t ahead = strip + wanted < strips ? wanted * job->right.length : 0;
            sparse_tile(job, strip, tile * SPARSE_ROWS, marks[tile], ahead);
        }
        cover_rows(TILES[width - 1], job, strip, tile * SPARSE_ROWS);
    }
}
#endif
