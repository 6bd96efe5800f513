/* Products. Rows are listed by their offsets, so a kernel's tile can span the lines of an image. The right factor is
 * packed at the load if it is a fixed view of a constant, and otherwise a panel at a time as the product runs. */
#include "product.h"

#include <string.h>

/* A panel stays in the second cache, and the strips of one tile in the first. */
#define PANEL_DEPTH 256
#define PANEL_BYTES (192 << 10)

typedef struct row_lists {
    int64_t output[TBN_ROWS_PER_JOB], left[TBN_ROWS_PER_JOB], addend[TBN_ROWS_PER_JOB];
} row_lists;

typedef struct product_task {
    tbn_task task;
    tbn_product_job job; /* all that is known ahead */
    tbn_walk batch, rows, left_depth, right_depth;
    int64_t columns, column_strides[TBP_MAX_VIEWS];
    int64_t jobs_per_matrix, panel_depth, panel_columns;
    /* Where a panel, rounded rows of the left factor and sums lie in the workspace. */
    int64_t panel_at, rounded_at, sums_at;
    bool has_halves;     /* its pack has bfloat16 in place of each float */
    bool sums_lie_apart; /* the rest of the epilogue reads what the output overwrites */
    row_lists listed;    /* where there is one job */
} product_task;

static bool is_zero(const tbp_term *term) {
    return term->kind == TBP_TERM_CONSTANT && term->integer == 0;
}

/* Whether the left factor is a relu, or a slope that one has let through. */
static bool follows_relu(const tbp_entry *entry, const tbp_step *planned) {
    for (const tbp_step *earlier = planned; earlier > entry->steps;) {
        earlier--;
        if (earlier->kind == TBP_LOOP || earlier->views->storage != planned->views[TBP_LEFT].storage) continue;
        if (earlier->term_count == 0) return false;
        const tbp_term *result = &earlier->terms[earlier->term_count - 1];
        if (result->kind != TBP_TERM_OPERATOR) return false;
        if (result->index == TBP_SELECT) return is_zero(&earlier->terms[result->operands[1]]);
        return result->index == TBP_RELU || result->index == TBP_SCALE;
    }
    return false;
}

void tbn_start_recipe(tbn_recipe *recipe, const tbn_step *step, const tbp_entry *entry) {
    const tbp_view *view = &step->planned->views[TBP_RIGHT];
    memset(recipe, 0, sizeof *recipe);
    recipe->kernels = step->kernels;
    recipe->pairs = step->pairs;
    recipe->batch_rank = (int32_t)step->planned->product.batch_rank;
    recipe->rounds_to_bfloat16 = step->planned->product.rounds_to_bfloat16;
    recipe->constant = entry->storages[view->storage].constant;
    recipe->offset = entry->fixed[view->offset];
    recipe->shape.rank = (int32_t)view->rank;
    for (uint32_t axis = 0; axis < view->rank; axis++) {
        const int64_t extent = recipe->shape.extents[axis] = entry->fixed[view->shape[axis]];
        recipe->shape.strides[axis] = extent > 1 ? entry->fixed[view->strides[axis]] : 0;
    }
}

static const tbn_pack *pack_ahead(tbn_step *step, tbn_preparation *with) {
    const tbp_entry *entry = with->entry;
    const tbp_step *planned = step->planned;
    const tbp_view *left = &planned->views[TBP_LEFT];
    const uint32_t row_rank = planned->views->rank - 1;
    const int64_t run_length = entry->fixed[left->shape[left->rank - 1]];
    tbn_recipe recipe;
    tbn_start_recipe(&recipe, step, entry);
    if (!step->pairs && (entry->fixed[left->strides[left->rank - 1]] == 1 || run_length == 1))
        recipe.run_length = run_length;
    if (!step->pairs && recipe.rounds_to_bfloat16)
        recipe.run_length = tbp_count_elements(left->shape + row_rank, left->rank - row_rank, entry->fixed);
    recipe.meets_zeros = follows_relu(entry, planned);
    step->unread_views = 1u << TBP_RIGHT;
    const tbn_pack *pack = tbn_find_pack(with->weights, &recipe);
    /* There is room for the offset of every run, of which there are no more than steps of depth. */
    const int64_t runs = tbp_count_elements(left->shape + row_rank, left->rank - 1 - row_rank, entry->fixed);
    step->extra_bytes = (size_t)tbn_max(runs, 1) * sizeof(int64_t);
    if (pack) with->packed_bytes += pack->bytes;
    return pack;
}

static bool prepare(tbn_step *step, tbn_preparation *with) {
    tbn_product_step *prepared = tbp_allocate(with->allocations, 1, sizeof *prepared);
    step->prepared = prepared;
    if (!prepared || !tbn_prepare_epilogue(&prepared->epilogue, step, with)) return false;
    return !tbp_has_fixed_weights(with->entry, step->planned) || (prepared->pack = pack_ahead(step, with));
}

static void list_rows(const product_task *product, tbn_cursor *at, tbn_product_job *job, row_lists *lists) {
    const uint32_t addend = ((const tbn_product_step *)product->task.step->prepared)->epilogue.addend;
    const int64_t size = product->task.operands->element_bytes, *strides = tbn_last_axis(&product->rows)->strides;
    const int64_t output_step = strides[0] * size, left_step = strides[TBP_LEFT] * size,
                  addend_step = strides[addend] * size;
    job->output_rows = lists->output, job->left_rows = lists->left, job->addend_rows = lists->addend;
    job->left_step = left_step;
    int64_t row = 0;
    TBN_EACH_LINE(taken, &product->rows, at, job->row_count) {
        job->output_step = row == 0 ? output_step : 0;
        int64_t output = at->offsets[0] * size, left = at->offsets[TBP_LEFT] * size, added = at->offsets[addend] * size;
        for (const int64_t end = row + taken; row < end; row++) {
            lists->output[row] = output, output += output_step;
            lists->left[row] = left, left += left_step;
            lists->addend[row] = added, added += addend_step;
        }
    }
}

/* Where each view starts, for one matrix and one panel of columns. */
typedef char *view_starts[TBP_MAX_VIEWS];

static inline void set_epilogue(tbn_product_job *job, const tbn_epilogue *epilogue, char *const *starts) {
    job->scale = epilogue->scale ? starts[epilogue->scale] : NULL;
    job->bias = epilogue->bias ? starts[epilogue->bias] : NULL;
    job->addend = epilogue->addend ? starts[epilogue->addend] : NULL;
    job->relu = epilogue->relu;
}

/* Computes the rest of the epilogue for a job's rows, which start at `row`, while they are in cache. */
static tb_status finish_rows(const product_task *product, tbn_context *context, const tbn_product_job *job,
                             char *const *starts, int64_t row) {
    const tbn_formula *rest = &((const tbn_product_step *)product->task.step->prepared)->epilogue.rest;
    const int64_t size = product->task.operands->element_bytes, columns = job->right.columns;
    const int64_t *strides = tbn_last_axis(&product->rows)->strides;
    char *sums = job->output;
    tbn_cursor at;
    tbn_seek(&product->rows, row, &at);
    TBN_EACH_LINE(rows, &product->rows, &at, job->row_count) {
        tbn_tile tiles[TBP_MAX_VIEWS];
        for (uint32_t views = rest->views_read | 1; views; views &= views - 1) {
            const int i = __builtin_ctz(views);
            if (i != TBP_RIGHT)
                tiles[i] =
                    (tbn_tile){starts[i] + at.offsets[i] * size, strides[i], product->column_strides[i], rest->dtype};
        }
        tiles[TBP_RIGHT] = tiles[0];
        if (product->sums_lie_apart) {
            tiles[TBP_RIGHT] = (tbn_tile){sums, columns, 1, rest->dtype};
            sums += rows * columns * size;
        }
        if (rest->only_apply && rest->terms->index == TBP_RIGHT)
            rest->only_apply(tiles, tiles, tiles, tiles, rows, columns);
        else
            TB_TRY(tbn_compute(rest, &product->task, context, tiles, rows, columns));
    }
    return TB_OK;
}

/* The usual layer: packed weights, and few enough rows that they were listed ahead. */
static tb_status run_listed(const tbn_task *task, tbn_context *context, int64_t first, int64_t end) {
    (void)first, (void)end;
    product_task *product = (product_task *)task; /* its one unit runs on one thread */
    const tbn_product_step *prepared = task->step->prepared;
    const tbn_epilogue *epilogue = &prepared->epilogue;
    const tbn_operand *operands = task->operands;
    tbn_product_job *job = &product->job;
    job->right.skips_zeros = prepared->pack->strips.skips_zeros;
    job->wanted = context->wanted;
    job->output = tbn_address(operands, 0);
    job->left = tbn_address(&operands[TBP_LEFT], 0);
    if (epilogue->scale) job->scale = tbn_address(&operands[epilogue->scale], 0);
    if (epilogue->bias) job->bias = tbn_address(&operands[epilogue->bias], 0);
    if (epilogue->addend) job->addend = tbn_address(&operands[epilogue->addend], 0);
    task->step->kernels->multiply(job);
    if (!epilogue->has_rest) return TB_OK;
    if (epilogue->rest.only_apply && epilogue->rest.terms->index == TBP_RIGHT && product->rows.rank == 1) {
        const tbn_tile sums = {job->output, *product->rows.axes->strides, 1, operands->dtype};
        epilogue->rest.only_apply(&sums, &sums, &sums, &sums, job->row_count, product->columns);
        return TB_OK;
    }
    view_starts starts;
    for (uint32_t views = (epilogue->rest.views_read | 1) & ~(1u << TBP_RIGHT); views; views &= views - 1)
        starts[__builtin_ctz(views)] = tbn_address(&operands[__builtin_ctz(views)], 0);
    return finish_rows(product, context, job, starts, 0);
}

/* Points the job at a dense copy of its rows of the left factor, rounded to bfloat16, which are then one run. */
static void round_left(tbn_product_job *job, const tbn_step *step, float *copy, int64_t *rows) {
    static const int64_t first_run = 0;
    const int64_t depth = job->run_count * job->run_length, even_depth = depth + depth % 2;
    for (int64_t row = 0; row < job->row_count; row++) {
        float *to = copy + row * even_depth;
        for (int64_t run = 0; run < job->run_count; run++, to += job->run_length) {
            const tbn_tile from = {(char *)job->left + job->left_rows[row] + 4 * job->run_offsets[run], 0,
                                   job->depth_stride, TB_FLOAT32};
            step->kernels->copy(&(tbn_tile){(char *)to, 0, 1, TB_FLOAT32}, &from, 1, job->run_length);
        }
        if (depth % 2) *to = 0;
        rows[row] = (step->pairs ? 2 : 4) * row * even_depth;
    }
    step->kernels->round_to_bfloat16(copy, job->row_count * even_depth);
    job->left = (const char *)copy;
    job->run_offsets = &first_run;
    job->run_count = depth > 0;
    job->run_length = step->pairs ? even_depth / 2 : depth;
    job->depth_stride = 1;
    job->left_step = (step->pairs ? 2 : 4) * even_depth;
    if (step->pairs) step->pairs->pair_neighbours(copy, job->row_count * even_depth / 2);
}

/* Multiplies rows `first` to `end` by the strips and the depth that `given` has. */
static tb_status multiply_rows(const product_task *product, tbn_context *context, const tbn_product_job *given,
                               char *const *starts, int64_t first, int64_t end, bool is_last) {
    const tbn_step *step = product->task.step;
    const tbn_epilogue *epilogue = &((const tbn_product_step *)step->prepared)->epilogue;
    row_lists lists;
    tbn_cursor at;
    tbn_seek(&product->rows, first, &at);
    for (int64_t row = first; row < end; row += TBN_ROWS_PER_JOB) {
        tbn_product_job job = *given;
        job.row_count = tbn_min(end - row, TBN_ROWS_PER_JOB);
        job.output = starts[0];
        job.left = starts[TBP_LEFT];
        list_rows(product, &at, &job, &lists);
        if (is_last) set_epilogue(&job, epilogue, starts);
        if (step->planned->product.rounds_to_bfloat16)
            round_left(&job, step, (float *)(void *)(context->workspace + product->rounded_at), lists.left);
        if (product->sums_lie_apart) {
            job.output = context->workspace + product->sums_at;
            const int64_t row_bytes = job.right.columns * product->task.operands->element_bytes;
            for (int64_t i = 0; i < job.row_count; i++) lists.output[i] = i * row_bytes;
            if (job.output_step) job.output_step = row_bytes;
        }
        if (product->has_halves)
            step->kernels->multiply_halves(&job, context->workspace + product->panel_at);
        else
            (step->pairs ? step->pairs->multiply : step->kernels->multiply)(&job);
        if (is_last && epilogue->has_rest) TB_TRY(finish_rows(product, context, &job, starts, row));
    }
    return TB_OK;
}

static void pack_panel(const product_task *product, const tbn_strips *strips, char *right, int64_t first,
                       int64_t count) {
    const tbn_step *step = product->task.step;
    const int64_t size = product->task.operands->element_bytes, lanes = step->kernels->lanes;
    /* Spare lanes are not used, but what they held could be slow to multiply. */
    if (strips->columns % lanes)
        memset(strips->data + (strips->plain_count - 1) * strips->length * size, 0, (size_t)(strips->length * size));
    tbn_cursor at;
    tbn_seek(&product->right_depth, first, &at);
    const tbn_tile from = {right, 0, product->column_strides[TBP_RIGHT], product->task.operands->dtype};
    tbn_fill_strips(step->kernels, strips, &from, &product->right_depth, &at, count);
    if (step->planned->product.rounds_to_bfloat16)
        step->kernels->round_to_bfloat16(strips->data, strips->plain_count * strips->length);
    if (step->pairs) step->pairs->pair_steps(strips, count);
}

/* A panel's depth is whole runs of the left factor, or a part of one. Sums resume, so their order is that of depth. */
static tb_status multiply_by_panels(const product_task *product, tbn_context *context, char *const *starts,
                                    int64_t columns, int64_t first, int64_t end) {
    const tbn_walk *depth = &product->left_depth;
    const int64_t lanes = product->task.step->kernels->lanes, line = tbn_last_axis(depth)->extent;
    int64_t *runs = (int64_t *)(void *)context->workspace, done = 0;
    tbn_product_job job = product->job;
    job.run_offsets = runs;
    tbn_cursor at;
    tbn_seek(depth, 0, &at);
    do {
        job.run_length = tbn_left_in_line(depth, &at, product->panel_depth);
        job.run_count = depth->count == 0       ? 0
                        : job.run_length < line ? 1
                                                : tbn_min(product->panel_depth, depth->count - done) / line;
        for (int64_t run = 0; run < job.run_count; run++, tbn_advance(depth, &at, job.run_length))
            runs[run] = *at.offsets;
        const int64_t count = job.run_count * job.run_length;
        job.right = (tbn_strips){.data = context->workspace + product->panel_at,
                                 .length = (count + 1) * lanes,
                                 .plain_count = tbn_divide_up(columns, lanes),
                                 .columns = columns,
                                 .fold = 1};
        job.resumes = done > 0;
        pack_panel(product, &job.right, starts[TBP_RIGHT], done, count);
        done += count;
        TB_TRY(multiply_rows(product, context, &job, starts, first, end, done == depth->count));
    } while (done < depth->count);
    return TB_OK;
}

/* A unit is one job's rows of one matrix. */
static tb_status run(const tbn_task *task, tbn_context *context, int64_t first, int64_t end) {
    const product_task *product = (const product_task *)task;
    const tbn_pack *pack = ((const tbn_product_step *)task->step->prepared)->pack;
    const int64_t jobs = product->jobs_per_matrix;
    tbn_cursor at;
    tbn_seek(&product->batch, first / jobs, &at);
    for (int64_t matrix = first / jobs; matrix * jobs < end; matrix++, tbn_advance(&product->batch, &at, 1)) {
        const int64_t first_row = tbn_max(first - matrix * jobs, 0) * TBN_ROWS_PER_JOB;
        const int64_t end_row = tbn_min((end - matrix * jobs) * TBN_ROWS_PER_JOB, product->rows.count);
        for (int64_t column = 0; column < product->columns; column += product->panel_columns) {
            view_starts starts;
            for (uint32_t i = 0; i < product->batch.view_count; i++) {
                if (!(task->step->unread_views >> i & 1))
                    starts[i] = tbn_address(&task->operands[i], at.offsets[i] + column * product->column_strides[i]);
            }
            if (pack) {
                tbn_product_job job = product->job;
                job.right = pack->strips;
                job.right.data += matrix * pack->matrix_bytes;
                if (matrix + 1 < product->batch.count) job.right.following = job.right.data + pack->matrix_bytes;
                TB_TRY(multiply_rows(product, context, &job, starts, first_row, end_row, true));
            } else {
                const int64_t columns = tbn_min(product->panel_columns, product->columns - column);
                TB_TRY(multiply_by_panels(product, context, starts, columns, first_row, end_row));
            }
        }
    }
    return TB_OK;
}

uint32_t tbn_find_overlaps(const tbn_task *task, int64_t pitch) {
    const tbp_step *planned = task->step->planned;
    int64_t low[TBP_MAX_VIEWS], high[TBP_MAX_VIEWS];
    uint32_t overlaps = 0;
    for (uint32_t i = 0; i < planned->view_count; i += i ? 1 : TBP_RIGHT + 1) {
        const tbn_operand *operand = &task->operands[i];
        const tbp_span span = tbp_span_of(&planned->views[i], task->sizes);
        low[i] = operand->offset + span.first * pitch * operand->element_bytes;
        high[i] = low[i] + span.count * pitch * operand->element_bytes - 1;
        const bool meets =
            (low[i] <= high[0] && low[0] <= high[i]) || planned->views[i].storage == planned->views->storage;
        if (i > 0 && meets && operand->base == task->operands->base) overlaps |= 1u << i;
    }
    return overlaps;
}

void tbn_list_runs(tbn_product_job *job, const tbn_pack *pack, tbn_walk *depth, int64_t *runs) {
    const tbn_axis run = tbn_pop_axis(depth);
    job->right = pack->strips;
    job->run_length = run.extent, job->depth_stride = *run.strides;
    job->run_count = depth->count, job->run_offsets = runs;
    tbn_cursor at;
    tbn_seek(depth, 0, &at);
    for (int64_t i = 0; i < job->run_count; i++, tbn_advance(depth, &at, 1)) runs[i] = *at.offsets;
}

static void bind_packed(product_task *product, const tbn_pack *pack, int64_t *runs) {
    tbn_product_job *job = &product->job;
    tbn_list_runs(job, pack, &product->left_depth, runs);
    product->panel_depth = job->run_count * job->run_length;
    product->panel_columns = product->columns;
    const int64_t widened = tbn_min(pack->strips.plain_count, TBN_WIDENED_STRIPS) * pack->strips.length;
    if (product->has_halves) product->panel_at = tbn_reserve(&product->task, widened * 4);
}

/* Sums can rest in the output between panels only if the epilogue does not read it. */
static void bind_panels(product_task *product, bool sums_can_rest) {
    const int64_t size = product->task.operands->element_bytes, lanes = product->task.step->kernels->lanes;
    const int64_t depth = tbn_max(product->left_depth.count, 1), tile_columns = 12 * lanes;
    product->panel_depth = sums_can_rest ? tbn_min(depth, PANEL_DEPTH) : depth;
    const int64_t columns = tbn_max(PANEL_BYTES / (product->panel_depth * size * tile_columns), 1) * tile_columns;
    product->panel_columns = tbn_min(columns, product->columns);
    tbn_reserve(&product->task, product->panel_depth * (int64_t)sizeof(int64_t));
    /* A shallower panel is wider. Room is taken for the largest, so that fewer rows in the depth never need more. */
    const int64_t whole = (product->panel_depth + 1) * (product->columns + lanes) * size;
    const int64_t used = (product->panel_depth + 1) * (product->panel_columns + lanes) * size;
    product->panel_at = tbn_reserve(&product->task, tbn_min(whole, tbn_max(used, 3 * PANEL_BYTES)));
}

static void bind(tbn_task *task, tbn_shape *views, char *memory) {
    if (views->is_empty) return;
    product_task *product = (product_task *)task;
    const tbp_step *planned = task->step->planned;
    const tbn_product_step *prepared = task->step->prepared;
    const int32_t batch_rank = (int32_t)planned->product.batch_rank, last = views->rank - 1;
    const uint32_t overlaps = tbn_find_overlaps(task, 1);
    tbn_shape *left = &views[TBP_LEFT], *right = &views[TBP_RIGHT];
    product->columns = views->extents[last];
    for (uint32_t i = 0; i < planned->view_count; i++)
        product->column_strides[i] = i == 0 ? 1 : i == TBP_LEFT ? 0 : views[i].strides[views[i].rank - 1];
    /* A pack's folds follow the runs as the plan gives them. */
    product->left_depth = tbn_plan_walk(left, 1, last, left->rank, !prepared->pack, &memory);
    product->right_depth = tbn_plan_walk(right, 1, batch_rank, right->rank - 1, true, &memory);
    product->batch = tbn_plan_walk(views, planned->view_count, 0, batch_rank, true, &memory);
    for (int32_t axis = batch_rank; axis < last; axis++) right->strides[axis] = 0;
    product->rows = tbn_plan_walk(views, planned->view_count, batch_rank, last, true, &memory);
    product->jobs_per_matrix = tbn_divide_up(product->rows.count, TBN_ROWS_PER_JOB);
    product->job =
        (tbn_product_job){.depth_stride = *tbn_last_axis(&product->left_depth)->strides, .may_rest = !overlaps};
    task->units = product->batch.count * product->jobs_per_matrix;
    task->cost = task->multiply_adds =
        (double)(product->batch.count * product->rows.count * product->columns) * (double)product->left_depth.count;
    task->run = run;
    product->has_halves = prepared->pack && planned->product.rounds_to_bfloat16 && !task->step->pairs;
    if (prepared->pack)
        bind_packed(product, prepared->pack, (int64_t *)(void *)memory);
    else
        bind_panels(product, !overlaps);

    const int64_t job_rows = tbn_min(product->rows.count, TBN_ROWS_PER_JOB);
    product->sums_lie_apart = overlaps & prepared->epilogue.rest.views_read;
    if (product->sums_lie_apart)
        product->sums_at = tbn_reserve(task, job_rows * product->panel_columns * task->operands->element_bytes);
    if (planned->product.rounds_to_bfloat16)
        product->rounded_at = tbn_reserve(task, job_rows * (product->panel_depth + 1) * 4);
    if (task->units > 1 || task->workspace_bytes > 0) return;
    tbn_cursor at;
    tbn_seek(&product->rows, 0, &at);
    product->job.row_count = job_rows;
    list_rows(product, &at, &product->job, &product->listed);
    product->job.relu = prepared->epilogue.relu;
    task->run = run_listed;
}

const tbn_kind tbn_product = {prepare, sizeof(product_task), bind};
