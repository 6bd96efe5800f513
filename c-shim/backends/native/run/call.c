/* One call: from the caller's arrays to extents and addresses. At a batch of one, this is a good part of the time. */
#include "../model.h"

#include <string.h>

/* A trial that costs more than this share of the call is slower than holding the results. */
#define MOST_TRIAL_SHARE 0.05

/* Stands in for the null address of an array with no elements. */
static char nothing[1];

static char *address_of(const tb_array *array) {
    return array->data ? array->data : nothing;
}

/* Whether the array has the shape that `sizes` give. It also takes *rows from it, if that is -1. */
static inline bool fits(const tbp_storage *port, const tb_array *array, const int64_t *sizes, int64_t *rows) {
    if (array->rank != (int32_t)port->rank || array->dtype != port->dtype) return false;
    for (uint32_t axis = 0; axis < port->rank; axis++) {
        if (axis == port->row_axis && *rows < 0) *rows = array->shape[axis];
        if (array->shape[axis] != (axis == port->row_axis ? *rows : sizes[port->shape[axis]])) return false;
    }
    return true;
}

/* Whether the inputs have the extents that the worker is bound to. It also finds their rows and their addresses. */
static inline bool take_inputs(const tbp_entry *entry, const tbn_worker *worker, const tb_backend_input *inputs,
                               int64_t *rows, char **addresses) {
    *rows = entry->row_size == TBP_NONE ? 1 : -1;
    for (uint32_t i = 0; i < entry->input_count; i++) {
        if (!fits(&entry->storages[i], &inputs[i].array, worker->whole_block->layout.sizes, rows)) return false;
        addresses[i] = address_of(&inputs[i].array);
    }
    return true;
}

static tb_status adopt_extents(const tbp_entry *entry, tbn_worker *worker, const tb_backend_input *inputs,
                               int64_t *rows, tb_error *error) {
    worker->block_rows = 0;
    TB_TRY(tbp_match_inputs(entry, inputs, worker->extents, error));
    if (entry->row_size != TBP_NONE) worker->extents[entry->sizes[entry->row_size].left] = 0;
    TB_TRY(tbn_size_blocks(worker, error));
    TB_TRY(tbp_confirm_inputs(entry, inputs, worker->whole_block->layout.sizes, error));
    take_inputs(entry, worker, inputs, rows, worker->ports);
    return TB_OK;
}

static tb_status run_holding(tbn_thread_pool *pool, tbn_worker *worker, tb_backend_output *outputs, int64_t rows,
                             tb_error *error) {
    const tbp_selection *selection = worker->program->passes;
    int64_t bytes = 0;
    for (uint32_t i = 0; i < selection->result_count; i++) bytes += tbp_aligned(tb_byte_count(&outputs[i].array));
    if (!tbp_grow(&worker->held, bytes)) return tb_out_of_memory(error);
    for (uint32_t i = 0; i < selection->result_count; i++) {
        bytes -= tbp_aligned(tb_byte_count(&outputs[i].array));
        worker->ports[selection->result_ports[i]] = worker->held.data + bytes;
    }
    TB_TRY(tbn_run_pass(pool, worker, TBN_MAIN, rows, error));
    for (uint32_t i = 0; i < selection->result_count; i++) {
        const tb_array *array = &outputs[i].array;
        memcpy(address_of(array), worker->ports[selection->result_ports[i]], (size_t)tb_byte_count(array));
        outputs[i].copied = true;
    }
    return TB_OK;
}

static tb_status run_passes(const tbn_program *program, tb_backend_call *call, int64_t rows, tb_error *error) {
    tbn_worker *worker = call->worker;
    worker->context.place.draws = &call->draws;
    worker->context.wanted = call->wanted;
    worker->rows = rows;
    tbn_thread_pool *pool = program->profile ? NULL : program->model->pool;
    if (program->profile) worker->context.dispatch = tbn_time_task, worker->context.dispatcher = program->profile;
    const bool is_split = rows > worker->block_rows || (rows > 1 && pool);
    if (program->passes->can_fail && (is_split || program->writes_before_failing)) {
        if (program->entry->last_stage > 0 ||
            worker->whole_block[TBN_TRIAL].cost > MOST_TRIAL_SHARE * worker->whole_block[TBN_MAIN].cost)
            return run_holding(pool, worker, call->outputs, rows, error);
        TB_TRY(tbn_run_pass(pool, worker, TBN_TRIAL, rows, error));
    }
    return tbn_run_pass(pool, worker, TBN_MAIN, rows, error);
}

static tb_status run_any_call(const tbn_program *program, tb_backend_call *call, tb_error *error) {
    const tbp_selection *selection = program->passes;
    tbn_worker *worker = call->worker;
    int64_t rows = 0;
    if (worker->pitch != call->pitch) worker->pitch = call->pitch, worker->block_rows = 0;
    if (worker->block_rows == 0 || !take_inputs(program->entry, worker, call->inputs, &rows, worker->ports))
        TB_TRY(adopt_extents(program->entry, worker, call->inputs, &rows, error));
    TB_TRY(tbp_shape_outputs(selection, worker->whole_block->layout.sizes, rows, call->outputs, error));
    for (uint32_t i = 0; i < selection->result_count; i++)
        worker->ports[selection->result_ports[i]] = address_of(&call->outputs[i].array);
    return run_passes(program, call, rows, error);
}

static __attribute__((noinline)) tb_status run_and_count(const tbn_program *program, tb_backend_call *call,
                                                         tb_error *error) {
    if (!call->worker && !(call->worker = tbn_create_worker(program))) return tb_out_of_memory(error);
    const tb_status status = run_any_call(program, call, error);
    call->worker_bytes = tbn_worker_bytes(call->worker) + ((tbn_worker *)call->worker)->helper_bytes;
    return status;
}

/* A plain call of one block, whose steps are bound already, needs only its addresses. Null for any other. */
static __attribute__((noinline)) const tbn_binding *find_plain_binding(const tbn_program *program,
                                                                       const tb_backend_call *call) {
    const tbp_entry *entry = program->entry;
    tbn_worker *worker = call->worker;
    int64_t rows;
    if (!program->is_plain || worker->block_rows == 0 || worker->pitch != call->pitch ||
        !take_inputs(entry, worker, call->inputs, &rows, worker->bases))
        return NULL;
    const tbn_binding *binding = tbn_binding_for(worker, TBN_MAIN, rows);
    if (binding->rows != rows) return NULL;
    for (uint32_t i = 0; i < program->passes->result_count; i++) {
        const tb_backend_output *output = &call->outputs[i];
        if (output->use != TB_RESULT_ARRAY ||
            !fits(&entry->storages[program->passes->result_ports[i]], &output->array, binding->layout.sizes, &rows))
            return NULL;
    }
    return binding;
}

tb_status tbn_run_call(void *opaque, tb_backend_call *call, tb_error *error) {
    const tbn_program *program = opaque;
    tbn_worker *worker = call->worker;
    if (worker && !(call->repeats && worker->plain)) worker->plain = find_plain_binding(program, call);
    if (!worker || !worker->plain) return run_and_count(program, call, error);
    for (uint32_t i = 0; i < program->entry->input_count; i++) worker->bases[i] = address_of(&call->inputs[i].array);
    for (uint32_t i = 0; i < program->passes->result_count; i++)
        worker->bases[program->passes->result_ports[i]] = address_of(&call->outputs[i].array);
    worker->context.error = error;
    for (const tbn_task *task = worker->plain->first; task; task = task->next)
        TB_TRY(task->run(task, &worker->context, 0, task->units));
    return TB_OK;
}
