/* One call: from the caller's arrays to extents and addresses. At a batch of one, this is a good part of the time. */
#include "model.h"

#include <stdlib.h>

/* Stands in for the null address of an array with no elements. */
static char nothing[1];

static char *address_of(const tb_array *array) {
    return array->data ? array->data : nothing;
}

static tb_status refuse_input(const tbn_storage *port, tb_error *error) {
    return tb_fail(error, TB_ERROR_SHAPE,
                   "input '%s' does not have the type and shape that the plan needs, given the other inputs. "
                   "`tensorbridge inspect` shows them.",
                   port->name);
}

static int64_t *extent_of(const tbn_plan *plan, tbn_worker *worker, uint32_t size, int64_t *rows) {
    return size == plan->row_size       ? rows
           : plan->sizes[size].is_fixed ? &plan->fixed[size]
                                        : &worker->extents[plan->sizes[size].left];
}

/* The first input that disagrees with the worker's extents or with `rows`, or null. */
static inline const tbn_storage *find_misfit(const tbn_plan *plan, tbn_worker *worker, const tb_backend_input *inputs,
                                             int64_t *rows) {
    for (uint32_t i = 0; i < plan->input_count; i++) {
        const tbn_storage *port = &plan->storages[i];
        const tb_array *array = &inputs[i].array;
        if (array->rank != (int32_t)port->rank || array->dtype != port->dtype) return port;
        for (uint32_t axis = 0; axis < port->rank; axis++) {
            if (port->shape[axis] == plan->row_size && *rows < 0) *rows = array->shape[axis];
            if (array->shape[axis] != *extent_of(plan, worker, port->shape[axis], rows)) return port;
        }
        worker->ports[i] = address_of(array);
    }
    return NULL;
}

static __attribute__((noinline)) tb_status adopt_extents(const tbn_plan *plan, tbn_worker *worker,
                                                         const tb_backend_input *inputs, int64_t *rows,
                                                         tb_error *error) {
    worker->block_rows = 0;
    for (uint32_t i = plan->input_count; i-- > 0;) {
        const tbn_storage *port = &plan->storages[i];
        if (inputs[i].array.rank != (int32_t)port->rank) return refuse_input(port, error);
        for (uint32_t axis = 0; axis < port->rank; axis++) {
            if (!plan->sizes[port->shape[axis]].is_fixed)
                *extent_of(plan, worker, port->shape[axis], rows) = inputs[i].array.shape[axis];
        }
    }
    const tbn_storage *misfit = find_misfit(plan, worker, inputs, rows);
    return misfit ? refuse_input(misfit, error) : tbn_plan_blocks(worker, error);
}

/* Writes the true shape to `array`, and says whether it was there already. */
static inline bool set_shape(const tbn_worker *worker, const tbn_storage *port, int64_t rows, tb_array *array) {
    bool was_right = array->rank == (int32_t)port->rank;
    array->rank = (int32_t)port->rank;
    for (uint32_t axis = 0; axis < port->rank; axis++) {
        const uint32_t size = port->shape[axis];
        const int64_t extent = size == worker->program->plan.row_size ? rows : worker->whole_block.sizes[size];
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

static inline tb_status place_outputs(const tbn_model *model, tbn_worker *worker, tb_backend_output *outputs,
                                      int64_t rows, tb_error *error) {
    const tbn_storage *misfit = NULL;
    for (uint32_t i = 0; i < model->result_count; i++) {
        const tbn_storage *port = &model->program.plan.storages[model->result_ports[i]];
        const bool is_owned = outputs[i].use == TB_RESULT_OWNED;
        if (is_owned) outputs[i].array.rank = -1;
        if (!set_shape(worker, port, rows, &outputs[i].array) && !is_owned) misfit = port;
        if (is_owned && !allocate_result(&outputs[i])) return tbn_out_of_memory(error);
        worker->ports[model->result_ports[i]] = address_of(&outputs[i].array);
    }
    return misfit ? tb_fail(error, TB_ERROR_SHAPE, "the array for output '%s' has the wrong shape.", misfit->name)
                  : TB_OK;
}

static __attribute__((noinline)) tbn_worker *start_worker(const tbn_model *model) {
    tbn_worker *worker = tbn_create_worker(&model->program);
    for (uint32_t i = 0; worker && i < model->program.plan.port_count; i++) worker->ports[i] = nothing;
    return worker;
}

tb_status tbn_run_call(void *opaque, tb_backend_call *call, tb_error *error) {
    const tbn_model *model = opaque;
    const tbn_plan *plan = &model->program.plan;
    if (!call->worker && !(call->worker = start_worker(model))) return tbn_out_of_memory(error);
    tbn_worker *worker = call->worker;
    int64_t rows = plan->row_size == TBN_NONE ? 1 : -1;
    tb_status status = TB_OK;
    if (find_misfit(plan, worker, call->inputs, &rows) || worker->block_rows == 0) {
        status = adopt_extents(plan, worker, call->inputs, &rows, error);
    }
    if (status == TB_OK) status = place_outputs(model, worker, call->outputs, rows, error);
    if (status == TB_OK) {
        status = model->team && rows > 1 ? tbn_run_with_team(model->team, worker, rows, &worker->helper_bytes, error)
                                         : tbn_run_rows(worker, 0, rows, error);
    }
    call->worker_bytes = worker->arena_bytes + worker->scratch_bytes + worker->helper_bytes;
    return status;
}
