/* Decides how a job is cut into blocks, and which of its ports are lent the caller's memory. */
#include "call/cells.h"
#include "call/staging.h"
#include "call/transfer.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

/* For each thread, a block's buffers fit in L2 beside what they are gathered from. A device wants far more at once. */
enum { BLOCK_BYTES = 256 << 10, ENGINE_ROWS = 576, DEVICE_BLOCK_BYTES = 64 << 20, FEWEST_ROWS = 16 };

static bool has_dense_rows(const tb_piece *piece) {
    return piece->axis_count == 1 && piece->axes->stride == tb_dtype_size(piece->dtype);
}

/* The addresses of the first cell's elements. */
static tb_span first_cell(const tb_piece *piece) {
    tb_span span = {(uintptr_t)piece->data, (uintptr_t)(piece->data + tb_dtype_size(piece->dtype))};
    for (const tb_piece_axis *axis = piece->axes; axis < piece->axes + piece->axis_count; axis++)
        *(axis->stride < 0 ? &span.low : &span.high) += (uintptr_t)(axis->stride * (axis->extent - 1));
    return span;
}

/* Whether a cell of the output can only meet the same cell of the input, which has been gathered by then. */
static bool meet_only_in_cells(const tb_grid *grid, const tb_piece *input, const tb_piece *output) {
    const tb_span a = first_cell(input), b = first_cell(output);
    const uintptr_t width = (a.high > b.high ? a.high : b.high) - (a.low < b.low ? a.low : b.low);
    const bool same = input->data == output->data && input->dtype == output->dtype && input->axis_count == 1 &&
                      output->axis_count == 1 && input->axes->stride == output->axes->stride;
    for (int32_t axis = 0; axis < grid->shape.rank; axis++) {
        const int64_t stride = input->grid_strides[axis];
        if (grid->shape.extents[axis] > 1 &&
            (stride != output->grid_strides[axis] || !(same || width <= (uintptr_t)llabs(stride))))
            return false;
    }
    return true;
}

static bool fills_its_span(const tb_job *job, const tb_port_state *port, const tb_piece *piece) {
    const int64_t bytes = piece->size * tb_dtype_size(piece->dtype) * (port->batched ? job->grid.cells : 1);
    return piece->span.high - piece->span.low == (uintptr_t)bytes;
}

/* Interleaved sections of one array are legal outputs, so only a certain clash counts. */
static tb_status compare_with_earlier(tb_job *job, const tb_port_state *port, const tb_piece *output) {
    for (tb_port_state *other = job->ports; other <= port; other++)
        for (const tb_piece *piece = other->pieces; piece < other->pieces + other->piece_count && piece < output;
             piece++) {
            if (!tb_spans_meet(piece->span, output->span)) continue;
            if (!tb_is_output(job, other)) {
                other->overlapped = true;
                job->in_order |= other->batched && !meet_only_in_cells(&job->grid, piece, output);
            } else if (piece->data == output->data ||
                       (fills_its_span(job, other, piece) && fills_its_span(job, port, output))) {
                return TB_FAIL(TB_ERROR_ARGUMENT, "the results for '%s' and '%s' overlap. Give each its own memory.",
                               piece->field->name, output->field->name);
            }
        }
    if (job->where && tb_spans_meet(job->where->span, output->span))
        job->in_order |= !meet_only_in_cells(&job->grid, job->where, output);
    return TB_OK;
}

static tb_status find_overlaps(tb_job *job) {
    job->in_order = false;
    for (tb_port_state *port = job->ports; port < tb_ports_end(job); port++) {
        port->overlapped = false;
        for (size_t i = 0; tb_is_output(job, port) && i < port->piece_count; i++)
            TB_TRY(compare_with_earlier(job, port, &port->pieces[i]));
    }
    return TB_OK;
}

static tb_status check_bounds_fit(const tb_job *job, const tb_port_state *port) {
    const tb_bounds *bounds = tb_bounds_of(job, port);
    if (!bounds || memcmp(bounds->row.extents, port->row.extents, (size_t)port->row.rank * sizeof(int64_t)) == 0)
        return TB_OK;
    const bool reversed = job->model->reversed_axes;
    return TB_FAIL(TB_ERROR_SHAPE, "a row of '%s' has shape %s, but its bounds were set for %s. Set them again.",
                   job->model->variables[port->port->variable].spec.name,
                   tb_format_shape(port->row.rank, port->row.extents, reversed).text,
                   tb_format_shape(bounds->row.rank, bounds->row.extents, reversed).text);
}

static bool is_lendable(const tb_job *job, const tb_port_state *port) {
    const tb_piece *piece = port->pieces;
    if (port->piece_count != 1 || piece->size != port->row_size || piece->dtype != port->dtype || piece->from_one ||
        !piece->data || port->overlapped || !has_dense_rows(piece))
        return false;
    if (piece->logical && !tb_is_on_device(job->model, piece->data)) return false;
    if (port->batched && job->grid.line_cells > 1 && tb_cell_step(&job->grid, piece) != port->row_bytes) return false;
    const bool adds = job->request->accumulate && port->port->role == TB_ROLE_ADJOINT;
    if (!tb_is_output(job, port)) return true;
    const bool judged = job->valid || job->model->has_bounds || tb_may_not_fit(tb_first_output(job), tb_ports_end(job));
    return job->entry->description.writes_outputs && !adds && !judged;
}

/* Whether every block will be one aligned run of the caller's memory. */
static bool is_always_lent(const tb_job *job, const tb_port_state *port) {
    const int64_t alignment = (int64_t)tb_alignment_for(job->model, port->dtype), cells = job->grid.cells;
    if (!port->lendable || (uintptr_t)port->pieces->data & (uintptr_t)(alignment - 1)) return false;
    if (!port->batched) return true;
    if (job->where || (job->valid && (job->model->has_bounds || job->sums)) || job->grid.line_cells < cells)
        return false;
    if (job->model->fixed_batch && cells % job->model->fixed_batch) return false;
    return job->block_rows >= cells || job->block_rows * port->row_bytes % alignment == 0;
}

/* Training's blocks depend on nothing but the model, as they fix the order of its sums. */
static int64_t cache_sized_rows(const tb_job *job) {
    const tb_loaded *model = job->model;
    int64_t row_bytes = 1;
    for (const tb_port_state *port = job->ports; port < tb_ports_end(job); port++)
        row_bytes += port->batched ? port->row_bytes : 0;
    const int64_t bytes =
        model->on_device ? DEVICE_BLOCK_BYTES : BLOCK_BYTES * (tb_trains(job->kind) ? 8 : model->threads);
    if (job->grid.cells <= 1) return 1;
    const int64_t rows = bytes / row_bytes;
    /* A run of the engine costs next to nothing to start, so its blocks can stay nearer the core. Its own blocks
     * divide this one. */
    const bool on_engine = model->format == TB_FORMAT_PLAN && !model->on_device;
    if (on_engine && model->threads == 1 && !tb_trains(job->kind) && rows > ENGINE_ROWS) return ENGINE_ROWS;
    if (rows >= TB_ALIGNMENT) return rows / TB_ALIGNMENT * TB_ALIGNMENT;
    /* Some rows at once repay a larger buffer, as each weight is then read once for them all. */
    return rows * 8 >= FEWEST_ROWS ? FEWEST_ROWS : model->threads > 1 && !tb_trains(job->kind) ? model->threads : 1;
}

static tb_status size_blocks(tb_job *job) {
    const tb_loaded *model = job->model;
    const bool proven = job->entry->description.rows == TB_ROWS_INDEPENDENT;
    bool whole = job->in_order || !(model->independent_rows || model->description.rows == TB_ROWS_INDEPENDENT);
    job->sums = tb_trains(job->kind);
    for (const tb_port_state *port = tb_first_output(job); job->by_rows && port < tb_ports_end(job); port++) {
        whole |= !port->batched && port->piece_count;
        job->sums |= !port->batched && port->piece_count;
    }
    if (model->fixed_batch && (whole ? job->grid.cells != model->fixed_batch || job->where || job->valid
                                     : job->sums && (job->valid || tb_count_live_cells(job) % model->fixed_batch)))
        return TB_FAIL(
            TB_ERROR_ARGUMENT,
            "this call sums over rows or overwrites its inputs, so it cannot be padded to the model's batch of %" PRId64
            ". Pass that many rows with no masks, or export the model with a free batch.",
            model->fixed_batch);
    job->block_rows = job->grid.cells;
    /* The engine makes blocks of its own, so one that needs no buffer is left to it. */
    for (const tb_port_state *port = job->ports; !whole && port < tb_ports_end(job); port++)
        if (!proven || job->valid || model->has_bounds || job->sums || !is_always_lent(job, port)) {
            job->block_rows = cache_sized_rows(job);
            break;
        }
    if (whole && job->where) job->block_rows = tb_count_live_cells(job) + 1;
    if (job->block_rows > job->grid.cells) job->block_rows = job->grid.cells;
    if (model->fixed_batch) job->block_rows = model->fixed_batch;
    job->several = !whole && job->block_rows < job->grid.cells;
    return TB_OK;
}

static tb_status check_copy(const tb_job *job, const tb_port_state *port) {
    const bool looked_at = job->valid || job->model->has_bounds || job->model->recorder;
    for (const tb_piece *piece = port->pieces; piece < port->pieces + port->piece_count; piece++)
        if ((port->buffered || looked_at) && tb_is_on_device(job->model, piece->data))
            return tb_refuse_device_copy(piece->field->name);
    if (!job->model->zero_copy || tb_is_output(job, port) || !port->piece_count || !port->row_size || !job->grid.cells)
        return TB_OK;
    const char *reason = port->port->tensor->copy_reason;
    if (!reason && port->buffered)
        reason =
            "only a whole, aligned array of the model's own type and axis order is borrowed, with no mask or split";
    if (!reason) return TB_OK;
    return TB_FAIL(TB_ERROR_COPY, "zero_copy is set, but input '%s' would be copied: %s. Load without it.",
                   port->pieces->field->name, reason);
}

static tb_status reserve(tb_job *job, size_t slot, int64_t count, int64_t size) {
    int64_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > INT64_C(1) << 52) return TB_OUT_OF_MEMORY();
    return tb_arena_reserve(&job->worker->arena, slot, bytes);
}

/* The block's lists follow the ports in the arena. */
static tb_status find_room(tb_job *job) {
    tb_arena *arena = &job->worker->arena;
    const size_t ports = job->entry->port_count;
    const bool judged = job->valid || job->model->has_bounds, listed = judged || job->where;
    const int64_t lines = job->grid.line_axis ? job->grid.cells / job->grid.line_cells : 1;
    const int64_t most_lines = listed ? job->block_rows : job->block_rows / job->grid.line_cells + 2;
    tb_arena_begin(arena);
    for (size_t p = 0; p < ports; p++)
        if (job->ports[p].buffered)
            TB_TRY(reserve(job, p, job->ports[p].batched ? job->block_rows : 1, job->ports[p].row_bytes));
    TB_TRY(reserve(job, ports, (lines < most_lines ? lines : most_lines) + 1, sizeof(tb_segment)));
    if (listed) TB_TRY(reserve(job, ports + 1, job->block_rows + 1, sizeof(int64_t)));
    if (judged) TB_TRY(reserve(job, ports + 2, job->block_rows, sizeof(bool)));
    TB_TRY(tb_arena_commit(arena));
    job->block.segments = tb_arena_address(arena, ports);
    job->block.places = listed ? tb_arena_address(arena, ports + 1) : NULL;
    job->block.bad = judged ? tb_arena_address(arena, ports + 2) : NULL;
    return TB_OK;
}

/* What no piece fills is an absent tangent or adjoint. Gathering never touches it, so it is cleared once. */
static void clear_gaps(const tb_job *job, size_t p) {
    const tb_port_state *port = &job->ports[p];
    int64_t filled = 0;
    for (size_t i = 0; i < port->piece_count; i++) filled += port->pieces[i].size;
    if (filled < port->row_size)
        memset(tb_arena_address(&job->worker->arena, p), 0,
               (size_t)((port->batched ? job->block_rows : 1) * port->row_bytes));
}

tb_status tb_reclaim_room(tb_job *job) {
    if (job->arena_plan && job->arena_plan == job->worker->arena.plan) return TB_OK;
    TB_TRY(find_room(job));
    for (size_t p = 0; p < job->entry->input_count; p++) clear_gaps(job, p);
    job->arena_plan = job->worker->arena.plan;
    return TB_OK;
}

tb_status tb_plan_blocks(tb_job *job) {
    tb_arrange_grid(job);
    TB_TRY(find_overlaps(job));
    for (int i = 0; i < 2; i++)
        if ((i ? job->valid : job->where) && tb_is_on_device(job->model, job->masks[i].data))
            return tb_refuse_device_copy(i ? "valid" : "where");
    for (tb_port_state *port = job->ports; port < tb_ports_end(job); port++) {
        TB_TRY(check_bounds_fit(job, port));
        port->lendable = is_lendable(job, port);
    }
    TB_TRY(size_blocks(job));
    for (tb_port_state *port = job->ports; port < tb_ports_end(job); port++) {
        port->buffered = !is_always_lent(job, port);
        TB_TRY(check_copy(job, port));
    }
    /* Otherwise the plan may depend on the masks' values, or on where the arrays lie. */
    job->repeatable = !job->model->on_device && !job->in_order &&
                      !(job->where && !job->several && job->block_rows < job->grid.cells) &&
                      !(job->model->fixed_batch && job->sums);
    for (const tb_port_state *port = job->ports; port < tb_ports_end(job); port++) job->repeatable &= !port->overlapped;
    job->last = *job->request;
    job->arena_plan = 0;
    return tb_reclaim_room(job);
}
