#include "walk.h"

static const int64_t NO_STRIDES[TBP_MAX_VIEWS];
static const tbn_axis UNIT_AXIS = {1, NO_STRIDES};

static bool continues(const tbn_axis *outer, const tbn_axis *inner, uint32_t view_count) {
    for (uint32_t i = 0; i < view_count; i++) {
        if (outer->strides[i] != inner->extent * inner->strides[i]) return false;
    }
    return true;
}

tbn_walk tbn_plan_walk(const tbn_shape *views, uint32_t view_count, int32_t first, int32_t end, bool merges,
                       char **memory) {
    tbn_walk walk = {0, view_count, 1, (tbn_axis *)(void *)*memory};
    int64_t *strides = (int64_t *)(walk.axes + (end - first) + 1);
    for (int32_t axis = first; axis < end; axis++) {
        tbn_axis next = {views->extents[axis], strides};
        walk.count *= next.extent;
        if (merges && next.extent == 1) continue;
        for (uint32_t i = 0; i < view_count; i++) *strides++ = views[i].strides[axis];
        if (merges && walk.rank > 0 && continues(tbn_last_axis(&walk), &next, view_count))
            next.extent *= walk.axes[--walk.rank].extent;
        walk.axes[walk.rank++] = next;
    }
    if (walk.rank == 0) walk.axes[walk.rank++] = UNIT_AXIS;
    *memory = (char *)strides;
    return walk;
}

tbn_axis tbn_pop_axis(tbn_walk *walk) {
    const tbn_axis last = walk->axes[--walk->rank];
    if (walk->rank == 0) walk->axes[walk->rank++] = UNIT_AXIS;
    walk->count = 1;
    for (int32_t axis = 0; axis < walk->rank; axis++) walk->count *= walk->axes[axis].extent;
    return last;
}

void tbn_seek(const tbn_walk *walk, int64_t position, tbn_cursor *cursor) {
    for (int32_t axis = walk->rank - 1; axis >= 0; axis--) {
        const tbn_axis *along = &walk->axes[axis];
        const bool is_within = position < along->extent || position == 0;
        const int64_t index = cursor->index[axis] = is_within ? position : position % along->extent;
        position = is_within ? 0 : position / along->extent;
        for (uint32_t i = 0; i < walk->view_count; i++)
            cursor->offsets[i] = (axis == walk->rank - 1 ? 0 : cursor->offsets[i]) + index * along->strides[i];
    }
}
