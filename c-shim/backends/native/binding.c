#include "worker.h"

#include <string.h>

static bool is_in_arena(const tbn_program *program, uint32_t storage) {
    return storage < program->plan.port_count ? !program->is_borrowed[storage]
                                              : program->plan.storages[storage].place == TBN_ARENA;
}

static bool create_task(tbn_worker *worker, const tbn_step *step, const int64_t *sizes, tbn_task *task) {
    const tbn_plan *plan = &worker->program->plan;
    size_t number_count = step->kind == TBN_DENSE ? (size_t)step->weights.run_count + 2 * TBN_ROWS_PER_JOB : 0;
    for (uint32_t i = 0; i < step->view_count; i++) number_count += 2 * step->views[i].rank;
    tbn_operand *operands = tbn_allocate(&worker->allocations, step->view_count, sizeof *operands);
    int64_t *numbers = tbn_allocate(&worker->allocations, number_count, sizeof *numbers);
    if (!operands || !numbers) return false;
    for (uint32_t i = 0; i < step->view_count; i++) {
        const tbn_view *view = &step->views[i];
        operands[i] = (tbn_operand){
            .base = &worker->bases[is_in_arena(worker->program, view->storage) ? plan->storage_count : view->storage],
            .shape = numbers,
            .strides = numbers + view->rank,
            .dtype = plan->storages[view->storage].dtype,
            .rank = (int32_t)view->rank,
        };
        numbers += 2 * view->rank;
    }
    *task = (tbn_task){NULL, step, operands, sizes, numbers, 0};
    return true;
}

bool tbn_create_binding(tbn_worker *worker, tbn_binding *binding) {
    const tbn_plan *plan = &worker->program->plan;
    binding->rows = -1;
    binding->sizes =
        tbn_allocate(&worker->allocations, plan->size_count + 2 * (size_t)plan->storage_count, sizeof(int64_t));
    binding->tasks = tbn_allocate(&worker->allocations, 2 * (size_t)plan->step_count, sizeof(tbn_task));
    if (!binding->sizes || !binding->tasks) return false;
    memcpy(binding->sizes, plan->fixed, plan->size_count * sizeof(int64_t));
    binding->arena_offsets = binding->sizes + plan->size_count;
    binding->arena_ends = binding->arena_offsets + plan->storage_count;
    binding->task_of_step = binding->tasks + plan->step_count;
    for (uint32_t i = 0; i < plan->step_count; i++) {
        if (!create_task(worker, &plan->steps[i], binding->sizes, &binding->task_of_step[i])) return false;
    }
    return true;
}

static tb_status refuse_extents(const tbn_worker *worker, const char *cause, tb_error *error) {
    const tbn_plan *plan = &worker->program->plan;
    char extents[512] = "";
    for (uint32_t i = 0; i < plan->size_count; i++) {
        const tbn_size *size = &plan->sizes[i];
        if (size->kind != TBN_EXTENT || i == plan->row_size) continue;
        const size_t used = strlen(extents);
        snprintf(extents + used, sizeof extents - used, "%s%s = %lld", used ? ", " : "", size->name,
                 (long long)worker->extents[size->left]);
    }
    /* With no extent to blame, the fault is the file's own. */
    if (!*extents) return tbn_damaged(error, cause);
    return tb_fail(error, TB_ERROR_SHAPE,
                   "the model cannot take inputs with %s: %s. Pass arrays of a size that it was built for.", extents,
                   cause);
}

static const char *evaluate_sizes(const tbn_worker *worker, int64_t rows, int64_t *sizes) {
    const tbn_plan *plan = &worker->program->plan;
    for (uint32_t i = 0; i < plan->size_count; i++) {
        const tbn_size *size = &plan->sizes[i];
        if (size->kind == TBN_EXTENT)
            sizes[i] = i == plan->row_size ? rows : worker->extents[size->left];
        else if (!size->is_fixed && !tbn_evaluate(size, sizes, &sizes[i]))
            return "a size is undefined";
    }
    for (uint32_t i = 0; i < plan->requirement_count; i++) {
        if (sizes[plan->requirements[i].size] != 0) return plan->requirements[i].message;
    }
    return NULL;
}

static const char *lay_out_arena(const tbn_program *program, tbn_binding *binding) {
    const tbn_plan *plan = &program->plan;
    binding->arena_bytes = 0;
    /* The outputs take their turn last, so that unwanted ones go on top. */
    for (uint32_t turn = 0; turn < plan->storage_count; turn++) {
        const uint32_t i = (turn + plan->port_count) % plan->storage_count;
        const tbn_storage *storage = &plan->storages[i];
        const int64_t length = tbn_count_elements(&storage->length, 1, binding->sizes);
        if (length < 0) return "a tensor would have a negative size, or be too large";
        if (storage->place <= TBN_OUTPUT &&
            length != tbn_count_elements(storage->shape, storage->rank, binding->sizes)) {
            return "an input or output would have an impossible shape";
        }
        if (!is_in_arena(program, i)) continue;
        int64_t offset = storage->place == TBN_OUTPUT ? binding->arena_bytes : 0;
        for (uint32_t k = 0; k < storage->below_count; k++) {
            if (binding->arena_ends[storage->below[k]] > offset) offset = binding->arena_ends[storage->below[k]];
        }
        const int64_t end = offset + ((length * tb_dtype_size(storage->dtype) + TB_ALIGNMENT - 1) & -TB_ALIGNMENT);
        if (end > 8 * TBN_MAX_ELEMENTS) return "the intermediate results would be too large";
        binding->arena_offsets[i] = offset;
        if (storage->place == TBN_ARENA) binding->arena_ends[i] = end;
        if (end > binding->arena_bytes) binding->arena_bytes = end;
    }
    return NULL;
}

static void bind_operand(const tbn_binding *binding, const tbn_view *view, tbn_operand *operand) {
    const int64_t *sizes = binding->sizes;
    operand->count = tbn_count_elements(view->shape, view->rank, sizes);
    operand->offset = binding->arena_offsets[view->storage];
    if (operand->count > 0) operand->offset += sizes[view->offset] * tb_dtype_size(operand->dtype);
    for (uint32_t axis = 0; axis < view->rank; axis++) {
        operand->shape[axis] = sizes[view->shape[axis]];
        operand->strides[axis] = operand->count > 0 && operand->shape[axis] > 1 ? sizes[view->strides[axis]] : 0;
    }
}

/* An element-wise operator costs about as much as this many multiply-adds in a dense step. */
#define COST_OF_TERM 4

static double cost_of(const tbn_task *task) {
    const tbn_step *step = task->step;
    if (step->kind == TBN_DENSE) return (double)task->operands[1].count * (double)step->weights.columns;
    return COST_OF_TERM * (double)task->operands[step->kind == TBN_REDUCE].count * (step->term_count + 1.0);
}

static const char *bind_steps(const tbn_program *program, tbn_binding *binding) {
    static void (*const ready[])(tbn_task *) = {tbn_ready_map, tbn_ready_dense, tbn_ready_reduce, tbn_ready_gather};
    binding->task_count = 0;
    binding->cost = 0;
    for (uint32_t i = 0; i < program->plan.step_count; i++) {
        if (!program->is_needed[i]) continue;
        tbn_task task = binding->task_of_step[i];
        for (uint32_t k = 0; k < task.step->view_count; k++) {
            const tbn_view *view = &task.step->views[k];
            if (!tbn_is_in_bounds(&program->plan, view, binding->sizes)) return "a step would reach outside a tensor";
            bind_operand(binding, view, &task.operands[k]);
        }
        if (task.operands->count == 0) continue;
        ready[task.step->kind](&task);
        binding->cost += cost_of(&task);
        binding->tasks[binding->task_count++] = task;
    }
    return NULL;
}

tb_status tbn_bind(tbn_worker *worker, tbn_binding *binding, int64_t rows, tb_error *error) {
    binding->rows = -1;
    const char *cause = evaluate_sizes(worker, rows, binding->sizes);
    if (!cause) cause = lay_out_arena(worker->program, binding);
    if (!cause) cause = bind_steps(worker->program, binding);
    if (cause) return refuse_extents(worker, cause, error);
    binding->rows = rows;
    return TB_OK;
}
