/* Goes through a job's blocks. A refused call must change no output, and a sum must leave out the rows that turn out
 * not to be valid, so some calls take a pass that only looks before the one that delivers. */
#include "call/block.h"
#include "call/cells.h"
#include "call/messages.h"
#include "call/transfer.h"
#include "files/record.h"

typedef struct pass {
    bool runs;   /* or it only gathers */
    bool judges; /* checks bounds, and that outputs are finite */
    bool delivers;
    int64_t live, rejected;
} pass;

static tb_status stop_at_offence(const tb_job *job) {
    const tb_fault fault = job->offence.fault;
    return fault == TB_MISFIT || (fault && !job->valid) ? tb_refuse_offence(job) : TB_OK;
}

static tb_status record_block(const tb_job *job) {
    tb_array *arrays = job->worker->recorded;
    for (const tb_port_state *port = job->ports; port < tb_ports_end(job); port++) {
        if (port->port->role != TB_ROLE_VALUE) continue;
        tb_array *array = &arrays[port->port->variable];
        *array = (tb_array){
            port->data, port->sized ? port->dtype : 0, port->batched + port->row.rank, {job->block.rows}, {0}};
        for (int32_t axis = 0; axis < port->row.rank; axis++)
            array->shape[port->batched + axis] = port->row.extents[axis];
        tb_set_dense_strides(array);
    }
    return tb_record(job->model, arrays);
}

static tb_status run_and_deliver(tb_job *job, pass *pass) {
    TB_TRY(tb_run_block(job, pass->delivers));
    if (pass->delivers && job->worker->records) TB_TRY(record_block(job));
    for (const tb_port_state *port = tb_first_output(job); pass->judges && port < tb_ports_end(job); port++) {
        const bool is_the_callers = port->port->role == TB_ROLE_VALUE
                                        ? job->model->variables[port->port->variable].field_count
                                        : port->piece_count;
        if (port->batched && is_the_callers) tb_check_results(job, port);
    }
    TB_TRY(stop_at_offence(job));
    tb_deliver_block(job, pass->delivers);
    for (int64_t row = 0; job->offence.fault && job->valid && row < job->block.rows; row++)
        pass->rejected += job->block.bad[row];
    return stop_at_offence(job);
}

/* A result with no rows is still wanted when there are none: it is a sum of nothing. */
static bool has_result_without_rows(const tb_job *job) {
    for (const tb_port_state *port = tb_first_output(job); port < tb_ports_end(job); port++)
        if (!port->batched && port->piece_count) return true;
    return false;
}

static tb_status process_block(tb_job *job, pass *pass) {
    job->offence.fault = TB_NO_FAULT;
    pass->live += job->block.rows;
    tb_fill_inputs(job, true, pass->judges);
    TB_TRY(stop_at_offence(job));
    if (job->offence.fault) {
        pass->rejected += tb_drop_bad_rows(job);
        job->offence.fault = TB_NO_FAULT;
        tb_fill_inputs(job, true, false);
    }
    if (!pass->runs) return TB_OK;
    if (job->block.rows || has_result_without_rows(job)) TB_TRY(run_and_deliver(job, pass));
    if (job->valid && (pass->delivers || job->sums)) tb_write_valid(job);
    return TB_OK;
}

static tb_status process_blocks(tb_job *job, pass *pass) {
    job->block.end_cell = 0;
    for (bool more = tb_next_block(job), first = true; more || first; first = false) {
        TB_TRY(process_block(job, pass));
        more = job->block.end_cell < job->grid.cells && tb_next_block(job);
    }
    return TB_OK;
}

/* The back end sums a gradient over the pass, which is kept only if the pass delivers. */
static tb_status run_pass(tb_job *job, pass *pass) {
    if (!tb_trains(job->kind)) return process_blocks(job, pass);
    const tb_loaded *model = job->model;
    const tb_backend_training *training = model->backend->training;
    const int64_t rows = tb_count_live_cells(job);
    for (size_t o = 0; o < model->description.output_count; o++) job->counts[o] = 0;
    for (const tb_port_state *port = job->ports; port < tb_first_output(job); port++)
        if (port->port->role == TB_ROLE_TARGET && port->port->variable >= model->description.input_count)
            job->counts[port->port->variable - model->description.input_count] =
                port->row_size * (port->batched ? rows : 1);
    if (!rows && job->request->loss) *job->request->loss = 0;
    if (!rows) return process_blocks(job, pass);
    TB_TRY(training->begin(model->instance, job->kind == TB_TRAIN ? job->counts : NULL, tb_last_error()));
    const tb_status status = process_blocks(job, pass);
    double loss = 0;
    tb_error ignored;
    const bool keeps = !status && pass->delivers;
    const tb_status ended = training->end(model->instance, keeps, &loss, keeps ? tb_last_error() : &ignored);
    if (!keeps || ended) return keeps ? ended : status;
    if (job->kind == TB_TRAIN) TB_TRY(training->update(model->instance, tb_last_error()));
    if (job->request->loss) *job->request->loss = loss;
    return TB_OK;
}

/* Without rows, an empty batch shows as batched inputs and results that have no elements. */
static bool has_nothing_to_do(const tb_job *job) {
    if (job->by_rows || job->model->batch == TB_BATCH_NONE) return false;
    for (const tb_port_state *port = job->ports; port < tb_ports_end(job); port++)
        if (port->piece_count && port->row_size &&
            (tb_is_output(job, port) || job->model->variables[port->port->variable].batched))
            return false;
    return true;
}

tb_status tb_run_job(tb_job *job) {
    /* With no rows there is no step. */
    const bool idle = has_nothing_to_do(job);
    if (idle && job->request->loss) *job->request->loss = 0;
    if (idle) return TB_OK;
    job->offence.fault = TB_NO_FAULT;
    tb_fill_inputs(job, false, false);
    TB_TRY(stop_at_offence(job));
    const bool judges = job->valid || job->model->has_bounds;
    pass look = {.runs = true, .judges = judges}, last = {.runs = true, .judges = judges, .delivers = true};
    const pass *counted = &last;
    if (job->sums && job->valid) {
        TB_TRY(run_pass(job, &look));
        job->where = job->valid;
        job->valid = NULL;
        last.judges = false;
        counted = &look;
    } else if (job->several && !tb_trains(job->kind)) {
        look.judges = judges && !job->valid;
        look.runs = look.judges || tb_may_not_fit(tb_first_output(job), tb_ports_end(job));
        look.judges |= judges && look.runs;
        if (look.runs || tb_may_not_fit(job->ports, tb_first_output(job))) TB_TRY(run_pass(job, &look));
    }
    TB_TRY(run_pass(job, &last));
    job->worker->counts.skipped = job->grid.cells - counted->live;
    job->worker->counts.rejected = counted->rejected;
    return TB_OK;
}
