/* The threads that share a model's calls with the calling thread. */
#ifndef TBN_TEAM_H
#define TBN_TEAM_H

#include "worker.h"

typedef struct tbn_team tbn_team;

/* Threads start with the first call that is worth splitting. Null if memory is short. */
tbn_team *tbn_create_team(int64_t threads);
void tbn_free_team(tbn_team *team);

/* Runs a pass over all rows, and adds up its sums in the order of the blocks. Threads take a share of the rows each or,
 * where those are too few, of every large step. The caller works alone with no team, on a small call, or while another
 * caller has the team. */
tb_status tbn_run_pass(tbn_team *team, tbn_worker *caller, tbn_pass pass, int64_t rows, tb_error *error);

#endif
