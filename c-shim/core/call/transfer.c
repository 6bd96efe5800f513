#include "call/transfer.h"

#include "call/cells.h"
#include "copy/copy.h"

#include <math.h>

/* Below this many elements, planning a transposing copy costs more than it saves. */
enum { WORTH_PLANNING = 512 };
/* The processor follows a run of more cells than this by itself. */
enum { FEW_CELLS = 16 };

/* A strip, and where it starts in the block. */
typedef struct walk {
    tb_job *job;
    const tb_port_state *port;
    const tb_piece *piece;
    tb_move move;
    tb_strip strip;
    int64_t row;
} walk;

/* A value that does not fit comes before any that is merely out of bounds. */
static void accuse(tb_job *job, tb_offence offence) {
    tb_offence *held = &job->offence;
    if (offence.fault != TB_MISFIT) job->block.bad[offence.row] = true;
    if (held->fault != TB_MISFIT && (!held->fault || offence.fault == TB_MISFIT || offence.row < held->row))
        *held = offence;
}

static inline tb_fault judge(double value, double lowest, double highest) {
    if (value < lowest) return TB_BELOW;
    if (value > highest) return TB_ABOVE;
    /* A feature with no bounds of its own may be NaN, as the model may expect. */
    return isnan(value) && (lowest > -INFINITY || highest < INFINITY) ? TB_NOT_FINITE : TB_NO_FAULT;
}

static void find_outliers(const walk *w, const tb_strip *s, int64_t element) {
    for (int64_t row = 0; row < s->count; row++)
        for (int64_t i = 0; i < s->width && !w->job->block.bad[w->row + row]; i++) {
            const double held = tb_read_value(w->piece->dtype, tb_strip_row(s, row) + i * s->field_stride);
            const double value = w->piece->logical ? held != 0 : held - w->piece->from_one;
            const double lowest = s->lowest[i * s->elements], highest = s->highest[i * s->elements];
            const tb_fault fault = judge(value, lowest, highest);
            if (fault)
                accuse(w->job, (tb_offence){fault, w->port, w->row + row, element + i * s->elements, value,
                                            fault == TB_BELOW ? lowest : highest, 0});
        }
}

static void move_others(const walk *w, const tb_strip *s, int64_t element) {
    int64_t row, i;
    if (w->move == TB_CHECK || tb_move_others(w->move, w->piece, w->port->dtype, s, &row, &i)) return;
    const bool gathers = w->move < TB_SCATTER;
    const char *packed = s->packed + row * s->packed_step + i * s->elements * tb_dtype_size(w->port->dtype);
    const double value =
        gathers ? tb_read_value(w->piece->dtype, tb_strip_row(s, row) + i * s->field_stride) - w->piece->from_one
                : tb_read_value(w->port->dtype, packed);
    const int32_t dtype = gathers ? w->port->dtype : w->piece->logical ? TB_BOOL : w->piece->dtype;
    accuse(w->job, (tb_offence){TB_MISFIT, w->port, w->row + row, element + i * s->elements, value, 0, dtype});
}

static void move_strip(const walk *w, int64_t offset, int64_t element) {
    tb_strip s = w->strip;
    const bool checks = w->move == TB_CHECK || w->move == TB_GATHER_AND_CHECK;
    s.field += offset;
    s.packed += element * tb_dtype_size(w->port->dtype);
    if (checks) {
        s.lowest += element;
        s.highest += element;
    }
    bool within = !checks;
    if (tb_is_real(w->piece->dtype))
        within = tb_move_reals(w->move, w->piece->dtype, w->port->dtype, &s);
    else
        move_others(w, &s, element);
    if (!within) find_outliers(w, &s, element);
}

static void move_strips(const walk *w, int depth, int64_t offset, int64_t element) {
    const tb_piece_axis axis = w->piece->axes[depth];
    if (depth == w->piece->axis_count - 1)
        move_strip(w, offset, element);
    else
        for (int64_t i = 0; i < axis.extent; i++)
            move_strips(w, depth + 1, offset + i * axis.stride, element + i * axis.elements);
}

/* Rows that follow each other, and whose axes are in another order, are best left to the tiled copy. */
static bool transposed(const walk *w) {
    const tb_piece *piece = w->piece;
    const int64_t bytes = tb_dtype_size(w->port->dtype);
    if ((w->move != TB_GATHER && w->move != TB_SCATTER) || w->strip.at || !tb_is_real(piece->dtype) ||
        piece->axis_count == TB_MAX_RANK || w->strip.field_stride == tb_dtype_size(piece->dtype) ||
        w->strip.count * piece->size < WORTH_PLANNING)
        return false;
    const int32_t rank = piece->axis_count + 1;
    tb_array field = {w->strip.field, piece->dtype, rank, {w->strip.count}, {w->strip.field_step}};
    tb_array packed = {
        w->strip.packed + piece->first * bytes, w->port->dtype, rank, {w->strip.count}, {w->strip.packed_step}};
    for (int32_t axis = 1; axis < rank; axis++) {
        field.shape[axis] = packed.shape[axis] = piece->axes[axis - 1].extent;
        field.strides[axis] = piece->axes[axis - 1].stride;
        packed.strides[axis] = piece->axes[axis - 1].elements * bytes;
    }
    tb_copy_array(w->move == TB_GATHER ? &packed : &field, w->move == TB_GATHER ? &field : &packed);
    return true;
}

/* Moves `count` of a segment's rows, from its row `skipped`, which is the block's row `row`. */
static void move_rows(walk *w, const tb_segment *segment, int64_t skipped, int64_t count, int64_t row) {
    const tb_piece *piece = w->piece;
    tb_strip *s = &w->strip;
    const tb_piece_axis inner = piece->axes[piece->axis_count - 1];
    s->field_step = tb_cell_step(&w->job->grid, piece);
    s->field = tb_line_start(&w->job->grid, piece, segment->index) +
               (segment->at ? 0 : (segment->start + skipped) * s->field_step);
    s->at = segment->at ? segment->at + skipped : NULL;
    s->field_stride = inner.stride;
    s->packed = w->port->data + row * s->packed_step;
    s->elements = inner.elements;
    s->count = count;
    s->width = inner.extent;
    w->row = row;
    if (!transposed(w)) move_strips(w, 0, 0, piece->first);
}

/* Scattered cells each miss the cache. Asking for them all first lets the misses overlap. */
static void prefetch_cells(const tb_job *job, const tb_piece *piece) {
    const tb_piece_axis inner = piece->axes[piece->axis_count - 1];
    const int64_t step = tb_cell_step(&job->grid, piece), last = inner.stride * (inner.extent - 1);
    for (const tb_segment *segment = job->block.segments; segment < job->block.segments + job->block.segment_count;
         segment++) {
        const char *line = tb_line_start(&job->grid, piece, segment->index);
        for (int64_t i = 0; i < segment->count && (segment->at || i < FEW_CELLS); i++) {
            const char *cell = line + tb_place_of(segment, i) * step;
            __builtin_prefetch(cell);
            if (last) __builtin_prefetch(cell + last);
        }
    }
}

void tb_transfer(tb_job *job, const tb_port_state *port, tb_move move) {
    static const tb_segment whole = {.count = 1};
    const tb_bounds *bounds = tb_bounds_of(job, port);
    const bool *bad = port->batched && move >= TB_SCATTER && job->offence.fault ? job->block.bad : NULL;
    walk w = {.job = job, .port = port, .move = move, .strip = {.packed_step = port->row_bytes}};
    if (bounds) {
        w.strip.lowest = bounds->lowest;
        w.strip.highest = bounds->highest;
    }
    for (size_t i = 0; job->where && port->batched && i < port->piece_count; i++)
        if (port->pieces[i].size) prefetch_cells(job, &port->pieces[i]);
    const tb_segment *segment = port->batched ? job->block.segments : &whole;
    for (int64_t row = 0; row < (port->batched ? job->block.rows : 1); row += segment++->count)
        for (int64_t first = 0, end; first < segment->count; first = end + 1) {
            for (end = bad ? first : segment->count; end < segment->count && !bad[row + end];) end++;
            for (w.piece = port->pieces; end > first && w.piece < port->pieces + port->piece_count; w.piece++)
                if (w.piece->size) move_rows(&w, segment, first, end - first, row + first);
        }
}

static void find_non_finite(tb_job *job, const tb_port_state *port) {
    const int64_t parts = port->dtype >= TB_COMPLEX64 ? 2 : 1, count = port->row_size * parts;
    const int32_t dtype = port->dtype == TB_FLOAT32 || port->dtype == TB_COMPLEX64 ? TB_FLOAT32 : TB_FLOAT64;
    if (tb_all_finite(dtype, port->data, job->block.rows * count)) return;
    for (int64_t row = 0; row < job->block.rows; row++) {
        const char *values = port->data + row * port->row_bytes;
        if (tb_all_finite(dtype, values, count)) continue;
        int64_t i = 0;
        while (isfinite(tb_read_value(dtype, values + i * tb_dtype_size(dtype)))) i++;
        accuse(job, (tb_offence){TB_NOT_FINITE, port, row, i / parts,
                                 tb_read_value(dtype, values + i * tb_dtype_size(dtype)), 0, 0});
    }
}

void tb_check_results(tb_job *job, const tb_port_state *port) {
    if (tb_is_real(port->dtype) || port->dtype >= TB_COMPLEX64) find_non_finite(job, port);
    const tb_bounds *bounds = tb_bounds_of(job, port);
    if (!bounds) return;
    const tb_piece buffer = {.dtype = port->dtype};
    const tb_strip rows = {.field = port->data,
                           .field_step = port->row_bytes,
                           .field_stride = tb_dtype_size(port->dtype),
                           .packed = port->data,
                           .elements = 1,
                           .count = job->block.rows,
                           .width = port->row_size,
                           .lowest = bounds->lowest,
                           .highest = bounds->highest};
    move_strip(&(walk){.job = job, .port = port, .piece = &buffer, .move = TB_CHECK, .strip = rows}, 0, 0);
}
