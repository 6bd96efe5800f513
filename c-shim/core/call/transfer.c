/* Moves the present block between the caller's arrays and a port's rows, and judges its values on the way. */
#include "call/cursor.h"
#include "copy/copy.h"

#include <math.h>

/* Below this many elements, planning a tiled copy costs more than it saves, unless a row's are many and far apart. */
enum { WORTH_PLANNING = 512, FEW_APART = 8 };
/* With more rows than these, a crossed patch outgrows the first cache. */
enum { FEW_COLUMNS = 16, NARROW_ROWS = 1024, WIDE_ROWS = 64 };
/* The processor follows a run of more cells than this by itself. */
enum { FEW_CELLS = 16 };

/* A patch, and where it starts in the block. */
typedef struct walk {
    tb_cursor *cursor;
    const tb_port_layout *port;
    const tb_slice *slice;
    tb_move move;
    tb_patch patch;
    int64_t row;
} walk;

__attribute__((cold)) static void note_violation(tb_cursor *cursor, const tb_port_layout *port, int64_t row,
                                                 tb_violation violation) {
    const tb_grid *grid = &cursor->schedule->grid;
    violation.port = port->port;
    violation.row = &port->row;
    violation.by_rows = port->batched;
    if (violation.fault <= TB_ABOVE) {
        /* A plan's float32 bound is in force with all that rounds to it. */
        const bool is_plans = isnan(port->bounds->set[violation.fault][violation.element % port->bounds->size]);
        if (is_plans && port->dtype == TB_FLOAT32) violation.bound = (float)violation.bound;
    }
    if (violation.fault != TB_MISFIT) tb_tally(&cursor->worker->tallies, &violation);
    if (violation.fault != TB_MISFIT && cursor->valid && port->batched) {
        cursor->block->bad[row] = cursor->block->has_bad = true;
    } else if (row < cursor->refused_row) {
        cursor->refused_row = row;
        tb_shape cell = {port->batched ? grid->shape.rank : 0, {0}};
        if (port->batched) tb_unravel(tb_cell_of_row(cursor, row), cell.rank, grid->shape.extents, cell.extents);
        if (grid->flipped) tb_reverse(cell.extents, cell.rank);
        tb_explain_violation(cursor->schedule->model, &violation, &cell, cursor->from_fortran);
    }
}

static inline tb_violation judge(const tb_bounds *bounds, int64_t element, double value) {
    tb_violation found = {.element = element, .fault = TB_NO_FAULT, .value = value};
    if (!bounds) return found;
    const int64_t i = element < bounds->size ? element : element % bounds->size;
    const double lowest = bounds->lowest[i], highest = bounds->highest[i];
    if (value < lowest || value > highest) found.fault = value < lowest ? TB_BELOW : TB_ABOVE;
    /* A feature with no bounds of its own may be NaN, as the model may expect. */
    if (isnan(value) && (lowest > -INFINITY || highest < INFINITY)) found.fault = TB_NOT_FINITE;
    found.bound = value < lowest ? lowest : highest;
    return found;
}

static double value_at(const walk *w, const tb_patch *p, int64_t row, int64_t i) {
    const tb_held_type held = w->slice->held;
    const int32_t dtype = w->port->dtype;
    if (w->move >= TB_SCATTER)
        return tb_read_value(dtype, p->packed + row * p->packed_step + i * p->elements * tb_element_step(w->port));
    const double value = tb_read_value(held.dtype, tb_patch_row(p, row) + i * p->field_stride);
    return held.logical ? value != 0 : value - held.from_one;
}

/* Looks at each value: for those out of bounds or, among the others, for those that float32 does not hold. */
static void find_violations(const walk *w, const tb_patch *p, int64_t element, bool overflows) {
    for (int64_t row = 0; row < p->count; row++) {
        tb_patch one = *p;
        one.field = tb_patch_row(p, row);
        one.at = NULL;
        one.count = 1;
        const int32_t dtype = w->slice->held.dtype;
        if (!overflows && tb_is_real(dtype) && p->field_stride == tb_dtype_size(dtype) &&
            tb_move_reals(TB_CHECK, dtype, dtype, &one))
            continue;
        for (int64_t i = 0; i < p->width; i++) {
            const double value = value_at(w, p, row, i);
            if (overflows && !(isfinite(value) && isinf((float)value))) continue;
            tb_violation found = judge(w->port->bounds, element + i * p->elements, value);
            if (overflows != (found.fault == TB_NO_FAULT)) continue;
            if (overflows) found.fault = TB_TOO_LARGE;
            note_violation(w->cursor, w->port, w->row + row, found);
        }
    }
}

static void move_others(const walk *w, const tb_patch *p, int64_t element) {
    const tb_held_type held = w->slice->held;
    int64_t row, i;
    if (tb_move_others(w->move, held, w->port->dtype, p, &row, &i)) return;
    const int32_t dtype = w->move < TB_SCATTER ? w->port->dtype : held.logical ? TB_BOOL : held.dtype;
    note_violation(
        w->cursor, w->port, w->row + row,
        (tb_violation){
            .element = element + i * p->elements, .fault = TB_MISFIT, .value = value_at(w, p, row, i), .dtype = dtype});
}

static void move_patch(const walk *w, int64_t offset, int64_t element) {
    tb_patch p = w->patch;
    const int32_t dtype = w->slice->held.dtype;
    const bool checks = w->move == TB_CHECK || w->move == TB_GATHER_AND_CHECK;
    p.field += offset;
    if (w->move != TB_CHECK) p.packed += element * tb_element_step(w->port);
    if (checks) {
        p.lowest = w->port->bounds->lowest + element;
        p.highest = w->port->bounds->highest + element;
    }
    if (!tb_is_real(dtype)) {
        if (w->move != TB_CHECK && w->move != TB_FIND_OVERFLOWS) move_others(w, &p, element);
        if (checks) find_violations(w, &p, element, false);
    } else if (w->move == TB_FIND_OVERFLOWS || w->move == TB_TRY_SCATTER) {
        if (dtype != w->port->dtype) find_violations(w, &p, element, true);
    } else if (!tb_move_reals(w->move, dtype, w->port->dtype, &p)) {
        find_violations(w, &p, element, false);
    }
}

static void move_patches(const walk *w, int depth, int64_t offset, int64_t element) {
    const tb_slice_axis axis = w->slice->axes[depth];
    if (depth == w->slice->axis_count - 1)
        move_patch(w, offset, element);
    else
        for (int64_t i = 0; i < axis.extent; i++)
            move_patches(w, depth + 1, offset + i * axis.stride, element + i * axis.elements);
}

/* Patches suit short, dense rows of reals, and small crossed blocks. Other rows that are evenly spaced are best left to
 * the tiled copy. */
static bool suits_tiles(const walk *w) {
    const tb_slice *slice = w->slice;
    const tb_patch *p = &w->patch;
    const int32_t dtype = slice->held.dtype;
    if (p->at || (w->move > TB_GATHER_AND_CHECK && w->move != TB_SCATTER)) return false;
    if (!tb_is_real(dtype)) return tb_copies_as_it_is(slice->held, w->port->dtype);
    if (p->pitch) return p->field_step != tb_dtype_size(dtype) && p->field_stride != tb_dtype_size(dtype);
    const bool is_large = p->count * slice->size >= WORTH_PLANNING;
    if (tb_is_crossed(p, tb_dtype_size(dtype)) && p->count <= (p->width <= FEW_COLUMNS ? NARROW_ROWS : WIDE_ROWS))
        return false;
    if (slice->axis_count > 1 || p->field_stride != tb_dtype_size(dtype)) return is_large || slice->size >= FEW_APART;
    const bool is_one_run =
        p->count == 1 || (slice->size == w->port->row_size && p->field_step == p->width * p->field_stride);
    return is_large && is_one_run && w->move != TB_GATHER_AND_CHECK;
}

static void copy_in_tiles(const walk *w) {
    const tb_slice *slice = w->slice;
    const tb_patch *p = &w->patch;
    const int64_t bytes = tb_element_step(w->port);
    const int32_t lead = p->count > 1, rank = lead + slice->axis_count;
    tb_array field = {p->field, slice->held.dtype, rank, {p->count}, {p->field_step}};
    tb_array packed = {p->packed + slice->first * bytes, w->port->dtype, rank, {p->count}, {p->packed_step}};
    for (int32_t axis = lead; axis < rank; axis++) {
        field.shape[axis] = packed.shape[axis] = slice->axes[axis - lead].extent;
        field.strides[axis] = slice->axes[axis - lead].stride;
        packed.strides[axis] = slice->axes[axis - lead].elements * bytes;
    }
    if (w->move == TB_SCATTER)
        tb_copy_block(&field, &packed, (int64_t)(slice->span.high - slice->span.low));
    else
        tb_copy_array(&packed, &field);
}

/* Moves `count` of a segment's rows, from its row `skipped`, which is the block's row `row`. */
static void move_rows(walk *w, const tb_segment *segment, int64_t skipped, int64_t count, int64_t row) {
    const tb_slice *slice = w->slice;
    tb_patch *p = &w->patch;
    char *rows = w->cursor->ports[w->port->number].rows;
    const tb_slice_axis inner = slice->axes[slice->axis_count - 1];
    p->field_step = tb_cell_step(&w->cursor->schedule->grid, slice);
    p->field =
        tb_line_start(w->cursor, slice, segment) + (segment->at ? 0 : (segment->start + skipped) * p->field_step);
    p->at = segment->at ? segment->at + skipped : NULL;
    p->field_stride = inner.stride;
    p->packed = rows ? rows + row * p->packed_step : p->field;
    p->elements = inner.elements;
    p->count = count;
    p->width = inner.extent;
    w->row = row;
    if (!suits_tiles(w)) {
        move_patches(w, 0, 0, slice->first);
        return;
    }
    copy_in_tiles(w);
    if (w->move != TB_GATHER_AND_CHECK) return;
    w->move = TB_CHECK;
    move_patches(w, 0, 0, slice->first);
    w->move = TB_GATHER_AND_CHECK;
}

/* Scattered cells each miss the cache. Asking for them all first lets the misses overlap. */
static void prefetch_cells(const tb_cursor *cursor, const tb_slice *slice) {
    const tb_block *block = cursor->block;
    const tb_slice_axis inner = slice->axes[slice->axis_count - 1];
    const int64_t step = tb_cell_step(&cursor->schedule->grid, slice), last = inner.stride * (inner.extent - 1);
    for (const tb_segment *segment = block->segments; segment < block->segments + block->segment_count; segment++) {
        const char *line = tb_line_start(cursor, slice, segment);
        for (int64_t i = 0; i < segment->count && (segment->at || i < FEW_CELLS); i++) {
            const char *cell = line + tb_place_of(segment, i) * step;
            __builtin_prefetch(cell);
            if (last) __builtin_prefetch(cell + last);
        }
    }
}

void tb_transfer(tb_cursor *cursor, const tb_port_layout *port, tb_move move) {
    static const tb_segment whole = {.count = 1};
    const tb_block *block = cursor->block;
    const bool *bad = port->batched && move >= TB_SCATTER && block->has_bad ? block->bad : NULL;
    walk w;
    w.cursor = cursor;
    w.port = port;
    w.move = move;
    w.patch.packed_step = tb_row_step(port);
    w.patch.pitch = port->pitch;
    w.patch.lowest = w.patch.highest = NULL;
    for (const tb_slice *slice = port->slices; cursor->where && port->batched && slice < port->slices_end; slice++)
        if (slice->size) prefetch_cells(cursor, slice);
    const tb_segment *segment = port->batched ? block->segments : &whole;
    for (int64_t row = 0; row < (port->batched ? block->rows : 1); row += segment++->count)
        for (int64_t first = 0, end; first < segment->count; first = end + 1) {
            for (end = bad ? first : segment->count; end < segment->count && !bad[row + end];) end++;
            for (w.slice = port->slices; end > first && w.slice < port->slices_end; w.slice++)
                if (w.slice->size) move_rows(&w, segment, first, end - first, row + first);
        }
}

/* A complex number is judged as its two real parts. */
static int parts_of(const tb_port_layout *port) {
    return port->dtype >= TB_COMPLEX64 ? 2 : 1;
}

static int32_t part_dtype(const tb_port_layout *port) {
    return parts_of(port) == 2 ? port->dtype - TB_COMPLEX64 + TB_FLOAT32 : port->dtype;
}

bool tb_rows_are_finite(const tb_port_layout *port, const char *values, int64_t rows) {
    const int32_t dtype = part_dtype(port);
    if (!port->pitch) return tb_all_finite(dtype, values, rows * port->row_size * parts_of(port));
    bool are_finite = true;
    for (int64_t i = 0; i < port->row_size; i++)
        are_finite &= tb_all_finite(dtype, values + i * tb_element_step(port), rows);
    return are_finite;
}

bool tb_rows_seem_right(const tb_port_layout *port, char *values, int64_t rows) {
    const tb_bounds *bounds = port->bounds;
    const int32_t dtype = part_dtype(port);
    const int64_t count = rows * port->row_size * parts_of(port), bytes = tb_dtype_size(dtype);
    if (!count || !tb_is_real(dtype)) return !count || !bounds;
    if (port->is_output && !(bounds && bounds->are_finite) && !tb_rows_are_finite(port, values, rows)) return false;
    if (!bounds) return true;
    const int64_t step = port->pitch ? bytes : bounds->size * bytes, stride = port->pitch ? port->pitch * bytes : bytes;
    return tb_move_reals(TB_CHECK, dtype, dtype,
                         &(tb_patch){values, step, stride, NULL, values, 0, 1, count / bounds->size, bounds->size,
                                     bounds->lowest, bounds->highest, 0});
}

void tb_judge_rows(tb_cursor *cursor, const tb_port_layout *port, char *values) {
    const int64_t rows = port->batched ? cursor->block->rows : 1;
    if (tb_rows_seem_right(port, values, rows)) return;
    const int parts = parts_of(port);
    const int32_t dtype = part_dtype(port);
    for (int64_t row = 0; row < rows; row++, values += tb_row_step(port)) {
        if (tb_rows_seem_right(port, values, 1)) continue;
        for (int64_t i = 0; i < port->row_size * parts; i++) {
            tb_violation found =
                judge(port->bounds, i / parts, tb_read_value(dtype, values + i * tb_element_step(port) / parts));
            if (port->is_output && !isfinite(found.value)) found.fault = TB_NOT_FINITE;
            if (found.fault != TB_NO_FAULT) note_violation(cursor, port, row, found);
        }
    }
}
