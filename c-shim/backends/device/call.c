/* One call: it finds where the caller's arrays lie, and for each block copies in, queues the steps and copies out. */
#include "model.h"

#include <string.h>

static tb_status locate(tbd_entry *entry, uint32_t port, const tb_array *array, bool may_copy, tb_error *error) {
    const tbd_model *model = entry->model;
    const tbp_storage *storage = &entry->planned->storages[port];
    const bool is_input = storage->place == TBP_INPUT, has_data = array->data && tb_element_count(array);
    const tbd_residence residence = has_data ? model->driver->residence_of(model->session, array->data) : TBD_ON_HOST;
    if (residence == TBD_ON_OTHER_DEVICE)
        return tb_fail(error, TB_ERROR_ARGUMENT, "%s '%s' lies on another GPU than '%s'. Load the model on that one.",
                       is_input ? "input" : "output", storage->name, model->name);
    if (!may_copy && has_data && residence == TBD_ON_HOST)
        return tb_fail(error, TB_ERROR_COPY,
                       "zero_copy is set, but input '%s' would be copied from the host to '%s'. Pass an array that "
                       "lies on a CUDA device, or load without it.",
                       storage->name, model->name);
    if (!may_copy && residence == TBD_IN_OTHER_CONTEXT)
        return tb_fail(error, TB_ERROR_COPY,
                       "zero_copy is set, but input '%s' would be copied from another CUDA context. Load the model "
                       "after the program has first used the GPU, so that they share one.",
                       storage->name);
    entry->arrays[port] = array->data;
    /* An output of a call that may yet fail waits in the arena. */
    entry->is_lent[port] =
        (residence == TBD_MANAGED || residence == TBD_ON_DEVICE) && (is_input || !entry->selection.can_fail);
    return TB_OK;
}

static tb_status locate_arrays(tbd_entry *entry, const tb_backend_call *call, tb_error *error) {
    const bool may_copy = !entry->model->zero_copy || call->is_self_check;
    for (uint32_t i = 0; i < entry->planned->input_count; i++)
        TB_TRY(locate(entry, i, &call->inputs[i].array, may_copy, error));
    for (uint32_t i = 0; i < entry->selection.result_count; i++)
        TB_TRY(locate(entry, entry->selection.result_ports[i], &call->outputs[i].array, true, error));
    return TB_OK;
}

static tb_status check_fault(tbd_entry *entry, tb_error *error) {
    static const tbd_fault none;
    const tbd_model *model = entry->model;
    tbd_fault fault;
    TB_TRY(model->driver->read(model->session, model->constants, 0, &fault, sizeof fault, error));
    TB_TRY(model->driver->wait(model->session, error));
    if (!fault.step) return TB_OK;
    TB_TRY(model->driver->write(model->session, model->constants, 0, &none, sizeof none, error));
    const tbp_step *step = &entry->planned->steps[fault.step - 1];
    return step->kind == TBP_MAP ? tbp_divided_by_zero(error) : tbp_bad_index(step, fault.index, fault.extent, error);
}

/* Copies a block's inputs to the arena, or its outputs from there. */
static tb_status copy_ports(tbd_entry *entry, tbp_place kind, int64_t first_row, int64_t *total, tb_error *error) {
    const tbd_model *model = entry->model;
    for (uint32_t port = 0; port < entry->planned->port_count; port++) {
        if (entry->planned->storages[port].place != kind || !entry->selection.is_borrowed[port]) continue;
        const int64_t bytes = tbd_port_bytes(entry, port);
        if (tbd_is_in_place(entry, port) || bytes == 0) continue;
        const tbp_slabs slabs = tbp_slabs_of(&entry->planned->storages[port], entry->layout.sizes);
        const int64_t parts = entry->laid_out_rows == entry->rows ? 1 : slabs.count, part_bytes = bytes / parts;
        for (int64_t part = 0; part < parts; part++) {
            const int64_t at = entry->places[port].offset + part * part_bytes;
            char *array = entry->arrays[port] + (part * entry->rows + first_row) * slabs.row_bytes;
            TB_TRY(kind == TBP_INPUT ? model->driver->write(model->session, model->arena, at, array, part_bytes, error)
                                     : model->driver->read(model->session, model->arena, at, array, part_bytes, error));
        }
        *total += bytes;
    }
    return TB_OK;
}

/* A plan with several stages can fail, so each of them is waited for. */
static tb_status run_stages(tbd_entry *entry, tb_backend_call *call, int64_t rows, tb_error *error) {
    const tbd_model *model = entry->model;
    const int64_t first = entry->first_row;
    for (;; tbp_end_stage(entry->planned, entry->count, entry->extents, &entry->layout)) {
        TB_TRY(tbd_place_block(entry, first, rows, error));
        if (entry->layout.stage == 0) TB_TRY(copy_ports(entry, TBP_INPUT, first, &call->copied_in, error));
        if (tbd_id_bytes(entry) > 0)
            TB_TRY(model->driver->write(model->session, model->arena, entry->ids_at, entry->draws.ids + first,
                                        tbd_id_bytes(entry), error));
        TB_TRY(tbd_queue_steps(entry, error));
        if (entry->selection.can_fail) TB_TRY(check_fault(entry, error));
        if (entry->layout.stage == entry->planned->last_stage)
            return copy_ports(entry, TBP_OUTPUT, first, &call->copied_out, error);
    }
}

static tb_status run_blocks(tbd_entry *entry, tb_backend_call *call, int64_t rows, int64_t block_rows,
                            tb_error *error) {
    tb_status status = TB_OK;
    for (int64_t first = 0; first < rows && status == TB_OK; first += block_rows) {
        entry->first_row = first;
        status = run_stages(entry, call, rows - first < block_rows ? rows - first : block_rows, error);
    }
    tbp_end_stages(entry->planned, status, &entry->layout);
    return status;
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
    for (uint32_t i = 0; i < selection->result_count; i++) {
        TB_TRY(model->driver->wait(model->session, error));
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
    for (uint32_t i = 0; i < entry->planned->input_count; i++)
        if ((call->inputs[i].copied = !entry->is_lent[i])) call->copied_in -= tb_byte_count(&call->inputs[i].array);
    for (uint32_t i = 0; i < entry->selection.result_count; i++)
        if ((call->outputs[i].copied = !entry->is_lent[entry->selection.result_ports[i]]))
            call->copied_out -= tb_byte_count(&call->outputs[i].array);
}

static tb_status run_entered(tbd_entry *entry, tb_backend_call *call, tb_error *error) {
    const tbp_entry *planned = entry->planned;
    TB_TRY(tbp_match_inputs(planned, call->inputs, entry->extents, error));
    const int64_t rows = planned->row_size == TBP_NONE ? 1 : entry->extents[planned->sizes[planned->row_size].left];
    int64_t block_rows;
    entry->rows = rows;
    entry->draws = call->draws;
    TB_TRY(locate_arrays(entry, call, error));
    TB_TRY(tbd_choose_block(entry, rows ? rows : 1, &block_rows, error));
    TB_TRY(tbp_confirm_inputs(planned, call->inputs, entry->layout.sizes, error));
    TB_TRY(tbp_shape_outputs(&entry->selection, entry->layout.sizes, rows, call->outputs, error));
    for (uint32_t i = 0; i < entry->selection.result_count; i++)
        entry->arrays[entry->selection.result_ports[i]] = call->outputs[i].array.data;
    if (rows == 0) return TB_OK;
    TB_TRY((entry->selection.can_fail && block_rows < rows ? run_holding : run_blocks)(entry, call, rows, block_rows,
                                                                                       error));
    flag_copies(entry, call);
    return TB_OK;
}

tb_status tbd_run_call(void *opaque, tb_backend_call *call, tb_error *error) {
    tbd_entry *entry = opaque;
    tbd_model *model = entry->model;
    pthread_mutex_lock(&model->lock);
    tb_status status = model->driver->enter(model->session, error);
    if (status == TB_OK) status = tbd_leave(model, run_entered(entry, call, error), error);
    /* Threads share the arena, so each reports what no other has. */
    if (!call->is_self_check) {
        call->worker_bytes += model->arena_bytes + model->scratch_bytes - model->reported_bytes;
        model->reported_bytes = model->arena_bytes + model->scratch_bytes;
    }
    pthread_mutex_unlock(&model->lock);
    return status;
}
