#include "lookup.h"

bool tbn_bind_lookup(tbn_lookup_task *lookup, tbn_shape *views, char *memory) {
    const tbp_step *planned = lookup->task.step->planned;
    const tbn_shape *indexed = &views[planned->kind == TBP_GATHER];
    const int32_t rank = views[TBN_INDICES].rank;
    if (views[TBN_INDICES].is_empty) return false;
    lookup->extent = indexed->extents[rank];
    lookup->index_stride = indexed->strides[rank];
    lookup->wrap = planned->lookup.indexing == TBP_NEGATIVE_FROM_END ? lookup->extent : 0;
    lookup->rows = tbn_plan_walk(views, 3, 0, rank, true, &memory);
    lookup->task.cost = 2 * TBN_COST_OF_TERM * (double)lookup->rows.count;
    lookup->columns = tbn_pop_axis(&lookup->rows);
    lookup->task.units = lookup->rows.count;
    return true;
}

void tbn_look_up(const tbn_task *task, int64_t first, int64_t end, tbn_lookup_kernel *kernel) {
    const tbn_lookup_task *lookup = (const tbn_lookup_task *)task;
    tbn_lookup_tile tile = {.columns = lookup->columns.extent,
                            .extent = lookup->extent,
                            .index_stride = lookup->index_stride,
                            .wrap = lookup->wrap,
                            .is_wide = task->operands[TBN_INDICES].dtype == TB_INT64};
    for (int i = 0; i < 3; i++) {
        tile.row_strides[i] = tbn_last_axis(&lookup->rows)->strides[i];
        tile.column_strides[i] = lookup->columns.strides[i];
    }
    tbn_cursor at;
    tbn_seek(&lookup->rows, first, &at);
    TBN_EACH_LINE(rows, &lookup->rows, &at, end - first) {
        for (int i = 0; i < 3; i++) tile.data[i] = tbn_address(&task->operands[i], at.offsets[i]);
        tile.rows = rows;
        kernel(&tile, task);
    }
}

static tb_status check_indices(const tbn_task *task, tbn_context *context, int64_t first, int64_t end) {
    (void)first, (void)end;
    const tbn_lookup_task *check = (const tbn_lookup_task *)task;
    const tbn_operand *operand = &task->operands[TBN_INDICES];
    const int64_t stride = *tbn_last_axis(&check->rows)->strides;
    tbn_cursor at;
    tbn_seek(&check->rows, 0, &at);
    TBN_EACH_LINE(count, &check->rows, &at, check->rows.count) {
        const char *indices = tbn_address(operand, *at.offsets);
        for (int64_t i = 0; i < count; i++) {
            const int64_t index = tbn_index_at(indices, operand->dtype == TB_INT64, i * stride);
            if (!tbp_is_in_range(task->step->planned, index, check->extent))
                return tbp_bad_index(task->step->planned, index, check->extent, context->error);
        }
    }
    return TB_OK;
}

static void bind_check(tbn_task *task, tbn_shape *views, char *memory) {
    tbn_lookup_task *check = (tbn_lookup_task *)task;
    tbn_shape *indices = &views[TBN_INDICES];
    if (indices->is_empty) return;
    check->extent = views[task->step->planned->kind == TBP_GATHER].extents[indices->rank];
    for (int32_t axis = 0; axis < indices->rank; axis++) {
        if (indices->strides[axis] == 0) indices->extents[axis] = 1;
    }
    check->rows = tbn_plan_walk(indices, 1, 0, indices->rank, true, &memory);
    task->cost = 2 * TBN_COST_OF_TERM * (double)check->rows.count;
    task->units = 1;
    task->run = check_indices;
}

const tbn_kind tbn_index_check = {NULL, sizeof(tbn_lookup_task), bind_check};
