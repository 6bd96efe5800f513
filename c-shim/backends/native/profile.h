/* Timing each step of a model or an entry, for `tensorbridge bench --profile`. Only one thread may call a model that is
 * timed. */
#ifndef TBN_PROFILE_H
#define TBN_PROFILE_H

#include "tensorbridge_backend.h"

/* Totals since the start. A step that never ran has an empty description. */
typedef struct tbn_step_time {
    const char *label;
    char description[128];
    double seconds, multiply_adds;
    double peak; /* the most multiply-adds in a second that this core was seen to do, in the step's type */
} tbn_step_time;

/* Starts the totals from 0. They are valid until the model is closed. */
tb_status tbn_start_profile(void *model, const tbn_step_time **steps, size_t *count, tb_error *error);

#endif
