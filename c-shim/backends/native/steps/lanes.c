/* A product with packed weights, where rows lie along the lanes. Each of its own rows is then one call of the kernel.
 */
#include "product.h"

typedef struct lanes_task {
    tbn_task task;
    tbn_product_job job;
    tbn_walk places;
    int64_t column_strides[TBP_MAX_VIEWS], lane_strides[TBP_MAX_VIEWS];
} lanes_task;

static inline tbn_tile tile_of(const lanes_task *own, const int64_t *offsets, int view) {
    const tbn_operand *operand = &own->task.operands[view];
    return (tbn_tile){tbn_address(operand, offsets[view]), own->column_strides[view], own->lane_strides[view],
                      operand->dtype};
}

static inline tb_status multiply(const lanes_task *own, tbn_context *context, tbn_product_job *job,
                                 const int64_t *offsets) {
    const tbn_product_step *prepared = own->task.step->prepared;
    const tbn_epilogue *epilogue = &prepared->epilogue;
    const tbn_formula *rest = &epilogue->rest;
    tbn_tile sums = tile_of(own, offsets, 0);
    if (own->task.workspace_bytes) sums.data = context->workspace, sums.row_stride = job->row_count;
    job->right.skips_zeros = prepared->pack->strips.skips_zeros;
    job->wanted = context->wanted;
    job->left = tile_of(own, offsets, TBP_LEFT).data;
    job->output = sums.data;
    job->output_step = sums.row_stride * own->task.operands->element_bytes;
    if (epilogue->scale) job->scale = tile_of(own, offsets, epilogue->scale).data;
    if (epilogue->bias) job->bias = tile_of(own, offsets, epilogue->bias).data;
    if (epilogue->addend) job->addend = tile_of(own, offsets, epilogue->addend).data;
    own->task.step->kernels->multiply_lanes(job);
    if (!epilogue->has_rest) return TB_OK;
    if (rest->only_apply && rest->terms->index == TBP_RIGHT) {
        rest->only_apply(&sums, &sums, &sums, &sums, job->right.columns, job->row_count);
        return TB_OK;
    }
    tbn_tile tiles[TBP_MAX_VIEWS];
    tiles[TBP_RIGHT] = sums;
    for (uint32_t views = (rest->views_read | 1) & ~(1u << TBP_RIGHT); views; views &= views - 1)
        tiles[__builtin_ctz(views)] = tile_of(own, offsets, __builtin_ctz(views));
    return tbn_compute(rest, &own->task, context, tiles, job->right.columns, job->row_count);
}

static tb_status run(const tbn_task *task, tbn_context *context, int64_t first, int64_t end) {
    static const int64_t no_offsets[TBP_MAX_VIEWS];
    lanes_task *own = (lanes_task *)task; /* a lone unit runs on one thread */
    if (task->units == 1) return multiply(own, context, &own->job, no_offsets);
    tbn_product_job job = own->job;
    tbn_cursor at;
    tbn_seek(&own->places, first, &at);
    for (; first < end; first++, tbn_advance(&own->places, &at, 1)) TB_TRY(multiply(own, context, &job, at.offsets));
    return TB_OK;
}

static void bind(tbn_task *task, tbn_shape *views, char *memory) {
    if (views->is_empty) return;
    lanes_task *own = (lanes_task *)task;
    const tbn_product_step *prepared = task->step->prepared;
    const uint32_t view_count = task->step->planned->view_count;
    const int32_t last = views->rank - 2;
    const int64_t size = task->operands->element_bytes, rows = views->extents[last + 1];
    views[TBP_RIGHT] = *views; /* it is read through its pack */
    for (uint32_t i = 0; i < view_count; i++)
        own->column_strides[i] = views[i].strides[last], own->lane_strides[i] = views[i].strides[last + 1];
    own->job = (tbn_product_job){.row_count = rows,
                                 .addend_step = own->column_strides[prepared->epilogue.addend] * size,
                                 .relu = prepared->epilogue.relu};
    tbn_walk depth = tbn_plan_walk(&views[TBP_LEFT], 1, last, views[TBP_LEFT].rank - 1, false, &memory);
    own->places = tbn_plan_walk(views, view_count, 0, last, true, &memory);
    tbn_list_runs(&own->job, prepared->pack, &depth, (int64_t *)(void *)memory);
    if (tbn_find_overlaps(task, rows) & prepared->epilogue.rest.views_read)
        tbn_reserve(task, own->job.right.columns * rows * size);
    task->units = own->places.count;
    task->cost = task->multiply_adds =
        (double)(task->units * own->job.right.columns * rows) * (double)(own->job.run_count * own->job.run_length);
    task->run = run;
}

const tbn_kind tbn_lanes_product = {NULL, sizeof(lanes_task), bind};
