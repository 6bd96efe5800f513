#include "model/find_batch.h"

#include <stdlib.h>

/* Whose names for extents: the caller's, or the back end's. Tensors are numbered inputs first. */
typedef const tb_spec *naming(const tb_loaded *model, size_t tensor);

static const tb_spec *callers(const tb_loaded *model, size_t tensor) {
    const size_t inputs = model->inputs.count;
    return tensor < inputs ? &model->inputs.specs[tensor] : &model->outputs.specs[tensor - inputs];
}

static const tb_spec *models(const tb_loaded *model, size_t tensor) {
    const size_t inputs = model->inputs.count;
    return tensor < inputs ? &model->description.inputs[model->inputs.indices[tensor]].spec
                           : &model->description.outputs[model->outputs.indices[tensor - inputs]].spec;
}

static bool has_free_axis_0(const tb_spec *spec) {
    return spec->rank > 0 && spec->shape[0] < 0;
}

/* 0 if axis 0 has no name. */
static int64_t symbol_of(const tb_loaded *model, naming *names, size_t tensor) {
    const tb_spec *spec = names(model, tensor);
    return has_free_axis_0(callers(model, tensor)) && spec->rank > 0 && spec->shape[0] < TB_ANY ? spec->shape[0] : 0;
}

static size_t tensor_count(const tb_loaded *model) {
    return model->inputs.count + model->outputs.count;
}

/* The name that an output's axis 0 shares with a batched input's, or 0. */
static int64_t shared_symbol(const tb_loaded *model, naming *names, size_t output) {
    const int64_t symbol = symbol_of(model, names, output);
    for (size_t i = 0; i < model->inputs.count; i++)
        if (model->batched[i] && symbol_of(model, names, i) == symbol) return symbol;
    return 0;
}

/* Narrows the batched inputs by these names, and says how well that settles them. */
static tb_batch narrow(tb_loaded *model, naming *names, bool trusted) {
    int64_t batch = 0, last = 0;
    for (size_t o = model->inputs.count; o < tensor_count(model) && !batch; o++) batch = shared_symbol(model, names, o);
    size_t kept = 0;
    bool unnamed = false, dropped = false, differ = false;
    for (size_t i = 0; i < model->inputs.count; i++) {
        if (!model->batched[i]) continue;
        const int64_t symbol = symbol_of(model, names, i);
        model->batched[i] = !batch || !symbol || symbol == batch;
        dropped |= !model->batched[i];
        if (!model->batched[i]) continue;
        kept++;
        unnamed |= !symbol;
        differ |= symbol && last && symbol != last;
        if (symbol) last = symbol;
    }
    /* Exporters make up a new name for each input's batch, so the model's names can show only that two are one. */
    if (differ) return trusted ? TB_BATCH_AMBIGUOUS : TB_BATCH_LIKELY;
    return (unnamed && kept > 1) || (dropped && !trusted) ? TB_BATCH_LIKELY : TB_BATCH_KNOWN;
}

/* Whether an output's axis 0 has the name of an input's extent that is not the batch. */
static bool is_other_extent(const tb_loaded *model, naming *names, size_t output) {
    const int64_t symbol = symbol_of(model, names, output);
    if (!symbol || shared_symbol(model, names, output)) return false;
    for (size_t i = 0; i < model->inputs.count; i++)
        for (int32_t axis = 0; axis < names(model, i)->rank; axis++)
            if (names(model, i)->shape[axis] == symbol) return true;
    return false;
}

static bool has_other_free_extents(const tb_loaded *model) {
    for (size_t i = 0; i < model->inputs.count; i++) {
        const tb_spec *spec = &model->inputs.specs[i];
        if (spec->rank == TB_ANY) return true;
        for (int32_t axis = model->batched[i]; axis < spec->rank; axis++)
            if (spec->shape[axis] < 0) return true;
    }
    return false;
}

static void find_inputs(tb_loaded *model, bool declared) {
    const bool proven = model->description.rows == TB_ROWS_INDEPENDENT;
    bool found = false;
    for (size_t i = 0; i < model->inputs.count; i++)
        found |= model->batched[i] = proven ? symbol_of(model, models, i) == model->description.batch_symbol
                                            : has_free_axis_0(&model->inputs.specs[i]);
    model->batch = found ? TB_BATCH_KNOWN : TB_BATCH_NONE;
    if (proven || !found) return;
    model->batch = declared ? narrow(model, callers, true) : TB_BATCH_LIKELY;
    if (model->batch == TB_BATCH_KNOWN) return;
    const tb_batch by_model = narrow(model, models, false);
    if (by_model == TB_BATCH_KNOWN || model->batch != TB_BATCH_AMBIGUOUS) model->batch = by_model;
}

static void find_outputs(tb_loaded *model) {
    bool named = true;
    for (size_t o = model->inputs.count; o < tensor_count(model); o++) {
        model->batched[o] =
            model->batch != TB_BATCH_NONE && has_free_axis_0(callers(model, o)) && !is_other_extent(model, models, o);
        named &= shared_symbol(model, models, o) != 0;
    }
    model->outputs_follow_batch = named || model->independent_rows || !has_other_free_extents(model);
}

/* Frees axis 0 of a model whose batch is fixed. The first output shows which size that is. */
static void free_fixed_batch(tb_loaded *model) {
    int64_t batch = model->outputs.specs[0].rank > 0 ? model->outputs.specs[0].shape[0] : TB_ANY;
    for (size_t i = 0; i < model->inputs.count && batch < 0; i++)
        if (model->inputs.specs[i].rank > 0) batch = model->inputs.specs[i].shape[0];
    for (size_t i = 0; i < model->inputs.count && batch > 0; i++) {
        tb_spec *spec = &model->inputs.specs[i];
        if (spec->rank <= 0 || spec->shape[0] != batch) continue;
        model->batched[i] = true;
        model->fixed_batch = batch;
        model->batch = TB_BATCH_KNOWN;
        spec->shape[0] = TB_ANY;
    }
    for (size_t i = 0; i < model->outputs.count && model->fixed_batch; i++)
        if (model->outputs.specs[i].shape[0] == batch) model->outputs.specs[i].shape[0] = TB_ANY;
}

static tb_status check_independent_rows(const tb_loaded *model) {
    const char *remedy = "Load without it, and generate without --grid.";
    if (model->description.rows == TB_ROWS_DEPENDENT)
        return TB_FAIL(TB_ERROR_SIGNATURE, "independent_rows is set, but this model's rows affect each other. %s",
                       remedy);
    if (model->batch == TB_BATCH_NONE)
        return TB_FAIL(TB_ERROR_SIGNATURE,
                       "independent_rows is set, but no input shares a batch axis with the outputs. %s", remedy);
    for (size_t o = model->inputs.count; o < tensor_count(model); o++)
        if (callers(model, o)->rank != TB_ANY && !model->batched[o])
            return TB_FAIL(TB_ERROR_SIGNATURE,
                           "independent_rows is set, but output '%s' has no row for each row of the batch. %s",
                           callers(model, o)->name, remedy);
    return TB_OK;
}

tb_status tb_find_batch(tb_loaded *model, bool declared) {
    model->batched = calloc(tensor_count(model), sizeof *model->batched);
    if (!model->batched) return TB_OUT_OF_MEMORY();
    find_inputs(model, declared);
    if (model->independent_rows && model->batch == TB_BATCH_NONE) free_fixed_batch(model);
    find_outputs(model);
    return model->independent_rows ? check_independent_rows(model) : TB_OK;
}
