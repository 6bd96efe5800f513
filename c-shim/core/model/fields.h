/* The model's tensors, and the caller's arrays that hold them. Made at the load. */
#ifndef TB_FIELDS_H
#define TB_FIELDS_H

#include "model/model.h"

/* A shape that may not be wholly known yet. */
typedef struct tb_shape {
    int32_t rank;
    int64_t extents[TB_MAX_RANK];
} tb_shape;

/* One of predict's tensors, as the back end numbers them, inputs first. */
struct tb_variable {
    tb_spec spec;                 /* what both the caller and the model say */
    const tb_backend_tensor *own; /* what the model says */
    bool batched;
    int32_t batch_axis;
    size_t first_field, field_count; /* none for an output that the caller left out */
    struct tb_bounds *bounds;        /* or null */
};

/* One of a call's arguments, inputs first. Without tb_fields, there is one for each tensor. */
struct tb_placed_field {
    char *name;
    size_t variable;
    int32_t axis;         /* or TB_ANY */
    int64_t first, width; /* along that axis; see tb_field */
    bool from_one, converts;
};

tb_status tb_place_fields(tb_loaded *model, const tb_options *options);
void tb_free_fields(tb_loaded *model);

static inline size_t tb_variable_count(const tb_loaded *model) {
    return model->description.input_count + model->description.output_count;
}

static inline int64_t tb_shape_size(const tb_shape *shape) {
    uint64_t size = 1;
    for (int32_t axis = 0; axis < shape->rank; axis++) size *= (uint64_t)shape->extents[axis];
    return (int64_t)size;
}

/* Whether the shape's last extents are those of `end`. */
static inline bool tb_shape_ends_with(const tb_shape *shape, const tb_shape *end) {
    bool same = shape->rank >= end->rank;
    for (int32_t i = 1; same && i <= end->rank; i++)
        same = shape->extents[shape->rank - i] == end->extents[end->rank - i];
    return same;
}

/* The variable's shape, with TB_ANY for a free extent; `by_rows`, without its batch. */
static inline void tb_row_of(const tb_variable *variable, bool by_rows, tb_shape *row) {
    row->rank = variable->spec.rank == TB_ANY ? TB_ANY : 0;
    for (int32_t axis = 0; axis < variable->spec.rank; axis++)
        if (!by_rows || !variable->batched || axis != variable->batch_axis)
            row->extents[row->rank++] = variable->spec.shape[axis] < 0 ? TB_ANY : variable->spec.shape[axis];
}

#endif
