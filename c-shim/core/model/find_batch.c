/* Which tensors carry the batch, and on which axis. */
#include "model/model.h"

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

static int32_t *batch_axis(const tb_loaded *model, size_t tensor) {
    const size_t inputs = model->inputs.count;
    return tensor < inputs ? &model->inputs.batch_axes[tensor] : &model->outputs.batch_axes[tensor - inputs];
}

static bool is_batched(const tb_loaded *model, size_t tensor) {
    return *batch_axis(model, tensor) != TB_ANY;
}

static size_t tensor_count(const tb_loaded *model) {
    return model->inputs.count + model->outputs.count;
}

static bool has_free_axis_0(const tb_spec *spec) {
    return spec->rank > 0 && spec->shape[0] < 0;
}

/* The name of a batched input's batch, or 0. */
static int64_t symbol_of(const tb_loaded *model, naming *names, size_t input) {
    const tb_spec *spec = names(model, input);
    const int32_t axis = *batch_axis(model, input);
    return axis != TB_ANY && axis < spec->rank && spec->shape[axis] < TB_ANY ? spec->shape[axis] : 0;
}

/* The name that a tensor's axis shares with a batched input's batch, or 0. */
static int64_t shared_symbol(const tb_loaded *model, naming *names, size_t tensor, int32_t axis) {
    const tb_spec *spec = names(model, tensor);
    for (size_t i = 0; axis < spec->rank && callers(model, tensor)->shape[axis] < 0 && i < model->inputs.count; i++)
        if (spec->shape[axis] < TB_ANY && symbol_of(model, names, i) == spec->shape[axis]) return spec->shape[axis];
    return 0;
}

/* Narrows the batched inputs by these names, and says how well that settles them. */
static tb_batch narrow(tb_loaded *model, naming *names, bool trusted, bool *is_guess) {
    int64_t batch = 0, last = 0;
    for (size_t o = model->inputs.count; o < tensor_count(model) && !batch; o++)
        batch = shared_symbol(model, names, o, 0);
    size_t kept = 0;
    bool unnamed = false, dropped = false, differ = false;
    for (size_t i = 0; i < model->inputs.count; i++) {
        const int64_t symbol = symbol_of(model, names, i);
        if (batch && symbol && symbol != batch) {
            *batch_axis(model, i) = TB_ANY;
            dropped = true;
        }
        if (!is_batched(model, i)) continue;
        kept++;
        unnamed |= !symbol;
        differ |= symbol && last && symbol != last;
        if (symbol) last = symbol;
    }
    *is_guess = differ || (unnamed && kept > 1);
    /* Exporters make up a new name for each input's batch, so the model's names can show only that two are one. */
    if (differ && trusted) return TB_BATCH_AMBIGUOUS;
    return *is_guess || (dropped && !trusted) ? TB_BATCH_LIKELY : TB_BATCH_KNOWN;
}

/* With no word from the caller or a proof, the batch is among the free first axes. */
static void guess_inputs(tb_loaded *model, bool declared) {
    bool found = false, is_guess;
    for (size_t i = 0; i < model->inputs.count; i++) {
        *batch_axis(model, i) = has_free_axis_0(callers(model, i)) ? 0 : TB_ANY;
        found |= is_batched(model, i);
    }
    if (!found) return;
    model->batch = declared ? narrow(model, callers, true, &is_guess) : TB_BATCH_LIKELY;
    if (model->batch == TB_BATCH_KNOWN) return;
    const tb_batch by_model = narrow(model, models, false, &is_guess);
    if (by_model == TB_BATCH_KNOWN || model->batch != TB_BATCH_AMBIGUOUS) model->batch = by_model;
    /* A caller that has declared its inputs says by that which are tables. */
    if (is_guess && !declared) model->batch = TB_BATCH_AMBIGUOUS;
}

/* Finds the batch on another axis, as a recurrent cell's state has it, by its name. */
static void follow_name(tb_loaded *model, naming *names, size_t tensor) {
    for (int32_t axis = 0; !is_batched(model, tensor) && axis < callers(model, tensor)->rank; axis++)
        if (shared_symbol(model, names, tensor, axis)) *batch_axis(model, tensor) = axis;
}

/* Whether an output's axis 0 has the name of an input's extent that is not the batch. */
static bool is_other_extent(const tb_loaded *model, size_t output) {
    const tb_spec *spec = models(model, output);
    for (size_t i = 0; spec->rank > 0 && spec->shape[0] < TB_ANY && i < model->inputs.count; i++)
        if (tb_axis_named(models(model, i), spec->shape[0]) != TB_ANY) return true;
    return false;
}

static bool has_other_free_extents(const tb_loaded *model) {
    for (size_t i = 0; i < model->inputs.count; i++) {
        const tb_spec *spec = callers(model, i);
        if (spec->rank == TB_ANY) return true;
        for (int32_t axis = 0; axis < spec->rank; axis++)
            if (spec->shape[axis] < 0 && axis != *batch_axis(model, i)) return true;
    }
    return false;
}

static void find_outputs(tb_loaded *model) {
    bool named = true;
    for (size_t o = model->inputs.count; o < tensor_count(model); o++) {
        const tb_spec *spec = callers(model, o);
        int32_t *axis = batch_axis(model, o);
        if (model->batch == TB_BATCH_NONE) *axis = TB_ANY;
        follow_name(model, models, o);
        named &= *axis != TB_ANY;
        const bool may_lead = spec->rank == TB_ANY ? model->independent_rows : has_free_axis_0(spec);
        if (*axis == TB_ANY && model->batch != TB_BATCH_NONE && may_lead && !is_other_extent(model, o)) *axis = 0;
    }
    model->outputs_follow_batch = named || model->independent_rows || !has_other_free_extents(model);
}

/* Unless the caller says which, a fixed batch is on axis 0, and the first output shows its size. */
static void find_fixed_batch(tb_loaded *model) {
    int64_t batch = model->outputs.specs[0].rank > 0 ? model->outputs.specs[0].shape[0] : TB_ANY;
    for (size_t i = 0; i < model->inputs.count && batch < 0; i++)
        if (callers(model, i)->rank > 0) batch = callers(model, i)->shape[0];
    for (size_t t = 0; t < tensor_count(model) && batch > 0; t++) {
        if (callers(model, t)->rank <= 0 || callers(model, t)->shape[0] != batch) continue;
        if (t < model->inputs.count) model->fixed_batch = batch;
        if (model->fixed_batch) *batch_axis(model, t) = 0;
    }
    if (model->fixed_batch) model->batch = TB_BATCH_KNOWN;
}

static void take_declared(tb_loaded *model) {
    for (size_t i = 0; i < model->inputs.count; i++) {
        const int64_t extent = is_batched(model, i) ? callers(model, i)->shape[*batch_axis(model, i)] : TB_ANY;
        if (extent >= 0 && !model->independent_rows) *batch_axis(model, i) = TB_ANY;
        if (extent >= 0 && model->independent_rows) model->fixed_batch = extent;
        if (is_batched(model, i)) model->batch = TB_BATCH_KNOWN;
    }
    for (size_t o = model->inputs.count; model->fixed_batch && o < tensor_count(model); o++)
        if (!is_batched(model, o) && tb_axis_named(callers(model, o), model->fixed_batch) == 0)
            *batch_axis(model, o) = 0;
}

/* A proof along another axis is not taken for the batch of a mask where that may mean a free axis 0. */
static tb_status take_proof(tb_loaded *model, bool is_named) {
    bool is_clear = is_named, may_lead = false;
    for (size_t t = 0; t < tensor_count(model); t++) {
        const int32_t proven = tb_axis_named(models(model, t), model->description.batch_symbol);
        if (is_batched(model, t) && proven != TB_ANY && proven != *batch_axis(model, t))
            return TB_FAIL(TB_ERROR_SIGNATURE,
                           "the plan has the batch of '%s' on axis %d, but axis %d was expected. Give compile and "
                           "generate the same --input.",
                           callers(model, t)->name, proven, *batch_axis(model, t));
        *batch_axis(model, t) = proven;
        if (t >= model->inputs.count) continue;
        if (proven != TB_ANY) model->batch = TB_BATCH_KNOWN;
        is_clear |= proven == 0;
        may_lead |= has_free_axis_0(callers(model, t));
    }
    model->splits = model->batch == TB_BATCH_KNOWN;
    if (model->splits && may_lead && !is_clear) model->batch = TB_BATCH_AMBIGUOUS;
    return TB_OK;
}

/* With independent rows a batch may have any size, even where the model or the caller has stated one. */
static tb_status free_batch(tb_loaded *model) {
    const char *remedy = "Load without it, and generate without --grid.";
    if (model->batch == TB_BATCH_NONE)
        return TB_FAIL(TB_ERROR_SIGNATURE,
                       "independent_rows is set, but no input shares a batch axis with the outputs. %s", remedy);
    for (size_t t = 0; t < tensor_count(model); t++) {
        tb_spec *spec = (tb_spec *)callers(model, t);
        if (t >= model->inputs.count && !is_batched(model, t))
            return TB_FAIL(TB_ERROR_SIGNATURE,
                           "independent_rows is set, but output '%s' has no row for each row of the batch. %s",
                           spec->name, remedy);
        if (is_batched(model, t) && spec->shape[*batch_axis(model, t)] >= 0)
            spec->shape[*batch_axis(model, t)] = TB_ANY;
    }
    return TB_OK;
}

tb_status tb_find_batch(tb_loaded *model, bool declared) {
    const bool proven = model->description.rows == TB_ROWS_INDEPENDENT;
    bool is_named = false;
    for (size_t i = 0; i < model->inputs.count; i++) is_named |= is_batched(model, i);
    if (proven)
        TB_TRY(take_proof(model, is_named));
    else if (is_named)
        take_declared(model);
    else
        guess_inputs(model, declared);
    for (size_t i = 0; !proven && !is_named && i < model->inputs.count; i++) follow_name(model, models, i);
    if (model->independent_rows && model->batch == TB_BATCH_NONE) find_fixed_batch(model);
    find_outputs(model);
    model->splits |= model->batch == TB_BATCH_KNOWN && model->independent_rows;
    return model->independent_rows ? free_batch(model) : TB_OK;
}
