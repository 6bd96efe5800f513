/* Goes through a grid's cells, and keeps the list of a block's rows. */
#include "call/cursor.h"

#include <stdlib.h>
#include <string.h>

typedef uint16_t loose16 __attribute__((aligned(1), may_alias));
typedef uint32_t loose32 __attribute__((aligned(1), may_alias));
typedef uint64_t loose64 __attribute__((aligned(1), may_alias));

/* Calls the function with the size of the mask's elements as a constant. Default logicals and C's are the usual ones.
 */
#define WITH_SIZE(mask, function, ...)                                                                                 \
    ((mask)->held.dtype == TB_INT32  ? function(4, __VA_ARGS__)                                                        \
     : (mask)->held.dtype == TB_BOOL ? function(1, __VA_ARGS__)                                                        \
                                     : function(tb_dtype_size((mask)->held.dtype), __VA_ARGS__))

INLINE bool is_true(int64_t size, const char *at) {
    if (size == 1) return *at;
    if (size == 2) return *(const loose16 *)at;
    return size == 4 ? *(const loose32 *)at : *(const loose64 *)at;
}

INLINE void set_truth(int64_t size, char *at, bool value) {
    if (size == 1) *at = value;
    if (size == 2) *(loose16 *)at = value;
    if (size == 4) *(loose32 *)at = value;
    if (size == 8) *(loose64 *)at = value;
}

static bool first_axis_is_fastest(const tb_schedule *schedule) {
    const tb_port_layout *port = schedule->ports;
    while (!port->batched) port++;
    int64_t first = 0, last = 0;
    for (int32_t axis = 0; axis < schedule->grid.shape.rank; axis++) {
        if (schedule->grid.shape.extents[axis] <= 1) continue;
        last = llabs(port->slices->grid_strides[axis]);
        if (!first) first = last;
    }
    return first < last;
}

/* Whether the line goes on along this axis in every array. A line of one cell takes its step from it. */
static bool join_axis(tb_schedule *schedule, int32_t axis) {
    const tb_grid *grid = &schedule->grid;
    for (tb_slice *slice = schedule->slices; slice < schedule->slices_end && grid->shape.extents[axis] != 1; slice++) {
        if (grid->line_cells == 1) slice->grid_strides[grid->shape.rank - 1] = slice->grid_strides[axis];
        if (slice->grid_strides[axis] != tb_cell_step(grid, slice) * grid->line_cells) return false;
    }
    return true;
}

void tb_arrange_grid(tb_schedule *schedule) {
    tb_grid *grid = &schedule->grid;
    grid->cells = tb_shape_size(&grid->shape);
    grid->flipped = grid->shape.rank > 1 && first_axis_is_fastest(schedule);
    if (grid->flipped) tb_reverse(grid->shape.extents, grid->shape.rank);
    for (tb_slice *slice = schedule->slices; grid->flipped && slice < schedule->slices_end; slice++)
        tb_reverse(slice->grid_strides, grid->shape.rank);
    grid->line_cells = 1;
    for (grid->line_axis = grid->shape.rank;
         grid->cells && grid->line_axis > 0 && join_axis(schedule, grid->line_axis - 1);)
        grid->line_cells *= grid->shape.extents[--grid->line_axis];
}

/* The part of a line that starts at `cell`, and stops before `end` at the latest. */
static void start_segment(const tb_grid *grid, int64_t cell, int64_t end, tb_segment *segment) {
    segment->line = cell < grid->line_cells ? 0 : cell / grid->line_cells;
    tb_unravel(segment->line, grid->line_axis, grid->shape.extents, segment->index);
    segment->start = cell - segment->line * grid->line_cells;
    segment->count = tb_least(grid->line_cells - segment->start, end - cell);
    segment->at = NULL;
}

enum { SKIPPED_BYTES = 64, FEW_BLOCKS = 8 };

static inline bool is_blank(const char *mask) {
    uint64_t bits = 0;
    for (int i = 0; i < SKIPPED_BYTES; i += 8) bits |= *(const loose64 *)(mask + i);
    return !bits;
}

/* Keeps up to `room` of the segment's cells, those that are live, and returns how many it looked at. */
INLINE int64_t keep_live_cells(int64_t size, const tb_cursor *cursor, int64_t room, int64_t *restrict places,
                               tb_segment *segment) {
    const char *mask = tb_line_start(cursor, cursor->where, segment);
    const int64_t step = tb_cell_step(&cursor->schedule->grid, cursor->where), start = segment->start,
                  end = start + segment->count;
    int64_t place = start, count = 0;
    const int64_t group = SKIPPED_BYTES / size;
    while (place < end && count < room) {
        if (step == size && end - place >= group && is_blank(mask + place * step)) {
            place += group;
            continue;
        }
        for (const int64_t stop = place + tb_least(tb_least(group, end - place), room - count); place < stop; place++) {
            places[count] = place;
            count += is_true(size, mask + place * step);
        }
    }
    segment->count = count;
    if (count) segment->start = places[0];
    if (count && places[count - 1] - places[0] >= count) segment->at = places;
    return place - start;
}

void tb_list_rows(const tb_cursor *cursor, int64_t cell) {
    const tb_grid *grid = &cursor->schedule->grid;
    tb_block *block = cursor->block;
    block->first_cell = cell;
    block->rows = 0;
    block->segment_count = 0;
    for (int64_t room; cell < grid->cells && (room = cursor->schedule->block_rows - block->rows);) {
        tb_segment *segment = &block->segments[block->segment_count];
        start_segment(grid, cell, cursor->where ? grid->cells : tb_least(grid->cells, cell + room), segment);
        cell += cursor->where
                    ? WITH_SIZE(cursor->where, keep_live_cells, cursor, room, block->places + block->rows, segment)
                    : segment->count;
        block->rows += segment->count;
        block->segment_count += segment->count > 0;
    }
    block->end_cell = cell;
    block->has_bad = false;
    if (block->bad) memset(block->bad, 0, (size_t)block->rows);
}

void tb_drop_bad_rows(tb_block *block) {
    int64_t row = 0, kept = 0;
    size_t segments = 0;
    for (size_t s = 0; s < block->segment_count; s++) {
        tb_segment segment = block->segments[s];
        int64_t *places = block->places + kept, count = 0;
        for (int64_t i = 0; i < segment.count; i++) {
            places[count] = tb_place_of(&segment, i);
            count += !block->bad[row++];
        }
        if (!count) continue;
        segment.count = count;
        segment.start = places[0];
        segment.at = places[count - 1] - places[0] >= count ? places : NULL;
        block->segments[segments++] = segment;
        kept += count;
    }
    block->segment_count = segments;
    block->rows = kept;
    memset(block->bad, 0, (size_t)kept);
    block->has_bad = false;
}

INLINE void fill_valid(int64_t size, const tb_cursor *cursor, const tb_segment *segment, const bool *bad, bool value) {
    char *mask = tb_line_start(cursor, cursor->valid, segment);
    const int64_t step = tb_cell_step(&cursor->schedule->grid, cursor->valid), count = segment->count,
                  start = segment->start;
    if (!bad && !segment->at && step == size)
        for (int64_t i = 0; i < count; i++) set_truth(size, mask + (start + i) * size, value);
    else
        for (int64_t i = 0; i < count; i++)
            set_truth(size, mask + tb_place_of(segment, i) * step, value && !(bad && bad[i]));
}

void tb_write_valid(const tb_cursor *cursor) {
    const tb_block *block = cursor->block;
    tb_segment line;
    for (int64_t cell = block->first_cell; block->rows < block->end_cell - block->first_cell && cell < block->end_cell;
         cell += line.count) {
        start_segment(&cursor->schedule->grid, cell, block->end_cell, &line);
        WITH_SIZE(cursor->valid, fill_valid, cursor, &line, NULL, false);
    }
    const bool *bad = block->has_bad ? block->bad : NULL;
    for (size_t s = 0; s < block->segment_count; s++) {
        WITH_SIZE(cursor->valid, fill_valid, cursor, &block->segments[s], bad, true);
        if (bad) bad += block->segments[s].count;
    }
}

/* A slice is one span if its cells follow each other closely, and one for each element if the batch comes first. */
static void want_cells(tb_cursor *cursor, const tb_slice *slice, const tb_segment *segment) {
    const int64_t step = tb_cell_step(&cursor->schedule->grid, slice), bytes = tb_dtype_size(slice->held.dtype);
    const int64_t spans =
        step == bytes ? slice->axes->extent : step == slice->size * bytes && slice->axes->stride == bytes;
    const char *const start = tb_line_start(cursor, slice, segment) + segment->start * step;
    const struct tb_wanted_span *full = cursor->wanted_spans + sizeof cursor->wanted_spans / sizeof *full;
    for (int64_t i = 0; i < spans && cursor->wanted.end < full; i++) {
        const uintptr_t from = (uintptr_t)(start + i * slice->axes->stride);
        *cursor->wanted.end++ =
            (struct tb_wanted_span){from & -(uintptr_t)TB_ALIGNMENT, from + (uintptr_t)(segment->count * step)};
    }
}

void tb_list_wanted(tb_cursor *cursor) {
    const tb_schedule *schedule = cursor->schedule;
    const tb_block *block = cursor->block;
    const bool is_large = schedule->model->on_engine && schedule->block_count > FEW_BLOCKS && !cursor->where;
    cursor->scratch->call.wanted = is_large ? &cursor->wanted : NULL;
    cursor->wanted = (tb_wanted){cursor->wanted_spans, cursor->wanted_spans};
    const int64_t end = tb_least(block->end_cell + schedule->block_rows, schedule->grid.cells);
    tb_segment line;
    for (int64_t cell = block->first_cell; is_large && cell < end; cell += line.count) {
        const bool is_present = cell < block->end_cell;
        start_segment(&schedule->grid, cell, is_present ? block->end_cell : end, &line);
        for (const tb_port_layout *port = schedule->ports; port < schedule->ports_end; port++) {
            if (!port->batched || port->is_output != is_present || (is_present && cursor->holds)) continue;
            for (const tb_slice *slice = port->slices; slice < port->slices_end; slice++)
                if (slice->size) want_cells(cursor, slice, &line);
        }
    }
}

int64_t tb_cell_of_row(const tb_cursor *cursor, int64_t row) {
    const tb_segment *segment = cursor->block->segments;
    for (; row >= segment->count; segment++) row -= segment->count;
    return segment->line * cursor->schedule->grid.line_cells + tb_place_of(segment, row);
}

static void copy_ids(const tb_cursor *cursor, const tb_segment *segment, int64_t *ids) {
    const int64_t count = segment->count;
    const tb_slice *given = cursor->schedule->row_ids;
    const int64_t step = tb_cell_step(&cursor->schedule->grid, given);
    char *line = tb_line_start(cursor, given, segment) + (segment->at ? 0 : segment->start * step);
    const tb_patch patch = {line, step, 0, segment->at, (char *)ids, sizeof *ids, 1, count, 1, NULL, NULL, 0};
    if (given->held.dtype == TB_INT32)
        for (int64_t i = 0; i < count; i++) ids[i] = (int32_t)*(const loose32 *)tb_patch_row(&patch, i);
    else
        tb_move_others(TB_GATHER, given->held, TB_INT64, &patch, &(int64_t){0}, &(int64_t){0});
}

/* In sequence, a row's id counts every cell before it, live or not. Rows that are not proven independent share one. */
void tb_identify_rows(const tb_cursor *cursor) {
    const tb_schedule *schedule = cursor->schedule;
    const tb_block *block = cursor->block;
    const bool each = schedule->model->description.rows == TB_ROWS_INDEPENDENT;
    tb_draws *draws = &cursor->scratch->call.draws;
    int64_t *const ids = (void *)cursor->scratch->buffers[TB_IDS_BUFFER].data, *next = ids;
    draws->ids = NULL;
    draws->first_id = draws->shared_id + block->first_cell;
    if (!block->rows || (!schedule->row_ids && block->rows == block->end_cell - block->first_cell)) return;
    for (const tb_segment *segment = block->segments; next < ids + block->rows; next += segment++->count) {
        const int64_t first = draws->shared_id + segment->line * schedule->grid.line_cells;
        if (schedule->row_ids) copy_ids(cursor, segment, next);
        for (int64_t i = 0; !schedule->row_ids && i < segment->count; i++) next[i] = first + tb_place_of(segment, i);
    }
    draws->first_id = *ids;
    if (each) draws->ids = ids;
}
