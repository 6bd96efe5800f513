/* Reduce steps. Terms are taken in batches, whose results are then combined. A long sum carries what that
 * loses to rounding, so its error is that of one batch. */
#include "steps.h"

#include <string.h>

#define TERMS_PER_LANE 64
/* For all but sums, and for a convolution's window, which is fastest whole. */
#define MOST_TERMS_PER_LANE 256
#define MOST_RUNS 64
/* A run that is shorter than this is better reduced across many outputs than along itself. */
#define SHORTEST_VECTOR_RUN 8

typedef struct reduce_task {
    tbn_task task;
    tbn_walk lines, runs;
    tbn_reduce_job job; /* all that does not change from run to run */
    int64_t run_length, batch_terms;
} reduce_task;

/* The choice sets the order of a sum, so it may rest on fixed sizes only, and never on the batch. */
static bool prepare(tbn_step *step, tbn_preparation *with) {
    static const bool answers[] = {false, true};
    const tbp_step *planned = step->planned;
    const int64_t *fixed = with->entry->fixed;
    const uint32_t last = planned->views[1].rank - 1, length = planned->views[1].shape[last];
    bool along_runs = !with->entry->sizes[length].is_fixed || fixed[length] >= SHORTEST_VECTOR_RUN;
    for (uint32_t i = 1; i < planned->view_count; i++) along_runs &= fixed[planned->views[i].strides[last]] == 1;
    step->prepared = &answers[along_runs];
    return true;
}

static void reduce_lines(const reduce_task *reduce, tbn_reduce_job *job, int64_t first, int64_t end) {
    const tbn_operand *operands = reduce->task.operands;
    const uint32_t second = reduce->lines.view_count - 1;
    tbn_cursor at;
    char *const errors = job->errors;
    tbn_seek(&reduce->lines, first, &at);
    TBN_EACH_LINE(count, &reduce->lines, &at, end - first) {
        job->line_count = count;
        job->output = tbn_address(operands, at.offsets[0]);
        job->factors[0] = tbn_address(operands + 1, at.offsets[1]);
        job->factors[1] = tbn_address(operands + second, at.offsets[second]);
        reduce->task.step->kernels->reduce(job);
        if (errors) job->errors = (char *)job->errors + count * job->output_count * operands->element_bytes;
    }
    job->errors = errors;
    job->continues = true;
    job->run_count = 0;
}

static tb_status run(const tbn_task *task, tbn_context *context, int64_t first_line, int64_t end_line) {
    const reduce_task *reduce = (const reduce_task *)task;
    int64_t run_offsets[MOST_RUNS][2];
    tbn_reduce_job job = reduce->job;
    job.run_offsets = (const int64_t(*)[2])run_offsets;
    const int64_t length = reduce->run_length, most_terms = reduce->batch_terms;
    if (task->workspace_bytes > 0)
        job.errors = memset(context->workspace, 0,
                            (size_t)((end_line - first_line) * job.output_count * task->operands->element_bytes));
    tbn_cursor at;
    tbn_seek(&reduce->runs, 0, &at);
    for (int64_t left = length ? reduce->runs.count : 0; left > 0; left--, tbn_advance(&reduce->runs, &at, 1)) {
        for (int64_t first = 0; first < length; first += most_terms) {
            job.run_length = tbn_min(most_terms, length - first);
            for (int i = 0; i < 2; i++)
                run_offsets[job.run_count][i] = at.offsets[i && job.has_two_factors] + first * job.term_strides[i];
            if (++job.run_count == MOST_RUNS || (job.run_count + 1) * length > most_terms)
                reduce_lines(reduce, &job, first_line, end_line);
        }
    }
    if (job.run_count > 0 || !job.continues) reduce_lines(reduce, &job, first_line, end_line);
    return TB_OK;
}

/* The usual row of a normalisation: one line of outputs, and one batch of terms. */
static tb_status run_once(const tbn_task *task, tbn_context *context, int64_t first_line, int64_t end_line) {
    (void)context, (void)first_line, (void)end_line;
    static const int64_t at_start[1][2];
    reduce_task *reduce = (reduce_task *)task; /* its one unit runs on one thread */
    tbn_reduce_job *job = &reduce->job;
    job->line_count = job->run_count = 1;
    job->run_length = reduce->run_length;
    job->run_offsets = at_start;
    job->output = tbn_address(task->operands, 0);
    job->factors[0] = tbn_address(task->operands + 1, 0);
    job->factors[1] = tbn_address(task->operands + 1 + job->has_two_factors, 0);
    task->step->kernels->reduce(job);
    return TB_OK;
}

static void bind(tbn_task *task, tbn_shape *views, char *memory) {
    if (views->is_empty) return;
    reduce_task *reduce = (reduce_task *)task;
    const tbp_step *planned = task->step->planned;
    const uint32_t factor_count = planned->view_count - 1;
    reduce->lines = tbn_plan_walk(views, planned->view_count, 0, views->rank, true, &memory);
    reduce->runs = tbn_plan_walk(views + 1, factor_count, views->rank, views[1].rank, false, &memory);
    task->cost = TBN_COST_OF_TERM * (double)reduce->lines.count * (double)reduce->runs.count;
    if (factor_count == 2) task->multiply_adds = task->cost / TBN_COST_OF_TERM;
    const tbn_axis outputs = tbn_pop_axis(&reduce->lines), terms = tbn_pop_axis(&reduce->runs);
    const int64_t *line_strides = tbn_last_axis(&reduce->lines)->strides;
    reduce->run_length = terms.extent;
    reduce->job = (tbn_reduce_job){
        .combiner = planned->reduce.combiner,
        .has_two_factors = factor_count == 2,
        .along_runs = *(const bool *)task->step->prepared,
        .line_stride = line_strides[0],
        .line_strides = {line_strides[1], line_strides[factor_count]},
        .output_count = outputs.extent,
        .output_stride = outputs.strides[0],
        .output_strides = {outputs.strides[1], outputs.strides[factor_count]},
        .term_strides = {terms.strides[0], terms.strides[factor_count - 1]},
    };
    const bool is_sum = planned->reduce.combiner == TBP_BY_SUM && task->operands->dtype != TB_INT64;
    const int64_t count = reduce->runs.count * terms.extent;
    const bool is_window = factor_count == 2 && !reduce->job.along_runs && count <= MOST_TERMS_PER_LANE;
    reduce->batch_terms = (is_sum && !is_window ? TERMS_PER_LANE : MOST_TERMS_PER_LANE) *
                          (reduce->job.along_runs ? task->step->kernels->lanes : 1);
    if (is_sum && (count > 2 * reduce->batch_terms || reduce->runs.count > 2 * MOST_RUNS))
        tbn_reserve(task, reduce->lines.count * outputs.extent * task->operands->element_bytes);
    task->units = reduce->lines.count;
    task->run =
        task->units == 1 && reduce->runs.count == 1 && count > 0 && count <= reduce->batch_terms ? run_once : run;
}

const tbn_kind tbn_reduce = {prepare, sizeof(reduce_task), bind};
