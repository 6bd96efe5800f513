/* One call of any entry, on fields or whole tensors.
 *
 * The back end takes and gives dense `ports`. Each of the caller's arrays is a `piece`: a box within every row of one
 * port. The call goes through the `cells` of a grid, or of a plain batch, a `block` of live rows at a time: it gathers
 * the pieces into the ports' buffers, runs the back end, and scatters the results. A port that has no rows, as when
 * the batch cannot be split, counts as a single row. */
#ifndef TB_JOB_H
#define TB_JOB_H

#include "model/entries.h"
#include "model/worker.h"

/* Fortran's default logicals, which are integers of these sizes. Only module tensorbridge passes them. */
enum { TB_LOGICAL32 = 101, TB_LOGICAL64 = 102 };

typedef struct tb_piece_axis {
    int64_t extent;
    int64_t stride;   /* in the caller's array, in bytes */
    int64_t elements; /* the stride in the port's row */
} tb_piece_axis;

typedef struct tb_piece {
    const tb_placed_field *field; /* of a Jacobian, the output's; null for a mask */
    char *data;
    int32_t dtype;
    bool logical, from_one;
    tb_span span;
    int64_t grid_strides[TB_MAX_RANK];
    int64_t first;  /* its first element in the port's row */
    int64_t size;   /* its elements in one row */
    int axis_count; /* at least 1; axes of extent 1 are left out, and those that continue each other are joined */
    tb_piece_axis axes[TB_MAX_RANK];
    /* For the next call to compare with: the array as it was given, and its place in the request. */
    tb_array given;
    int list;
    size_t index;
} tb_piece;

typedef struct tb_port_state {
    const tb_port *port;
    tb_piece *pieces;
    size_t piece_count;
    int32_t dtype;
    bool batched;
    bool sized; /* false for an output that nobody wants and whose shape only the back end knows */
    bool lendable, buffered, overlapped;
    tb_shape row;
    int64_t row_size, row_bytes;
    char *data; /* the present block's rows: in the buffer, or the caller's own */
    bool lent;
} tb_port_state;

/* The axes that stand where the batch stood, slowest first. A line is what the last ones make together. */
typedef struct tb_grid {
    tb_shape shape;
    bool flipped;      /* they are the caller's in reverse, as its first is the fastest */
    int32_t line_axis; /* the first axis of a line */
    int64_t cells, line_cells;
} tb_grid;

/* Rows of a block that lie in one line. */
typedef struct tb_segment {
    int64_t line, index[TB_MAX_RANK]; /* its number, and its subscripts before line_axis */
    int64_t start, count;
    const int64_t *at; /* each row's place in the line, or null if they follow each other from `start` */
} tb_segment;

typedef struct tb_block {
    int64_t first_cell, end_cell, rows;
    tb_segment *segments;
    size_t segment_count;
    int64_t *places; /* room for the segments' `at` */
    bool *bad;       /* for each row, whether a check has failed */
} tb_block;

typedef enum tb_fault { TB_NO_FAULT, TB_BELOW, TB_ABOVE, TB_NOT_FINITE, TB_MISFIT } tb_fault;

/* The earliest row's wrong value. */
typedef struct tb_offence {
    tb_fault fault;
    const tb_port_state *port;
    int64_t row, element;
    double value, bound;
    int32_t dtype; /* that it does not fit */
} tb_offence;

enum {
    TB_INPUTS,
    TB_OUTPUTS,
    TB_INPUT_TANGENTS,
    TB_OUTPUT_TANGENTS,
    TB_INPUT_ADJOINTS,
    TB_OUTPUT_ADJOINTS,
    TB_JACOBIANS,
    TB_TARGETS,
    TB_LISTS
};

typedef struct tb_lists {
    const tb_argument *arguments[TB_LISTS];
    size_t counts[TB_LISTS];
} tb_lists;

/* Kept by each thread for each entry, so that only the first call allocates. */
struct tb_job {
    const tb_loaded *model;
    tb_worker *worker;
    tb_entry kind;
    const tb_entry_point *entry;
    tb_backend_call *call, own_call;
    tb_port_state *ports;
    tb_piece *pieces;
    tb_shape *rows;  /* for each variable */
    int64_t *counts; /* for each of predict's outputs */
    size_t piece_count;

    const tb_call *request;
    tb_lists lists;
    bool from_fortran;
    bool by_rows;  /* batched ports have a row for each cell; otherwise every port is whole */
    bool in_order; /* a block could overwrite what a later one reads */
    bool several;  /* there may be more than one block */
    bool sums;     /* something is summed over the rows */
    tb_grid grid;
    tb_piece masks[2];
    const tb_piece *where, *valid;
    int64_t block_rows;
    tb_block block;
    tb_offence offence;
    /* All the above holds for a next request that is laid out like `last`, whose pointers are stale. */
    bool repeatable;
    tb_call last;
    uint64_t arena_plan;
};

/* Reads and checks the request's arguments. */
tb_status tb_read_request(tb_job *job);
/* Sizes the blocks, and finds room for what cannot be lent. */
tb_status tb_plan_blocks(tb_job *job);
/* Finds the room again, if another call has used the arena since. */
tb_status tb_reclaim_room(tb_job *job);
/* A short cut past reading and planning: moves the pieces to the request's addresses, if nothing else has changed. */
bool tb_repeat_request(tb_job *job);
/* Runs the blocks, more than once if nothing may be written before all is known to be well. */
tb_status tb_run_job(tb_job *job);

tb_status tb_call_entry(tb_loaded *model, uint32_t thread, int traps, tb_entry entry, const tb_call *request,
                        bool from_fortran);
tb_status tb_call_model(tb_model handle, tb_entry entry, const tb_call *request, bool from_fortran);
void tb_job_free(tb_job *job);

static inline bool tb_is_output(const tb_job *job, const tb_port_state *port) {
    return (size_t)(port - job->ports) >= job->entry->input_count;
}

static inline tb_lists tb_lists_of(const tb_call *call) {
    const size_t in = call->input_count, out = call->output_count;
    return (tb_lists){{call->inputs, call->outputs, call->input_tangents, call->output_tangents, call->input_adjoints,
                       call->output_adjoints, call->jacobians, call->targets},
                      {in, out, in, out, in, out, in * out, out}};
}

static inline tb_port_state *tb_first_output(const tb_job *job) {
    return job->ports + job->entry->input_count;
}

static inline tb_port_state *tb_ports_end(const tb_job *job) {
    return job->ports + job->entry->port_count;
}

/* Whether one of these ports is held in a type that has values which the other lacks. */
static inline bool tb_may_not_fit(const tb_port_state *first, const tb_port_state *end) {
    for (const tb_port_state *port = first; port < end; port++)
        for (const tb_piece *piece = port->pieces; piece < port->pieces + port->piece_count; piece++)
            if (piece->from_one || (piece->dtype != port->dtype && !tb_is_real(piece->dtype) && port->dtype != TB_BOOL))
                return true;
    return false;
}

static inline bool tb_trains(tb_entry entry) {
    return entry >= TB_BACKWARD;
}

/* The bytes from one cell of a line to the next. */
static inline int64_t tb_cell_step(const tb_grid *grid, const tb_piece *piece) {
    return grid->shape.rank ? piece->grid_strides[grid->shape.rank - 1] : 0;
}

static inline char *tb_line_start(const tb_grid *grid, const tb_piece *piece, const int64_t *index) {
    int64_t offset = 0;
    for (int32_t axis = 0; axis < grid->line_axis; axis++) offset += index[axis] * piece->grid_strides[axis];
    return piece->data + offset;
}

#endif
