/* Writes the layout that tbn_weights describes. */
#include "plan.h"

#include <math.h>
#include <string.h>

/* Folding pays only where it saves more than adding up its lanes costs. */
#define SHORTEST_FOLDED_RUN 8
/* Weights that take less than this come from the first cache faster than zeros can be found. */
#define LEAST_SPARSE_BYTES 12288

static bool same_view(const tbn_view *a, const tbn_view *b) {
    return a->storage == b->storage && a->offset == b->offset && a->rank == b->rank &&
           memcmp(a->shape, b->shape, a->rank * sizeof *a->shape) == 0 &&
           memcmp(a->strides, b->strides, a->rank * sizeof *a->strides) == 0;
}

/* The offset of a row of a view, counting rows over all axes but the last. */
static int64_t row_offset(const tbn_plan *plan, const tbn_view *view, int64_t row) {
    int64_t offset = plan->fixed[view->offset];
    for (uint32_t axis = view->rank - 1; axis-- > 0;) {
        const int64_t extent = plan->fixed[view->shape[axis]];
        offset += row % extent * plan->fixed[view->strides[axis]];
        row /= extent;
    }
    return offset;
}

/* Copies a row of weights or the bias to `vector` of the plain strips, and to `folded_at` in the folded one. */
static void pack_row(const tbn_plan *plan, const tbn_step *step, const tbn_view *view, int64_t row, char *strips,
                     int64_t vector, int64_t folded_at) {
    const tbn_weights *weights = &step->weights;
    const tbn_storage *storage = &plan->storages[view->storage];
    const int64_t lanes = step->kernels->lanes, first = row_offset(plan, view, row);
    const int64_t stride = plan->fixed[view->strides[view->rank - 1]];
    for (int64_t column = 0, strip = 0; column < weights->columns; strip++) {
        const bool is_folded = strip == weights->plain_strips;
        int64_t to = strip * weights->strip_length + (is_folded ? folded_at : vector * lanes);
        for (int64_t lane = 0; lane < lanes && column < weights->columns; lane++, column++) {
            const int64_t from = first + column * stride;
            if (storage->dtype == TB_FLOAT32)
                memcpy(strips + 4 * to, storage->file_bytes + 4 * from, 4);
            else
                memcpy(strips + 8 * to, storage->file_bytes + 8 * from, 8);
            to += is_folded ? weights->fold : 1;
        }
    }
}

static bool follows_relu(const tbn_plan *plan, const tbn_step *step) {
    for (const tbn_step *earlier = step; earlier > plan->steps;) {
        earlier--;
        if (earlier->views->storage != step->views[1].storage) continue;
        if (earlier->kind != TBN_MAP) return earlier->kind == TBN_DENSE && earlier->option;
        const tbn_term *result = &earlier->terms[earlier->term_count - 1];
        return result->kind == TBN_TERM_OPERATOR && result->index == TBN_RELU;
    }
    return false;
}

static bool are_finite(const void *values, int32_t dtype, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        if (!isfinite(dtype == TB_FLOAT32 ? ((const float *)values)[i] : ((const double *)values)[i])) return false;
    }
    return true;
}

tb_status tbn_pack_weights(tbn_plan *plan, tbn_step *step, tb_error *error) {
    const tbn_view *input = &step->views[1], *matrix = &step->views[2], *bias = &step->views[3];
    const int64_t lanes = step->kernels->lanes,
                  depth = tbn_count_elements(matrix->shape, matrix->rank - 1, plan->fixed);
    tbn_weights *weights = &step->weights;
    weights->relu = step->option;
    weights->columns = plan->fixed[bias->shape[0]];
    weights->run_length = plan->fixed[input->shape[input->rank - 1]];
    weights->run_count = depth / weights->run_length;
    weights->strip_length = (depth + 1) * lanes;
    const int64_t tail = weights->run_length < SHORTEST_FOLDED_RUN ? 0 : weights->columns % lanes;
    weights->fold = tail == 0 ? 1 : 4 * tail <= lanes ? 4 : 2 * tail <= lanes ? 2 : 1;
    const int64_t strip_count = (weights->columns + lanes - 1) / lanes;
    weights->plain_strips = strip_count - (weights->fold > 1);

    for (const tbn_step *earlier = plan->steps; earlier < step; earlier++) {
        if (earlier->kind == TBN_DENSE && same_view(&earlier->views[2], matrix) &&
            same_view(&earlier->views[3], bias) && earlier->weights.run_length == weights->run_length) {
            weights->strips = earlier->weights.strips;
            weights->skips_zeros = earlier->weights.skips_zeros;
            return TB_OK;
        }
    }
    const int32_t dtype = plan->storages[matrix->storage].dtype;
    const int64_t bytes = strip_count * weights->strip_length * tb_dtype_size(dtype);
    char *strips = tbn_allocate_aligned(&plan->allocations, (size_t)bytes);
    if (!strips) return tbn_out_of_memory(error);
    weights->strips = strips;
    plan->packed_bytes += bytes;
    pack_row(plan, step, bias, 0, strips, 0, 0);
    const int64_t in_whole_folds = weights->run_length - weights->run_length % weights->fold;
    for (int64_t row = 0, folded_vector = 0; row < depth; row++) {
        const int64_t in_run = row % weights->run_length, lane = in_run < in_whole_folds ? in_run % weights->fold : 0;
        folded_vector += lane == 0;
        pack_row(plan, step, matrix, row, strips, row + 1, folded_vector * lanes + lane);
    }
    weights->skips_zeros = weights->run_count == 1 && depth <= TBN_LONGEST_SPARSE_ROW && bytes >= LEAST_SPARSE_BYTES &&
                           follows_relu(plan, step) && are_finite(strips, dtype, strip_count * weights->strip_length);
    return TB_OK;
}
