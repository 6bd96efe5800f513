/* Parts of a formula that one kernel computes in a single pass. */
#ifndef TBN_FUSION_H
#define TBN_FUSION_H

#include "steps.h"

/* Writes the step's terms with `known` as an input, and with fused operators. Some may no longer be read. `uses` is
 * zeroed scratch memory, one for each term. */
void tbn_fuse_terms(const tbp_step *planned, uint32_t known, uint32_t *uses, tbp_term *terms);

#endif
