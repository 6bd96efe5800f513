/* Decides how a call is cut into blocks, which of its ports are lent the caller's memory, and when results may leave.
 */
#include "call/schedule.h"

#include <stdlib.h>

/* For each thread, a block's buffers fit in L2 beside what they are gathered from. A runtime takes long to start, and
 * a device wants far more at once. */
enum { ENGINE_BYTES = 256 << 10, RUNTIME_BYTES = 512 << 10, DEVICE_BYTES = 64 << 20 };
enum { ENGINE_ROWS = 576, FEWEST_ROWS = 16 };
/* Up to this size, holding the results costs less than reading the inputs twice. */
enum { CHEAPLY_HELD_BYTES = 4 << 20 };
/* Transposing a longer row may cost more than a pitch gains. */
enum { MOST_TRANSPOSED = 64 };

/* The addresses of the first cell's elements. */
static tb_span first_cell(const tb_slice *slice) {
    tb_span span = {(uintptr_t)slice->data, (uintptr_t)(slice->data + tb_dtype_size(slice->held.dtype))};
    for (const tb_slice_axis *axis = slice->axes; axis < slice->axes + slice->axis_count; axis++)
        *(axis->stride < 0 ? &span.low : &span.high) += (uintptr_t)(axis->stride * (axis->extent - 1));
    return span;
}

/* Whether a cell of the output can only meet the same cell of the input, which has been gathered by then. */
static bool meet_only_in_cells(const tb_grid *grid, const tb_slice *input, const tb_slice *output) {
    const tb_span a = first_cell(input), b = first_cell(output);
    const uintptr_t width = (a.high > b.high ? a.high : b.high) - (a.low < b.low ? a.low : b.low);
    const bool same = input->data == output->data && input->held.dtype == output->held.dtype &&
                      input->axis_count == 1 && output->axis_count == 1 && input->axes->stride == output->axes->stride;
    for (int32_t axis = 0; axis < grid->shape.rank; axis++) {
        const int64_t stride = input->grid_strides[axis];
        if (grid->shape.extents[axis] > 1 &&
            (stride != output->grid_strides[axis] || !(same || width <= (uintptr_t)llabs(stride))))
            return false;
    }
    return true;
}

static bool fills_its_span(const tb_grid *grid, const tb_port_layout *port, const tb_slice *slice) {
    const int64_t bytes = slice->size * tb_dtype_size(slice->held.dtype) * (port->batched ? grid->cells : 1);
    return slice->span.high - slice->span.low == (uintptr_t)bytes;
}

/* Interleaved sections of one array are legal outputs, so only a certain clash counts. Sets *endangers if one block
 * could overwrite what a later one reads. */
static tb_status find_overlaps(tb_schedule *schedule, const tb_port_layout *port, const tb_slice *output,
                               bool *endangers) {
    const tb_grid *grid = &schedule->grid;
    tb_port_layout *other = schedule->ports;
    for (const tb_slice *slice = schedule->slices; slice < output; slice++) {
        if (!tb_spans_meet(slice->span, output->span)) continue;
        schedule->is_reusable = false;
        while (slice->field && other->slices_end <= slice) other++;
        if (!slice->is_result) {
            if (slice->field) other->overlapped = true;
            *endangers |= (!slice->field || other->batched) && !meet_only_in_cells(grid, slice, output);
        } else if (slice->data == output->data ||
                   (fills_its_span(grid, other, slice) && fills_its_span(grid, port, output))) {
            return TB_FAIL(TB_ERROR_ARGUMENT, "the results for '%s' and '%s' overlap. Give each its own memory.",
                           slice->field->name, output->field->name);
        }
    }
    return TB_OK;
}

tb_status tb_check_bounds_fit(const tb_loaded *model, const tb_port_layout *port) {
    const tb_bounds *bounds = port->bounds;
    if (!bounds || !port->sized) return TB_OK;
    if (tb_shape_ends_with(&port->row, &bounds->row) && (!port->batched || port->row.rank == bounds->row.rank))
        return TB_OK;
    return TB_FAIL(TB_ERROR_SHAPE, "a row of '%s' has shape %s, but its bounds were set for %s. Set them again.",
                   model->variables[port->port->variable].spec.name,
                   tb_format_shape(port->row.rank, port->row.extents, model->reversed_axes).text,
                   tb_format_shape(bounds->row.rank, bounds->row.extents, model->reversed_axes).text);
}

static void compare_types(tb_port_layout *port) {
    port->narrows = port->may_not_fit = port->overlapped = false;
    for (const tb_slice *slice = port->slices; slice < port->slices_end; slice++) {
        const tb_held_type held = slice->held;
        const bool differs = held.dtype != port->dtype;
        port->narrows |= differs && held.dtype == (port->is_output ? TB_FLOAT32 : TB_FLOAT64);
        port->may_not_fit |= held.from_one || (differs && !tb_is_real(held.dtype) && port->dtype != TB_BOOL) ||
                             (port->is_output && held.logical && port->dtype != TB_BOOL);
    }
}

/* A slice's axes are those of the row, joined. This parts them again. */
static void find_window(const tb_grid *grid, tb_port_layout *port) {
    const tb_slice *slice = port->slices;
    tb_array *window = &port->window;
    window->dtype = 0;
    if (port->slices_end != slice + 1 || slice->size != port->row_size || !tb_copies_as_it_is(slice->held, port->dtype))
        return;
    tb_describe_port(port, slice->data, grid->line_cells, window);
    window->dtype = slice->held.dtype;
    const tb_slice_axis *joined = &slice->axes[slice->axis_count - 1];
    for (int64_t axis = window->rank - 1, elements = 1; slice->size && axis >= 0; axis--) {
        const bool is_batch = port->batched && axis == port->batch_axis;
        if (is_batch) window->strides[axis] = tb_cell_step(grid, slice);
        if (is_batch || window->shape[axis] == 1) continue;
        if (elements == joined->elements * joined->extent) joined--;
        window->strides[axis] = joined->stride * (elements / joined->elements);
        elements *= window->shape[axis];
    }
}

static bool can_take_strides(const tb_schedule *schedule, const tb_port_layout *port) {
    const tb_array *window = &port->window;
    bool can = schedule->entry->description.takes_strides && !port->is_output && !port->bounds;
    for (int32_t axis = 0; can && axis < window->rank; axis++)
        can = window->shape[axis] <= 1 ||
              (window->strides[axis] > 0 && !(window->strides[axis] % tb_dtype_size(port->dtype)));
    return can;
}

/* Why the back end can use no block of the port where it lies, or null. */
static const char *why_never_lent(tb_schedule *schedule, const tb_port_layout *port) {
    const tb_array *window = &port->window;
    if (!window->dtype)
        return "it is a part of a tensor, or of another type. Pass the whole tensor, as the model has it";
    if (window->dtype != port->dtype) return "it is not of the model's own real kind. Hold it in that kind";
    if (!tb_is_dense(window) && !can_take_strides(schedule, port))
        return "it is not contiguous in the model's axis order. Pass a whole array, with the axes reversed";
    if (port->overlapped) return "it overlaps an output. Give the output its own memory";
    if (!window->data) return "it has no address";
    if (port->dtype != TB_BOOL || port->is_output) return NULL;
    schedule->is_reusable = false;
    if (tb_is_on_device(schedule->model, window->data)) return NULL;
    if (schedule->grid.line_cells < schedule->grid.cells || !tb_is_dense(window))
        return "it is a logical array with gaps. Pass a whole one";
    return tb_has_odd_truths(window) ? "its compiler does not store true as 1. Compile with -fpscomp logicals (ifx) or "
                                       "-Munixlogical (nvfortran)"
                                     : NULL;
}

/* Why some block of a lendable port may still have to be copied, or null. */
static const char *why_not_always_lent(const tb_schedule *schedule, const tb_port_layout *port, bool drops_rows) {
    const int64_t cells = schedule->grid.cells, fixed = schedule->model->fixed_batch;
    const bool several = port->batched && schedule->block_rows < cells;
    if (port->batched && fixed && cells % fixed)
        return "its last block must be padded to the model's fixed batch. Pass a multiple of that batch";
    const int64_t step = several ? schedule->block_rows * port->window.strides[port->batch_axis] : 0;
    if (((uintptr_t)port->window.data | (uintptr_t)step) & tb_alignment_mask(schedule->model, port->dtype))
        return "it is not aligned as the runtime needs. Get it from tb_allocate, or link with 'tensorbridge flags "
               "--align-allocate'";
    if (port->batched && (drops_rows || !cells || schedule->grid.line_cells < cells || (several && port->turned)))
        return "its rows must be gathered, as masks, gaps or other axes part them. Load without zero_copy";
    return NULL;
}

/* It depends on nothing but the model, as a runtime's bits may depend on it, and the order of training's sums does. */
static int64_t cache_sized_rows(const tb_schedule *schedule) {
    const tb_loaded *model = schedule->model;
    const bool trains = tb_trains(schedule->kind), on_engine = model->on_engine;
    int64_t row_bytes = 0, multiple = 1;
    for (const tb_port_layout *port = schedule->ports; port < schedule->ports_end; port++) {
        if (!port->batched || port->port->role == TB_ROLE_WEIGHT) continue;
        row_bytes += port->row_bytes;
        while (!port->is_output && (uintptr_t)(port->row_bytes * multiple) & tb_alignment_mask(model, port->dtype))
            multiple *= 2;
    }
    const int64_t bytes =
        model->on_device ? DEVICE_BYTES : (on_engine ? ENGINE_BYTES : RUNTIME_BYTES) * (trains ? 8 : model->threads);
    const int64_t rows = bytes / (row_bytes + 1);
    /* A run of the engine costs next to nothing to start, so its blocks can stay nearer the core. Its own blocks
     * divide this one. */
    if (on_engine && model->threads == 1 && !trains && rows > ENGINE_ROWS) return ENGINE_ROWS;
    if (rows >= TB_ALIGNMENT) return rows / TB_ALIGNMENT * TB_ALIGNMENT;
    /* Some rows at once repay a larger buffer, as each weight is then read once for them all. */
    const int64_t few = rows * 8 >= FEWEST_ROWS ? FEWEST_ROWS : trains ? 1 : model->threads;
    return (few + multiple - 1) / multiple * multiple;
}

static bool is_result(const tb_port_layout *port) {
    return tb_has_slices(port) || port->tensor;
}

/* An empty batch need not run, unless it has a result that is not one row for each row, such as a sum. */
static bool is_idle(const tb_schedule *schedule) {
    const tb_loaded *model = schedule->model;
    if (model->batch == TB_BATCH_NONE || (schedule->by_rows && schedule->grid.cells)) return false;
    for (const tb_port_layout *port = schedule->ports; port < schedule->ports_end; port++) {
        const tb_variable *variable = &model->variables[port->port->variable];
        if (port->batched || !is_result(port) || (!port->is_output && !variable->batched)) continue;
        if (!variable->batched || port->port->role == TB_ROLE_JACOBIAN) return false;
        const bool is_empty = port->row.rank > 0 && port->row.extents[variable->batch_axis] == 0;
        if (!is_empty && !(port->tensor && model->outputs_follow_batch)) return false;
    }
    return true;
}

static void size_blocks(tb_schedule *schedule, bool endangered, bool drops_rows) {
    const tb_loaded *model = schedule->model;
    const int64_t cells = schedule->grid.cells, fixed = model->fixed_batch;
    const bool proven = schedule->entry->description.rows == TB_ROWS_INDEPENDENT;
    bool whole =
        endangered || !(model->splits || schedule->grid.shape.rank != 1) || (model->description.stateful && !proven);
    /* Where compile found no proof, rows most likely do mix, whatever --grid has promised. */
    whole |= model->description.plan && model->description.rows != TB_ROWS_INDEPENDENT && !fixed;
    for (const tb_port_layout *port = schedule->outputs; port < schedule->ports_end; port++)
        whole |= port->batched ? port->tensor && !tb_has_slices(port) : is_result(port);
    schedule->pads = !whole && !schedule->sums;
    /* The engine makes blocks of its own, so a call that needs no buffer is left to it. */
    schedule->block_rows = cells;
    bool needs_blocks = !proven || schedule->judges || schedule->sums;
    for (const tb_port_layout *port = schedule->ports; port < schedule->ports_end; port++)
        needs_blocks = needs_blocks || !port->lendable || why_not_always_lent(schedule, port, drops_rows);
    const int64_t fitting = !whole && needs_blocks && cells > 1 ? cache_sized_rows(schedule) : cells;
    schedule->block_rows = fixed && (!whole || cells < fixed) ? fixed : fitting < cells ? fitting : cells;
    schedule->block_count = cells > schedule->block_rows ? (cells - 1) / schedule->block_rows + 1 : 1;
}

/* A refused call changes no output, so what a later block may refuse decides when an earlier one is delivered. */
static void decide_holding(tb_schedule *schedule) {
    bool run_may_refuse = schedule->entry->description.can_refuse || (schedule->judges && !schedule->valid);
    bool input_may_refuse = false;
    double held_bytes = 0;
    for (const tb_port_layout *port = schedule->ports; port < schedule->ports_end; port++) {
        if (!port->batched) continue;
        if (port->is_output && tb_has_slices(port))
            held_bytes += (double)port->row_bytes * (double)schedule->grid.cells;
        run_may_refuse |= port->is_output && port->may_not_fit;
        input_may_refuse |= !port->is_output && (port->may_not_fit || (port->narrows && !schedule->valid));
    }
    const bool several = schedule->block_count > 1 && !tb_trains(schedule->kind);
    schedule->holds = (schedule->sums && schedule->valid) ||
                      (several && (run_may_refuse || (input_may_refuse && held_bytes <= CHEAPLY_HELD_BYTES)));
    schedule->looks_first = several && input_may_refuse && !schedule->holds;
}

/* A runtime, or a plan with no proof of rows, draws for a whole block at once. */
static tb_status check_draws(const tb_schedule *schedule, bool drops_rows) {
    const tb_loaded *model = schedule->model;
    const bool is_plan = model->description.plan;
    if (!model->has_seed || !schedule->entry->description.stochastic ||
        !(drops_rows || (schedule->row_ids && model->splits)) ||
        (is_plan && (model->description.rows == TB_ROWS_INDEPENDENT || schedule->block_rows <= 1)))
        return TB_OK;
    return TB_FAIL(TB_ERROR_ARGUMENT,
                   "this model has a seed and draws for many rows at once, so a row's numbers would change with %s. "
                   "Load a plan whose rows 'tensorbridge compile' proves independent, or load without a seed.",
                   drops_rows ? "the masks" : "the other rows of the call");
}

static tb_status check_on_host(const tb_loaded *model, const tb_slice *slice, const char *name) {
    if (!slice || slice->span.low == slice->span.high || !tb_is_on_device(model, slice->data)) return TB_OK;
    return TB_FAIL(TB_ERROR_COPY,
                   "'%s' lies on the device, where it cannot be copied or checked. Pass a whole array of "
                   "the model's own type and axis order, with no masks, bounds or record.",
                   name);
}

/* `reason` says why the port is buffered. */
static tb_status check_copy(const tb_schedule *schedule, const tb_port_layout *port, const char *reason) {
    const tb_loaded *model = schedule->model;
    const bool is_read = port->buffered || port->bounds || model->recorder;
    for (const tb_slice *slice = port->slices; is_read && slice < port->slices_end; slice++)
        TB_TRY(check_on_host(model, slice, slice->field->name));
    if (port->port->tensor->copy_reason) reason = port->port->tensor->copy_reason;
    if (!model->zero_copy || !reason || port->is_output || port->port->role == TB_ROLE_WEIGHT || !tb_has_slices(port) ||
        !port->row_size || !schedule->grid.cells)
        return TB_OK;
    return TB_FAIL(TB_ERROR_COPY, "zero_copy is set, but input '%s' would be copied: %s.", port->slices->field->name,
                   reason);
}

/* Where the inputs must be copied anyway, rows can be put side by side, where those of a batch-first array lie already.
 */
static void choose_pitch(tb_schedule *schedule) {
    const tb_loaded *model = schedule->model;
    bool can = model->backend->choose_pitch && schedule->by_rows && !model->recorder && !model->description.stateful;
    for (const tb_port_layout *port = schedule->ports; can && port < schedule->ports_end; port++) {
        if (!port->batched) continue;
        can = (!port->lendable || port->is_output) && !port->turned && !port->tensor && port->sized &&
              tb_is_real(port->dtype);
        for (const tb_slice *slice = port->slices; slice < port->slices_end; slice++)
            can &= slice->size <= MOST_TRANSPOSED ||
                   tb_cell_step(&schedule->grid, slice) == tb_dtype_size(slice->held.dtype);
    }
    schedule->pitch = can ? model->backend->choose_pitch(schedule->entry->instance, schedule->block_rows) : 0;
    for (tb_port_layout *port = schedule->ports; schedule->pitch && port < schedule->ports_end; port++)
        if (port->batched)
            port->pitch = schedule->pitch, port->window.dtype = port->lendable = 0, port->buffered = true;
}

tb_status tb_schedule_blocks(tb_schedule *schedule) {
    const tb_loaded *model = schedule->model;
    tb_arrange_grid(schedule);
    schedule->judges = schedule->valid || model->has_bounds;
    schedule->sums = tb_trains(schedule->kind);
    bool endangered = false, narrows = false, delivers_at_once = !schedule->judges;
    for (tb_port_layout *port = schedule->ports; port < schedule->ports_end; port++) {
        TB_TRY(tb_check_bounds_fit(model, port));
        compare_types(port);
        find_window(&schedule->grid, port);
        narrows |= port->narrows && !port->is_output;
        if (!port->is_output) continue;
        delivers_at_once &= !port->may_not_fit;
        schedule->sums |= schedule->by_rows && !port->batched && is_result(port);
        for (const tb_slice *slice = port->slices; slice < port->slices_end; slice++)
            TB_TRY(find_overlaps(schedule, port, slice, &endangered));
    }
    const bool drops_rows = schedule->where || (schedule->valid && (model->has_bounds || schedule->sums || narrows));
    for (tb_port_layout *port = schedule->ports; port < schedule->ports_end; port++) {
        const bool adds = schedule->accumulates && port->port->role == TB_ROLE_ADJOINT;
        if (port->is_output && (adds || !delivers_at_once)) port->window.dtype = 0;
        port->lendable = !why_never_lent(schedule, port);
    }
    schedule->idle = is_idle(schedule);
    size_blocks(schedule, endangered, drops_rows);
    TB_TRY(check_draws(schedule, drops_rows));
    decide_holding(schedule);
    TB_TRY(check_on_host(model, schedule->where, "where"));
    TB_TRY(check_on_host(model, schedule->valid, "valid"));
    TB_TRY(check_on_host(model, schedule->row_ids, "row_ids"));
    bool all_lent = !schedule->judges && !model->recorder && !schedule->row_ids;
    for (tb_port_layout *port = schedule->ports; port < schedule->ports_end; port++) {
        if (port->is_output && schedule->holds) port->window.dtype = port->lendable = 0;
        if (port->is_output) port->lendable &= schedule->entry->description.writes_outputs;
        const char *reason =
            port->lendable ? why_not_always_lent(schedule, port, drops_rows) : why_never_lent(schedule, port);
        port->buffered = reason || !port->lendable;
        TB_TRY(check_copy(schedule, port, reason));
        all_lent &= !port->buffered && port->dtype != TB_BOOL;
        if (port->lendable)
            schedule->slices[port->slices->number].alignment_mask = tb_alignment_mask(model, port->dtype);
    }
    /* A device's memory may lie at any address, and only the back end may touch it. */
    schedule->is_reusable &= all_lent || !model->on_device;
    schedule->runs_in_place = all_lent && schedule->is_reusable && schedule->block_count == 1 && !schedule->idle &&
                              !schedule->sums && !schedule->entry->description.stochastic &&
                              !model->description.stateful;
    choose_pitch(schedule);
    schedule->has_shortcut = tb_has_shortcut(schedule);
    return TB_OK;
}
