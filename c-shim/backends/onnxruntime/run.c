/* One call. Outputs are bound to the caller's memory unless that could spoil one when another has the wrong shape. */
#include "model.h"

#include <stdlib.h>

/* A value over borrowed memory. It is kept for the next call, which often passes the same array. */
typedef struct binding {
    OrtValue *value;
    tb_array array;
    bool attached; /* to the worker's `io` */
} binding;

typedef struct worker {
    tb_pool pool;
    binding *inputs, *outputs;
    OrtValue **feeds, **fetches;
    OrtIoBinding *io;
    OrtRunOptions *options;
    tb_array *seen; /* each output's shape for the shapes in `inputs`; of rank TB_ANY until a run has shown it */
} worker;

void tb_ort_free_worker(void *opened, void *state) {
    const tb_ort_model *model = opened;
    worker *self = state;
    for (size_t i = 0; self->inputs && i < model->inputs.count + model->selected_count; i++)
        if (self->inputs[i].value) tb_ort->ReleaseValue(self->inputs[i].value);
    if (self->io) tb_ort->ReleaseIoBinding(self->io);
    if (self->options) tb_ort->ReleaseRunOptions(self->options);
    tb_pool_free(self->pool);
    free(self);
}

static void forget_shapes(const tb_ort_model *model, worker *self) {
    for (size_t o = 0; o < model->selected_count; o++) self->seen[o].rank = TB_ANY;
}

static worker *make_worker(tb_ort_model *model) {
    const size_t count = model->inputs.count + model->selected_count;
    worker *self = calloc(1, sizeof *self);
    if (!self) return NULL;
    self->inputs = tb_pool_zeros(&self->pool, count, sizeof *self->inputs);
    self->feeds = tb_pool_zeros(&self->pool, count, sizeof *self->feeds);
    self->seen = tb_pool_zeros(&self->pool, model->selected_count, sizeof *self->seen);
    if (!self->inputs || !self->feeds || !self->seen ||
        tb_ort_failed(tb_ort->CreateIoBinding(model->session, &self->io)) ||
        tb_ort_failed(tb_ort->CreateRunOptions(&self->options))) {
        tb_ort_free_worker(model, self);
        return NULL;
    }
    self->outputs = self->inputs + model->inputs.count;
    self->fetches = self->feeds + model->inputs.count;
    forget_shapes(model, self);
    return self;
}

static inline OrtStatus *bind(binding *binding, const tb_array *array, OrtValue **value) {
    if (!binding->value || binding->array.data != array->data || !tb_same_shape(&binding->array, array)) {
        if (binding->value) tb_ort->ReleaseValue(binding->value);
        binding->value = NULL;
        binding->array = *array;
        binding->attached = false;
        TB_ORT_TRY(tb_ort_borrow(array, &binding->value));
    }
    *value = binding->value;
    return NULL;
}

static bool matches_forecast(const tb_ort_model *model, const tb_backend_call *call, size_t o) {
    const tb_array *array = &call->outputs[o].array;
    if (array->rank != model->outputs.tensors[model->selected[o]].spec.rank) return false;
    for (int32_t axis = 0; axis < array->rank; axis++) {
        const tb_ort_extent *extent = &model->forecasts[model->selected[o]].extents[axis];
        if (extent->kind == TB_EXTENT_UNKNOWN) return false;
        const bool fixed = extent->kind == TB_EXTENT_FIXED;
        if (array->shape[axis] != (fixed ? extent->size : call->inputs[extent->input].array.shape[extent->axis]))
            return false;
    }
    return true;
}

static bool may_bind(const tb_ort_model *model, const worker *self, const tb_backend_call *call) {
    size_t arrays = 0;
    bool expected = true;
    for (size_t o = 0; o < model->selected_count; o++) {
        if (call->outputs[o].use != TB_RESULT_ARRAY) continue;
        if (model->forecasts[model->selected[o]].unbindable) return false;
        arrays++;
        if (model->selected_count == 1) break;
        const bool known = self->seen[o].rank != TB_ANY && !model->shapes_follow_data;
        expected &= known ? tb_same_shape(&self->seen[o], &call->outputs[o].array) : matches_forecast(model, call, o);
    }
    /* ONNX Runtime checks an output's shape just before it writes that output. */
    return arrays == 1 || (arrays > 1 && expected);
}

static void release_value(void *value) {
    tb_ort->ReleaseValue(value);
}

/* For a call whose outputs are all bound. It is quicker than Run, which copies every name. */
static OrtStatus *execute_attached(const tb_ort_model *model, worker *self) {
    for (size_t i = 0; i < model->inputs.count; i++) {
        if (!self->inputs[i].attached) TB_ORT_TRY(tb_ort->BindInput(self->io, model->inputs.names[i], self->feeds[i]));
        self->inputs[i].attached = true;
    }
    for (size_t o = 0; o < model->selected_count; o++) {
        if (!self->outputs[o].attached)
            TB_ORT_TRY(tb_ort->BindOutput(self->io, model->selected_names[o], self->fetches[o]));
        self->outputs[o].attached = true;
    }
    return tb_ort->RunWithBinding(model->session, self->options, self->io);
}

static OrtStatus *execute(const tb_ort_model *model, worker *self, tb_backend_call *call, bool bound) {
    bool all_bound = true;
    for (size_t o = 0; o < model->selected_count; o++) {
        self->fetches[o] = NULL;
        if (bound && call->outputs[o].use == TB_RESULT_ARRAY)
            TB_ORT_TRY(bind(&self->outputs[o], &call->outputs[o].array, &self->fetches[o]));
        all_bound &= self->fetches[o] != NULL;
    }
    if (all_bound) return execute_attached(model, self);
    TB_ORT_TRY(tb_ort->Run(model->session, self->options, model->inputs.names, (const OrtValue *const *)self->feeds,
                           model->inputs.count, model->selected_names, model->selected_count, self->fetches));
    OrtStatus *failure = NULL;
    for (size_t o = 0; o < model->selected_count; o++) {
        tb_backend_output *output = &call->outputs[o];
        if (self->fetches[o] == self->outputs[o].value) continue;
        output->owner = self->fetches[o];
        output->release = release_value;
        if (!failure) failure = tb_ort_view(self->fetches[o], &output->array);
        if (!failure) self->seen[o] = output->array;
    }
    return failure;
}

static OrtStatus *bind_and_execute(const tb_ort_model *model, worker *self, tb_backend_call *call) {
    for (size_t i = 0; i < model->inputs.count; i++) {
        if (!tb_same_shape(&self->inputs[i].array, &call->inputs[i].array)) forget_shapes(model, self);
        TB_ORT_TRY(bind(&self->inputs[i], &call->inputs[i].array, &self->feeds[i]));
    }
    if (!may_bind(model, self, call)) return execute(model, self, call, false);
    OrtStatus *failure = execute(model, self, call, true);
    if (!failure) return NULL;
    for (size_t o = 0; o < model->selected_count; o++)
        if (call->outputs[o].release) return failure;
    /* An unbound run tells a wrong shape, which the core then reports, from a failure of the model. */
    tb_ort->ReleaseStatus(failure);
    return execute(model, self, call, false);
}

tb_status tb_ort_run(void *model, tb_backend_call *call, tb_error *error) {
    if (!call->worker && !(call->worker = make_worker(model))) return tb_out_of_memory(error);
    OrtStatus *failure = bind_and_execute(model, call->worker, call);
    return failure ? tb_ort_report(failure, error, TB_ERROR_RUN, "ONNX Runtime failed while it ran the model", ".")
                   : TB_OK;
}
