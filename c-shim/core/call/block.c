#include "call/block.h"

#include "call/staging.h"
#include "call/transfer.h"
#include "copy/copy.h"

#include <string.h>

static int64_t rows_in(const tb_job *job, const tb_port_state *port) {
    return port->batched ? job->block.rows : 1;
}

static void choose_memory(const tb_job *job, tb_port_state *port, bool may_lend) {
    const tb_block *block = &job->block;
    port->lent = may_lend && port->lendable;
    if (port->lent && port->batched)
        port->lent = block->segment_count == 1 && !block->segments->at && block->rows >= job->model->fixed_batch;
    if (port->lent) {
        port->data = port->pieces->data;
        if (port->batched)
            port->data = tb_line_start(&job->grid, port->pieces, block->segments->index) +
                         block->segments->start * port->row_bytes;
        port->lent = !((uintptr_t)port->data & (tb_alignment_for(job->model, port->dtype) - 1));
    }
    if (!port->lent && port->buffered) port->data = tb_arena_address(&job->worker->arena, (size_t)(port - job->ports));
    if (!port->lent && !port->buffered) port->data = port->pieces->data; /* there are no rows */
}

void tb_fill_inputs(tb_job *job, bool batched, bool judge) {
    for (tb_port_state *port = job->ports; !tb_is_output(job, port); port++) {
        if (port->batched != batched) continue;
        choose_memory(job, port, true);
        const bool checks = judge && tb_bounds_of(job, port);
        if (!port->lent || checks)
            tb_transfer(job, port, port->lent ? TB_CHECK : checks ? TB_GATHER_AND_CHECK : TB_GATHER);
        /* Padding repeats a real row, as zeros might be outside the model's domain. */
        for (int64_t row = job->block.rows; batched && job->block.rows && row < job->model->fixed_batch; row++)
            memcpy(port->data + row * port->row_bytes, port->data, (size_t)port->row_bytes);
    }
}

static void describe_port(const tb_job *job, const tb_port_state *port, tb_array *array) {
    array->data = port->data;
    array->dtype = port->dtype;
    array->rank = port->batched + port->row.rank;
    array->shape[0] = job->model->fixed_batch ? job->model->fixed_batch : job->block.rows;
    for (int32_t axis = 0; axis < port->row.rank; axis++) array->shape[port->batched + axis] = port->row.extents[axis];
    tb_set_dense_strides(array);
}

static tb_status check_result(const tb_job *job, const tb_port_state *port, const tb_array *result) {
    tb_array expected;
    describe_port(job, port, &expected);
    const char *name = job->model->variables[port->port->variable].spec.name;
    const bool reversed = job->model->reversed_axes;
    if (!tb_same_shape(result, &expected))
        return TB_FAIL(TB_ERROR_SHAPE,
                       "the arguments for '%s' make a tensor of shape %s, but the model gives %s for these inputs. "
                       "Pass arrays of that shape.",
                       name, tb_format_shape(expected.rank, expected.shape, reversed).text,
                       tb_format_shape(result->rank, result->shape, reversed).text);
    if (result->dtype != port->dtype)
        return TB_FAIL(TB_ERROR_RUN, "the model gave %s for output '%s', which it declared as %s. Export it again.",
                       tb_dtype_name(result->dtype), name, tb_dtype_name(port->dtype));
    return TB_OK;
}

static tb_status count_inputs(tb_job *job) {
    tb_counts *counts = &job->worker->counts;
    for (size_t i = 0; i < job->entry->input_count; i++) {
        const tb_port_state *port = &job->ports[i];
        const int64_t bytes = port->piece_count ? rows_in(job, port) * port->row_bytes : 0,
                      copies = !port->lent + job->call->inputs[i].copied;
        if (copies && bytes && job->model->zero_copy)
            return TB_FAIL(TB_ERROR_COPY, "zero_copy is set, but the runtime copied input '%s'. Load without it.",
                           port->pieces->field->name);
        counts->copied_in += copies * bytes;
        counts->borrowed += copies ? 0 : bytes;
    }
    counts->copied_in += job->call->copied_in;
    counts->copied_out += job->call->copied_out;
    return TB_OK;
}

/* A result in the runtime's own memory may have any strides, and may lie in an input. */
static void take_result(tb_job *job, const tb_port_state *port, const tb_backend_output *output) {
    job->worker->counts.copied_out += output->copied ? tb_byte_count(&output->array) : 0;
    if (!port->sized || output->array.data == port->data) return;
    tb_array dense;
    describe_port(job, port, &dense);
    tb_copy_array(&dense, &output->array);
    job->worker->counts.copied_out += tb_byte_count(&dense);
}

tb_status tb_run_block(tb_job *job, bool delivers) {
    const size_t inputs = job->entry->input_count, outputs = job->entry->port_count - inputs;
    tb_backend_call *call = job->call;
    tb_port_state *results = job->ports + inputs;
    for (size_t i = 0; i < inputs; i++) {
        describe_port(job, &job->ports[i], &call->inputs[i].array);
        call->inputs[i].copied = false;
    }
    for (size_t o = 0; o < outputs; o++) {
        tb_backend_output *output = &call->outputs[o];
        choose_memory(job, &results[o], delivers);
        describe_port(job, &results[o], &output->array);
        if (!results[o].sized) output->array.rank = 0;
        if (!results[o].sized || !job->entry->description.writes_outputs) output->array.data = NULL;
        output->use = results[o].sized ? TB_RESULT_ARRAY : TB_RESULT_OWNED;
        output->release = NULL;
        output->owner = NULL;
        output->shared = output->copied = false;
    }
    call->copied_in = call->copied_out = 0;
    tb_status status = job->model->backend->run(job->entry->instance, call, tb_last_error());
    for (size_t o = 0; o < outputs && (status == TB_OK || status == TB_ERROR_SHAPE); o++) {
        const tb_status found = results[o].sized ? check_result(job, &results[o], &call->outputs[o].array) : TB_OK;
        if (found) status = found;
    }
    if (!status) status = count_inputs(job);
    for (size_t o = 0; o < outputs; o++) {
        if (!status) take_result(job, &results[o], &call->outputs[o]);
        if (call->outputs[o].release) call->outputs[o].release(call->outputs[o].owner);
    }
    return status;
}

void tb_deliver_block(tb_job *job, bool delivers) {
    const tb_port_state *first = tb_first_output(job), *end = tb_ports_end(job);
    for (const tb_port_state *port = first; port < end; port++)
        if (!port->lent && tb_is_integer(port->dtype)) tb_transfer(job, port, TB_TRY_SCATTER);
    for (const tb_port_state *port = first; delivers && job->offence.fault != TB_MISFIT && port < end; port++) {
        if (port->lent) continue;
        tb_transfer(job, port, job->request->accumulate && port->port->role == TB_ROLE_ADJOINT ? TB_ADD : TB_SCATTER);
        for (const tb_piece *piece = port->pieces; piece < port->pieces + port->piece_count; piece++)
            job->worker->counts.copied_out += rows_in(job, port) * piece->size * tb_dtype_size(piece->dtype);
    }
}
