/* One call: from the caller's arrays to extents and addresses. At a batch of one, this is a good part of the time. */
#include "../model.h"

#include <stdlib.h>
#include <string.h>

/* A trial that costs more than this share of the call is slower than holding the results. */
#define MOST_TRIAL_SHARE 0.05

/* Stands in for the null address of an array with no elements. */
static char nothing[1];

static char *address_of(const tb_array *array) {
    return array->data ? array->data : nothing;
}

/* Whether the inputs have the extents that the worker is bound to. It also finds their rows and their addresses. */
static inline bool take_inputs(const tbp_entry *entry, tbn_worker *worker, const tb_backend_input *inputs,
                               int64_t *rows) {
    const int64_t *sizes = worker->whole_block->layout.sizes;
    *rows = entry->row_size == TBP_NONE ? 1 : -1;
    for (uint32_t i = 0; i < entry->input_count; i++) {
        const tbp_storage *port = &entry->storages[i];
        const tb_array *array = &inputs[i].array;
        if (array->rank != (int32_t)port->rank || array->dtype != port->dtype) return false;
        for (uint32_t axis = 0; axis < port->rank; axis++) {
            const bool is_rows = port->shape[axis] == entry->row_size;
            if (is_rows && *rows < 0) *rows = array->shape[axis];
            if (array->shape[axis] != (is_rows ? *rows : sizes[port->shape[axis]])) return false;
        }
        worker->ports[i] = address_of(array);
    }
    return true;
}

static __attribute__((noinline)) tb_status adopt_extents(const tbp_entry *entry, tbn_worker *worker,
                                                         const tb_backend_input *inputs, int64_t *rows,
                                                         tb_error *error) {
    worker->block_rows = 0;
    TB_TRY(tbp_match_inputs(entry, inputs, worker->extents, error));
    if (entry->row_size != TBP_NONE) worker->extents[entry->sizes[entry->row_size].left] = 0;
    TB_TRY(tbn_plan_blocks(worker, error));
    TB_TRY(tbp_confirm_inputs(entry, inputs, worker->whole_block->layout.sizes, error));
    take_inputs(entry, worker, inputs, rows);
    return TB_OK;
}

/* Writes the true shape to `array`, and says whether it was there already. */
static inline bool set_shape(const tbn_worker *worker, const tbp_storage *port, int64_t rows, tb_array *array) {
    bool was_right = array->rank == (int32_t)port->rank;
    array->rank = (int32_t)port->rank;
    for (uint32_t axis = 0; axis < port->rank; axis++) {
        const uint32_t size = port->shape[axis];
        const int64_t extent =
            size == worker->program->entry->row_size ? rows : worker->whole_block->layout.sizes[size];
        was_right = was_right && array->shape[axis] == extent;
        array->shape[axis] = extent;
    }
    return was_right;
}

static __attribute__((noinline)) bool allocate_result(tb_backend_output *output) {
    size_t bytes = (size_t)tb_dtype_size(output->array.dtype);
    for (int32_t axis = 0; axis < output->array.rank; axis++) {
        if (__builtin_mul_overflow(bytes, (size_t)output->array.shape[axis], &bytes) || bytes > SIZE_MAX / 2)
            return false;
    }
    output->array.data = output->owner = aligned_alloc(TB_ALIGNMENT, (bytes / TB_ALIGNMENT + 1) * TB_ALIGNMENT);
    output->release = free;
    tb_set_dense_strides(&output->array);
    return output->owner;
}

static inline tb_status place_outputs(const tbp_selection *selection, tbn_worker *worker, tb_backend_output *outputs,
                                      int64_t rows, tb_error *error) {
    const tbp_storage *misfit = NULL;
    for (uint32_t i = 0; i < selection->result_count; i++) {
        const tbp_storage *port = &selection->entry->storages[selection->result_ports[i]];
        const bool is_owned = outputs[i].use == TB_RESULT_OWNED;
        if (is_owned) outputs[i].array.rank = -1;
        if (!set_shape(worker, port, rows, &outputs[i].array) && !is_owned) misfit = port;
        if (is_owned && !allocate_result(&outputs[i])) return tb_out_of_memory(error);
        worker->ports[selection->result_ports[i]] = address_of(&outputs[i].array);
    }
    return misfit ? tb_fail(error, TB_ERROR_SHAPE, "the array for output '%s' has the wrong shape.", misfit->name)
                  : TB_OK;
}

static __attribute__((noinline)) tbn_worker *start_worker(const tbn_program *program) {
    tbn_worker *worker = tbn_create_worker(program);
    for (uint32_t i = 0; worker && i < program->entry->port_count; i++) worker->ports[i] = nothing;
    return worker;
}

static tb_status run_holding(tbn_team *team, tbn_worker *worker, tb_backend_output *outputs, int64_t rows,
                             tb_error *error) {
    const tbp_selection *selection = worker->program->passes;
    int64_t bytes = 0;
    for (uint32_t i = 0; i < selection->result_count; i++) bytes += tbp_aligned(tb_byte_count(&outputs[i].array));
    if (!tbp_grow(&worker->held, bytes)) return tb_out_of_memory(error);
    for (uint32_t i = 0; i < selection->result_count; i++) {
        bytes -= tbp_aligned(tb_byte_count(&outputs[i].array));
        worker->ports[selection->result_ports[i]] = worker->held.data + bytes;
    }
    TB_TRY(tbn_run_pass(team, worker, TBN_MAIN, rows, error));
    for (uint32_t i = 0; i < selection->result_count; i++) {
        const tb_array *array = &outputs[i].array;
        memcpy(address_of(array), worker->ports[selection->result_ports[i]], (size_t)tb_byte_count(array));
        outputs[i].copied = true;
    }
    return TB_OK;
}

static __attribute__((noinline)) tb_status run_passes(const tbn_program *program, tb_backend_call *call, int64_t rows,
                                                      tb_error *error) {
    tbn_worker *worker = call->worker;
    tbn_model *model = program->model;
    tb_draws draws = call->draws;
    if (program->entry->is_stochastic && !call->is_self_check && !draws.seed && !draws.first_id && !draws.ids) {
        draws.seed = model->seed;
        draws.first_id = draws.shared_id = (int64_t)atomic_fetch_add(&model->rows_drawn, (uint64_t)rows);
    }
    worker->context.place.draws = &draws;
    worker->rows = rows;
    tbn_team *team = program->profile ? NULL : model->team;
    if (program->profile) worker->context.dispatch = tbn_time_task, worker->context.dispatcher = program->profile;
    const bool is_in_pieces = rows > worker->block_rows || (rows > 1 && team);
    if (program->can_fail && (is_in_pieces || program->writes_before_failing)) {
        if (worker->whole_block[TBN_TRIAL].cost > MOST_TRIAL_SHARE * worker->whole_block[TBN_MAIN].cost)
            return run_holding(team, worker, call->outputs, rows, error);
        TB_TRY(tbn_run_pass(team, worker, TBN_TRIAL, rows, error));
    }
    return tbn_run_pass(team, worker, TBN_MAIN, rows, error);
}

tb_status tbn_run_call(void *opaque, tb_backend_call *call, tb_error *error) {
    const tbn_program *program = opaque;
    if (!call->worker && !(call->worker = start_worker(program))) return tb_out_of_memory(error);
    tbn_worker *worker = call->worker;
    int64_t rows = 0;
    tb_status status = TB_OK;
    if (worker->block_rows == 0 || !take_inputs(program->entry, worker, call->inputs, &rows))
        status = adopt_extents(program->entry, worker, call->inputs, &rows, error);
    if (status == TB_OK) status = place_outputs(program->passes, worker, call->outputs, rows, error);
    if (status == TB_OK)
        status =
            program->is_plain ? tbn_run_rows(worker, TBN_MAIN, 0, rows, error) : run_passes(program, call, rows, error);
    call->worker_bytes = tbn_worker_bytes(worker) + worker->helper_bytes;
    return status;
}
