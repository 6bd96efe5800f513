/* Going through the elements of several views at once, in row-major order. */
#ifndef TBN_WALK_H
#define TBN_WALK_H

#include "../kernels/kernels.h"

/* A view with numbers in place of sizes. An axis of extent 1, and every axis of an empty view, has stride 0. */
typedef struct tbn_shape {
    int32_t rank;
    bool is_empty;
    int64_t extents[TBP_MAX_VIEW_RANK], strides[TBP_MAX_VIEW_RANK];
} tbn_shape;

typedef struct tbn_axis {
    int64_t extent;
    const int64_t *strides; /* one for each view */
} tbn_axis;

/* Some axes that views share. There is at least one. */
typedef struct tbn_walk {
    int32_t rank;
    uint32_t view_count;
    int64_t count; /* of elements */
    tbn_axis *axes;
} tbn_walk;

typedef struct tbn_cursor {
    int64_t index[TBP_MAX_VIEW_RANK];
    int64_t offsets[TBP_MAX_VIEWS]; /* in elements */
} tbn_cursor;

/* A walk over axes `first` to `end`, held in memory that it takes from *memory. With `merges`, it has the fewest axes
 * that give the same order. */
tbn_walk tbn_plan_walk(const tbn_shape *views, uint32_t view_count, int32_t first, int32_t end, bool merges,
                       char **memory);

/* Takes the last axis off a walk. */
tbn_axis tbn_pop_axis(tbn_walk *walk);

static inline const tbn_axis *tbn_last_axis(const tbn_walk *walk) {
    return &walk->axes[walk->rank - 1];
}

void tbn_seek(const tbn_walk *walk, int64_t position, tbn_cursor *cursor);

/* How many of the next `most` elements lie on the cursor's line, which is along the last axis. */
static inline int64_t tbn_left_in_line(const tbn_walk *walk, const tbn_cursor *cursor, int64_t most) {
    return tbn_min(most, tbn_last_axis(walk)->extent - cursor->index[walk->rank - 1]);
}

/* Moves on by `count`, at most to the end of the line. The first element follows the last. */
static inline void tbn_advance(const tbn_walk *walk, tbn_cursor *cursor, int64_t count) {
    for (int32_t axis = walk->rank - 1; axis >= 0; axis--, count = 1) {
        const tbn_axis *along = &walk->axes[axis];
        const bool wraps = cursor->index[axis] + count == along->extent;
        const int64_t moved = wraps ? -cursor->index[axis] : count;
        for (uint32_t i = 0; i < walk->view_count; i++) cursor->offsets[i] += moved * along->strides[i];
        cursor->index[axis] += moved;
        if (!wraps) return;
    }
}

/* Repeats a statement for each part of a line among the next `total` elements, with `count` as its length. */
#define TBN_EACH_LINE(count, walk, cursor, total)                                                                      \
    for (int64_t left_ = (total), count; left_ > 0 && (count = tbn_left_in_line(walk, cursor, left_), true);           \
         tbn_advance(walk, cursor, count), left_ -= count)

#endif
