/* out[j…] = data[j…, indices[j…]]. An index is always clamped, so the copy is safe whatever the check has seen. */
#include "lookup.h"

#include <string.h>

static inline int64_t offset_of_entry(const tbn_lookup_tile *tile, int64_t row, int64_t column) {
    return tbn_max(0, tbn_min(tbn_entry_at(tile, row, column), tile->entries - 1)) * tile->entry_stride;
}

static inline __attribute__((always_inline)) void gather_elements(tbn_lookup_tile tile, const int64_t size) {
    for (int64_t row = 0; row < tile.rows; row++) {
        char *to = tile.data[0] + row * tile.row_strides[0] * size;
        const char *from = tile.data[1] + row * tile.row_strides[1] * size;
        int64_t entry = offset_of_entry(&tile, row, 0);
        for (int64_t column = 0; column < tile.columns; column++) {
            if (tile.column_strides[TBN_INDICES]) entry = offset_of_entry(&tile, row, column);
            memmove(to + column * tile.column_strides[0] * size,
                    from + (column * tile.column_strides[1] + entry) * size, (size_t)size);
        }
    }
}

static void gather_tile(const tbn_lookup_tile *tile, const tbn_task *task) {
    const int64_t size = task->operands->element_bytes, *strides = tile->column_strides;
    if (strides[0] == 1 && strides[1] == 1 && strides[TBN_INDICES] == 0 && tile->columns >= TBN_SHORTEST_LOOKUP_ROW) {
        for (int64_t row = 0; row < tile->rows; row++) {
            const int64_t from = row * tile->row_strides[1] + offset_of_entry(tile, row, 0);
            memmove(tile->data[0] + row * tile->row_strides[0] * size, tile->data[1] + from * size,
                    (size_t)(tile->columns * size));
        }
    } else if (size == 4) {
        gather_elements(*tile, 4);
    } else if (size == 8) {
        gather_elements(*tile, 8);
    } else {
        gather_elements(*tile, size);
    }
}

static tb_status run(const tbn_task *task, tbn_context *context, int64_t first, int64_t end) {
    if (((const tbn_lookup_task *)task)->entries == 0) return tbp_bad_index(task->step->planned, 0, 0, context->error);
    tbn_look_up(task, first, end, gather_tile);
    return TB_OK;
}

static void bind(tbn_task *task, tbn_shape *views, char *memory) {
    if (tbn_bind_lookup((tbn_lookup_task *)task, views, memory)) task->run = run;
}

const tbn_kind tbn_gather = {tbn_prepare_lookup, sizeof(tbn_lookup_task), bind};
