/* Strided copies within one type. */

#define SWAP_BLOCKS(width)                                                                                             \
    UNROLLED for (int i = 0; i < LANES; i++) {                                                                         \
        if (i & width) continue;                                                                                       \
        const vec upper = square[i], lower = square[(i + width) % LANES];                                              \
        square[i] = SHUFFLE_TWO(upper, lower, LOW_##width);                                                            \
        square[(i + width) % LANES] = SHUFFLE_TWO(upper, lower, HIGH_##width);                                         \
    }

/* Swaps the two off-diagonal blocks of every square of 2, then of 4, and so on. */
INLINE void transpose_square(vec square[LANES]) {
    EACH_WIDTH(SWAP_BLOCKS)
}

/* The lines that a band of this many columns reads stay in the first cache. */
#define TRANSPOSED_COLUMNS 64

/* to[row * to_stride + column] = from[column * from_stride + row]. The last squares overlap those before them. */
static void transpose(real *to, int64_t to_stride, const real *from, int64_t from_stride, int64_t rows,
                      int64_t columns) {
    for (int64_t band = 0; band < columns; band += TRANSPOSED_COLUMNS) {
        for (int64_t next_row = 0; next_row < rows; next_row += LANES) {
            for (int64_t next = band; next < tbn_min(band + TRANSPOSED_COLUMNS, columns); next += LANES) {
                const int64_t row = tbn_min(next_row, rows - LANES), column = tbn_min(next, columns - LANES);
                vec square[LANES];
                UNROLLED for (int i = 0; i < LANES; i++) square[i] = load(from + (column + i) * from_stride + row);
                transpose_square(square);
                UNROLLED for (int i = 0; i < LANES; i++) store(to + (row + i) * to_stride + column, square[i]);
            }
        }
    }
}

INLINE void copy_rows(real *to, int64_t to_stride, const real *from, int64_t from_stride, int64_t rows, int64_t columns,
                      const bool repeats) {
    const int64_t last_at = tbn_max(columns - LANES, 0);
    for (; rows > 0; rows--, to += to_stride, from += from_stride) {
        const vec last = repeats ? splat(*from) : load_first(from + last_at, columns);
        for (int64_t at = 0; at < last_at; at += LANES) store(to + at, repeats ? last : load(from + at));
        store_first(to + last_at, last, columns);
    }
}

static void copy(const tbn_tile *target, const tbn_tile *origin, int64_t rows, int64_t columns) {
    real *to = (real *)(void *)target->data;
    const real *from = (const real *)(const void *)origin->data;
    const bool has_squares = rows >= LANES && columns >= LANES;
    if (target->column_stride == 1 && origin->column_stride == 1 && columns > 2)
        copy_rows(to, target->row_stride, from, origin->row_stride, rows, columns, false);
    else if (target->column_stride == 1 && origin->column_stride == 0 && columns > 2)
        copy_rows(to, target->row_stride, from, origin->row_stride, rows, columns, true);
    else if (has_squares && target->column_stride == 1 && origin->row_stride == 1)
        transpose(to, target->row_stride, from, origin->column_stride, rows, columns);
    else if (has_squares && target->row_stride == 1 && origin->column_stride == 1)
        transpose(to, target->column_stride, from, origin->row_stride, columns, rows);
    else
        tbn_convert(target, origin, rows, columns);
}

#if REAL_BYTES == 4
static void round_to_bfloat16(void *floats, int64_t count) {
    for (real *at = floats; count > 0; count -= LANES, at += LANES) {
        const vec x = load_first(at, count);
        const bits nearest = (bits)x + 0x7fff + ((bits)x >> 16 & 1);
        store_first(at, (vec)((bits)WHERE(x != x, splat(NAN), (vec)nearest) & 0xffff0000), count);
    }
}
#endif
