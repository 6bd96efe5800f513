#include "profile.h"

#include "model.h"

#include <string.h>

#define TRIALS 200
#define ROUNDS_IN_TRIAL 20000

struct tbn_profile {
    const tbn_step *first_step;
    double clock_seconds; /* what reading the clock adds to a time */
    tbn_step_time times[];
};

static double least_time(const tbn_kernels *kernels, int64_t rounds, int64_t *multiply_adds) {
    double least = 1;
    for (int trial = 0; trial < TRIALS; trial++) {
        const double start = tb_os_seconds();
        if (rounds > 0) *multiply_adds = kernels->spin(rounds);
        const double seconds = tb_os_seconds() - start;
        if (seconds < least) least = seconds;
    }
    return least;
}

static void describe_axes(tbn_step_time *time, const char *before, const tbn_task *task, const tbp_view *view,
                          uint32_t first) {
    for (uint32_t axis = first; axis < view->rank; axis++) {
        const size_t used = strlen(time->description);
        const int64_t extent = task->sizes[view->shape[axis]];
        snprintf(time->description + used, sizeof time->description - used, "%s%lld", axis > first ? "×" : before,
                 (long long)extent);
    }
}

static void describe(tbn_step_time *time, const tbn_task *task) {
    const tbp_step *planned = task->step->planned;
    const tbp_view *output = planned->views;
    strcpy(time->description, tbp_step_name(planned->kind));
    describe_axes(time, " ", task, output, 0);
    if (planned->kind == TBP_PRODUCT || planned->kind == TBP_REDUCE)
        describe_axes(time, " over ", task, output + 1, output->rank - (planned->kind == TBP_PRODUCT));
}

tb_status tbn_time_task(const tbn_task *task, tbn_context *context) {
    const tbp_step *planned = task->step->planned;
    if (planned->kind == TBP_LOOP) return task->run(task, context, 0, task->units);
    tbn_profile *profile = context->dispatcher;
    tbn_step_time *time = &profile->times[task->step - profile->first_step];
    const double start = tb_os_seconds();
    const tb_status status = task->run(task, context, 0, task->units);
    time->seconds += tb_os_seconds() - start - profile->clock_seconds;
    time->multiply_adds += task->multiply_adds;
    if (!*time->description) describe(time, task);
    return status;
}

tb_status tbn_start_profile(void *opaque, const tbn_step_time **steps, size_t *count, tb_error *error) {
    tbn_program *program = opaque;
    tbn_model *model = program->model;
    *count = program->entry->step_count;
    tbn_profile *profile = tbp_allocate(&model->plan.allocations, sizeof *profile + *count * sizeof(tbn_step_time), 1);
    if (!profile) return tb_out_of_memory(error);
    int64_t multiply_adds = 0;
    profile->first_step = program->steps;
    profile->clock_seconds = least_time(NULL, 0, NULL);
    const double seconds = least_time(model->set->float32, ROUNDS_IN_TRIAL, &multiply_adds);
    for (size_t i = 0; i < *count; i++) {
        const tbp_step *planned = &program->entry->steps[i];
        profile->times[i].label = planned->label;
        profile->times[i].peak = (double)multiply_adds / seconds / (planned->dtype == TB_FLOAT64 ? 2 : 1);
    }
    program->profile = profile;
    program->is_plain = false;
    *steps = profile->times;
    return TB_OK;
}
