/* Formulas: those of maps, and the epilogues of products. Each operator runs over a whole chunk. */
#ifndef TBN_FORMULA_H
#define TBN_FORMULA_H

#include "steps.h"

typedef struct tbn_term {
    tbp_term_kind kind;
    uint32_t index;       /* of the view, the size or the operator */
    uint32_t operands[3]; /* earlier terms */
    uint32_t chunk;       /* which piece of scratch memory may hold it */
    tbn_apply *apply;
    union {
        float float32;
        double float64;
        int64_t int64;
    } constant;
} tbn_term;

typedef struct tbn_formula {
    const tbn_kernels *kernels;
    int32_t dtype;
    uint32_t term_count, operator_count;
    tbn_term *terms;
    uint32_t views_read;   /* a bit for each */
    bool is_plain;         /* it computes something, in reals, and reads no size */
    tbn_apply *only_apply; /* where the formula is one operator of one input, and otherwise null */
} tbn_formula;

/* Input i is view `first_view` + i. Term `known`, unless it is TBP_NONE, is not computed: it is input 0. */
bool tbn_prepare_formula(tbn_formula *formula, tbn_step *step, uint32_t first_view, uint32_t known,
                         tbn_preparation *with);

/* `tiles` has one for each view that the formula reads, and the result goes to the first. */
tb_status tbn_compute(const tbn_formula *formula, const tbn_task *task, tbn_context *context, const tbn_tile *tiles,
                      int64_t rows, int64_t columns);

#endif
