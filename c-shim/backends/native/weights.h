/* A model's constants as the steps read them: decoded, or packed for a product. All its entries share them. */
#ifndef TBN_WEIGHTS_H
#define TBN_WEIGHTS_H

#include "steps/steps.h"

/* All that decides what a pack holds. It is compared byte by byte, so it starts zeroed. */
typedef struct tbn_recipe {
    const tbn_kernels *kernels;
    const tbn_pair_kernels *pairs;
    int64_t constant, offset;
    tbn_shape shape; /* batch axes, depth axes, and columns */
    int32_t batch_rank;
    int64_t run_length;    /* of the left factor's neighbouring elements, or 0 if its depth has none */
    int32_t winograd_axes; /* 0, or the depth is runs of 3 or 3×3 taps of `run_length`, and each point has a matrix */
    bool meets_zeros, rounds_to_bfloat16;
} tbn_recipe;

typedef struct tbn_pack {
    tbn_strips strips; /* of the first matrix */
    int64_t matrix_bytes, bytes;
    tbn_recipe recipe;
    struct tbn_pack *next;
} tbn_pack;

struct tbn_weights {
    tbp_plan *plan;
    tb_backend_ranks *ranks; /* null, or those that share what never changes */
    char **decoded;          /* for each constant; null until it is kept. A parameter or a state is changed here */
    tbn_pack *packs;
};

/* Each gives null if memory is short. */
char *tbn_keep_constant(tbn_weights *weights, uint32_t constant);
const tbn_pack *tbn_find_pack(tbn_weights *weights, const tbn_recipe *recipe);

/* Brings the packs of parameters up to date. */
void tbn_repack_parameters(tbn_weights *weights);

/* Copies the next `count` steps of `depth` into the plain strips. `from` has the columns' stride. */
void tbn_fill_strips(const tbn_kernels *kernels, const tbn_strips *strips, const tbn_tile *from, const tbn_walk *depth,
                     tbn_cursor *at, int64_t count);

#endif
