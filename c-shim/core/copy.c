#include "copy.h"

#include "copy_kernels.h"
#include "tensorbridge_backend.h"

#include <stdlib.h>

/* A tile uses up each cache line that it touches; a band of tiles stays in L2 while its source is read in long runs. */
enum { TILE = 16, BAND = 256 };

typedef struct copy_plan {
    tb_copy_kernels kernels;
    tb_copy_axis loops[TB_MAX_RANK];
    int loop_count;
    tb_copy_axis outer, inner;
    bool crossed; /* the source is fastest along `outer`, and the target along `inner` */
} copy_plan;

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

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

/* Copies a strip that is at most a tile wide along `inner`. */
static void copy_strip(const copy_plan *plan, char *to, const char *from, tb_copy_axis outer, tb_copy_axis inner) {
    const int64_t rows = plan->kernels.transpose ? outer.extent / 4 * 4 : 0, columns = inner.extent / 4 * 4;
    if (rows && columns) plan->kernels.transpose(to, from, with_extent(outer, rows), with_extent(inner, columns));
    if (rows && columns < inner.extent) /* a few long runs are faster than many short ones */
        plan->kernels.rows(to + columns * inner.to, from + columns * inner.from,
                           with_extent(inner, inner.extent - columns), with_extent(outer, rows));
    if (rows < outer.extent)
        plan->kernels.rows(to + rows * outer.to, from + rows * outer.from, with_extent(outer, outer.extent - rows),
                           inner);
}

static void copy_plane(const copy_plan *plan, char *to, const char *from) {
    const tb_copy_axis outer = plan->outer, inner = plan->inner;
    if (!plan->crossed) {
        plan->kernels.rows(to, from, outer, inner);
        return;
    }
    for (int64_t row = 0; row < outer.extent; row += BAND)
        for (int64_t i = 0; i < inner.extent; i += TILE)
            copy_strip(plan, to + row * outer.to + i * inner.to, from + row * outer.from + i * inner.from,
                       with_extent(outer, least(BAND, outer.extent - row)),
                       with_extent(inner, least(TILE, inner.extent - i)));
}

static void copy_loops(const copy_plan *plan, int depth, char *to, const char *from) {
    if (depth == plan->loop_count) {
        copy_plane(plan, to, from);
        return;
    }
    const tb_copy_axis loop = plan->loops[depth];
    for (int64_t i = 0; i < loop.extent; i++) copy_loops(plan, depth + 1, to + i * loop.to, from + i * loop.from);
}

void tb_copy_array(const tb_array *to, const tb_array *from) {
    if (tb_element_count(to) == 0) return;
    copy_plan plan;
    plan_copy(to, from, &plan);
    copy_loops(&plan, 0, to->data, from->data);
}
