/* Products whose weights are kept as bfloat16, the high halves of floats. Few rows widen them in registers, as their
 * time goes to reading the weights. More rows share a widened panel. The sums are the same either way. */

#define MOST_ROWS_OF_HALVES 20

/* Does `count` tiles from `row` on. */
typedef void tiles_of_halves(const tbn_product_job *job, int64_t strip, int64_t row, int64_t count, depth_marks *marks);

#define TILES_OF_HALVES(rows, strips)                                                                                  \
    static __attribute__((noinline)) void halves_##rows##x##strips(const tbn_product_job *job, int64_t strip,          \
                                                                   int64_t row, int64_t count, depth_marks *marks) {   \
        for (int64_t tile = 0; tile < count; tile++, row += rows)                                                      \
            multiply_sparse_tile(job, strip, row, SKIPS_ZEROS(job) ? marks[tile] : NULL,                               \
                                 first_to_fetch(job, strip, tile * job->run_length, strips, 2), rows, strips, true);   \
    }

// clang-format off
TILES_OF_HALVES(4, 1) TILES_OF_HALVES(4, 2) TILES_OF_HALVES(4, 3) TILES_OF_HALVES(2, 1) TILES_OF_HALVES(2, 4)
TILES_OF_HALVES(1, 1) TILES_OF_HALVES(1, 4) TILES_OF_HALVES(1, 8)

/* For 4, 2 and 1 rows, by the number of strips. */
static tiles_of_halves *const HALVES[][MOST_LONE_ROW_STRIPS + 1] = {
    {[1] = halves_4x1, [2] = halves_4x2, [3] = halves_4x3},
    {[1] = halves_2x1, [4] = halves_2x4},
    {[1] = halves_1x1, [4] = halves_1x4, [8] = halves_1x8},
};
// clang-format on

/* Takes `rows` at a time from `row` on, and gives the first that is left. */
INLINE int64_t cover_halves(const tbn_product_job *job, int64_t row, const int rows, tiles_of_halves *const *tiles) {
    const int64_t strips = job->right.plain_count, count = (job->row_count - row) / rows;
    depth_marks marks[MOST_ROWS_OF_HALVES / 4];
    for (int64_t tile = 0; tile < count && SKIPS_ZEROS(job); tile++)
        mark_nonzero(job, row + tile * rows, rows, marks[tile]);
    for (int64_t strip = 0, width = MOST_LONE_ROW_STRIPS; count && strip < strips; strip += width) {
        while (width > strips - strip || !tiles[width]) width--;
        tiles[width](job, strip, row, count, marks);
    }
    return row + count * rows;
}

static void multiply_widened(const tbn_product_job *job, int64_t strip, int64_t strips, real *panel) {
    const int64_t length = job->right.length, skipped = strip * VECTOR_BYTES;
    const uint16_t *halves = (const uint16_t *)(const void *)job->right.data + strip * length;
    for (int64_t at = 0; at < strips * length; at += LANES) store(panel + at, load_halves(halves + at));
    tbn_product_job part = *job;
    part.right.data = (char *)panel;
    part.right.following = (const char *)(halves + strips * length);
    part.right.plain_count = strips;
    part.right.columns = tbn_min(job->right.columns - strip * LANES, strips * LANES);
    part.output += skipped;
    if (part.scale) part.scale += skipped;
    if (part.bias) part.bias += skipped;
    if (part.addend) part.addend += skipped;
    multiply(&part);
}

static void multiply_halves(const tbn_product_job *job, void *panel) {
#ifdef SET_AVX2
    if (SKIPS_ZEROS(job) && cover_rows_one_by_one(job, true)) return;
#endif
    if (job->row_count <= MOST_ROWS_OF_HALVES) {
        cover_halves(job, cover_halves(job, cover_halves(job, 0, 4, HALVES[0]), 2, HALVES[1]), 1, HALVES[2]);
        return;
    }
    const int64_t strips = job->right.plain_count;
    for (int64_t strip = 0, width, panels = tbn_divide_up(strips, TBN_WIDENED_STRIPS); panels > 0; strip += width)
        multiply_widened(job, strip, width = (strips - strip) / panels--, panel);
}
