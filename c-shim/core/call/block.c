/* One block: from the caller's arrays to the back end's, and back. */
#include "call/cursor.h"
#include "copy/copy.h"
#include "files/record.h"
#include "platform/fp_state.h"
#include "tensor.h"

#include <inttypes.h>
#include <string.h>

static int64_t rows_of(const tb_cursor *cursor, const tb_port_layout *port) {
    return port->batched ? cursor->block->rows : 1;
}

/* With those that only pad a fixed batch. */
static int64_t rows_to_run(const tb_cursor *cursor) {
    const int64_t fixed = cursor->schedule->model->fixed_batch;
    return fixed ? fixed : cursor->block->rows;
}

static bool takes_result(const tb_port_layout *port) {
    return !port->sized || (port->tensor && !tb_has_slices(port));
}

/* Where the block begins in the caller's array, or null unless that holds it all, evenly spaced. */
static char *window_start(const tb_cursor *cursor, const tb_port_layout *port) {
    const tb_segment *segment = cursor->block->segments;
    if (!port->window.dtype || (port->batched && (cursor->block->segment_count != 1 || segment->at))) return NULL;
    if (!port->batched) return cursor->addresses[port->slices->number].data;
    return tb_line_start(cursor, port->slices, segment) + segment->start * port->window.strides[port->batch_axis];
}

static bool lend(const tb_cursor *cursor, const tb_port_layout *port, tb_array *array) {
    const tb_schedule *schedule = cursor->schedule;
    const int64_t rows = cursor->block->rows;
    char *data = port->lendable ? window_start(cursor, port) : NULL;
    if (!data || (port->buffered &&
                  ((uintptr_t)data & port->slices->alignment_mask || (port->batched && rows < rows_to_run(cursor)) ||
                   (port->turned && rows < schedule->grid.line_cells))))
        return false;
    tb_describe_port(port, data, rows, array);
    for (int32_t axis = 0; schedule->entry->description.takes_strides && axis < array->rank; axis++)
        if (array->shape[axis] > 1) array->strides[axis] = port->window.strides[axis];
    return true;
}

/* Rows that follow each other, as an array in the model's axis order. */
static void view_rows(const tb_port_layout *port, char *data, int64_t rows, tb_array *view) {
    tb_describe_port(port, data, port->turned ? 1 : rows, view);
    if (!port->turned) return;
    view->shape[port->batch_axis] = rows;
    view->strides[port->batch_axis] = port->row_bytes;
}

static void check_weights(tb_cursor *cursor, const tb_port_layout *port, const char *row) {
    for (int64_t i = 0; i < port->row_size; i++) {
        if (tb_read_value(port->dtype, row + i * tb_dtype_size(port->dtype)) >= 0) continue;
        cursor->refused_row = 0;
        tb_fail(tb_last_error(), TB_ERROR_VALUE, "a loss weight of '%s' is negative or NaN. Give 0 or more.",
                cursor->schedule->model->variables[port->port->variable].spec.name);
    }
}

static void gather(tb_cursor *cursor, const tb_port_layout *port, bool judge, tb_array *array) {
    const int64_t rows = rows_of(cursor, port);
    char *data = cursor->ports[port->number].rows = tb_buffers_of(cursor, port)->data;
    const bool checks = judge && cursor->judges && port->bounds && port->batched;
    tb_transfer(cursor, port, checks ? TB_GATHER_AND_CHECK : TB_GATHER);
    /* The processor's flag costs nothing to set, but anything before this may have set it too. */
    if (judge && port->narrows && tb_fp_overflowed() && !tb_rows_are_finite(port, data, rows))
        tb_transfer(cursor, port, TB_FIND_OVERFLOWS);
    if (port->port->role == TB_ROLE_WEIGHT && rows && !cursor->has_run) check_weights(cursor, port, data);
    /* Padding repeats a real row, as zeros might be outside the model's domain. */
    for (int64_t row = rows; port->batched && rows && row < rows_to_run(cursor); row++)
        memcpy(data + row * port->row_bytes, data, (size_t)port->row_bytes);
    tb_describe_port(port, port->turned ? tb_buffers_of(cursor, port)[1].data : data, rows_to_run(cursor), array);
    if (!port->turned) return;
    tb_array view;
    view_rows(port, data, rows_to_run(cursor), &view);
    tb_copy_array(array, &view);
}

void tb_fill_inputs(tb_cursor *cursor, bool batched, bool judge) {
    for (const tb_port_layout *port = cursor->schedule->ports; port < cursor->schedule->outputs; port++) {
        if (port->batched != batched) continue;
        tb_array *array = &cursor->scratch->call.inputs[port->number].array;
        const bool checks = judge && cursor->judges && port->bounds;
        cursor->ports[port->number].rows = NULL;
        if (!lend(cursor, port, array))
            gather(cursor, port, judge, array);
        else if (checks && batched)
            tb_transfer(cursor, port, TB_CHECK);
        if (checks && !batched) tb_judge_rows(cursor, port, array->data);
    }
}

static tb_status check_result(const tb_cursor *cursor, const tb_port_layout *port, const tb_array *result,
                              tb_status status) {
    const tb_loaded *model = cursor->schedule->model;
    const char *name = model->variables[port->port->variable].spec.name;
    tb_array expected;
    if (!takes_result(port)) tb_describe_port(port, NULL, rows_to_run(cursor), &expected);
    if (!takes_result(port) && !tb_same_shape(result, &expected))
        return TB_FAIL(TB_ERROR_SHAPE,
                       "%soutput '%s' has shape %s, but the model gives %s for these inputs. Pass an array of that "
                       "shape, or a tb_tensor.",
                       cursor->schedule->block_count > 1 ? "in a block of the batch, " : "", name,
                       tb_format_shape(expected.rank, expected.shape, model->reversed_axes).text,
                       tb_format_shape(result->rank, result->shape, model->reversed_axes).text);
    if (!status && result->dtype != port->dtype)
        return TB_FAIL(TB_ERROR_RUN, "the model gave %s for output '%s', which it declared as %s. Export it again.",
                       tb_dtype_name(result->dtype), name, tb_dtype_name(port->dtype));
    return status;
}

static tb_status count_inputs(tb_cursor *cursor) {
    const tb_backend_call *call = &cursor->scratch->call;
    tb_counts *counts = &cursor->counts;
    for (const tb_port_layout *port = cursor->schedule->ports; port < cursor->schedule->outputs; port++) {
        if (!tb_has_slices(port) || port->port->role == TB_ROLE_WEIGHT) continue;
        const int64_t bytes = (port->batched ? rows_to_run(cursor) : 1) * port->row_bytes;
        const int64_t copies =
            (cursor->ports[port->number].rows ? 1 + port->turned : 0) + call->inputs[port->number].copied;
        if (copies && bytes && cursor->schedule->model->zero_copy)
            return TB_FAIL(TB_ERROR_COPY, "zero_copy is set, but the runtime copied input '%s'. Load without it.",
                           port->slices->field->name);
        counts->copied_in += copies * bytes;
        counts->borrowed += copies ? 0 : bytes;
    }
    counts->copied_in += call->copied_in;
    counts->copied_out += call->copied_out;
    return TB_OK;
}

static tb_backend_output *output_of(const tb_cursor *cursor, const tb_port_layout *port) {
    return &cursor->scratch->call.outputs[port - cursor->schedule->outputs];
}

/* Without the rows that only pad a fixed batch. */
static tb_status record_block(const tb_cursor *cursor) {
    for (const tb_port_layout *port = cursor->schedule->ports; port < cursor->schedule->ports_end; port++) {
        if (port->port->role != TB_ROLE_VALUE) continue;
        tb_array *array = &cursor->recorded[port->port->variable];
        *array = port->is_output ? output_of(cursor, port)->array : cursor->scratch->call.inputs[port->number].array;
        if (port->batched && cursor->schedule->model->fixed_batch) array->shape[port->batch_axis] = cursor->block->rows;
    }
    return tb_record(cursor->schedule->model, cursor->recorded);
}

/* Finds the result's rows, which may lie in the runtime's own memory with any strides. */
static tb_status take_rows(tb_cursor *cursor, const tb_port_layout *port, const tb_array *result) {
    char **rows = &cursor->ports[port->number].rows;
    const bool is_ours = tb_buffers_of(cursor, port)->data && result->data == tb_buffered_rows(cursor, port);
    *rows = result->data;
    if (is_ours || (!cursor->holds && !port->turned && tb_is_dense(result))) return TB_OK;
    TB_TRY(tb_reserve(cursor->scratch, tb_buffers_of(cursor, port), 1, tb_block_bytes(cursor->schedule, port)));
    tb_array view;
    view_rows(port, *rows = tb_buffered_rows(cursor, port), rows_to_run(cursor), &view);
    tb_copy_array(&view, result);
    cursor->counts.copied_out += tb_byte_count(&view);
    return TB_OK;
}

/* Only the back end knew this result's shape. */
static tb_status judge_own_result(tb_cursor *cursor, tb_port_layout port, const tb_array *result) {
    port.batched &= port.batch_axis < result->rank && result->shape[port.batch_axis] == rows_to_run(cursor);
    port.row.rank = 0;
    for (int32_t axis = 0; axis < result->rank; axis++)
        if (!port.batched || axis != port.batch_axis) port.row.extents[port.row.rank++] = result->shape[axis];
    TB_TRY(tb_size_port(&port));
    TB_TRY(tb_check_bounds_fit(cursor->schedule->model, &port));
    TB_TRY(take_rows(cursor, &port, result));
    tb_judge_rows(cursor, &port, cursor->ports[port.number].rows);
    return TB_OK;
}

static bool lies_in_an_input(const tb_cursor *cursor, const tb_array *result) {
    tb_span span, input;
    if (tb_measure_array(result, &span)) return true;
    for (size_t i = 0; i < cursor->schedule->entry->input_count; i++)
        if (tb_measure_array(&cursor->scratch->call.inputs[i].array, &input) || tb_spans_meet(span, input)) return true;
    return false;
}

static tb_status own_result(tb_cursor *cursor, tb_backend_output *output, tb_tensor *tensor) {
    if (output->release && !output->shared && tb_element_count(&output->array) && tb_is_dense(&output->array) &&
        !lies_in_an_input(cursor, &output->array) &&
        !(output->array.dtype == TB_BOOL && tb_has_odd_truths(&output->array))) {
        TB_TRY(tb_tensor_adopt(&(tb_owned){output->array, output->release, output->owner, false}, tensor));
        output->release = NULL;
        return TB_OK;
    }
    cursor->counts.copied_out += tb_byte_count(&output->array);
    return tb_tensor_from_array(&output->array, tensor);
}

/* All that can fail of one output, as no array may have changed by then. */
static tb_status accept_result(tb_cursor *cursor, const tb_port_layout *port) {
    const tb_loaded *model = cursor->schedule->model;
    tb_backend_output *output = output_of(cursor, port);
    tb_port_cursor *state = &cursor->ports[port->number];
    const tb_array *result = &output->array;
    const tb_variable *variable = &model->variables[port->port->variable];
    const bool is_wanted = tb_has_slices(port) || (port->port->role == TB_ROLE_VALUE && variable->field_count);
    const bool is_judged = cursor->judges && is_wanted && (port->batched || !cursor->valid);
    if (output->copied) cursor->counts.copied_out += tb_byte_count(result);
    if (takes_result(port) && is_judged) TB_TRY(judge_own_result(cursor, *port, result));
    state->rows = NULL;
    if (takes_result(port)) return port->tensor ? own_result(cursor, output, &state->result) : TB_OK;
    const char *window = window_start(cursor, port);
    if (window == result->data && window && port->dtype == TB_BOOL && !tb_is_on_device(model, window))
        tb_mend_truths(result);
    if ((window && (window == result->data || !tb_is_dense(result) || port->turned)) ||
        (!tb_has_slices(port) && !is_judged))
        return TB_OK;
    TB_TRY(take_rows(cursor, port, result));
    if (is_judged) tb_judge_rows(cursor, port, state->rows);
    return TB_OK;
}

void tb_deliver_block(tb_cursor *cursor) {
    const tb_schedule *schedule = cursor->schedule;
    for (const tb_port_layout *port = schedule->outputs; port < schedule->ports_end; port++) {
        if (cursor->ports[port->number].rows) {
            tb_transfer(cursor, port,
                        schedule->accumulates && port->port->role == TB_ROLE_ADJOINT ? TB_ADD : TB_SCATTER);
        } else {
            /* It is in place, or goes there in one strided copy. */
            char *start = window_start(cursor, port);
            if (!start || start == output_of(cursor, port)->array.data) continue;
            tb_array window = port->window, result = output_of(cursor, port)->array;
            window.data = start;
            if (port->batched) window.shape[port->batch_axis] = result.shape[port->batch_axis] = cursor->block->rows;
            tb_copy_array(&window, &result);
        }
        for (const tb_slice *slice = port->slices; slice < port->slices_end; slice++)
            cursor->counts.copied_out += rows_of(cursor, port) * slice->size * tb_dtype_size(slice->held.dtype);
    }
}

tb_status tb_finish_block(tb_cursor *cursor, tb_status status) {
    const tb_port_layout *const first = cursor->schedule->outputs, *const end = cursor->schedule->ports_end, *port;
    for (port = first; port < end && (!status || status == TB_ERROR_SHAPE); port++)
        status = check_result(cursor, port, &output_of(cursor, port)->array, status);
    if (!status) status = count_inputs(cursor);
    if (!status && cursor->records) status = record_block(cursor);
    for (port = first; port < end && !status; port++) status = accept_result(cursor, port);
    for (port = first; port < end && !status; port++)
        if (port->may_not_fit || (port->narrows && port->batched && cursor->judges))
            tb_transfer(cursor, port, TB_TRY_SCATTER);
    if (!status) status = tb_refusal(cursor);
    if (!status && !cursor->holds) tb_deliver_block(cursor);
    for (port = first; port < end; port++) {
        tb_backend_output *output = output_of(cursor, port);
        if (output->release) output->release(output->owner);
        output->release = NULL;
    }
    return status;
}

tb_status tb_run_block(tb_cursor *cursor) {
    const tb_schedule *schedule = cursor->schedule;
    const tb_backend_description *description = &schedule->entry->description;
    tb_backend_call *call = &cursor->scratch->call;
    if (!schedule->pads && rows_to_run(cursor) != cursor->block->rows)
        return TB_FAIL(TB_ERROR_ARGUMENT,
                       "this call sums over rows, keeps state or has an input that overlaps an output, so it cannot be "
                       "cut or padded to the model's batch of %" PRId64
                       ". Pass that many rows with no masks, or export the model with a free batch.",
                       rows_to_run(cursor));
    for (size_t i = 0; i < schedule->entry->input_count; i++) call->inputs[i].copied = false;
    for (const tb_port_layout *port = schedule->outputs; port < schedule->ports_end; port++) {
        tb_backend_output *output = output_of(cursor, port);
        output->use = takes_result(port) ? TB_RESULT_OWNED : TB_RESULT_ARRAY;
        output->release = NULL;
        output->owner = NULL;
        output->shared = output->copied = false;
        if (takes_result(port)) {
            output->array = (tb_array){.dtype = port->dtype};
        } else if (!lend(cursor, port, &output->array)) {
            char *data = !description->writes_outputs ? NULL
                         : port->turned               ? tb_buffers_of(cursor, port)[1].data
                                                      : tb_buffered_rows(cursor, port);
            tb_describe_port(port, data, rows_to_run(cursor), &output->array);
        }
    }
    if (description->stochastic && description->plan) tb_identify_rows(cursor);
    tb_list_wanted(cursor);
    call->repeats = false;
    call->copied_in = call->copied_out = 0;
    cursor->has_run = true;
    if (cursor->has_results) return tb_finish_block(cursor, TB_OK);
    return tb_finish_block(cursor, schedule->model->backend->run(schedule->entry->instance, call, tb_last_error()));
}
