/* An entry, readied for this processor and for the outputs that the caller wants. Threads share it. */
#ifndef TBN_PROGRAM_H
#define TBN_PROGRAM_H

#include "../steps/steps.h"

typedef struct tbn_model tbn_model;
typedef struct tbn_profile tbn_profile;

/* A call that fails must leave the caller's outputs alone. So where a step can fail after some output is written, a
 * trial comes first: it runs only what leads to such steps, and keeps the outputs in the arena. If that would be much
 * of the work, there is no trial, and the results are held until all have been computed. */
typedef enum tbn_pass { TBN_MAIN, TBN_TRIAL, TBN_PASS_COUNT } tbn_pass;

typedef struct tbn_program {
    tbn_model *model;
    const tbp_entry *entry;
    tbp_selection passes[TBN_PASS_COUNT];
    bool *is_only_checked;      /* for each step: the trial checks its indices, and does not run it */
    bool writes_before_failing; /* even within one block */
    bool is_plain;              /* it cannot fail, and has no random number, sum, slab, other thread or profile */
    bool suits_lanes;           /* its rows can lie along the lanes, and gain by it */
    tbn_profile *profile;       /* null unless its steps are timed */
    tbn_step *steps;
    uint32_t most_terms, most_chunks;
    int64_t packed_bytes;
} tbn_program;

/* The back end's `select_outputs`. */
tb_status tbn_prepare_program(void *program, const size_t *indices, size_t count, tb_error *error);

#endif
