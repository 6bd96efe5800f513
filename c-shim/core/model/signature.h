/* Matches the tensors that a caller expects with those that a model has. */
#ifndef TB_SIGNATURE_H
#define TB_SIGNATURE_H

#include "error.h"

/* The inputs or the outputs, in the order of the caller's arguments. */
typedef struct tb_side {
    size_t count;
    tb_spec *specs;      /* what both the caller and the model say; the names are owned */
    size_t *indices;     /* into the back end's description */
    int32_t *batch_axes; /* TB_ANY for a tensor that has no rows; at first, where the caller has TB_BATCH */
} tb_side;

typedef enum tb_matching {
    TB_MATCH_DECLARED, /* the caller's specs are its whole signature */
    TB_MATCH_HINTS     /* they refine some inputs and pick some outputs; the model's own names are kept */
} tb_matching;

/* The first axis that has this extent, or TB_ANY. */
static inline int32_t tb_axis_named(const tb_spec *spec, int64_t symbol) {
    for (int32_t axis = 0; axis < spec->rank; axis++)
        if (spec->shape[axis] == symbol) return axis;
    return TB_ANY;
}

tb_status tb_check_specs(const tb_spec *specs, size_t count);
/* With `any_precision`, float32 and float64 stand for each other: `compile` can change a model's. */
tb_status tb_match_signature(const tb_options *options, tb_matching matching, bool any_precision,
                             const tb_backend_description *model, tb_side *inputs, tb_side *outputs);
void tb_side_free(tb_side *side);

#endif
