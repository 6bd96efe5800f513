/* Products that are convolutions of three taps, by Winograd's F(2, 3): a tile of 2 outputs takes 4 multiplications in
 * place of 6, and one of 2×2 takes 16 in place of 36. Tiles lie along the grid, so the batch cannot change a result. */
#include "product.h"

#include <math.h>
#include <string.h>

/* With fewer, the transforms cost more than they save. */
#define FEWEST_CHANNELS 8
#define FEWEST_CHANNELS_IN_LINE 32
/* The points of a job's tiles, before and after they are multiplied, stay in the second cache. */
#define JOB_BYTES (160 << 10)
#define FEWEST_TILES 24

typedef struct winograd_step {
    tbn_epilogue epilogue;
    const tbn_pack *pack, *plain; /* of the points, and of the taps themselves */
    int32_t axes;                 /* along which tiles lie: the last 1 or 2 of the rows */
    int64_t channels;             /* the rest of the depth is the taps, and before them the runs */
    int64_t run_count;
} winograd_step;

typedef struct winograd_task {
    tbn_task task;
    tbn_walk images, runs;
    int64_t height, width, columns;
    int64_t strides[TBP_MAX_VIEWS][3]; /* along the height, the width and the columns */
    int64_t tiles_down, tiles_across, tiles_per_job;
    int64_t padded_channels, padded_columns;
    /* In the workspace, in bytes. The offsets of runs come first. */
    int64_t inputs_at, input_point_bytes, sums_at, sum_point_bytes, outputs_at, taps_at;
} winograd_task;

/* Whether an axis of the rows is a grid's, and an axis of the depth is three taps along it. */
static bool has_taps(const tbp_entry *entry, const tbp_view *left, uint32_t row_axis, uint32_t depth_axis) {
    return !entry->sizes[left->shape[row_axis]].follows_rows && entry->fixed[left->shape[depth_axis]] == 3 &&
           left->strides[depth_axis] == left->strides[row_axis];
}

/* The taps along the width have an axis of their own, or are merged with the channels. */
static winograd_step recognise(const tbp_entry *entry, const tbp_step *planned) {
    const tbp_view *left = &planned->views[TBP_LEFT], *right = &planned->views[TBP_RIGHT];
    const int64_t *fixed = entry->fixed;
    const uint32_t row_rank = planned->views->rank - 1, width = row_rank - 1;
    uint32_t depth_axis = left->rank - 1;
    winograd_step found = {.axes = 1, .channels = fixed[left->shape[depth_axis]], .run_count = 1};
    if (fixed[left->strides[depth_axis]] != 1 || entry->sizes[left->shape[width]].follows_rows)
        return (winograd_step){0};
    if (depth_axis > row_rank && has_taps(entry, left, width, depth_axis - 1))
        depth_axis--;
    else if (found.channels % 3 == 0 && found.channels / 3 == fixed[left->strides[width]])
        found.channels /= 3;
    else
        return (winograd_step){0};
    if (width > 0 && depth_axis > row_rank && has_taps(entry, left, width - 1, depth_axis - 1))
        found.axes++, depth_axis--;
    while (depth_axis > row_rank) found.run_count *= fixed[left->shape[--depth_axis]];
    const int64_t fewest = found.axes == 2 ? FEWEST_CHANNELS : FEWEST_CHANNELS_IN_LINE;
    const bool pays =
        found.channels >= fewest && (found.axes == 2 || fixed[right->shape[right->rank - 1]] >= fewest / 2);
    return pays ? found : (winograd_step){0};
}

bool tbn_suits_winograd(const tbp_plan *plan, const tbp_entry *entry, const tbp_step *planned) {
    if (planned->kind != TBP_PRODUCT || planned->product.batch_rank > 0 || planned->product.rounds_to_bfloat16 ||
        !tbp_has_fixed_weights(entry, planned))
        return false;
    const tbp_constant *weights = &plan->constants[entry->storages[planned->views[TBP_RIGHT].storage].constant];
    return weights->use != TBP_PARAMETER && recognise(entry, planned).axes > 0;
}

static bool prepare(tbn_step *step, tbn_preparation *with) {
    winograd_step *prepared = tbp_allocate(with->allocations, 1, sizeof *prepared);
    if (!(step->prepared = prepared)) return false;
    *prepared = recognise(with->entry, step->planned);
    tbn_recipe recipe;
    tbn_start_recipe(&recipe, step, with->entry);
    recipe.run_length = prepared->channels;
    if (!(prepared->plain = tbn_find_pack(with->weights, &recipe))) return false;
    recipe.winograd_axes = prepared->axes;
    if (!(prepared->pack = tbn_find_pack(with->weights, &recipe))) return false;
    with->packed_bytes += prepared->pack->bytes + prepared->plain->bytes;
    step->unread_views = 1u << TBP_RIGHT;
    return tbn_prepare_epilogue(&prepared->epilogue, step, with);
}

/* Some tiles that lie side by side. */
typedef struct tile_span {
    int64_t count, lines, columns; /* the last two count outputs */
    int64_t offsets[TBP_MAX_VIEWS];
} tile_span;

static tile_span tiles_from(const winograd_task *winograd, int64_t tile, int64_t end) {
    const int64_t line = tile / winograd->tiles_across, x = 2 * (tile % winograd->tiles_across);
    const int64_t y = 2 * (line % winograd->tiles_down);
    tile_span span;
    span.count = tbn_min(end - tile, winograd->tiles_across - x / 2);
    span.lines = tbn_min(2, winograd->height - y);
    span.columns = tbn_min(2 * span.count, winograd->width - x);
    tbn_cursor at;
    tbn_seek(&winograd->images, line / winograd->tiles_down, &at);
    for (uint32_t i = 0; i < winograd->images.view_count; i++)
        span.offsets[i] = at.offsets[i] + y * winograd->strides[i][0] + x * winograd->strides[i][1];
    return span;
}

static tbn_winograd_job job_for(const winograd_task *winograd, const tile_span *span, uint32_t view) {
    return (tbn_winograd_job){.has_height = ((const winograd_step *)winograd->task.step->prepared)->axes == 2,
                              .image = tbn_address(&winograd->task.operands[view], span->offsets[view]),
                              .lines = span->lines,
                              .columns = span->columns,
                              .line_stride = winograd->strides[view][0],
                              .column_stride = winograd->strides[view][1]};
}

static void transform_inputs(const winograd_task *winograd, char *points, const tile_span *span) {
    const winograd_step *prepared = winograd->task.step->prepared;
    const int64_t size = winograd->task.operands->element_bytes;
    tbn_winograd_job job = job_for(winograd, span, TBP_LEFT);
    char *const image = job.image;
    job.channels = prepared->channels;
    job.tile_stride = prepared->run_count * winograd->padded_channels;
    job.point_stride = winograd->input_point_bytes / size;
    tbn_cursor at;
    tbn_seek(&winograd->runs, 0, &at);
    for (int64_t run = 0; run < prepared->run_count; run++, tbn_advance(&winograd->runs, &at, 1)) {
        job.image = image + *at.offsets * size;
        job.points = points + run * winograd->padded_channels * size;
        winograd->task.step->kernels->transform_inputs(&job);
    }
}

static void multiply_points(const winograd_task *winograd, char *workspace, int64_t tile_count) {
    const winograd_step *prepared = winograd->task.step->prepared;
    const int64_t size = winograd->task.operands->element_bytes;
    int64_t *runs = (int64_t *)(void *)workspace, left_rows[TBN_ROWS_PER_JOB], output_rows[TBN_ROWS_PER_JOB];
    for (int64_t run = 0; run < prepared->run_count; run++) runs[run] = run * winograd->padded_channels;
    for (int64_t tile = 0; tile < tile_count; tile++) {
        left_rows[tile] = tile * prepared->run_count * winograd->padded_channels * size;
        output_rows[tile] = tile * winograd->padded_columns * size;
    }
    tbn_product_job job = {.right = prepared->pack->strips,
                           .left = workspace + winograd->inputs_at,
                           .output = workspace + winograd->sums_at,
                           .run_offsets = runs,
                           .run_count = prepared->run_count,
                           .run_length = prepared->channels,
                           .depth_stride = 1,
                           .left_rows = left_rows,
                           .output_rows = output_rows,
                           .row_count = tile_count};
    job.right.columns = winograd->padded_columns;
    for (int point = 0; point < 1 << 2 * prepared->axes; point++) {
        winograd->task.step->kernels->multiply(&job);
        job.right.data += prepared->pack->matrix_bytes;
        job.left += winograd->input_point_bytes;
        job.output += winograd->sum_point_bytes;
    }
}

/* An input that is not finite reaches every sum of a corner point, and one that overflows those of the middle. */
static bool are_sound(const winograd_task *winograd, const char *sums, int64_t tile_count) {
    const int64_t size = winograd->task.operands->element_bytes, apart = winograd->sum_point_bytes / size;
    const int64_t down = ((const winograd_step *)winograd->task.step->prepared)->axes == 2 ? 4 * apart : 0;
#define ADDS_UP(type)                                                                                                  \
    for (const type *at = (const type *)(const void *)sums; tile_count-- > 0; at += winograd->padded_columns) {        \
        if (!isfinite(at[0] + at[3 * apart] + at[down + apart] + at[3 * down] + at[3 * down + 3 * apart]))             \
            return false;                                                                                              \
    }
    if (size == 4) {
        ADDS_UP(float)
    } else {
        ADDS_UP(double)
    }
    return true;
}

/* Infinities would cancel between the points. So each output's plain sum goes to the corner that only it reads. */
static void sum_plainly(const winograd_task *winograd, char *workspace, char *sums, const tile_span *tile) {
    const winograd_step *prepared = winograd->task.step->prepared;
    const tbn_kernels *kernels = winograd->task.step->kernels;
    const int64_t *strides = winograd->strides[TBP_LEFT], taps = prepared->axes == 2 ? 9 : 3, zero = 0;
    int64_t *runs = (int64_t *)(void *)(workspace + winograd->taps_at);
    tbn_cursor at;
    for (int64_t run = 0; run < prepared->run_count * taps; run++) {
        tbn_seek(&winograd->runs, run / taps, &at);
        runs[run] = *at.offsets + run % taps / 3 * strides[0] + run % 3 * strides[1];
    }
    for (int point = 0; point < 1 << 2 * prepared->axes; point++) {
        const int y = point / 12, x = point % 4 / 3;
        const tbn_tile line = {sums + point * winograd->sum_point_bytes, 0, 1, winograd->task.operands->dtype};
        memset(line.data, 0, (size_t)(winograd->columns * winograd->task.operands->element_bytes));
        if (point != 12 * y + 3 * x || y >= tile->lines || x >= tile->columns) continue;
        const int64_t corner = tile->offsets[TBP_LEFT] + y * strides[0] + x * strides[1];
        kernels->multiply(&(tbn_product_job){.right = prepared->plain->strips,
                                             .left = tbn_address(&winograd->task.operands[TBP_LEFT], corner),
                                             .output = line.data,
                                             .run_offsets = runs,
                                             .run_count = prepared->run_count * taps,
                                             .run_length = prepared->channels,
                                             .depth_stride = 1,
                                             .left_rows = &zero,
                                             .output_rows = &zero,
                                             .row_count = 1});
        if (x != y) kernels->apply[TBP_NEGATE](&line, &line, &line, &line, 1, winograd->columns);
    }
}

static tb_status transform_outputs(const winograd_task *winograd, tbn_context *context, char *points,
                                   const tile_span *span) {
    const tbn_epilogue *epilogue = &((const winograd_step *)winograd->task.step->prepared)->epilogue;
    const tbn_operand *operands = winograd->task.operands;
    const int64_t size = operands->element_bytes;
    tbn_winograd_job job = job_for(winograd, span, 0);
    job.channels = winograd->columns;
    job.points = points;
    job.tile_stride = winograd->padded_columns;
    job.point_stride = winograd->sum_point_bytes / size;
    if (epilogue->scale) job.scale = tbn_address(&operands[epilogue->scale], 0);
    if (epilogue->bias) job.bias = tbn_address(&operands[epilogue->bias], 0);
    if (epilogue->addend) job.addend = tbn_address(&operands[epilogue->addend], span->offsets[epilogue->addend]);
    memcpy(job.addend_strides, winograd->strides[epilogue->addend], sizeof job.addend_strides);
    job.relu = epilogue->relu;
    if (epilogue->has_rest) {
        job.image = context->workspace + winograd->outputs_at;
        job.column_stride = winograd->columns;
        job.line_stride = span->columns * winograd->columns;
    }
    winograd->task.step->kernels->transform_outputs(&job);
    for (int64_t line = 0; line < span->lines && epilogue->has_rest; line++) {
        tbn_tile tiles[TBP_MAX_VIEWS];
        for (uint32_t i = 0; i < winograd->images.view_count; i++) {
            const int64_t *strides = winograd->strides[i];
            tiles[i] = i == TBP_RIGHT ? (tbn_tile){job.image + line * job.line_stride * size, job.column_stride, 1,
                                                   operands->dtype}
                                      : (tbn_tile){tbn_address(&operands[i], span->offsets[i] + line * strides[0]),
                                                   strides[1], strides[2], operands->dtype};
        }
        TB_TRY(tbn_compute(&epilogue->rest, &winograd->task, context, tiles, span->columns, winograd->columns));
    }
    return TB_OK;
}

/* A unit is one job's tiles. */
static tb_status run(const tbn_task *task, tbn_context *context, int64_t first, int64_t end) {
    const winograd_task *winograd = (const winograd_task *)task;
    const int64_t size = task->operands->element_bytes,
                  all = winograd->images.count * winograd->tiles_down * winograd->tiles_across;
    const int64_t tile_bytes = winograd->runs.count * winograd->padded_channels * size;
    for (int64_t unit = first; unit < end; unit++) {
        const int64_t first_tile = unit * winograd->tiles_per_job,
                      count = tbn_min(winograd->tiles_per_job, all - first_tile);
        tile_span span;
        for (int64_t tile = 0; tile < count; tile += span.count) {
            span = tiles_from(winograd, first_tile + tile, first_tile + count);
            transform_inputs(winograd, context->workspace + winograd->inputs_at + tile * tile_bytes, &span);
        }
        multiply_points(winograd, context->workspace, count);
        const bool are_all_sound = are_sound(winograd, context->workspace + winograd->sums_at, count);
        for (int64_t tile = 0; tile < count && !are_all_sound; tile++) {
            char *sums = context->workspace + winograd->sums_at + tile * winograd->padded_columns * size;
            span = tiles_from(winograd, first_tile + tile, first_tile + tile + 1);
            if (!are_sound(winograd, sums, 1)) sum_plainly(winograd, context->workspace, sums, &span);
        }
        for (int64_t tile = 0; tile < count; tile += span.count) {
            span = tiles_from(winograd, first_tile + tile, first_tile + count);
            char *sums = context->workspace + winograd->sums_at + tile * winograd->padded_columns * size;
            TB_TRY(transform_outputs(winograd, context, sums, &span));
        }
    }
    return TB_OK;
}

/* An odd number of cache lines, so that a tile's points fall in different sets. */
static int64_t in_odd_lines(int64_t bytes) {
    return (tbn_divide_up(bytes, TB_ALIGNMENT) | 1) * TB_ALIGNMENT;
}

static void reserve_workspace(winograd_task *winograd) {
    const winograd_step *prepared = winograd->task.step->prepared;
    const int64_t size = winograd->task.operands->element_bytes, lanes = winograd->task.step->kernels->lanes;
    const int64_t points = 1 << 2 * prepared->axes,
                  all = winograd->images.count * winograd->tiles_down * winograd->tiles_across;
    winograd->padded_channels = tbn_divide_up(prepared->channels, lanes) * lanes;
    winograd->padded_columns = tbn_divide_up(winograd->columns, lanes) * lanes;
    const int64_t depth = prepared->run_count * winograd->padded_channels;
    const int64_t fitting =
        JOB_BYTES / (points * (depth + winograd->padded_columns) * size) / FEWEST_TILES * FEWEST_TILES;
    const int64_t tiles = winograd->tiles_per_job =
        tbn_min(all, tbn_min(tbn_max(fitting, FEWEST_TILES), TBN_ROWS_PER_JOB));
    winograd->input_point_bytes = in_odd_lines(tiles * depth * size);
    winograd->sum_point_bytes = in_odd_lines(tiles * winograd->padded_columns * size);
    tbn_reserve(&winograd->task, prepared->run_count * (int64_t)sizeof(int64_t));
    winograd->taps_at = tbn_reserve(&winograd->task, 9 * prepared->run_count * (int64_t)sizeof(int64_t));
    winograd->inputs_at = tbn_reserve(&winograd->task, points * winograd->input_point_bytes);
    winograd->sums_at = tbn_reserve(&winograd->task, points * winograd->sum_point_bytes);
    winograd->outputs_at =
        tbn_reserve(&winograd->task, prepared->epilogue.has_rest ? 4 * tiles * winograd->columns * size : 0);
    winograd->task.units = tbn_divide_up(all, tiles);
}

static void bind(tbn_task *task, tbn_shape *views, char *memory) {
    if (views->is_empty) return;
    winograd_task *winograd = (winograd_task *)task;
    const winograd_step *prepared = task->step->prepared;
    const tbp_view *left = &task->step->planned->views[TBP_LEFT];
    const uint32_t view_count = task->step->planned->view_count;
    const int32_t last = views->rank - 1, first_tiled = last - prepared->axes;
    views[TBP_RIGHT] = (tbn_shape){0};
    winograd->height = prepared->axes == 2 ? views->extents[last - 2] : 1;
    winograd->width = views->extents[last - 1];
    winograd->columns = views->extents[last];
    for (uint32_t i = 0; i < view_count; i++) {
        for (int32_t k = 0; k < 3; k++) {
            const int32_t axis = last - 2 + k;
            /* Taps are read along an axis even where it has one output. */
            winograd->strides[i][k] = axis < first_tiled ? 0
                                      : i == TBP_LEFT    ? task->sizes[left->strides[axis]]
                                                         : views[i].strides[axis];
        }
    }
    int32_t taps = last;
    for (int64_t runs = 1; runs < prepared->run_count;) runs *= views[TBP_LEFT].extents[taps++];
    winograd->runs = tbn_plan_walk(&views[TBP_LEFT], 1, last, taps, true, &memory);
    winograd->images = tbn_plan_walk(views, view_count, 0, first_tiled, true, &memory);
    winograd->tiles_down = tbn_divide_up(winograd->height, 2);
    winograd->tiles_across = tbn_divide_up(winograd->width, 2);
    reserve_workspace(winograd);
    task->multiply_adds = (double)(winograd->images.count * winograd->height * winograd->width * winograd->columns) *
                          (double)(prepared->run_count * prepared->channels * (prepared->axes == 2 ? 9 : 3));
    task->cost = task->multiply_adds / prepared->axes;
    task->run = run;
}

const tbn_kind tbn_winograd = {prepare, sizeof(winograd_task), bind};
