#include "copy/copy.h"

#include "array.h"
#include "copy/copy_kernels.h"

#include <stdlib.h>

/* A tile uses up each cache line that it touches; a band of tiles stays in L2 while its source is read in long runs. */
enum { TILE = 16, BAND = 256 };
/* A target of this size has left the cache before anything reads it. */
enum { UNCACHED_BYTES = 24 << 20, BUFFER_BYTES = 64 << 10 };

typedef struct copy_plan {
    tb_copy_kernels kernels;
    tb_copy_axis loops[TB_MAX_RANK];
    int loop_count;
    tb_copy_axis outer, inner;
    tb_plane_copy *flush; /* unless null, a crossed copy goes through a buffer and out by this */
    bool crossed;         /* the source is fastest along `outer`, and the target along `inner` */
} copy_plan;

/* Lists the axes from the target's slowest to its fastest, joining those that continue each other on both sides. */
static int collect_axes(const tb_array *to, const tb_array *from, tb_copy_axis *axes) {
    int count = 0, joined = 0;
    for (int32_t axis = 0; axis < to->rank; axis++) {
        if (to->shape[axis] == 1) continue;
        int at = count++;
        for (; at > 0 && llabs(axes[at - 1].to) < llabs(to->strides[axis]); at--) axes[at] = axes[at - 1];
        axes[at] = (tb_copy_axis){to->shape[axis], to->strides[axis], from->strides[axis]};
    }
    for (int i = 0; i < count; i++) {
        tb_copy_axis axis = axes[i];
        if (joined && axes[joined - 1].to == axis.to * axis.extent && axes[joined - 1].from == axis.from * axis.extent)
            axis.extent *= axes[--joined].extent;
        axes[joined++] = axis;
    }
    return joined;
}

static void plan_copy(const tb_array *to, const tb_array *from, copy_plan *plan) {
    const tb_copy_axis single = {1, 0, 0};
    tb_copy_axis *axes = plan->loops;
    int count = collect_axes(to, from, axes);
    plan->kernels = tb_copy_kernels_for(to->dtype, from->dtype);
    plan->inner = count ? axes[--count] : single;
    int outer = count - 1;
    plan->crossed = false;
    plan->flush = NULL;
    for (int i = 0; i < count; i++)
        if (axes[i].from && llabs(axes[i].from) < llabs(plan->crossed ? axes[outer].from : plan->inner.from)) {
            outer = i;
            plan->crossed = true;
        }
    plan->outer = count ? axes[outer] : single;
    plan->loop_count = count ? count - 1 : 0;
    for (int i = outer; i >= 0 && i < plan->loop_count; i++) axes[i] = axes[i + 1];
    if (plan->outer.from != tb_dtype_size(from->dtype) || plan->inner.to != tb_dtype_size(to->dtype))
        plan->kernels.transpose = NULL;
}

static tb_copy_axis with_extent(tb_copy_axis axis, int64_t extent) {
    axis.extent = extent;
    return axis;
}

/* Copies a band that is at most a tile wide along `inner`. */
static void copy_band(const copy_plan *plan, char *to, const char *from, tb_copy_axis outer, tb_copy_axis inner) {
    const int64_t rows = plan->kernels.transpose ? outer.extent / 4 * 4 : 0, columns = inner.extent / 4 * 4;
    if (rows && columns) plan->kernels.transpose(to, from, with_extent(outer, rows), with_extent(inner, columns));
    if (rows && columns < inner.extent) /* a few long runs are faster than many short ones */
        plan->kernels.rows(to + columns * inner.to, from + columns * inner.from,
                           with_extent(inner, inner.extent - columns), with_extent(outer, rows));
    if (rows < outer.extent)
        plan->kernels.rows(to + rows * outer.to, from + rows * outer.from, with_extent(outer, outer.extent - rows),
                           inner);
}

/* Transposes a few whole rows at a time into a buffer that stays in cache, and streams them on from there. */
__attribute__((noinline)) static void stream_crossed(const copy_plan *plan, char *to, const char *from) {
    _Alignas(64) char buffer[BUFFER_BYTES];
    const tb_copy_axis outer = plan->outer, inner = plan->inner, single = {1, 0, 0};
    const int64_t fitting = BUFFER_BYTES / outer.to / TILE * TILE;
    /* With rows of several tiles, short bands let the reads of one overlap the writes of the last. */
    const int64_t band = inner.extent > TILE ? tb_least(fitting, 7 * TILE) : fitting;
    for (int64_t row = 0; row < outer.extent; row += band) {
        const tb_copy_axis rows = with_extent(outer, tb_least(band, outer.extent - row));
        for (int64_t i = 0; i < inner.extent; i += TILE)
            copy_band(plan, buffer + i * inner.to, from + row * outer.from + i * inner.from, rows,
                      with_extent(inner, tb_least(TILE, inner.extent - i)));
        plan->flush(to + row * outer.to, buffer, single, (tb_copy_axis){rows.extent * outer.to / 4, 4, 4});
    }
}

static void copy_plane(const copy_plan *plan, char *to, const char *from) {
    const tb_copy_axis outer = plan->outer, inner = plan->inner;
    if (!plan->crossed) {
        plan->kernels.rows(to, from, outer, inner);
        return;
    }
    if (plan->flush) {
        stream_crossed(plan, to, from);
        return;
    }
    for (int64_t row = 0; row < outer.extent; row += BAND)
        for (int64_t i = 0; i < inner.extent; i += TILE)
            copy_band(plan, to + row * outer.to + i * inner.to, from + row * outer.from + i * inner.from,
                      with_extent(outer, tb_least(BAND, outer.extent - row)),
                      with_extent(inner, tb_least(TILE, inner.extent - i)));
}

static void copy_loops(const copy_plan *plan, int depth, char *to, const char *from) {
    if (depth == plan->loop_count) {
        copy_plane(plan, to, from);
        return;
    }
    const tb_copy_axis loop = plan->loops[depth];
    for (int64_t i = 0; i < loop.extent; i++) copy_loops(plan, depth + 1, to + i * loop.to, from + i * loop.from);
}

/* Only a target without gaps is written past the cache, as part of a cache line would have to be read after all. */
static void use_streaming(const tb_array *to, const tb_array *from, copy_plan *plan) {
    const tb_copy_axis outer = plan->outer, inner = plan->inner;
    if (!plan->kernels.stream || !tb_is_dense(to) || (uintptr_t)to->data % 4) return;
    if (!plan->crossed && inner.from == tb_dtype_size(from->dtype)) plan->kernels.rows = plan->kernels.stream;
    if (plan->crossed && outer.to == inner.extent * inner.to && outer.to * 4 * TILE <= BUFFER_BYTES)
        plan->flush = tb_copy_kernels_for(TB_FLOAT32, TB_FLOAT32).stream;
}

void tb_copy_block(const tb_array *to, const tb_array *from, int64_t whole_bytes) {
    if (tb_element_count(to) == 0) return;
    copy_plan plan;
    plan_copy(to, from, &plan);
    if (whole_bytes >= UNCACHED_BYTES) use_streaming(to, from, &plan);
    copy_loops(&plan, 0, to->data, from->data);
}

void tb_copy_array(const tb_array *to, const tb_array *from) {
    tb_copy_block(to, from, tb_byte_count(to));
}
