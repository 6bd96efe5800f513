/* The one way of a call: enter the model, find or make the schedule, go through the blocks, and count. */
#include "call/cursor.h"
#include "model/ranks.h"
#include "platform/fp_state.h"

static size_t most_slices(const tb_loaded *model, const tb_entry_point *entry) {
    size_t count = TB_DEFAULT_WEIGHT - TB_WHERE + 1;
    for (const tb_port *port = entry->ports; port < entry->ports + entry->port_count; port++)
        count += model->variables[port->variable].field_count *
                 (port->role == TB_ROLE_JACOBIAN ? model->variables[port->output].field_count : 1);
    return count;
}

/* The next part of one allocation. */
static void *carve(char **next, size_t bytes) {
    return (*next += bytes) - bytes;
}

static tb_status create_cursor(const tb_loaded *model, tb_worker *worker, tb_entry kind) {
    const tb_entry_point *entry = &model->entries[kind];
    const size_t slices = most_slices(model, entry), ports = entry->port_count, variables = tb_variable_count(model);
    const size_t buffers = TB_PORT_BUFFERS + 2 * ports;
    char *next = tb_allocate_zeroed(
        1, sizeof(tb_cursor) + sizeof(tb_schedule) + slices * (sizeof(tb_slice) + sizeof(tb_address)) +
               ports * (sizeof(tb_port_layout) + sizeof(tb_port_cursor) + sizeof(tb_backend_output)) +
               variables * (sizeof(tb_shape) + sizeof(tb_array)) + buffers * sizeof(tb_buffer));
    if (!next) return TB_OUT_OF_MEMORY();
    tb_scratch *scratch = &worker->entries[kind];
    tb_cursor *cursor = scratch->cursor = carve(&next, sizeof *cursor);
    tb_schedule *schedule = carve(&next, sizeof *schedule);
    *schedule = (tb_schedule){.model = model, .kind = kind, .entry = entry};
    *cursor = (tb_cursor){.schedule = schedule, .worker = worker, .scratch = scratch};
    cursor->addresses = carve(&next, slices * sizeof(tb_address));
    schedule->slices = carve(&next, slices * sizeof(tb_slice));
    scratch->call.inputs = carve(&next, entry->input_count * sizeof(tb_backend_input));
    scratch->call.outputs = carve(&next, (ports - entry->input_count) * sizeof(tb_backend_output));
    schedule->ports = carve(&next, ports * sizeof(tb_port_layout));
    cursor->ports = carve(&next, ports * sizeof(tb_port_cursor));
    schedule->rows = carve(&next, variables * sizeof(tb_shape));
    cursor->recorded = carve(&next, variables * sizeof(tb_array));
    scratch->buffers = carve(&next, (scratch->buffer_count = buffers) * sizeof(tb_buffer));
    schedule->outputs = schedule->ports + entry->input_count;
    schedule->ports_end = schedule->ports + ports;
    for (size_t p = 0; p < ports; p++)
        schedule->ports[p] = (tb_port_layout){.port = &entry->ports[p],
                                              .number = p,
                                              .is_output = p >= entry->input_count,
                                              .dtype = entry->ports[p].tensor->spec.dtype};
    return TB_OK;
}

static tb_status make_schedule(tb_loaded *model, uint32_t thread, tb_entry kind, const tb_request *request,
                               tb_cursor **made) {
    TB_TRY(tb_require_entry(model, kind, tb_entry_name(kind)));
    tb_worker *worker = atomic_load(&model->workers[thread]);
    if (!worker && !(worker = model->workers[thread] = tb_allocate_zeroed(1, sizeof *worker)))
        return TB_OUT_OF_MEMORY();
    tb_scratch *scratch = &worker->entries[kind];
    if (!scratch->cursor) TB_TRY(create_cursor(model, worker, kind));
    tb_cursor *cursor = scratch->cursor;
    tb_schedule *schedule = (tb_schedule *)cursor->schedule; /* here alone it is written */
    scratch->form = 0;
    TB_TRY(tb_check_request(schedule, request));
    TB_TRY(tb_schedule_blocks(schedule));
    TB_TRY(tb_make_room(cursor));
    for (size_t i = 0, inputs = schedule->entry->input_count; schedule->slices + i < schedule->slices_end; i++) {
        cursor->addresses[i] = (tb_address){schedule->slices[i].data, schedule->slices[i].span, &cursor->unread};
        if (schedule->runs_in_place)
            cursor->addresses[i].lent_as =
                i < inputs ? &scratch->call.inputs[i].array.data : &scratch->call.outputs[i - inputs].array.data;
    }
    if (schedule->is_reusable) scratch->form = request->form;
    *made = cursor;
    return TB_OK;
}

/* Takes the request's addresses, if nothing else about it differs from the one that the schedule was made for. */
INLINE bool follow_schedule(tb_cursor *cursor, const tb_request *request) {
    const tb_schedule *schedule = cursor->schedule;
    tb_address *address = cursor->addresses;
    for (const tb_slice *slice = schedule->slices, *end = schedule->slices_end; slice < end; slice++, address++) {
        const tb_argument *argument = &request->lists[slice->list][slice->index];
        const tb_array *now = &argument->array, *then = &slice->given;
        const uintptr_t shift = (uintptr_t)now->data - (uintptr_t)slice->data;
        if (argument->tensor || now->dtype != then->dtype || now->rank != then->rank || !now->data) return false;
        int64_t difference = (int64_t)(shift & slice->alignment_mask);
        for (int32_t axis = 0; axis < then->rank; axis++)
            difference |= (now->shape[axis] ^ then->shape[axis]) | (now->strides[axis] ^ then->strides[axis]);
        if (difference) return false;
        *address->lent_as = address->data = now->data;
        const tb_span span = address->span = (tb_span){slice->span.low + shift, slice->span.high + shift};
        for (const tb_address *other = cursor->addresses; slice->is_result && other < address; other++)
            if (tb_spans_meet(other->span, span)) return false;
    }
    return !schedule->has_absent || tb_count_present(request) == schedule->present_count;
}

/* A seed promises the same numbers in every run, which an order of calls that is left to chance would break. */
static tb_status check_sequence(tb_loaded *model, tb_thread *thread) {
    if (tb_rank_count(model->group) > 1)
        return TB_FAIL(TB_ERROR_ARGUMENT, "this model has a seed and draws in sequence, so every rank would draw the "
                                          "same numbers. Pass step and row_ids.");
    tb_thread *first = NULL;
    if (atomic_compare_exchange_strong(&model->drawing_thread, &first, thread) || first == thread) return TB_OK;
    return TB_FAIL(TB_ERROR_ARGUMENT,
                   "this model has a seed and draws in sequence, so a second thread's numbers could not be repeated. "
                   "Pass step and row_ids to a plan, or give each thread a model with a seed of its own.");
}

static tb_status run_drawing(tb_loaded *model, tb_thread *thread, tb_cursor *cursor, const tb_request *request) {
    const tb_schedule *schedule = cursor->schedule;
    if (!schedule->entry->description.stochastic) return tb_go_through_blocks(cursor);
    tb_draws *draws = &cursor->scratch->call.draws;
    *draws =
        (tb_draws){.seed = model->seed, .has_step = schedule->row_ids, .step = schedule->row_ids ? request->step : 0};
    if (schedule->row_ids) return tb_go_through_blocks(cursor);
    if (model->has_seed) TB_TRY(check_sequence(model, thread));
    const bool counts_rows = model->splits || schedule->grid.shape.rank != 1;
    draws->shared_id =
        atomic_fetch_add(&model->rows_drawn, counts_rows && schedule->grid.cells ? schedule->grid.cells : 1);
    const tb_status status = tb_go_through_blocks(cursor);
    if (status && model->has_seed) model->rows_drawn = draws->shared_id;
    return status;
}

/* `status` says how the call has gone so far. The back end sums a gradient over the blocks. */
static tb_status run_training(tb_loaded *model, tb_thread *thread, tb_entry kind, tb_cursor *cursor,
                              const tb_request *request, tb_status status) {
    const tb_backend_training *training = model->backend->training;
    if (!status) status = training->begin(model->instance, kind == TB_TRAIN, thread->error);
    const bool has_begun = !status;
    if (!status) status = run_drawing(model, thread, cursor, request);
    if (kind == TB_TRAIN) status = tb_agree(model->group, status);
    double loss = 0;
    tb_error ignored;
    if (has_begun && status) training->end(model->instance, false, &loss, &ignored);
    TB_TRY(status);
    TB_TRY(training->end(model->instance, true, &loss, thread->error));
    if (kind != TB_TRAIN) return TB_OK;
    TB_TRY(training->update(model->instance, thread->error));
    if (request->loss) *request->loss = loss;
    return TB_OK;
}

INLINE void count_call(const tb_cursor *cursor) {
    tb_add_to(&cursor->worker->calls, 1);
    tb_add_to(&cursor->worker->borrowed, cursor->counts.borrowed);
}

static tb_status end_call(tb_cursor *cursor, tb_status status) {
    tb_scratch *scratch = cursor->scratch;
    const tb_counts *counts = &cursor->counts;
    atomic_store_explicit(&scratch->bytes, scratch->buffer_bytes + scratch->call.worker_bytes, memory_order_relaxed);
    cursor->ran_in_place = !status && cursor->schedule->runs_in_place && !counts->copied_in && !counts->copied_out;
    cursor->went_well = !status && !counts->rejected && cursor->schedule->has_shortcut;
    cursor->has_results = false;
    TB_TRY(status);
    count_call(cursor);
    tb_add_to(&cursor->worker->copied_in, counts->copied_in);
    tb_add_to(&cursor->worker->copied_out, counts->copied_out);
    if (cursor->where) tb_add_to(&cursor->worker->skipped, cursor->schedule->grid.cells - counts->live);
    tb_add_to(&cursor->worker->rejected, counts->rejected);
    return TB_OK;
}

/* `cursor` is null unless its schedule serves the request. */
__attribute__((noinline)) static tb_status run_schedule(tb_loaded *model, tb_thread *thread, tb_entry kind,
                                                        tb_cursor *cursor, const tb_request *request, int traps) {
    if (cursor && cursor->went_well) {
        cursor->scratch->call.caller_traps = traps;
        if (tb_take_shortcut(cursor, thread->error)) return end_call(cursor, TB_OK);
    }
    tb_status status = cursor ? TB_OK : make_schedule(model, thread->number, kind, request, &cursor);
    if (cursor) {
        cursor->from_fortran = request->from_fortran;
        cursor->scratch->call.caller_traps = traps;
    }
    if (tb_trains(kind))
        status = run_training(model, thread, kind, cursor, request, status);
    else if (!status)
        status = run_drawing(model, thread, cursor, request);
    if (!status && kind == TB_PREDICT && model->description.stateful && cursor->has_run)
        status = model->backend->commit(model->instance, thread->error);
    return cursor ? end_call(cursor, status) : status;
}

INLINE bool stayed_in_place(const tb_cursor *cursor) {
    const tb_backend_call *call = &cursor->scratch->call;
    const size_t inputs = cursor->schedule->entry->input_count, ports = cursor->schedule->entry->port_count;
    bool moved = call->copied_in | call->copied_out;
    for (size_t i = 0; i < inputs; i++) moved |= call->inputs[i].copied;
    for (size_t i = inputs; i < ports; i++) {
        const tb_backend_output *output = &call->outputs[i - inputs];
        moved |= output->copied || output->release || output->array.data != cursor->addresses[i].data;
    }
    return !moved;
}

/* The simplest case: the one block is the caller's own arrays, and all but their addresses is as the last call left it.
 */
INLINE tb_status run_in_place(const tb_loaded *model, const tb_thread *thread, tb_cursor *cursor, int traps) {
    cursor->scratch->call.caller_traps = traps;
    cursor->scratch->call.repeats = true;
    const tb_status status =
        model->backend->run(cursor->schedule->entry->instance, &cursor->scratch->call, thread->error);
    if (!status && (model->on_engine || stayed_in_place(cursor))) {
        count_call(cursor);
        return TB_OK;
    }
    cursor->counts = (tb_counts){0};
    return end_call(cursor, tb_finish_block(cursor, status));
}

INLINE bool needs_model_alone(const tb_loaded *model, tb_entry kind) {
    return tb_trains(kind) || (kind == TB_PREDICT && model->description.stateful);
}

INLINE tb_status call_entered(tb_loaded *model, tb_thread *thread, tb_entry kind, const tb_request *request) {
    const int traps = model->threads > 1 ? tb_fp_traps() : 0;
    tb_fp_state caller;
    tb_fp_enter(&caller);
    const tb_worker *worker = atomic_load_explicit(&model->workers[thread->number], memory_order_acquire);
    tb_cursor *cursor = worker && worker->entries[kind].form == request->form ? worker->entries[kind].cursor : NULL;
    if (cursor && !follow_schedule(cursor, request)) cursor = NULL;
    const tb_status status = cursor && cursor->ran_in_place ? run_in_place(model, thread, cursor, traps)
                                                            : run_schedule(model, thread, kind, cursor, request, traps);
    tb_fp_leave(&caller);
    return status;
}

__attribute__((noinline)) static tb_status wait_and_call(tb_model handle, tb_entry kind, const tb_request *request) {
    tb_thread *thread;
    tb_loaded *model;
    TB_TRY(tb_model_enter(handle, &thread, &model));
    const bool is_alone = needs_model_alone(model, kind);
    if (is_alone) TB_TRY(tb_model_enter_alone(handle, &thread, &model));
    const tb_status status = call_entered(model, thread, kind, request);
    if (is_alone) atomic_store(&model->changer, NULL);
    tb_model_leave(thread);
    return status;
}

INLINE tb_status call_entry(tb_model handle, tb_entry kind, const tb_request *request) {
    tb_thread *thread = tb_own_thread;
    tb_loaded *model = thread ? tb_announce(thread, handle) : NULL;
    if (!model || atomic_load(&model->changer) || needs_model_alone(model, kind))
        return wait_and_call(handle, kind, request);
    const tb_status status = call_entered(model, thread, kind, request);
    tb_model_leave(thread);
    return status;
}

/* Counts that no model has give a form that no schedule has. */
INLINE uint64_t form_of_counts(size_t inputs, size_t outputs) {
    return (inputs | outputs) >> 16 ? UINT64_C(1) << 31
                                    : (uint64_t)inputs << 48 | (uint64_t)outputs << 32 | TB_ANY_FORM;
}

tb_status tb_predict_model(tb_model handle, const tb_argument *inputs, size_t input_count, const tb_argument *outputs,
                           size_t output_count, bool from_fortran) {
    if (!outputs && output_count) return TB_FAIL(TB_ERROR_ARGUMENT, "the list of arguments is null");
    tb_request request;
    request.form = form_of_counts(input_count, output_count) | (inputs ? 1 << TB_INPUTS : 0) | 1 << TB_OUTPUTS;
    request.from_fortran = from_fortran;
    request.input_count = input_count;
    request.output_count = output_count;
    request.lists[TB_INPUTS] = inputs;
    request.lists[TB_OUTPUTS] = outputs;
    return call_entry(handle, TB_PREDICT, &request);
}

tb_status tb_model_predict(tb_model model, const tb_argument *inputs, size_t input_count, const tb_argument *outputs,
                           size_t output_count) {
    return tb_predict_model(model, inputs, input_count, outputs, output_count, false);
}

static const tb_argument *as_argument(const tb_array *array, tb_argument *argument) {
    if (array) *argument = (tb_argument){*array, NULL};
    return array ? argument : NULL;
}

tb_status tb_call_model(tb_model handle, tb_entry entry, const tb_call *call, bool from_fortran) {
    static const double one = 1;
    static const tb_argument default_weight = {.array = {.data = (void *)&one, .dtype = TB_FLOAT64}};
    const char *stray = call->loss && entry != TB_TRAIN           ? "loss"
                        : call->accumulate && entry != TB_ADJOINT ? "accumulate"
                        : call->step && !call->row_ids            ? "step without row_ids"
                                                                  : NULL;
    if (stray) return TB_FAIL(TB_ERROR_ARGUMENT, "%s takes no %s. Leave that out.", tb_entry_name(entry), stray);
    tb_argument cells[3];
    tb_request request = {
        form_of_counts(call->input_count, call->output_count) | (call->accumulate ? TB_ACCUMULATES : 0) |
            (call->output_axes_first ? TB_OUTPUT_AXES_FIRST : 0),
        from_fortran,
        call->input_count,
        call->output_count,
        call->step,
        call->loss,
        {call->inputs, call->outputs, call->input_tangents, call->output_tangents, call->input_adjoints,
         call->output_adjoints, call->jacobians, call->targets, call->loss_weights, as_argument(call->where, &cells[0]),
         as_argument(call->valid, &cells[1]), as_argument(call->row_ids, &cells[2]), &default_weight}};
    for (int list = 0; list < TB_DEFAULT_WEIGHT; list++)
        request.form |= (uint32_t)(request.lists[list] != NULL) << list;
    return call_entry(handle, entry, &request);
}

tb_status tb_model_call(tb_model model, tb_entry entry, const tb_call *call) {
    if (!call || (unsigned)entry >= TB_ENTRY_COUNT)
        return TB_FAIL(TB_ERROR_ARGUMENT, "tb_model_call needs a tb_entry and a tb_call");
    return tb_call_model(model, entry, call, false);
}
