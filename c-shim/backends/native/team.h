/* The threads that share a model's batches with the calling thread. */
#ifndef TBN_TEAM_H
#define TBN_TEAM_H

#include "worker.h"

typedef struct tbn_team tbn_team;

/* Threads start with the first batch that is worth splitting. Null if memory is short. */
tbn_team *tbn_create_team(int64_t threads);
void tbn_free_team(tbn_team *team);

/* Like tbn_run_rows from row 0. The caller works alone on a small batch, or while another caller has the team.
 * `helper_bytes` gains what the helpers' scratch memory grew by. */
tb_status tbn_run_with_team(tbn_team *team, tbn_worker *caller, int64_t rows, int64_t *helper_bytes, tb_error *error);

#endif
