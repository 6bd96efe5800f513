/* What a gather and a scatter share. Their indices are checked by a task of its own, before anything is written. */
#ifndef TBN_LOOKUP_H
#define TBN_LOOKUP_H

#include "steps.h"

enum { TBN_INDICES = 2 };

/* A row that is shorter than this is done element by element, even if it has one index. */
#define TBN_SHORTEST_LOOKUP_ROW 8

/* What is looked up lies anywhere, so it is asked for this many rows before it is needed. */
#define TBN_ROWS_AHEAD 8

typedef struct tbn_lookup_task {
    tbn_task task;
    tbn_walk rows;
    tbn_axis columns;
    int64_t extent, index_stride; /* the axis that the indices choose from */
    int64_t wrap;                 /* what a negative index gains */
} tbn_lookup_task;

/* False if there is nothing to look up. */
bool tbn_bind_lookup(tbn_lookup_task *lookup, tbn_shape *views, char *memory);

static inline int64_t tbn_index_at(const char *indices, bool is_wide, int64_t at) {
    return is_wide ? ((const int64_t *)(const void *)indices)[at] : ((const int32_t *)(const void *)indices)[at];
}

/* Some rows of one line, with the strides of each view. */
typedef struct tbn_lookup_tile {
    char *data[3];
    int64_t row_strides[3], column_strides[3];
    int64_t rows, columns, extent, index_stride, wrap;
    bool is_wide;
} tbn_lookup_tile;

typedef void tbn_lookup_kernel(const tbn_lookup_tile *tile, const tbn_task *task);

void tbn_look_up(const tbn_task *task, int64_t first, int64_t end, tbn_lookup_kernel *kernel);

/* The place that an element's index means. It may be out of range. */
static inline int64_t tbn_place_at(const tbn_lookup_tile *tile, int64_t row, int64_t column) {
    const int64_t index =
        tbn_index_at(tile->data[TBN_INDICES], tile->is_wide,
                     row * tile->row_strides[TBN_INDICES] + column * tile->column_strides[TBN_INDICES]);
    return index < 0 ? index + tile->wrap : index;
}

#endif
