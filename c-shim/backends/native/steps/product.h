/* What the ways of computing a product share. */
#ifndef TBN_PRODUCT_H
#define TBN_PRODUCT_H

#include "../weights.h"
#include "epilogue.h"

extern const tbn_kind tbn_winograd, tbn_lanes_product;

typedef struct tbn_product_step {
    const tbn_pack *pack; /* null if it packs as it runs */
    tbn_epilogue epilogue;
} tbn_product_step;

bool tbn_suits_winograd(const tbp_plan *plan, const tbp_entry *entry, const tbp_step *planned);

/* A recipe for the right factor as it is. */
void tbn_start_recipe(tbn_recipe *recipe, const tbn_step *step, const tbp_entry *entry);

/* Gives the job its strips, and the runs of the left factor's `depth`, whose offsets it writes to `runs`. */
void tbn_list_runs(tbn_product_job *job, const tbn_pack *pack, tbn_walk *depth, int64_t *runs);

/* A bit for each input of the epilogue that may share memory with the output. Elements lie `pitch` apart. */
uint32_t tbn_find_overlaps(const tbn_task *task, int64_t pitch);

#endif
