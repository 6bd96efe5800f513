/* How a call is carried out. A schedule follows from the model and from how the arguments are laid out. Once made it
 * does not change, and it serves each later call that is laid out alike.
 *
 * The back end takes and gives `ports`. Each of the caller's arrays is a field slice of one. A call goes through the
 * `cells` of a grid, or of a plain batch, a `block` of live rows at a time. A port that has no rows, as when the batch
 * cannot be split, counts as a single row. */
#ifndef TB_SCHEDULE_H
#define TB_SCHEDULE_H

#include "call/call.h"
#include "model/bounds.h"
#include "model/entries.h"

/* A value, tangent or adjoint is in list 2 * role if it is an input's, and in the next if it is an output's. */
enum {
    TB_INPUTS,
    TB_OUTPUTS,
    TB_INPUT_TANGENTS,
    TB_OUTPUT_TANGENTS,
    TB_INPUT_ADJOINTS,
    TB_OUTPUT_ADJOINTS,
    TB_JACOBIANS,
    TB_TARGETS,
    TB_LOSS_WEIGHTS,
    TB_WHERE,
    TB_VALID,
    TB_ROW_IDS,
    TB_DEFAULT_WEIGHT, /* ours, and not the caller's */
    TB_LISTS
};

/* A request's form has a bit for each list that it has, and these. Its counts lie above them. */
enum { TB_ACCUMULATES = 1 << TB_LISTS, TB_OUTPUT_AXES_FIRST = 2 << TB_LISTS, TB_ANY_FORM = 4 << TB_LISTS };

typedef struct tb_request {
    uint64_t form;
    bool from_fortran;
    size_t input_count, output_count;
    int64_t step;                       /* set only with row ids */
    double *loss;                       /* set only for train */
    const tb_argument *lists[TB_LISTS]; /* only those of the form are set */
} tb_request;

typedef struct tb_port_layout {
    const tb_port *port;
    size_t number;
    bool is_output;
    int32_t dtype;
    const tb_slice *slices, *slices_end;
    tb_tensor *tensor;       /* of an output: where an owned result goes, or null */
    const tb_bounds *bounds; /* or null */

    bool batched;
    int32_t batch_axis;
    bool sized; /* false for an output that has no array, and whose shape only the back end knows */
    tb_shape row;
    int64_t row_size, row_bytes;

    int64_t pitch; /* 0, or its buffer has the rows side by side, and their elements this many apart */

    bool narrows;     /* some of its reals go from float64 to float32 */
    bool may_not_fit; /* some of its integers go to a type that lacks some values */
    bool overlapped;  /* of an input: an output may lie in it */
    bool turned;      /* its rows do not follow each other in the back end's array, as other axes come first */
    tb_array window;  /* one line of it, where one array holds it all; otherwise of no type */
    bool lendable;    /* the back end can use a window where it lies */
    bool buffered;    /* it cannot always do so */
} tb_port_layout;

/* The axes that stand where the batch stood, slowest first. A line is what the last ones make together. */
typedef struct tb_grid {
    tb_shape shape;
    bool flipped;      /* they are the caller's in reverse, as its first is the fastest */
    int32_t line_axis; /* the first axis of a line */
    int64_t cells, line_cells;
} tb_grid;

typedef struct tb_schedule {
    const tb_loaded *model;
    tb_entry kind;
    const tb_entry_point *entry;
    tb_slice *slices, *slices_end; /* what is read, then the results, then `valid` */
    size_t present_count;          /* of the arguments in the lists */
    bool has_absent;
    tb_port_layout *ports, *outputs, *ports_end;
    const tb_slice *where, *valid, *row_ids; /* each may be null */
    tb_shape *rows;                          /* for each variable */
    tb_grid grid;
    int64_t block_rows, block_count; /* the most of each */

    int64_t pitch; /* of every batched port */

    bool by_rows;       /* batched ports have a row for each cell; otherwise every port is whole */
    bool idle;          /* the batch is empty, and so is each result */
    bool accumulates;   /* adjoints are added to the caller's */
    bool judges;        /* values are checked against their bounds, and results for being finite */
    bool sums;          /* something is summed over the rows */
    bool pads;          /* a fixed batch may be filled up with copies of a row */
    bool holds;         /* no block is delivered until the last has been judged */
    bool looks_first;   /* all inputs are gathered once beforehand, to see that they fit */
    bool runs_in_place; /* one run on the caller's own arrays is all there is to do */
    bool has_shortcut;
    bool is_reusable;
} tb_schedule;

/* The first half of making a schedule: checks the arguments, and finds the slices, the grid and the ports' shapes. */
tb_status tb_check_request(tb_schedule *schedule, const tb_request *request);
/* The second half: sizes the blocks, and finds what is lent and what is held. */
tb_status tb_schedule_blocks(tb_schedule *schedule);
/* Orders the grid's axes as they lie in memory, and makes its lines as long as all arrays allow. */
void tb_arrange_grid(tb_schedule *schedule);
/* Whether a repeated call can go the way of shortcut.c. */
bool tb_has_shortcut(const tb_schedule *schedule);
size_t tb_count_present(const tb_request *request);
/* Once the slices are read: gives each port its shape, from what they have shown of the free extents. */
tb_status tb_shape_ports(tb_schedule *schedule);
bool tb_has_port(const tb_schedule *schedule, tb_role role, size_t variable, size_t output);
tb_status tb_size_port(tb_port_layout *port);
tb_status tb_check_bounds_fit(const tb_loaded *model, const tb_port_layout *port);

static inline bool tb_has_slices(const tb_port_layout *port) {
    return port->slices < port->slices_end;
}

/* Whether tb_copy_array can move such values to and from a port of this type. */
static inline bool tb_copies_as_it_is(tb_held_type held, int32_t dtype) {
    return tb_is_real(held.dtype) || (held.dtype == dtype && !held.from_one && held.logical == (dtype == TB_BOOL));
}

/* The bytes in the port's buffer from one row to the next, and from one element of a row to the next. */
static inline int64_t tb_row_step(const tb_port_layout *port) {
    return port->pitch ? tb_dtype_size(port->dtype) : port->row_bytes;
}

static inline int64_t tb_element_step(const tb_port_layout *port) {
    return (port->pitch ? port->pitch : 1) * tb_dtype_size(port->dtype);
}

/* The port as an array of so many rows, which is dense unless it has a pitch. */
static inline void tb_describe_port(const tb_port_layout *port, void *data, int64_t rows, tb_array *array) {
    array->data = data;
    array->dtype = port->dtype;
    array->rank = port->batched + port->row.rank;
    uint64_t stride = (uint64_t)tb_element_step(port);
    for (int32_t axis = array->rank - 1, in_row = port->row.rank; axis >= 0; axis--) {
        const bool is_batch = port->batched && axis == port->batch_axis;
        array->shape[axis] = is_batch ? rows : port->row.extents[--in_row];
        array->strides[axis] = is_batch && port->pitch ? tb_row_step(port) : (int64_t)stride;
        if (!is_batch || !port->pitch) stride *= (uint64_t)array->shape[axis];
    }
}

/* The bytes from one cell of a line to the next. */
static inline int64_t tb_cell_step(const tb_grid *grid, const tb_slice *slice) {
    return grid->shape.rank ? slice->grid_strides[grid->shape.rank - 1] : 0;
}

static inline int64_t tb_line_offset(const tb_grid *grid, const tb_slice *slice, const int64_t *index) {
    int64_t offset = 0;
    for (int32_t axis = 0; axis < grid->line_axis; axis++) offset += index[axis] * slice->grid_strides[axis];
    return offset;
}

static inline uintptr_t tb_alignment_mask(const tb_loaded *model, int32_t dtype) {
    return (model->description.alignment ? model->description.alignment : (size_t)tb_dtype_size(dtype)) - 1;
}

static inline bool tb_is_on_device(const tb_loaded *model, const void *address) {
    return model->backend->is_device_memory && address && model->backend->is_device_memory(model->instance, address);
}

#endif
