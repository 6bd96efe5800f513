#include "training.h"

#include "model.h"

#include <math.h>
#include <string.h>

#define SECTION "optimizer"

typedef enum method { NO_METHOD, SGD, ADAM, ADAMW, METHOD_COUNT } method;

/* The start of the file's section. The means follow, then the squares, and then any limit on the gradient's norm. */
typedef struct optimizer {
    uint64_t method, steps;
    double rate, weight_decay, momentum, beta1, beta2, epsilon;
} optimizer;

/* Each array holds all parameters, one after another in the order of the constants. */
struct tbn_training {
    int32_t dtype;
    const tbn_kernels *kernels;
    int64_t count, bytes;
    int64_t *starts; /* for each constant, in bytes */
    char *gradient, *moments;
    char *next_moments; /* changes places with `moments` once a step has succeeded */
    optimizer optimizer;
    double clip; /* 0 for none */
    /* What the call in progress has added up. */
    char *sums;
    double loss, rows;
    bool is_train;
    bool awaits_update; /* `sums` and `rows` are those of a call of `train` that has ended */
};

static tb_status restore_optimizer(const tbp_plan *plan, tbn_training *training, tb_error *error) {
    size_t bytes;
    const unsigned char *saved = tbp_find_section(plan, SECTION, &bytes);
    if (!saved) return TB_OK;
    const size_t clip_at = sizeof(optimizer) + 2 * (size_t)training->bytes;
    if (bytes == clip_at || bytes == clip_at + sizeof training->clip) {
        memcpy(&training->clip, saved + clip_at, bytes - clip_at);
        memcpy(&training->optimizer, saved, sizeof(optimizer));
        memcpy(training->moments, saved + sizeof(optimizer), 2 * (size_t)training->bytes);
        if (training->optimizer.method < METHOD_COUNT) return TB_OK;
    }
    return tb_fail(error, TB_ERROR_FILE,
                   "the optimizer's state in the plan is damaged, or is a later version's. Upgrade tensorbridge, or "
                   "compile the model again.");
}

tb_status tbn_prepare_training(tbn_model *model, tb_error *error) {
    if (model->training) return TB_OK;
    tbp_plan *plan = &model->plan;
    tbn_training *training = tbp_allocate(&plan->allocations, 1, sizeof *training);
    if (!training || !(training->starts = tbp_allocate(&plan->allocations, plan->constant_count, sizeof(int64_t))))
        return tb_out_of_memory(error);
    training->dtype = TB_FLOAT32;
    for (uint32_t i = 0; i < plan->constant_count; i++) {
        const tbp_constant *constant = &plan->constants[i];
        if (constant->use != TBP_PARAMETER) continue;
        if (training->count > 0 && constant->dtype != training->dtype) {
            return tb_fail(error, TB_ERROR_FILE,
                           "the plan's parameters are partly float32 and partly float64. Compile it again with "
                           "--precision float64.");
        }
        if (!tbn_keep_constant(&model->weights, i)) return tb_out_of_memory(error);
        training->dtype = constant->dtype;
        training->starts[i] = training->bytes;
        training->count += constant->length;
        training->bytes += constant->length * tb_dtype_size(constant->dtype);
    }
    training->kernels = tbn_kernels_for(model->set, training->dtype);
    if (!(training->gradient = tbp_allocate_aligned(&plan->allocations, (size_t)training->bytes)) ||
        !(training->sums = tbp_allocate_aligned(&plan->allocations, (size_t)training->bytes)) ||
        !(training->next_moments = tbp_allocate_aligned(&plan->allocations, 2 * (size_t)training->bytes)) ||
        !(training->moments = tbp_allocate_aligned(&plan->allocations, 2 * (size_t)training->bytes)))
        return tb_out_of_memory(error);
    TB_TRY(restore_optimizer(plan, training, error));
    model->training = training;
    return TB_OK;
}

/* to[i] = to[i] OPERATOR from[i * stride] */
static void combine(const tbn_training *training, tbp_operator operator, char * to, void *from, int64_t stride,
                    int64_t count) {
    const tbn_tile target = {to, 0, 1, training->dtype}, operand = {from, 0, stride, training->dtype};
    if (count > 0) training->kernels->apply[operator](&target, &target, &operand, &target, 1, count);
}

static void scale_sums(const tbn_training *training, double factor) {
    float single = (float)factor;
    combine(training, TBP_MULTIPLY, training->sums, training->dtype == TB_FLOAT32 ? (void *)&single : &factor, 0,
            training->count);
}

void tbn_add_sums(tbn_worker *worker, int64_t rows) {
    const tbp_entry *entry = worker->program->entry;
    const tbn_model *model = worker->program->model;
    tbn_training *training = model->training;
    const tbp_layout *layout = &tbn_binding_for(worker, TBN_MAIN, rows)->layout;
    for (uint32_t i = entry->port_count - entry->sum_count; i < entry->port_count; i++) {
        const tbp_storage *sum = &entry->storages[i];
        void *part = worker->bases[entry->storage_count] + layout->offsets[i];
        if (sum->role == TBP_ROLE_STATE)
            memcpy(model->next_state[sum->constant], part, tbp_constant_bytes(&model->plan.constants[sum->constant]));
        else if (sum->role == TB_ROLE_LOSS)
            training->loss += sum->dtype == TB_FLOAT32 ? *(float *)part : *(double *)part;
        else
            combine(training, TBP_ADD, training->sums + training->starts[sum->constant], part, 1,
                    layout->sizes[sum->length]);
    }
    if (entry != model->predict.entry) training->rows += (double)rows;
}

static tb_status set_optimizer(void *model, const tb_optimizer *given, tb_error *error) {
    (void)error;
    tbn_training *training = ((tbn_model *)model)->training;
    const method chosen = strcmp(given->name, "sgd") == 0 ? SGD : strcmp(given->name, "adam") == 0 ? ADAM : ADAMW;
    const bool is_new = chosen != training->optimizer.method;
    if (is_new) {
        memset(training->moments, 0, 2 * (size_t)training->bytes);
        memset(training->next_moments, 0, 2 * (size_t)training->bytes);
    }
    training->optimizer = (optimizer){chosen,          is_new ? 0 : training->optimizer.steps,
                                      given->rate,     given->weight_decay,
                                      given->momentum, given->beta1,
                                      given->beta2,    given->epsilon};
    training->clip = given->clip > 0 ? given->clip : 0;
    return TB_OK;
}

static tb_status gradient(void *model, tb_array *array, tb_error *error) {
    (void)error;
    const tbn_training *training = ((tbn_model *)model)->training;
    *array = (tb_array){.data = training->gradient, .dtype = training->dtype, .rank = 1, .shape = {training->count}};
    tb_set_dense_strides(array);
    return TB_OK;
}

static tb_status refuse_no_optimizer(tb_error *error) {
    return tb_fail(error, TB_ERROR_ARGUMENT, "the model has no optimizer. Call set_optimizer first.");
}

static tb_status begin(void *model, bool is_train, tb_error *error) {
    tbn_training *training = ((tbn_model *)model)->training;
    if (is_train && training->optimizer.method == NO_METHOD) return refuse_no_optimizer(error);
    memset(training->sums, 0, (size_t)training->bytes);
    training->loss = 0;
    training->rows = 0;
    training->is_train = is_train;
    training->awaits_update = false;
    return TB_OK;
}

static tb_status refuse_not_finite(const char *what, tb_error *error) {
    return tb_fail(
        error, TB_ERROR_VALUE,
        "the %s is not finite, so the weights are as they were. Look for NaN in the data, or lower the rate.", what);
}

static tb_status end(void *opaque, bool keep, double *loss, tb_error *error) {
    const tbn_model *model = opaque;
    tbn_training *training = model->training;
    if (!keep) return TB_OK;
    if (!training->is_train) {
        if (!training->kernels->are_finite(training->sums, training->count))
            return refuse_not_finite("gradient", error);
        combine(training, TBP_ADD, training->gradient, training->sums, 1, training->count);
        return TB_OK;
    }
    double totals[] = {training->loss, training->rows};
    if (model->ranks) model->ranks->sum(model->ranks, totals, 2, TB_FLOAT64);
    if (!isfinite(totals[0])) return refuse_not_finite("loss", error);
    training->awaits_update = true;
    if ((training->rows = totals[1]) == 0) return TB_OK;
    *loss = totals[0] * (1 / training->rows);
    scale_sums(training, 1 / training->rows);
    return TB_OK;
}

/* As PyTorch's clip_grad_norm_. */
static void clip_sums(const tbn_training *training) {
    double squares = 0;
    for (int64_t i = 0; i < training->count; i++) {
        const double slope = training->dtype == TB_FLOAT32 ? ((float *)(void *)training->sums)[i]
                                                           : ((double *)(void *)training->sums)[i];
        squares += slope * slope;
    }
    const double factor = training->clip / (sqrt(squares) + 1e-6);
    if (factor < 1) scale_sums(training, factor);
}

static tbn_optimizer_job next_job(optimizer *state) {
    const double steps = (double)++state->steps;
    if (state->method == SGD)
        return (tbn_optimizer_job){
            .rate = state->rate, .shrink = 1, .decay = state->weight_decay, .beta1 = state->momentum};
    return (tbn_optimizer_job){.rate = state->rate / (1 - pow(state->beta1, steps)),
                               .shrink = state->method == ADAMW ? 1 - state->rate * state->weight_decay : 1,
                               .decay = state->method == ADAM ? state->weight_decay : 0,
                               .beta1 = state->beta1,
                               .beta2 = state->beta2,
                               .correction = 1 / sqrt(1 - pow(state->beta2, steps)),
                               .epsilon = state->epsilon};
}

/* Steps along `sums`, and leaves the old weights there. False if a result is not finite. */
static bool try_step(const tbn_model *model, tbn_optimizer_job job) {
    const tbn_training *training = model->training;
    bool is_finite = true;
    for (uint32_t i = 0; i < model->plan.constant_count; i++) {
        if (model->plan.constants[i].use != TBP_PARAMETER) continue;
        job.count = model->plan.constants[i].length;
        job.weights = model->weights.decoded[i];
        job.gradient = training->sums + training->starts[i];
        job.means = training->moments + training->starts[i];
        job.next_means = training->next_moments + training->starts[i];
        if (training->optimizer.method != SGD) {
            job.squares = (char *)job.means + training->bytes;
            job.next_squares = (char *)job.next_means + training->bytes;
        }
        is_finite &= training->kernels->optimize(&job);
    }
    return is_finite;
}

static tb_status take_back_step(const tbn_model *model, tb_error *error) {
    tbn_training *training = model->training;
    training->optimizer.steps--;
    for (uint32_t i = 0; i < model->plan.constant_count; i++) {
        const tbp_constant *constant = &model->plan.constants[i];
        if (constant->use == TBP_PARAMETER)
            memcpy(model->weights.decoded[i], training->sums + training->starts[i], tbp_constant_bytes(constant));
    }
    return tb_fail(error, TB_ERROR_VALUE,
                   "the step would leave numbers that are not finite, so the weights are as they were. Lower the rate, "
                   "or give set_optimizer a clip.");
}

/* The whole gradient is put together in `sums`, so a step that is refused leaves this rank's own as it was. */
static tb_status update(void *opaque, tb_error *error) {
    tbn_model *model = opaque;
    tbn_training *training = model->training;
    const bool follows_train = training->awaits_update;
    training->awaits_update = false;
    if (training->optimizer.method == NO_METHOD) return refuse_no_optimizer(error);
    if (follows_train && training->rows == 0) return TB_OK;
    if (follows_train)
        combine(training, TBP_ADD, training->sums, training->gradient, 1, training->count);
    else
        memcpy(training->sums, training->gradient, (size_t)training->bytes);
    if (model->ranks) model->ranks->sum(model->ranks, training->sums, training->count, training->dtype);
    if (!training->kernels->are_finite(training->sums, training->count)) return refuse_not_finite("gradient", error);
    if (training->clip > 0) clip_sums(training);
    if (!try_step(model, next_job(&training->optimizer))) return take_back_step(model, error);
    char *const spare = training->moments;
    training->moments = training->next_moments;
    training->next_moments = spare;
    memset(training->gradient, 0, (size_t)training->bytes);
    model->plan.steps_taken++;
    tbn_repack_parameters(&model->weights);
    return TB_OK;
}

tb_status tbn_store_optimizer(tbn_model *model, tb_error *error) {
    const tbn_training *training = model->training;
    const size_t moment_bytes = 2 * (size_t)training->bytes,
                 clip_bytes = training->clip > 0 ? sizeof training->clip : 0;
    unsigned char *at = tbp_make_section(&model->plan, SECTION, sizeof(optimizer) + moment_bytes + clip_bytes);
    if (!at) return tb_out_of_memory(error);
    at = tbp_put(at, &training->optimizer, sizeof(optimizer));
    tbp_put(tbp_put(at, training->moments, moment_bytes), &training->clip, clip_bytes);
    return TB_OK;
}

const tb_backend_training tbn_training_hooks = {set_optimizer, gradient, begin, end, update};
