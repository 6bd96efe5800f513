#include "lanes.h"

#include "../steps/loop.h"
#include "../steps/product.h"

enum { CHECK, OWN };

static const tbn_kind *kind_of(const tbn_step *step, int which, bool has_lanes) {
    return which == CHECK                            ? &tbn_index_check
           : has_lanes && step->kind == &tbn_product ? &tbn_lanes_product
                                                     : step->kind;
}

/* Enough for four walks, which between them cover each axis of the step's views. */
static size_t walk_bytes(const tbp_step *planned) {
    size_t axes = 1; /* for the lanes */
    for (uint32_t i = 0; i < planned->view_count && i <= TBP_RIGHT; i++) axes += planned->views[i].rank;
    return (axes + 4) * sizeof(tbn_axis) + axes * planned->view_count * sizeof(int64_t);
}

/* A task is followed by its operands, and then by the memory that its binding may use. */
static tbn_task *create_task(tbn_worker *worker, const tbn_binding *binding, const tbn_step *step, int which) {
    const tbp_selection *selection = &worker->program->passes[binding->pass];
    const tbp_step *planned = step->planned;
    const size_t task_bytes =
        (size_t)tbn_max(kind_of(step, which, false)->task_bytes, kind_of(step, which, true)->task_bytes);
    const size_t bytes =
        task_bytes + planned->view_count * sizeof(tbn_operand) + walk_bytes(planned) + step->extra_bytes;
    tbn_task *task = tbp_allocate(&worker->allocations, bytes, 1);
    if (!task) return NULL;
    *task = (tbn_task){.operands = (void *)((char *)task + task_bytes), .step = step, .sizes = binding->layout.sizes};
    for (uint32_t i = 0; i < planned->view_count; i++) {
        const uint32_t storage = planned->views[i].storage;
        const int32_t dtype = selection->entry->storages[storage].dtype;
        const uint32_t base = tbp_is_in_arena(selection, storage) ? selection->entry->storage_count : storage;
        task->operands[i] = (tbn_operand){&worker->bases[base], 0, dtype, (int32_t)tb_dtype_size(dtype)};
    }
    return task;
}

bool tbn_create_binding(tbn_worker *worker, tbn_binding *binding, tbn_pass pass) {
    const tbn_program *program = worker->program;
    *binding = (tbn_binding){.rows = -1, .pass = pass};
    binding->tasks = tbp_allocate(&worker->allocations, 2 * (size_t)program->entry->step_count, sizeof(tbn_task *));
    if (!binding->tasks || !tbp_create_layout(program->entry, &worker->allocations, &binding->layout)) return false;
    for (size_t i = 0; i < program->entry->step_count; i++) {
        const tbn_step *step = &program->steps[i];
        const bool has[] = {step->checks_indices, pass == TBN_MAIN || !program->is_only_checked[i]};
        for (int which = CHECK; which <= OWN && program->passes[pass].is_needed[i]; which++) {
            if (has[which] && !(binding->tasks[2 * i + which] = create_task(worker, binding, step, which)))
                return false;
        }
    }
    return true;
}

/* With lanes, each element of one row becomes a line, and a storage that has no rows repeats along it. */
static void bind_view(const tbn_worker *worker, const tbn_binding *binding, const tbp_view *view, tbn_operand *operand,
                      tbn_shape *shape) {
    const tbp_selection *selection = worker->program->passes;
    const int64_t *sizes = binding->layout.sizes;
    const bool has_lanes = binding->lanes && tbn_has_lanes(&selection->entry->storages[view->storage]);
    const int64_t pitch = !has_lanes ? 1 : tbp_is_in_arena(selection, view->storage) ? binding->lanes : worker->pitch;
    shape->rank = (int32_t)view->rank;
    shape->is_empty = false;
    for (uint32_t axis = 0; axis < view->rank; axis++)
        shape->is_empty |= (shape->extents[axis] = sizes[view->shape[axis]]) == 0;
    for (uint32_t axis = 0; axis < view->rank; axis++)
        shape->strides[axis] = !shape->is_empty && shape->extents[axis] > 1 ? sizes[view->strides[axis]] * pitch : 0;
    if (binding->lanes) shape->extents[shape->rank] = binding->lanes, shape->strides[shape->rank++] = has_lanes;
    operand->offset = pitch * (binding->layout.offsets[view->storage] +
                               (shape->is_empty ? 0 : sizes[view->offset] * operand->element_bytes));
}

/* `loops` are those around the task, from the outermost. */
static void bind_task(const tbn_worker *worker, const tbn_binding *binding, tbn_task *task, int which,
                      tbn_loop_task *const *loops) {
    const tbp_step *planned = task->step->planned;
    tbn_shape shapes[TBP_MAX_VIEWS];
    for (uint32_t i = 0; i < planned->view_count; i++) {
        const tbp_view *view = &planned->views[i];
        tbn_operand *operand = &task->operands[i];
        bind_view(worker, binding, view, operand, &shapes[i]);
        for (uint32_t depth = 0; depth < planned->loop_depth && !shapes[i].is_empty; depth++) {
            tbn_loop_task *loop = loops[depth];
            const int64_t stride = task->sizes[view->strides[view->rank + depth]];
            if (stride != 0 && loop->trip_count > 1)
                loop->moves[loop->move_count++] = (tbn_move){&operand->offset, stride * operand->element_bytes};
        }
    }
    task->units = task->workspace_bytes = 0;
    task->cost = 0;
    kind_of(task->step, which, binding->lanes)->bind(task, shapes, (char *)(task->operands + planned->view_count));
}

/* Links the tasks of steps `first` to `end` that have work to do, and gives their cost. */
static double bind_steps(const tbn_worker *worker, tbn_binding *binding, size_t first, size_t end, tbn_task **link,
                         tbn_loop_task **loops) {
    double cost = 0;
    for (size_t at = 2 * first; at < 2 * end; at++) {
        tbn_task *task = binding->tasks[at];
        if (!task) continue;
        const tbp_step *planned = task->step->planned;
        bind_task(worker, binding, task, at % 2, loops);
        if (planned->kind == TBP_LOOP) {
            tbn_loop_task *loop = loops[planned->loop_depth] = (tbn_loop_task *)task;
            const size_t body = at / 2 + 1;
            if (task->units > 0)
                task->cost = (double)loop->likely_count *
                             bind_steps(worker, binding, body, body + planned->loop.step_count, &loop->body, loops);
            if (!loop->body) task->units = 0;
            at += 2 * (size_t)planned->loop.step_count;
        }
        if (task->units == 0) continue;
        binding->workspace_bytes = tbn_max(binding->workspace_bytes, task->workspace_bytes);
        cost += task->cost;
        *link = task;
        link = &task->next;
    }
    *link = NULL;
    return cost;
}

tb_status tbn_bind(tbn_worker *worker, tbn_binding *binding, int64_t rows, tb_error *error) {
    const tbn_program *program = worker->program;
    binding->rows = -1;
    binding->lanes = worker->pitch ? tbn_whole_vectors(program, rows) : 0;
    TB_TRY(tbp_lay_out(&program->passes[binding->pass], worker->extents, worker->pitch ? 1 : rows, &binding->layout,
                       error));
    if (worker->pitch) binding->layout.arena_bytes *= binding->lanes;
    tbn_loop_task *loops[TBP_MAX_LOOP_DEPTH];
    binding->workspace_bytes = 0;
    const uint32_t *starts = program->entry->stage_starts + binding->layout.stage;
    binding->cost = bind_steps(worker, binding, starts[0], starts[1], &binding->first, loops);
    binding->rows = rows;
    return TB_OK;
}
