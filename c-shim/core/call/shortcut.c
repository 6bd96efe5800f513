/* A small call that is laid out like the last one needs no lists of rows: it moves each slice as one patch. Whatever
 * looks wrong is left to the long way, before any output has changed. */
#include "call/cursor.h"
#include "platform/fp_state.h"

/* Beyond this the long way's start is not noticed, and its tiled copies are better. */
enum { MOST_ELEMENTS = 8192 };

static bool is_plain(const tb_schedule *schedule, const tb_port_layout *port) {
    bool is = port->batched && tb_has_slices(port) && !port->turned && tb_is_real(port->dtype) && port->row_size &&
              port->row_size <= MOST_ELEMENTS / schedule->grid.cells &&
              !(port->is_output && (port->narrows || (port->lendable && port->buffered)));
    for (const tb_slice *slice = port->slices; is && slice < port->slices_end; slice++) {
        const int64_t bytes = tb_dtype_size(slice->held.dtype);
        is = tb_is_real(slice->held.dtype) && slice->axis_count == 1 &&
             (slice->axes->stride == bytes || slice->size == 1 || tb_cell_step(&schedule->grid, slice) == bytes);
    }
    return is;
}

bool tb_has_shortcut(const tb_schedule *schedule) {
    const tb_loaded *model = schedule->model;
    const int64_t cells = schedule->grid.cells;
    bool has = model->on_engine && schedule->is_reusable && !schedule->runs_in_place && cells > 0 &&
               schedule->block_rows == cells && schedule->grid.line_cells == cells && !schedule->where &&
               !schedule->sums && !schedule->accumulates && !model->recorder && !model->description.stateful &&
               !schedule->entry->description.stochastic;
    for (const tb_port_layout *port = schedule->ports; has && port < schedule->ports_end; port++)
        has = is_plain(schedule, port);
    return has;
}

static inline bool move_slices(const tb_cursor *cursor, const tb_port_layout *port, tb_move move, char *rows) {
    const tb_grid *grid = &cursor->schedule->grid;
    const bool checks = move == TB_CHECK || move == TB_GATHER_AND_CHECK;
    bool is_within = true;
    for (const tb_slice *slice = port->slices; slice < port->slices_end; slice++) {
        const tb_patch patch = {.field = cursor->addresses[slice->number].data,
                                .field_step = tb_cell_step(grid, slice),
                                .field_stride = slice->axes->stride,
                                .packed = rows + slice->first * tb_element_step(port),
                                .packed_step = tb_row_step(port),
                                .elements = slice->axes->elements,
                                .count = grid->cells,
                                .width = slice->axes->extent,
                                .lowest = checks ? port->bounds->lowest + slice->first : NULL,
                                .highest = checks ? port->bounds->highest + slice->first : NULL,
                                .pitch = port->pitch};
        is_within &= tb_move_reals(move, slice->held.dtype, port->dtype, &patch);
    }
    return is_within;
}

static bool fill_input(const tb_cursor *cursor, const tb_port_layout *port) {
    char *rows = cursor->ports[port->number].rows;
    if (!rows) {
        rows = cursor->scratch->call.inputs[port->number].array.data = cursor->addresses[port->slices->number].data;
        return !port->bounds || move_slices(cursor, port, TB_CHECK, rows);
    }
    return move_slices(cursor, port, port->bounds ? TB_GATHER_AND_CHECK : TB_GATHER, rows) &&
           (!port->narrows || !tb_fp_overflowed() || tb_rows_are_finite(port, rows, cursor->schedule->grid.cells));
}

bool tb_take_shortcut(tb_cursor *cursor, tb_error *error) {
    const tb_schedule *schedule = cursor->schedule;
    const tb_port_layout *port, *const outputs = schedule->outputs, *const end = schedule->ports_end;
    tb_backend_call *call = &cursor->scratch->call;
    for (port = schedule->ports; port < outputs; port++)
        if (!fill_input(cursor, port)) return false;
    tb_backend_output *output = call->outputs;
    for (; port < end; port++, output++)
        if (port->lendable) output->array.data = cursor->addresses[port->slices->number].data;
    call->repeats = true;
    if (schedule->model->backend->run(schedule->entry->instance, call, error)) return false;
    for (port = outputs, output = call->outputs; schedule->judges && port < end; port++, output++) {
        cursor->has_results = !tb_rows_seem_right(port, output->array.data, schedule->grid.cells);
        if (cursor->has_results) return false;
    }
    for (port = outputs, output = call->outputs; port < end; port++, output++)
        if (!port->lendable) move_slices(cursor, port, TB_SCATTER, output->array.data);
    if (schedule->valid) tb_write_valid(cursor);
    return true;
}
