/* Goes through a call's blocks: gathers, runs, judges and delivers each, or holds them all until the last is judged. */
#include "call/cursor.h"

#include "files/record.h"
#include "tensor.h"

#include <string.h>

static tb_status find_room_for_lists(tb_cursor *cursor) {
    const tb_schedule *schedule = cursor->schedule;
    const int64_t rows = schedule->block_rows, line_cells = schedule->grid.line_cells;
    const int64_t lines = schedule->grid.line_axis ? schedule->grid.cells / line_cells : 1;
    const bool listed = schedule->where || schedule->valid;
    cursor->blocks = &cursor->only_block;
    cursor->only_block = (tb_block){.segments = cursor->only_segments};
    if (!listed && !schedule->holds && lines == 1) return TB_OK;
    const int64_t blocks = schedule->holds ? schedule->block_count : 1, touched = listed ? rows : rows / line_cells + 2;
    const int64_t segments = (schedule->holds || lines < touched ? lines : touched) + blocks;
    const int64_t places = listed ? blocks * (rows + 1) : 0;
    tb_buffer *buffer = &cursor->scratch->buffers[TB_LISTS_BUFFER];
    TB_TRY(tb_reserve(cursor->scratch, buffer, 1,
                      blocks * (int64_t)sizeof(tb_block) + segments * (int64_t)sizeof(tb_segment) +
                          places * (int64_t)(sizeof(int64_t) + sizeof(bool))));
    tb_block *first = cursor->blocks = (void *)buffer->data;
    first->segments = (void *)(first + blocks);
    first->places = (void *)(first->segments + segments);
    first->bad = schedule->valid ? (void *)(first->places + places) : NULL;
    return TB_OK;
}

tb_status tb_make_room(tb_cursor *cursor) {
    const tb_schedule *schedule = cursor->schedule;
    const tb_backend_description *description = &schedule->entry->description;
    tb_scratch *scratch = cursor->scratch;
    scratch->call.pitch = schedule->pitch;
    for (const tb_port_layout *port = schedule->ports; port < schedule->ports_end; port++) {
        /* A runtime that has its own results needs no room for them, unless they are held. */
        const bool has_own = port->tensor && !tb_has_slices(port);
        if (!port->buffered || (port->is_output && (has_own || !(description->writes_outputs || schedule->holds))))
            continue;
        if ((double)schedule->block_rows * (double)port->row_bytes > 0x1p52) return TB_OUT_OF_MEMORY();
        tb_buffer *buffers = tb_buffers_of(cursor, port);
        const int64_t bytes = tb_block_bytes(schedule, port);
        const bool is_held = schedule->holds && port->is_output && tb_has_slices(port);
        TB_TRY(tb_reserve(scratch, buffers, is_held ? schedule->block_count : 1, bytes));
        if (port->turned) TB_TRY(tb_reserve(scratch, buffers + 1, 1, bytes));
        /* What no slice fills is an absent tangent, adjoint or output, or spare lanes. Gathering never touches it. */
        int64_t filled = 0;
        for (const tb_slice *slice = port->slices; slice < port->slices_end; slice++) filled += slice->size;
        if (!port->is_output && (filled < port->row_size || port->pitch)) memset(buffers->data, 0, (size_t)bytes);
    }
    const bool needs_ids = schedule->row_ids || schedule->where || schedule->valid;
    if (description->stochastic && description->plan && needs_ids)
        TB_TRY(tb_reserve(scratch, &scratch->buffers[TB_IDS_BUFFER], schedule->block_rows, sizeof(int64_t)));
    return find_room_for_lists(cursor);
}

/* A result with no rows is still wanted when there are none: it is a sum of nothing. */
static bool has_work(const tb_cursor *cursor) {
    return cursor->block->rows || (cursor->schedule->sums && !tb_trains(cursor->schedule->kind));
}

/* Without `runs`, it only gathers. */
static tb_status process_block(tb_cursor *cursor, bool runs) {
    tb_block *block = cursor->block;
    const int64_t live = block->rows;
    tb_fill_inputs(cursor, true, runs ? !cursor->schedule->looks_first || cursor->valid : !cursor->valid);
    if (!runs || tb_refusal(cursor)) return tb_refusal(cursor);
    if (block->has_bad) {
        tb_drop_bad_rows(block);
        tb_fill_inputs(cursor, true, false);
    }
    if (has_work(cursor)) TB_TRY(tb_run_block(cursor));
    if (cursor->valid && !cursor->holds) tb_write_valid(cursor);
    cursor->counts.live += live;
    cursor->counts.rejected += live - block->rows;
    for (int64_t row = 0; block->has_bad && row < block->rows; row++) cursor->counts.rejected += block->bad[row];
    return TB_OK;
}

static tb_status process_blocks(tb_cursor *cursor, bool runs) {
    const tb_schedule *schedule = cursor->schedule;
    cursor->block = cursor->blocks;
    for (int64_t cell = 0;;) {
        tb_block *block = cursor->block;
        tb_list_rows(cursor, cell);
        TB_TRY(process_block(cursor, runs));
        if ((cell = block->end_cell) == schedule->grid.cells) return TB_OK;
        if (!cursor->holds) continue;
        *++cursor->block = (tb_block){.segments = block->segments + block->segment_count};
        if (cursor->where || cursor->valid) cursor->block->places = block->places + schedule->block_rows + 1;
        if (block->bad) cursor->block->bad = block->bad + schedule->block_rows;
    }
}

/* A sum has taken in rows that turned out not to be valid, so it is made again without them. */
static tb_status sum_again(tb_cursor *cursor) {
    const tb_loaded *model = cursor->schedule->model;
    const tb_backend_training *training = model->backend->training;
    const tb_entry kind = cursor->schedule->kind;
    if (tb_trains(kind)) {
        TB_TRY(training->end(model->instance, false, &(double){0}, tb_last_error()));
        TB_TRY(training->begin(model->instance, kind == TB_TRAIN, tb_last_error()));
    }
    const int64_t live = cursor->counts.live;
    cursor->where = cursor->valid;
    cursor->valid = NULL;
    cursor->judges = cursor->holds = cursor->records = false;
    const tb_status status = process_blocks(cursor, true);
    cursor->counts.live = live;
    return status;
}

static tb_status run_blocks(tb_cursor *cursor) {
    const tb_schedule *schedule = cursor->schedule;
    cursor->block = cursor->blocks;
    tb_fill_inputs(cursor, false, true);
    TB_TRY(tb_refusal(cursor));
    if (schedule->looks_first) TB_TRY(process_blocks(cursor, false));
    TB_TRY(process_blocks(cursor, true));
    if (!cursor->holds) return TB_OK;
    const bool is_spoilt = schedule->sums && cursor->counts.rejected;
    const tb_block *last = cursor->block;
    for (cursor->block = cursor->blocks; cursor->block <= last; cursor->block++) {
        for (const tb_port_layout *port = schedule->outputs; port < schedule->ports_end; port++)
            cursor->ports[port->number].rows = tb_has_slices(port) ? tb_buffered_rows(cursor, port) : NULL;
        if (!is_spoilt && has_work(cursor)) tb_deliver_block(cursor);
        if (cursor->valid) tb_write_valid(cursor);
    }
    return is_spoilt ? sum_again(cursor) : TB_OK;
}

/* Memory for an owned result that the runtime will not give: one that blocks fill, or one of an empty batch. */
static tb_status allocate_result(tb_cursor *cursor, const tb_port_layout *port) {
    const tb_spec *spec = &cursor->schedule->model->variables[port->port->variable].spec;
    tb_array like = {.data = cursor, .dtype = port->dtype, .rank = spec->rank == TB_ANY ? 1 : spec->rank}, view;
    for (int32_t axis = 0; axis < spec->rank; axis++) like.shape[axis] = spec->shape[axis] < 0 ? 0 : spec->shape[axis];
    if (tb_has_slices(port)) like.shape[port->batch_axis] = cursor->schedule->grid.cells;
    if (tb_measure_array(&like, &(tb_span){0, 0})) return TB_OUT_OF_MEMORY();
    TB_TRY(tb_tensor_allocate(&like, &cursor->ports[port->number].result, &view));
    if (tb_has_slices(port)) cursor->addresses[port->slices->number].data = view.data;
    return TB_OK;
}

tb_status tb_go_through_blocks(tb_cursor *cursor) {
    const tb_schedule *schedule = cursor->schedule;
    cursor->where = schedule->where;
    cursor->valid = schedule->valid;
    cursor->judges = schedule->judges;
    cursor->holds = schedule->holds;
    cursor->records = schedule->model->recorder && tb_record_wants_call(schedule->model->recorder);
    cursor->has_run = false;
    cursor->refused_row = INT64_MAX;
    cursor->counts = (tb_counts){0};
    if (schedule->is_reusable) return schedule->idle ? TB_OK : run_blocks(cursor);

    /* Output tensors change only when the whole call has succeeded. */
    tb_status status = TB_OK;
    for (const tb_port_layout *port = schedule->outputs; port < schedule->ports_end && !status; port++)
        if (port->tensor && (schedule->idle || tb_has_slices(port))) status = allocate_result(cursor, port);
    if (!status && !schedule->idle) status = run_blocks(cursor);
    for (const tb_port_layout *port = schedule->outputs; port < schedule->ports_end; port++) {
        tb_tensor *result = &cursor->ports[port->number].result;
        if (result->id) tb_tensor_replace(status ? result : port->tensor, status ? (tb_tensor){0} : *result);
        result->id = 0;
    }
    return status;
}
