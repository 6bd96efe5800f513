/* What the two ways of computing a product share. */
#ifndef TBN_PRODUCT_H
#define TBN_PRODUCT_H

#include "../weights.h"
#include "epilogue.h"

extern const tbn_kind tbn_winograd;

bool tbn_suits_winograd(const tbp_plan *plan, const tbp_entry *entry, const tbp_step *planned);

/* A recipe for the right factor as it is. */
void tbn_start_recipe(tbn_recipe *recipe, const tbn_step *step, const tbp_entry *entry);

#endif
