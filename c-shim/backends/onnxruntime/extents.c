/* Learns how outputs' extents follow inputs' extents. Exporters often give each one a name of its own. */
#include "../trial_extents.h"
#include "model.h"

#include <stdlib.h>

typedef struct trial {
    tb_array *inputs, *outputs; /* shapes only; an output that cannot be passed has rank TB_ANY */
} trial;

/* No value is 0, as a model may divide integers by it. */
static void fill(const tb_array *array, int level) {
    for (int64_t i = 0, count = tb_element_count(array); i < count; i++) {
        const double real = level + (double)(i * 37 % 64) / 64;
        switch (array->dtype) {
        case TB_FLOAT32: ((float *)array->data)[i] = (float)real; break;
        case TB_FLOAT64: ((double *)array->data)[i] = real; break;
        case TB_INT16: ((int16_t *)array->data)[i] = (int16_t)level; break;
        case TB_INT32: ((int32_t *)array->data)[i] = level; break;
        case TB_INT64: ((int64_t *)array->data)[i] = level; break;
        case TB_BOOL: ((uint8_t *)array->data)[i] = level == 1; break;
        default: ((uint8_t *)array->data)[i] = (uint8_t)level;
        }
    }
}

static bool make_input(const tb_ort_side *inputs, size_t i, int sizes, int level, tb_array *array, OrtValue **value) {
    const tb_spec *spec = &inputs->tensors[i].spec;
    *array = (tb_array){.dtype = spec->dtype, .rank = spec->rank};
    if (inputs->tensors[i].unsupported || spec->rank == TB_ANY) return false;
    if (!tb_trial_shape(sizes, inputs->tensors, i, array->shape)) return false;
    double elements = 1;
    for (int32_t axis = 0; axis < array->rank; axis++) elements *= (double)array->shape[axis];
    if (elements > (1 << 26) || !(array->data = calloc((size_t)elements + 1, (size_t)tb_dtype_size(spec->dtype))))
        return false;
    fill(array, level);
    return !tb_ort_failed(tb_ort_borrow(array, value));
}

/* `values` is room for each input and output, all null. */
static bool run_trial(const tb_ort_model *model, int sizes, int level, OrtValue **values, const trial *trial) {
    const size_t input_count = model->inputs.count, output_count = model->outputs.count;
    bool passed = true;
    size_t made = 0;
    for (; passed && made < input_count; made++)
        passed = make_input(&model->inputs, made, sizes, level, &trial->inputs[made], &values[made]);
    passed =
        passed && !tb_ort_failed(tb_ort->Run(model->session, NULL, model->inputs.names, (const OrtValue *const *)values,
                                             input_count, model->outputs.names, output_count, values + input_count));
    for (size_t o = 0; passed && o < output_count; o++)
        if (model->outputs.tensors[o].unsupported ||
            tb_ort_failed(tb_ort_view(values[input_count + o], &trial->outputs[o])))
            trial->outputs[o].rank = TB_ANY;
    for (size_t i = 0; i < input_count + output_count; i++) {
        if (values[i]) tb_ort->ReleaseValue(values[i]);
        values[i] = NULL;
    }
    while (made) free(trial->inputs[--made].data);
    return passed;
}

static tb_ort_extent observed_extent(const tb_ort_model *model, const trial *trials, size_t output, int32_t axis) {
    const int64_t first = trials[0].outputs[output].shape[axis], second = trials[1].outputs[output].shape[axis];
    if (first == second) return (tb_ort_extent){.kind = TB_EXTENT_FIXED, .size = first};
    for (size_t i = 0; i < model->inputs.count; i++)
        for (int32_t place = 0; place < trials[0].inputs[i].rank; place++)
            if (trials[0].inputs[i].shape[place] == first && trials[1].inputs[i].shape[place] == second)
                return (tb_ort_extent){.kind = TB_EXTENT_OF_INPUT, .input = i, .axis = place};
    return (tb_ort_extent){.kind = TB_EXTENT_UNKNOWN};
}

static void learn_output(tb_ort_model *model, const trial *trials, size_t o, bool foreign) {
    tb_spec *spec = &model->outputs.tensors[o].spec;
    const tb_array *seen = &trials[0].outputs[o];
    if (seen->rank == TB_ANY || seen->rank != trials[1].outputs[o].rank) return;
    const bool wrong_rank = spec->rank != TB_ANY && spec->rank != seen->rank;
    if (spec->rank != seen->rank) {
        model->forecasts[o] = (tb_ort_forecast){.unbindable = model->forecasts[o].unbindable || wrong_rank};
        spec->rank = seen->rank;
        for (int32_t axis = 0; axis < spec->rank; axis++) spec->shape[axis] = TB_ANY;
    }
    for (int32_t axis = 0; axis < spec->rank; axis++) {
        const tb_ort_extent observed = observed_extent(model, trials, o, axis);
        tb_ort_extent *extent = &model->forecasts[o].extents[axis];
        if (extent->kind == TB_EXTENT_UNKNOWN && !model->shapes_follow_data) *extent = observed;
        /* A file can declare the size that it was exported with. ONNX Runtime then refuses memory of another. */
        if (wrong_rank ||
            (spec->shape[axis] >= 0 && (observed.kind != TB_EXTENT_FIXED || observed.size != spec->shape[axis]))) {
            /* An exporter of trees guesses a width, where one of networks keeps an extent that may be free. */
            const bool fixed = foreign && observed.kind == TB_EXTENT_FIXED && !model->shapes_follow_data;
            spec->shape[axis] = fixed ? observed.size : TB_ANY;
            model->forecasts[o].unbindable = true;
        }
    }
}

static bool has_free_extent(const tb_spec *spec) {
    for (int32_t axis = 0; axis < spec->rank; axis++)
        if (spec->shape[axis] < 0) return true;
    return false;
}

static bool needs_trials(const tb_ort_model *model) {
    bool free_input = false;
    for (size_t i = 0; i < model->inputs.count; i++) free_input |= has_free_extent(&model->inputs.tensors[i].spec);
    for (size_t o = 0; o < model->outputs.count; o++) {
        const tb_spec *spec = &model->outputs.tensors[o].spec;
        if (spec->rank == TB_ANY || (free_input && spec->rank > 0 && !has_free_extent(spec))) return true;
        /* A lone output is always bound: a wrong size has no other output to spoil. */
        for (int32_t axis = 0; axis < spec->rank && model->outputs.count > 1; axis++)
            if (model->forecasts[o].extents[axis].kind == TB_EXTENT_UNKNOWN) return true;
    }
    return false;
}

static void run_trials(tb_ort_model *model, OrtValue **values, const trial trials[3], bool foreign) {
    int passed = 0, first_sizes = 0;
    for (int sizes = 0; sizes < TB_TRIAL_COUNT && passed < 2; sizes++)
        if (run_trial(model, sizes, 1, values, &trials[passed]) && passed++ == 0) first_sizes = sizes;
    if (passed < 2) return;
    /* Other values in the same shapes show whether an input gives a size, as to Reshape or TopK. */
    if (run_trial(model, first_sizes, 2, values, &trials[2]))
        for (size_t o = 0; o < model->outputs.count; o++)
            model->shapes_follow_data |= !tb_same_shape(&trials[0].outputs[o], &trials[2].outputs[o]);
    for (size_t o = 0; o < model->outputs.count; o++) learn_output(model, trials, o, foreign);
}

OrtStatus *tb_ort_learn_extents(tb_ort_model *model, tb_ort_traits traits) {
    if (!traits.foreign && !needs_trials(model)) return NULL;
    model->shapes_follow_data = traits.picks;
    if (traits.draws) return NULL; /* a trial would use up numbers of a seeded sequence */

    const size_t count = model->inputs.count + model->outputs.count;
    tb_array *arrays = tb_pool_zeros(&model->pool, 3 * count, sizeof *arrays);
    OrtValue **values = tb_pool_zeros(&model->pool, count, sizeof *values);
    if (!arrays || !values) return tb_ort_out_of_memory();
    trial trials[3];
    for (size_t t = 0; t < 3; t++) trials[t] = (trial){arrays + t * count, arrays + t * count + model->inputs.count};
    run_trials(model, values, trials, traits.foreign);
    return NULL;
}
