/* Inclusive bounds on a model's tensors: a plan's own, and the caller's, which take their place. */
#ifndef TB_BOUNDS_H
#define TB_BOUNDS_H

#include "model/fields.h"

/* For each element of one row, in the model's terms. A tensor with no rows may repeat that along its first axes. */
typedef struct tb_bounds {
    tb_shape row;
    int64_t size;
    bool are_finite;
    double *lowest, *highest; /* those in force */
    double *set[2];           /* the caller's lowest and highest; NaN where it has set none */
    double values[];
} tb_bounds;

/* At the load. */
tb_status tb_take_plan_bounds(tb_loaded *model);
/* Gives a new model the bounds that were set on the one behind `old`, if there is one. */
tb_status tb_inherit_bounds(tb_loaded *model, tb_model old);

#endif
