/* With a call's `pitch`, rows lie along the lanes of the vectors. The steps are then bound as for one row, with a last
 * axis for the rows. */
#ifndef TBN_LANES_H
#define TBN_LANES_H

#include "../model.h"

/* Sets `suits_lanes`. False if memory is short. */
bool tbn_weigh_lanes(tbn_program *program);

/* The back end's `choose_pitch`. */
int64_t tbn_choose_pitch(const void *program, int64_t rows);

/* All of the arena has lanes, whether or not its values differ from row to row. */
static inline bool tbn_has_lanes(const tbp_storage *storage) {
    return storage->place == TBP_INTERMEDIATE || (storage->place != TBP_CONSTANT && storage->row_axis != TBP_NONE);
}

static inline int64_t tbn_whole_vectors(const tbn_program *program, int64_t rows) {
    const int64_t lanes = program->model->set->float32->lanes;
    return (rows + lanes - 1) & -lanes;
}

#endif
