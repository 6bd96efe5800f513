/* Where one call has got to in its schedule. Each thread keeps one for each entry, so only a first call allocates. */
#ifndef TB_CURSOR_H
#define TB_CURSOR_H

#include "call/schedule.h"
#include "model/violations.h"
#include "model/worker.h"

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
    bool *bad;       /* with `valid`: for each row, whether a check has failed */
    bool has_bad;
} tb_block;

/* Where a slice lies in this call. */
typedef struct tb_address {
    char *data;
    tb_span span;
    void **lent_as; /* the back end's pointer to it, if the call runs in place; otherwise one that is not read */
} tb_address;

typedef struct tb_port_cursor {
    char *rows;       /* the block's, dense and one after another; null if they lie in the caller's array */
    tb_tensor result; /* an owned one, until the whole call has succeeded */
} tb_port_cursor;

typedef struct tb_counts {
    int64_t borrowed, copied_in, copied_out, live, rejected;
} tb_counts;

/* The scratch's buffers. Two for each port follow: its rows, and their turned form. */
enum { TB_LISTS_BUFFER, TB_IDS_BUFFER, TB_PORT_BUFFERS };

typedef struct tb_cursor {
    const tb_schedule *schedule;
    tb_address *addresses; /* for each slice */
    bool ran_in_place;     /* the last call did, so the back end's arrays need only new addresses */
    bool went_well;        /* the last call had no bad row, so this one may take the schedule's shortcut */
    bool has_results;      /* the shortcut has run the back end, and then given up */
    tb_counts counts;
    tb_worker *worker;
    tb_scratch *scratch;
    tb_port_cursor *ports;
    tb_array *recorded; /* room for an array for each variable */

    /* Of the present pass through the blocks. */
    const tb_slice *where, *valid;
    bool judges, holds, records, has_run, from_fortran;
    int64_t refused_row; /* the block's first row whose violation refuses the call, or INT64_MAX */
    tb_block *block;     /* one of `blocks`, which has room for all only if they are held */
    tb_block *blocks;
    tb_block only_block;
    tb_segment only_segments[2];
    void *unread;
    tb_wanted wanted;
    struct tb_wanted_span wanted_spans[64];
} tb_cursor;

/* cursor.c */

/* Finds the memory that a new schedule needs. */
tb_status tb_make_room(tb_cursor *cursor);
/* Goes through the blocks, and delivers their results. For a call that trains, it comes between begin and end. */
tb_status tb_go_through_blocks(tb_cursor *cursor);

/* shortcut.c */

/* Makes the whole call, with the counts of the last. False if it gives up. */
bool tb_take_shortcut(tb_cursor *cursor, tb_error *error);

/* cells.c */

/* Makes the present block of the live cells from `cell` on. It may have no rows. */
void tb_list_rows(const tb_cursor *cursor, int64_t cell);
/* Takes the bad rows out of the block's list. */
void tb_drop_bad_rows(tb_block *block);
/* Sets `valid` for all the block's cells: true for its rows that are not bad. */
void tb_write_valid(const tb_cursor *cursor);
/* Lists the memory of the block's results, and of the next block's inputs, if the call is too large for the caches. */
void tb_list_wanted(tb_cursor *cursor);
int64_t tb_cell_of_row(const tb_cursor *cursor, int64_t row);
/* Tells the back end the ids of the block's rows. */
void tb_identify_rows(const tb_cursor *cursor);

/* block.c */

/* Lends or gathers the inputs that have rows, or those that have none. With `judge`, checks their values. */
void tb_fill_inputs(tb_cursor *cursor, bool batched, bool judge);
/* Runs the back end, judges the results and, unless they are held, delivers them. */
tb_status tb_run_block(tb_cursor *cursor);
/* The part of that which follows the back end's run, whose outcome is `status`. */
tb_status tb_finish_block(tb_cursor *cursor, tb_status status);
/* Scatters the rows that are not bad. */
void tb_deliver_block(tb_cursor *cursor);

/* transfer.c: a value that is wrong marks its row as bad, or refuses the call. */

/* Moves the block between the caller's arrays and the port's rows. Scattering leaves out the bad rows. */
void tb_transfer(tb_cursor *cursor, const tb_port_layout *port, tb_move move);
/* Whether so many rows of the port's buffer are all finite. */
bool tb_rows_are_finite(const tb_port_layout *port, const char *values, int64_t rows);
/* The quick look at some such rows, which says no for all that may hold a violation. */
bool tb_rows_seem_right(const tb_port_layout *port, char *values, int64_t rows);
/* Judges them: against the port's bounds and, if they are results, for being finite. */
void tb_judge_rows(tb_cursor *cursor, const tb_port_layout *port, char *rows);

static inline tb_buffer *tb_buffers_of(const tb_cursor *cursor, const tb_port_layout *port) {
    return &cursor->scratch->buffers[TB_PORT_BUFFERS + 2 * port->number];
}

/* The room for one block's rows, which keeps the next block's aligned. */
static inline int64_t tb_block_bytes(const tb_schedule *schedule, const tb_port_layout *port) {
    const int64_t bytes = (port->pitch ? port->pitch : port->batched ? schedule->block_rows : 1) * port->row_bytes;
    return schedule->holds ? (bytes + TB_ALIGNMENT - 1) / TB_ALIGNMENT * TB_ALIGNMENT : bytes;
}

/* Where the present block's rows go in the port's buffer. */
static inline char *tb_buffered_rows(const tb_cursor *cursor, const tb_port_layout *port) {
    const int64_t held = port->is_output && tb_has_slices(port) ? cursor->block - cursor->blocks : 0;
    return tb_buffers_of(cursor, port)->data + (held ? held * tb_block_bytes(cursor->schedule, port) : 0);
}

static inline char *tb_line_start(const tb_cursor *cursor, const tb_slice *slice, const tb_segment *segment) {
    return cursor->addresses[slice->number].data + tb_line_offset(&cursor->schedule->grid, slice, segment->index);
}

static inline int64_t tb_place_of(const tb_segment *segment, int64_t row) {
    return segment->at ? segment->at[row] : segment->start + row;
}

static inline tb_status tb_refusal(const tb_cursor *cursor) {
    return cursor->refused_row == INT64_MAX ? TB_OK : TB_ERROR_VALUE;
}

#endif
