/* tb_model_call: checks the request's form, and keeps each thread's job for each entry. */
#include "call/pieces.h"
#include "files/record.h"
#include "growing.h"
#include "platform/fp_state.h"

#include <stdlib.h>

static size_t most_pieces(const tb_loaded *model, const tb_entry_point *entry) {
    size_t count = 1;
    for (const tb_port *port = entry->ports; port < entry->ports + entry->port_count; port++)
        count += model->variables[port->variable].field_count *
                 (port->role == TB_ROLE_JACOBIAN ? model->variables[port->output].field_count : 1);
    return count;
}

static tb_status create_job(const tb_loaded *model, tb_worker *worker, tb_entry kind) {
    const tb_entry_point *entry = &model->entries[kind];
    tb_job *job = tb_allocate_zeroed(1, sizeof *job);
    if (!job) return TB_OUT_OF_MEMORY();
    *job = (tb_job){.model = model, .worker = worker, .kind = kind, .entry = entry};
    job->call = kind == TB_PREDICT ? &worker->call : &job->own_call;
    job->own_call.inputs = tb_allocate_zeroed(entry->input_count, sizeof *job->own_call.inputs);
    job->own_call.outputs = tb_allocate_zeroed(entry->port_count - entry->input_count, sizeof *job->own_call.outputs);
    job->ports = tb_allocate_zeroed(entry->port_count, sizeof *job->ports);
    job->pieces = tb_allocate_zeroed(most_pieces(model, entry), sizeof *job->pieces);
    job->rows = tb_allocate_zeroed(tb_variable_count(model), sizeof *job->rows);
    job->counts = tb_allocate_zeroed(model->description.output_count, sizeof *job->counts);
    if (!job->own_call.inputs || !job->own_call.outputs || !job->ports || !job->pieces || !job->rows || !job->counts) {
        tb_job_free(job);
        return TB_OUT_OF_MEMORY();
    }
    for (size_t p = 0; p < entry->port_count; p++)
        job->ports[p] = (tb_port_state){.port = &entry->ports[p], .dtype = entry->ports[p].tensor->spec.dtype};
    worker->jobs[kind] = job;
    return TB_OK;
}

void tb_job_free(tb_job *job) {
    if (!job) return;
    if (job->own_call.worker) job->model->backend->free_worker(job->entry->instance, job->own_call.worker);
    void *const parts[] = {
        job->own_call.inputs, job->own_call.outputs, job->ports, job->pieces, job->rows, job->counts, job};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++) tb_free(parts[i]);
}

/* Each list, and as bits the entries that take it. */
static const struct {
    const char *name;
    unsigned entries;
} list_uses[TB_LISTS] = {
    {"inputs", ~0u},
    {"outputs", ~(1u << TB_BACKWARD | 1u << TB_TRAIN)},
    {"input_tangents", 1u << TB_TANGENT},
    {"output_tangents", 1u << TB_TANGENT},
    {"input_adjoints", 1u << TB_ADJOINT},
    {"output_adjoints", 1u << TB_ADJOINT | 1u << TB_BACKWARD},
    {"jacobians", 1u << TB_JACOBIAN},
    {"targets", 1u << TB_TRAIN},
};

static tb_status check_form(const tb_loaded *model, tb_entry entry, const tb_call *request) {
    const size_t inputs = model->input_field_count, outputs = model->field_count - inputs;
    if (request->input_count != inputs || request->output_count != outputs)
        return TB_FAIL(TB_ERROR_ARGUMENT, "the model has %zu inputs and %zu outputs, but %zu and %zu were given",
                       inputs, outputs, request->input_count, request->output_count);
    if (inputs && !request->inputs) return TB_FAIL(TB_ERROR_ARGUMENT, "the list of arguments is null");
    const char *stray = NULL;
    const tb_lists lists = tb_lists_of(request);
    for (int list = 0; list < TB_LISTS; list++)
        for (size_t i = 0; !(list_uses[list].entries >> entry & 1) && lists.arguments[list] && i < lists.counts[list];
             i++)
            if (tb_is_present(&lists.arguments[list][i])) stray = list_uses[list].name;
    if (request->loss && entry != TB_TRAIN) stray = "loss";
    if (request->accumulate && entry != TB_ADJOINT) stray = "accumulate";
    return stray ? TB_FAIL(TB_ERROR_ARGUMENT, "%s takes no %s. Leave that out.", tb_entry_name(entry), stray) : TB_OK;
}

static tb_status run(tb_job *job) {
    job->lists = tb_lists_of(job->request);
    job->repeatable = job->repeatable && tb_repeat_request(job);
    if (!job->repeatable) TB_TRY(tb_read_request(job));
    TB_TRY(job->repeatable ? tb_reclaim_room(job) : tb_plan_blocks(job));
    job->worker->records = tb_record_wants_call(job->model->recorder);
    return tb_run_job(job);
}

tb_status tb_call_entry(tb_loaded *model, uint32_t thread, int traps, tb_entry entry, const tb_call *request,
                        bool from_fortran) {
    TB_TRY(tb_require_entry(model, entry, tb_entry_name(entry)));
    TB_TRY(check_form(model, entry, request));
    tb_worker *worker;
    TB_TRY(tb_worker_for(model, thread, &worker));
    if (!worker->jobs[entry]) TB_TRY(create_job(model, worker, entry));
    tb_job *job = worker->jobs[entry];
    job->request = request;
    job->from_fortran = from_fortran;
    job->call->caller_traps = traps;
    worker->repeatable = false;
    worker->counts = (tb_counts){0};
    worker->entries_bytes -= job->own_call.worker_bytes;
    const tb_status status = run(job);
    worker->entries_bytes += job->own_call.worker_bytes;
    tb_worker_record_call(worker, status == TB_OK);
    if (status == TB_OK) {
        tb_add_to(&worker->skipped, worker->counts.skipped);
        tb_add_to(&worker->rejected, worker->counts.rejected);
    }
    return status;
}

tb_status tb_call_model(tb_model handle, tb_entry entry, const tb_call *request, bool from_fortran) {
    tb_thread *thread;
    tb_loaded *model;
    TB_TRY(tb_trains(entry) ? tb_model_enter_alone(handle, &thread, &model) : tb_model_enter(handle, &thread, &model));
    const int traps = model->threads > 1 ? tb_fp_traps() : 0;
    tb_fp_state caller;
    tb_fp_enter(&caller);
    const tb_status status = tb_call_entry(model, thread->number, traps, entry, request, from_fortran);
    tb_fp_leave(&caller);
    if (tb_trains(entry))
        tb_model_leave_alone(model, thread);
    else
        tb_model_leave(thread);
    return status;
}

tb_status tb_model_call(tb_model model, tb_entry entry, const tb_call *call) {
    if (!call || (unsigned)entry >= TB_ENTRY_COUNT)
        return TB_FAIL(TB_ERROR_ARGUMENT, "tb_model_call needs a tb_entry and a tb_call");
    tb_call request = {0};
    TB_TRY(tb_read_growing(call, TB_FIRST_CALL_SIZE, &request, sizeof request, "{.size = sizeof(tb_call)}"));
    return tb_call_model(model, entry, &request, false);
}
