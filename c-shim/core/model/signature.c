#include "model/signature.h"

#include "array.h"

#include <stdlib.h>
#include <string.h>

#define REGENERATE "Load the model that the module was made for, or run 'tensorbridge generate' again."

typedef struct side_match {
    const char *role;
    const tb_spec *wanted;
    size_t wanted_count;
    const tb_backend_tensor *found;
    size_t found_count;
    bool lone_matches, hints, reversed, any_precision;
} side_match;

tb_status tb_check_specs(const tb_spec *specs, size_t count) {
    if (!specs) return TB_OK;
    if (count > TB_MAX_TENSORS)
        return TB_FAIL(TB_ERROR_ARGUMENT, "%zu tensors are listed; the limit is %d", count, TB_MAX_TENSORS);
    for (size_t i = 0; i < count; i++) {
        const tb_spec *spec = &specs[i];
        if (!spec->name || spec->rank < TB_ANY || spec->rank > TB_MAX_RANK ||
            (spec->dtype && !tb_dtype_size(spec->dtype)))
            return TB_FAIL(TB_ERROR_ARGUMENT, "spec %zu has no name, or an impossible type or rank", i);
        for (size_t j = 0; j < i; j++)
            if (strcmp(specs[j].name, spec->name) == 0)
                return TB_FAIL(TB_ERROR_ARGUMENT, "the tensor '%s' is listed twice", spec->name);
    }
    return TB_OK;
}

static tb_status find_tensor(const side_match *match, const char *name, size_t *index) {
    for (*index = 0; *index < match->found_count; ++*index)
        if (strcmp(match->found[*index].spec.name, name) == 0) return TB_OK;
    *index = 0;
    if (match->lone_matches && match->wanted_count == 1 && match->found_count == 1) return TB_OK;
    tb_fail(tb_last_error(), TB_ERROR_SIGNATURE, "the model has no %s '%s'; it has ", match->role, name);
    for (size_t i = 0; i < match->found_count; i++) tb_error_append("%s'%s'", i ? ", " : "", match->found[i].spec.name);
    tb_error_append("%s. %s", match->found_count ? "" : "none", match->hints ? "Use one of its names." : REGENERATE);
    return TB_ERROR_SIGNATURE;
}

static bool merge_shape(const tb_spec *wanted, tb_spec *merged) {
    if (wanted->rank == TB_ANY) return true;
    if (merged->rank == TB_ANY) {
        merged->rank = wanted->rank;
        for (int32_t axis = 0; axis < wanted->rank; axis++) merged->shape[axis] = TB_ANY;
    }
    if (merged->rank != wanted->rank) return false;
    for (int32_t axis = 0; axis < wanted->rank; axis++) {
        const int64_t extent = wanted->shape[axis];
        if (merged->shape[axis] < 0 && extent != TB_ANY)
            merged->shape[axis] = extent;
        else if (extent >= 0 && extent != merged->shape[axis])
            return false;
    }
    return true;
}

static tb_status merge(const side_match *match, const tb_spec *wanted, const tb_spec *found, tb_spec *merged) {
    const char *remedy = match->hints ? "Give what the model has." : REGENERATE;
    const bool both_real =
        match->any_precision && !match->hints && tb_is_real(wanted->dtype) && tb_is_real(found->dtype);
    if (wanted->dtype && wanted->dtype != found->dtype && !both_real)
        return TB_FAIL(TB_ERROR_SIGNATURE, "%s '%s' is %s in the model, but %s was expected. %s", match->role,
                       wanted->name, tb_dtype_name(found->dtype), tb_dtype_name(wanted->dtype), remedy);
    if (merge_shape(wanted, merged)) return TB_OK;
    return TB_FAIL(TB_ERROR_SIGNATURE, "%s '%s' has shape %s in the model, but %s was expected. %s", match->role,
                   wanted->name, tb_format_shape(found->rank, found->shape, match->reversed).text,
                   tb_format_shape(wanted->rank, wanted->shape, match->reversed).text, remedy);
}

static tb_status add_tensor(const side_match *match, size_t index, const tb_spec *wanted, tb_side *side) {
    const tb_backend_tensor *found = &match->found[index];
    if (found->unsupported)
        return TB_FAIL(TB_ERROR_SIGNATURE,
                       "%s '%s' is %s, which cannot be passed. Choose another signature or other outputs, or export "
                       "the model without it.",
                       match->role, found->spec.name, found->unsupported);
    tb_spec *spec = &side->specs[side->count];
    *spec = found->spec;
    /* The back end's symbols would be confused with the caller's, and it checks its own. */
    for (int32_t axis = 0; match->wanted && axis < spec->rank; axis++)
        if (spec->shape[axis] < 0) spec->shape[axis] = TB_ANY;
    if (wanted) TB_TRY(merge(match, wanted, &found->spec, spec));
    spec->name = strdup(wanted && !match->hints ? wanted->name : found->spec.name);
    if (!spec->name) return TB_OUT_OF_MEMORY();
    side->batch_axes[side->count] = wanted ? tb_axis_named(wanted, TB_BATCH) : TB_ANY;
    side->indices[side->count++] = index;
    return TB_OK;
}

static tb_status allocate_side(const side_match *match, tb_side *side) {
    if (match->found_count > TB_MAX_TENSORS)
        return TB_FAIL(TB_ERROR_SIGNATURE, "the model has %zu %ss, and the limit is %d. Stack them into fewer tensors.",
                       match->found_count, match->role, TB_MAX_TENSORS);
    side->specs = calloc(match->found_count + 1, sizeof *side->specs);
    side->indices = calloc(match->found_count + 1, sizeof *side->indices);
    side->batch_axes = calloc(match->found_count + 1, sizeof *side->batch_axes);
    return side->specs && side->indices && side->batch_axes ? TB_OK : TB_OUT_OF_MEMORY();
}

static tb_status take_wanted(const side_match *match, tb_side *side) {
    for (size_t i = 0, index; i < match->wanted_count; i++) {
        TB_TRY(find_tensor(match, match->wanted[i].name, &index));
        TB_TRY(add_tensor(match, index, &match->wanted[i], side));
    }
    return TB_OK;
}

/* Takes every tensor in the model's order, refined by the hint that names it. */
static tb_status take_all(const side_match *match, tb_side *side) {
    size_t named[TB_MAX_TENSORS];
    const size_t hint_count = match->wanted ? match->wanted_count : 0;
    for (size_t i = 0; i < hint_count; i++) TB_TRY(find_tensor(match, match->wanted[i].name, &named[i]));
    for (size_t index = 0; index < match->found_count; index++) {
        const tb_spec *hint = NULL;
        for (size_t i = 0; i < hint_count; i++)
            if (named[i] == index) hint = &match->wanted[i];
        TB_TRY(add_tensor(match, index, hint, side));
    }
    return TB_OK;
}

static tb_status require_all(const side_match *match, const tb_side *side) {
    for (size_t index = 0; index < match->found_count; index++) {
        bool given = false;
        for (size_t i = 0; i < side->count; i++) given |= side->indices[i] == index;
        if (!given)
            return TB_FAIL(TB_ERROR_SIGNATURE, "the model needs the input '%s', which was not expected. " REGENERATE,
                           match->found[index].spec.name);
    }
    return TB_OK;
}

/* The caller's symbol for the input extent that the model gives this one, or TB_ANY. */
static int64_t callers_symbol(const tb_backend_description *model, const tb_side *inputs, int64_t symbol) {
    for (size_t i = 0; i < inputs->count; i++) {
        const tb_spec *own = &model->inputs[inputs->indices[i]].spec;
        for (int32_t axis = 0; axis < own->rank; axis++)
            if (own->shape[axis] == symbol && inputs->specs[i].shape[axis] < TB_ANY)
                return inputs->specs[i].shape[axis];
    }
    return TB_ANY;
}

/* Where the inputs have the caller's symbols, so must the outputs. */
static void translate_symbols(const tb_backend_description *model, const tb_side *inputs, tb_side *outputs) {
    for (size_t o = 0; o < outputs->count; o++) {
        const tb_spec *own = &model->outputs[outputs->indices[o]].spec;
        int64_t *shape = outputs->specs[o].shape;
        for (int32_t axis = 0; axis < own->rank; axis++)
            if (own->shape[axis] < TB_ANY && shape[axis] == own->shape[axis])
                shape[axis] = callers_symbol(model, inputs, own->shape[axis]);
    }
}

tb_status tb_match_signature(const tb_options *options, tb_matching matching, bool any_precision,
                             const tb_backend_description *model, tb_side *inputs, tb_side *outputs) {
    const bool hints = matching == TB_MATCH_HINTS, reversed = options->reversed_axes;
    const side_match in = {"input", options->inputs, options->input_count, model->inputs, model->input_count, true,
                           hints,   reversed,        any_precision};
    const side_match out = {
        "output", options->outputs, options->output_count, model->outputs, model->output_count, !hints,
        hints,    reversed,         any_precision};
    TB_TRY(allocate_side(&in, inputs));
    TB_TRY(allocate_side(&out, outputs));
    TB_TRY(in.wanted && !hints ? take_wanted(&in, inputs) : take_all(&in, inputs));
    TB_TRY(require_all(&in, inputs));
    TB_TRY(out.wanted ? take_wanted(&out, outputs) : take_all(&out, outputs));
    if (in.wanted && !out.wanted) translate_symbols(model, inputs, outputs);
    if (outputs->count == 0) return TB_FAIL(TB_ERROR_SIGNATURE, "the model has no outputs. Export one that has.");
    return TB_OK;
}

void tb_side_free(tb_side *side) {
    for (size_t i = 0; i < side->count; i++) free((char *)side->specs[i].name);
    free(side->specs);
    free(side->indices);
    free(side->batch_axes);
}
