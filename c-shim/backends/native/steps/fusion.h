/* Parts of a formula that one kernel computes in a single pass. */
#ifndef TBN_FUSION_H
#define TBN_FUSION_H

#include "steps.h"

/* Restates term `at` with a fused operator, if one fits. `uses` counts the readers of each term, and no fusion looks
 * inside term `known`. With `keeps_bits`, the result is the same to the last bit. */
tbp_term tbn_fuse(const tbp_step *planned, const uint32_t *uses, uint32_t known, uint32_t at, bool keeps_bits);

#endif
