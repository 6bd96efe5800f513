#ifndef TBN_LOOP_H
#define TBN_LOOP_H

#include "steps.h"

/* An operand's offset, and what each iteration adds to it. */
typedef struct tbn_move {
    int64_t *offset, bytes;
} tbn_move;

/* Once it is bound, its body is filled in, and a move is added for each view in it that moves. */
typedef struct tbn_loop_task {
    tbn_task task;
    int64_t trip_count;
    int64_t likely_count; /* of iterations, for the cost */
    tbp_span condition;
    tbn_task *body;
    tbn_move *moves;
    uint32_t move_count;
} tbn_loop_task;

#endif
