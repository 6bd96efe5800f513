/* Reduce steps. Terms are taken in batches, whose results are then combined: a long sum loses far less that way. */
#include "steps.h"

#define TERMS_PER_LANE 256
#define MOST_RUNS 64

static void reduce_every_line(const tbn_task *task, tbn_reduce_job *job) {
    const tbn_operand *output = task->operands;
    const uint32_t second = task->step->view_count - 1;
    const int64_t size = tb_dtype_size(output->dtype);
    int64_t index[TBN_MAX_VIEW_RANK], offsets[3] = {0, 0, 0};
    for (int32_t axis = 0; axis < output->rank; axis++) index[axis] = 0;
    do {
        job->output = tbn_address(output) + offsets[0] * size;
        job->factors[0] = tbn_address(output + 1) + offsets[1] * size;
        job->factors[1] = tbn_address(output + second) + offsets[second] * size;
        task->step->kernels->reduce(job);
    } while (tbn_advance(index, output->shape, 0, output->rank - 2, output, second + 1, offsets));
    job->continues = true;
    job->run_count = 0;
}

static tb_status run_reduce(const tbn_task *task, const tbn_scratch *scratch, tb_error *error) {
    (void)scratch, (void)error;
    const tbn_step *step = task->step;
    const tbn_operand *output = task->operands, factors[] = {output[1], output[step->view_count - 1]};
    const int32_t across = output->rank - 1, along = factors->rank - 1;
    int64_t run_offsets[MOST_RUNS][2];
    tbn_reduce_job job = {
        .reduction = step->option,
        .has_two_factors = step->view_count == 3,
        .along_runs = step->along_runs,
        .line_count = output->shape[across - 1],
        .line_stride = output->strides[across - 1],
        .line_strides = {factors[0].strides[across - 1], factors[1].strides[across - 1]},
        .output_count = output->shape[across],
        .output_stride = output->strides[across],
        .output_strides = {factors[0].strides[across], factors[1].strides[across]},
        .term_strides = {factors[0].strides[along], factors[1].strides[along]},
        .run_offsets = (const int64_t(*)[2])run_offsets,
    };
    const int64_t length = factors->shape[along];
    const int64_t most_terms = TERMS_PER_LANE * (step->along_runs ? step->kernels->lanes : 1);
    int64_t index[TBN_MAX_VIEW_RANK], offsets[2] = {0, 0};
    for (int32_t axis = 0; axis < along; axis++) index[axis] = 0;
    for (bool has_more = factors->count > 0; has_more;
         has_more = tbn_advance(index, factors->shape, output->rank, along, factors, 2, offsets)) {
        for (int64_t first = 0; first < length; first += most_terms) {
            job.run_length = tbn_least(most_terms, length - first);
            for (int i = 0; i < 2; i++) run_offsets[job.run_count][i] = offsets[i] + first * job.term_strides[i];
            if (++job.run_count == MOST_RUNS || (job.run_count + 1) * length > most_terms)
                reduce_every_line(task, &job);
        }
    }
    if (job.run_count > 0 || !job.continues) reduce_every_line(task, &job);
    return TB_OK;
}

void tbn_ready_reduce(tbn_task *task) {
    task->run = run_reduce;
}
