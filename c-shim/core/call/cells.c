#include "call/cells.h"

#include <stdlib.h>
#include <string.h>

typedef uint16_t loose16 __attribute__((aligned(1), may_alias));
typedef uint32_t loose32 __attribute__((aligned(1), may_alias));
typedef uint64_t loose64 __attribute__((aligned(1), may_alias));

/* Runs the statement with `word` as the type of the mask's elements. */
#define FOR_MASK_TYPE(mask, ...)                                                                                       \
    switch (tb_dtype_size((mask)->dtype)) {                                                                            \
    case 1: {                                                                                                          \
        typedef uint8_t word;                                                                                          \
        __VA_ARGS__;                                                                                                   \
        break;                                                                                                         \
    }                                                                                                                  \
    case 2: {                                                                                                          \
        typedef loose16 word;                                                                                          \
        __VA_ARGS__;                                                                                                   \
        break;                                                                                                         \
    }                                                                                                                  \
    case 4: {                                                                                                          \
        typedef loose32 word;                                                                                          \
        __VA_ARGS__;                                                                                                   \
        break;                                                                                                         \
    }                                                                                                                  \
    default: {                                                                                                         \
        typedef loose64 word;                                                                                          \
        __VA_ARGS__;                                                                                                   \
        break;                                                                                                         \
    }                                                                                                                  \
    }

static int64_t least(int64_t a, int64_t b) {
    return a < b ? a : b;
}

static void reverse(int64_t *values, int32_t count) {
    for (int32_t low = 0, high = count - 1; low < high; low++, high--) {
        const int64_t value = values[low];
        values[low] = values[high];
        values[high] = value;
    }
}

/* The pieces, then the masks; null for a mask that was not given. One with no rows has strides of 0. */
static tb_piece *piece_or_mask(tb_job *job, size_t i) {
    if (i < job->piece_count) return &job->pieces[i];
    return (i == job->piece_count ? job->where : job->valid) ? &job->masks[i - job->piece_count] : NULL;
}

static bool first_axis_is_fastest(const tb_job *job) {
    const tb_port_state *port = job->ports;
    while (!port->batched) port++;
    int64_t first = 0, last = 0;
    for (int32_t axis = 0; axis < job->grid.shape.rank; axis++) {
        if (job->grid.shape.extents[axis] <= 1) continue;
        last = llabs(port->pieces->grid_strides[axis]);
        if (!first) first = last;
    }
    return first < last;
}

/* Whether the line goes on along this axis in every array. A line of one cell takes its step from it. */
static bool join_axis(tb_job *job, int32_t axis) {
    const tb_grid *grid = &job->grid;
    for (size_t i = 0; i < job->piece_count + 2 && grid->shape.extents[axis] != 1; i++) {
        tb_piece *piece = piece_or_mask(job, i);
        if (piece && grid->line_cells == 1) piece->grid_strides[grid->shape.rank - 1] = piece->grid_strides[axis];
        if (piece && piece->grid_strides[axis] != tb_cell_step(grid, piece) * grid->line_cells) return false;
    }
    return true;
}

void tb_arrange_grid(tb_job *job) {
    tb_grid *grid = &job->grid;
    grid->cells = tb_shape_size(&grid->shape);
    grid->flipped = grid->shape.rank > 1 && first_axis_is_fastest(job);
    if (grid->flipped) reverse(grid->shape.extents, grid->shape.rank);
    for (size_t i = 0; grid->flipped && i < job->piece_count + 2; i++)
        if (piece_or_mask(job, i)) reverse(piece_or_mask(job, i)->grid_strides, grid->shape.rank);
    grid->line_cells = 1;
    for (grid->line_axis = grid->shape.rank; grid->cells && grid->line_axis > 0 && join_axis(job, grid->line_axis - 1);)
        grid->line_cells *= grid->shape.extents[--grid->line_axis];
}

/* The part of a line that starts at `cell`, and stops before `end` at the latest. */
static void start_segment(const tb_grid *grid, int64_t cell, int64_t end, tb_segment *segment) {
    int64_t rest = segment->line = cell < grid->line_cells ? 0 : cell / grid->line_cells;
    for (int32_t axis = grid->line_axis - 1; axis >= 0; axis--) {
        segment->index[axis] = rest % grid->shape.extents[axis];
        rest /= grid->shape.extents[axis];
    }
    segment->start = cell - segment->line * grid->line_cells;
    segment->count = least(grid->line_cells - segment->start, end - cell);
    segment->at = NULL;
}

int64_t tb_count_live_cells(const tb_job *job) {
    if (!job->where) return job->grid.cells;
    const int64_t step = tb_cell_step(&job->grid, job->where);
    int64_t live = 0;
    tb_segment line;
    for (int64_t cell = 0; cell < job->grid.cells; cell += line.count) {
        start_segment(&job->grid, cell, job->grid.cells, &line);
        const char *mask = tb_line_start(&job->grid, job->where, line.index);
        FOR_MASK_TYPE(job->where,
                      for (int64_t i = 0; i < line.count; i++) live += *(const word *)(mask + i * step) != 0)
    }
    return live;
}

enum { SKIPPED_BYTES = 64 };

static inline bool is_blank(const char *mask) {
    uint64_t bits = 0;
    for (int i = 0; i < SKIPPED_BYTES; i += 8) bits |= *(const loose64 *)(mask + i);
    return !bits;
}

/* Keeps up to `room` of the segment's cells, those that are live, and returns how many it looked at. */
static int64_t keep_live_cells(const tb_job *job, int64_t room, int64_t *restrict places, tb_segment *segment) {
    const char *mask = tb_line_start(&job->grid, job->where, segment->index);
    const int64_t step = tb_cell_step(&job->grid, job->where), start = segment->start, end = start + segment->count;
    int64_t place = start, count = 0;
    FOR_MASK_TYPE(
        job->where, while (place < end && count < room) {
            enum { GROUP = SKIPPED_BYTES / sizeof(word) };
            if (step == sizeof(word) && end - place >= GROUP && is_blank(mask + place * step)) {
                place += GROUP;
                continue;
            }
            for (const int64_t stop = place + least(least(GROUP, end - place), room - count); place < stop; place++) {
                places[count] = place;
                count += *(const word *)(mask + place * step) != 0;
            }
        })
    segment->count = count;
    if (count) segment->start = places[0];
    if (count && places[count - 1] - places[0] >= count) segment->at = places;
    return place - start;
}

bool tb_next_block(tb_job *job) {
    tb_block *block = &job->block;
    int64_t cell = block->first_cell = block->end_cell;
    block->rows = 0;
    block->segment_count = 0;
    while (cell < job->grid.cells && block->rows < job->block_rows) {
        tb_segment *segment = &block->segments[block->segment_count];
        const int64_t room = job->block_rows - block->rows;
        start_segment(&job->grid, cell, job->where ? job->grid.cells : least(job->grid.cells, cell + room), segment);
        cell += job->where ? keep_live_cells(job, room, block->places + block->rows, segment) : segment->count;
        block->rows += segment->count;
        block->segment_count += segment->count > 0;
    }
    block->end_cell = cell;
    if (block->bad) memset(block->bad, 0, (size_t)block->rows);
    return cell > block->first_cell;
}

int64_t tb_drop_bad_rows(tb_job *job) {
    tb_block *block = &job->block;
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
    return row - kept;
}

static void fill_valid(const tb_job *job, const tb_segment *segment, const bool *bad, bool value) {
    char *mask = tb_line_start(&job->grid, job->valid, segment->index);
    const int64_t step = tb_cell_step(&job->grid, job->valid), count = segment->count, start = segment->start;
    FOR_MASK_TYPE(job->valid, if (!bad && !segment->at && step == sizeof(word)) for (int64_t i = 0; i < count; i++)(
                                  (word *)mask)[start + i] = value;
                  else for (int64_t i = 0; i < count; i++) * (word *)(mask + tb_place_of(segment, i) * step) =
                      value && !(bad && bad[i]))
}

void tb_write_valid(const tb_job *job) {
    const tb_block *block = &job->block;
    tb_segment line;
    for (int64_t cell = block->first_cell; block->rows < block->end_cell - block->first_cell && cell < block->end_cell;
         cell += line.count) {
        start_segment(&job->grid, cell, block->end_cell, &line);
        fill_valid(job, &line, NULL, false);
    }
    const bool *bad = job->offence.fault ? block->bad : NULL;
    for (size_t s = 0; s < block->segment_count; s++) {
        fill_valid(job, &block->segments[s], bad, true);
        if (bad) bad += block->segments[s].count;
    }
}

int64_t tb_cell_of_row(const tb_job *job, int64_t row) {
    const tb_segment *segment = job->block.segments;
    for (; row >= segment->count; segment++) row -= segment->count;
    return segment->line * job->grid.line_cells + tb_place_of(segment, row);
}
