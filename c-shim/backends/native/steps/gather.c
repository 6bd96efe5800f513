/* out[j…] = data[j…, indices[j…]]. An index is always clamped, so the copy is safe whatever the check has seen. */
#include "lookup.h"

#include <string.h>

static inline int64_t offset_of_place(const tbn_lookup_tile *tile, int64_t row, int64_t column) {
    return tbn_max(0, tbn_min(tbn_place_at(tile, row, column), tile->extent - 1)) * tile->index_stride;
}

static inline __attribute__((always_inline)) void gather_elements(tbn_lookup_tile tile, const int64_t size,
                                                                  const bool is_wide) {
    tile.is_wide = is_wide;
    for (int64_t row = 0; row < tile.rows; row++) {
        char *to = tile.data[0] + row * tile.row_strides[0] * size;
        const char *from = tile.data[1] + row * tile.row_strides[1] * size;
        for (int64_t column = 0; column < tile.columns; column++) {
            const int64_t at = column * tile.column_strides[1] + offset_of_place(&tile, row, column);
            memmove(to + column * tile.column_strides[0] * size, from + at * size, (size_t)size);
        }
    }
}

static void gather_rows(tbn_lookup_tile tile, int64_t size) {
    for (int64_t row = 0; row < tile.rows; row++) {
        const int64_t ahead = tbn_min(row + TBN_ROWS_AHEAD, tile.rows - 1);
        __builtin_prefetch(tile.data[1] + (ahead * tile.row_strides[1] + offset_of_place(&tile, ahead, 0)) * size);
        const int64_t from = row * tile.row_strides[1] + offset_of_place(&tile, row, 0);
        memmove(tile.data[0] + row * tile.row_strides[0] * size, tile.data[1] + from * size,
                (size_t)(tile.columns * size));
    }
}

static void gather_tile(const tbn_lookup_tile *tile, const tbn_task *task) {
    const int64_t size = task->operands->element_bytes, *strides = tile->column_strides;
    if (strides[0] == 1 && strides[1] == 1 && strides[TBN_INDICES] == 0 && tile->columns >= TBN_SHORTEST_LOOKUP_ROW)
        gather_rows(*tile, size);
    else if (size == 4 && tile->is_wide)
        gather_elements(*tile, 4, true);
    else if (size == 4)
        gather_elements(*tile, 4, false);
    else if (size == 8)
        gather_elements(*tile, 8, tile->is_wide);
    else
        gather_elements(*tile, size, tile->is_wide);
}

static tb_status run(const tbn_task *task, tbn_context *context, int64_t first, int64_t end) {
    if (((const tbn_lookup_task *)task)->extent == 0) return tbp_bad_index(task->step->planned, 0, 0, context->error);
    tbn_look_up(task, first, end, gather_tile);
    return TB_OK;
}

static void bind(tbn_task *task, tbn_shape *views, char *memory) {
    if (tbn_bind_lookup((tbn_lookup_task *)task, views, memory)) task->run = run;
}

const tbn_kind tbn_gather = {NULL, sizeof(tbn_lookup_task), bind};
