/* Goes through a grid's cells, and keeps the list of a block's rows. */
#ifndef TB_CELLS_H
#define TB_CELLS_H

#include "call/job.h"

/* Orders the grid's axes as they lie in memory, and makes its lines as long as all arrays allow. */
void tb_arrange_grid(tb_job *job);
int64_t tb_count_live_cells(const tb_job *job);
/* Makes the block of the next live cells after the last block's, or says that no cell is left. It may have no rows. */
bool tb_next_block(tb_job *job);
/* Takes the bad rows out of the block's list, and returns how many they were. */
int64_t tb_drop_bad_rows(tb_job *job);
/* Sets `valid` for all the block's cells: true for its rows that are not bad. */
void tb_write_valid(const tb_job *job);
int64_t tb_cell_of_row(const tb_job *job, int64_t row);

static inline int64_t tb_place_of(const tb_segment *segment, int64_t row) {
    return segment->at ? segment->at[row] : segment->start + row;
}

#endif
