/* One call: it finds where the caller's arrays lie, and for each block copies in, queues the steps and copies out. */
#include "model.h"

#include <stdlib.h>
#include <string.h>

static tb_status locate(tbd_entry *entry, uint32_t port, const tb_array *array, tb_error *error) {
    const tbd_model *model = entry->model;
    const tbp_storage *storage = &entry->plan->storages[port];
    const bool is_input = storage->place == TBP_INPUT, has_data = array->data && tb_element_count(array);
    const tbd_residence residence = has_data ? model->driver->residence_of(model->session, array->data) : TBD_ON_HOST;
    if (residence == TBD_ON_OTHER_DEVICE)
        return tb_fail(error, TB_ERROR_ARGUMENT, "%s '%s' lies on another GPU than '%s'. Load the model on that one.",
                       is_input ? "input" : "output", storage->name, model->name);
    if (model->zero_copy && is_input && has_data && residence == TBD_ON_HOST)
        return tb_fail(error, TB_ERROR_COPY,
                       "zero_copy is set, but input '%s' would be copied from the host to '%s'. Pass an array that "
                       "lies on a CUDA device, or load without it.",
                       storage->name, model->name);
    entry->arrays[port] = array->data;
    /* An output of a call that may yet fail waits in the arena. */
    entry->is_lent[port] = residence != TBD_ON_HOST && (is_input || !entry->can_fail);
    return TB_OK;
}

static tb_status locate_arrays(tbd_entry *entry, const tb_backend_call *call, tb_error *error) {
    for (uint32_t i = 0; i < entry->plan->input_count; i++) TB_TRY(locate(entry, i, &call->inputs[i].array, error));
    for (uint32_t i = 0; i < entry->selection.result_count; i++)
        TB_TRY(locate(entry, entry->selection.result_ports[i], &call->outputs[i].array, error));
    return TB_OK;
}

/* A tensor is the host's. */
static tb_status allocate_result(tb_backend_output *output, tb_error *error) {
    size_t bytes = (size_t)tb_dtype_size(output->array.dtype);
    for (int32_t axis = 0; axis < output->array.rank; axis++)
        if (__builtin_mul_overflow(bytes, (size_t)output->array.shape[axis], &bytes)) return tb_out_of_memory(error);
    if (posix_memalign(&output->owner, TB_ALIGNMENT, bytes ? bytes : 1)) return tb_out_of_memory(error);
    output->array.data = output->owner;
    output->release = free;
    tb_set_dense_strides(&output->array);
    return TB_OK;
}

static tb_status shape_outputs(tbd_entry *entry, tb_backend_output *outputs, int64_t rows, tb_error *error) {
    const char *misfit = NULL;
    for (uint32_t i = 0; i < entry->selection.result_count; i++) {
        const uint32_t index = entry->selection.result_ports[i];
        const tbp_storage *port = &entry->plan->storages[index];
        const tb_array given = outputs[i].array;
        tb_array *array = &outputs[i].array;
        array->rank = (int32_t)port->rank;
        for (uint32_t axis = 0; axis < port->rank; axis++) array->shape[axis] = entry->layout.sizes[port->shape[axis]];
        if (tbp_has_rows(entry->plan, port)) array->shape[0] = rows;
        if (outputs[i].use == TB_RESULT_OWNED)
            TB_TRY(allocate_result(&outputs[i], error));
        else if (!tb_same_shape(&given, array))
            misfit = port->name;
        entry->arrays[index] = array->data;
    }
    return misfit ? tb_fail(error, TB_ERROR_SHAPE, "the array for output '%s' has the wrong shape.", misfit) : TB_OK;
}

static tb_status check_fault(tbd_entry *entry, tb_error *error) {
    static const tbd_fault none;
    const tbd_model *model = entry->model;
    tbd_fault fault;
    TB_TRY(model->driver->read(model->session, model->constants, 0, &fault, sizeof fault, error));
    TB_TRY(model->driver->wait(model->session, error));
    if (!fault.step) return TB_OK;
    TB_TRY(model->driver->write(model->session, model->constants, 0, &none, sizeof none, error));
    const tbp_step *step = &entry->plan->steps[fault.step - 1];
    return step->kind == TBP_MAP ? tbp_divided_by_zero(error) : tbp_bad_index(step, fault.index, fault.extent, error);
}

/* Copies a block's inputs to the arena, or its outputs from there. */
static tb_status copy_ports(tbd_entry *entry, tbp_place kind, int64_t first_row, int64_t *total, tb_error *error) {
    const tbd_model *model = entry->model;
    for (uint32_t port = 0; port < entry->plan->port_count; port++) {
        if (entry->plan->storages[port].place != kind || !entry->selection.is_borrowed[port]) continue;
        const int64_t bytes = tbd_port_bytes(entry, port);
        if (entry->is_lent[port] || bytes == 0) continue;
        const tbd_place *place = &entry->places[port];
        char *array = tbd_port_address(entry, port, first_row);
        TB_TRY(kind == TBP_INPUT
                   ? model->driver->write(model->session, place->buffer, place->offset, array, bytes, error)
                   : model->driver->read(model->session, place->buffer, place->offset, array, bytes, error));
        *total += bytes;
    }
    return TB_OK;
}

static tb_status run_blocks(tbd_entry *entry, tb_backend_call *call, int64_t rows, int64_t block_rows,
                            tb_error *error) {
    for (int64_t first = 0; first < rows; first += block_rows) {
        TB_TRY(tbd_place_block(entry, first, rows - first < block_rows ? rows - first : block_rows, error));
        entry->first_row = first;
        TB_TRY(copy_ports(entry, TBP_INPUT, first, &call->copied_in, error));
        TB_TRY(tbd_queue_steps(entry, error));
        if (entry->can_fail) TB_TRY(check_fault(entry, error));
        TB_TRY(copy_ports(entry, TBP_OUTPUT, first, &call->copied_out, error));
    }
    return TB_OK;
}

/* A late block may fail, and the device has no room for all the results, so they wait on the host. */
static tb_status run_holding(tbd_entry *entry, tb_backend_call *call, int64_t rows, int64_t block_rows,
                             tb_error *error) {
    tbd_model *model = entry->model;
    const tbp_selection *selection = &entry->selection;
    int64_t bytes = 0;
    for (uint32_t i = 0; i < selection->result_count; i++) bytes += tb_byte_count(&call->outputs[i].array);
    if (!tbp_grow(&model->held, bytes)) return tb_out_of_memory(error);
    for (uint32_t i = 0; i < selection->result_count; i++)
        entry->arrays[selection->result_ports[i]] =
            model->held.data + (bytes -= tb_byte_count(&call->outputs[i].array));
    TB_TRY(run_blocks(entry, call, rows, block_rows, error));
    TB_TRY(model->driver->wait(model->session, error));
    for (uint32_t i = 0; i < selection->result_count; i++) {
        const tb_array *array = &call->outputs[i].array;
        const char *result = entry->arrays[selection->result_ports[i]];
        if (!(bytes = tb_byte_count(array))) continue;
        if (model->driver->residence_of(model->session, array->data) == TBD_ON_HOST)
            memcpy(array->data, result, (size_t)bytes);
        else
            TB_TRY(model->driver->write(model->session, (uintptr_t)array->data, 0, result, bytes, error));
    }
    return TB_OK;
}

/* The core counts each flagged array once, so only what was copied beyond that stays in the totals. */
static void flag_copies(const tbd_entry *entry, tb_backend_call *call) {
    for (uint32_t i = 0; i < entry->plan->input_count; i++)
        if ((call->inputs[i].copied = !entry->is_lent[i])) call->copied_in -= tb_byte_count(&call->inputs[i].array);
    for (uint32_t i = 0; i < entry->selection.result_count; i++)
        if ((call->outputs[i].copied = !entry->is_lent[entry->selection.result_ports[i]]))
            call->copied_out -= tb_byte_count(&call->outputs[i].array);
}

static tb_status run_entered(tbd_entry *entry, tb_backend_call *call, tb_error *error) {
    const tbp_entry *plan = entry->plan;
    TB_TRY(tbp_match_inputs(plan, call->inputs, entry->extents, error));
    const int64_t rows = plan->row_size == TBP_NONE ? 1 : entry->extents[plan->sizes[plan->row_size].left];
    int64_t block_rows;
    TB_TRY(locate_arrays(entry, call, error));
    TB_TRY(tbd_choose_block(entry, rows ? rows : 1, &block_rows, error));
    TB_TRY(tbp_confirm_inputs(plan, call->inputs, entry->layout.sizes, error));
    TB_TRY(shape_outputs(entry, call->outputs, rows, error));
    if (rows == 0) return TB_OK;
    entry->first_draw = entry->model->rows_drawn;
    if (plan->is_stochastic) entry->model->rows_drawn += rows;
    TB_TRY((entry->can_fail && block_rows < rows ? run_holding : run_blocks)(entry, call, rows, block_rows, error));
    flag_copies(entry, call);
    return TB_OK;
}

tb_status tbd_run_call(void *opaque, tb_backend_call *call, tb_error *error) {
    tbd_entry *entry = opaque;
    tbd_model *model = entry->model;
    pthread_mutex_lock(&model->lock);
    const int64_t held = model->arena_bytes;
    tb_status status = model->driver->enter(model->session, error);
    if (status == TB_OK) status = tbd_leave(model, run_entered(entry, call, error), error);
    /* Threads share the arena, so each reports what it added. */
    call->worker_bytes += model->arena_bytes - held;
    pthread_mutex_unlock(&model->lock);
    return status;
}
