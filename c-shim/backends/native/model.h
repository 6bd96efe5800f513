#ifndef TBN_MODEL_H
#define TBN_MODEL_H

#include "team.h"

typedef struct tbn_model {
    tbn_program program;
    tbn_team *team; /* null for one thread */
    uint32_t result_count;
    uint32_t *result_ports; /* the storage of each of a call's outputs */
} tbn_model;

/* The back end's `run`. */
tb_status tbn_run_call(void *model, tb_backend_call *call, tb_error *error);

#endif
