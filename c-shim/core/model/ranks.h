/* What the ranks of a parallel job do together. A null group is a lone process. */
#ifndef TB_RANKS_H
#define TB_RANKS_H

#include "model/model.h"

typedef struct tb_group tb_group;

/* Like tb_open_model, for options that have `ranks`. */
tb_status tb_open_on_ranks(tb_model_source source, const tb_options *options, tb_matching matching, tb_loaded **model);
/* Gives every rank the status and the message of the lowest one that failed. */
tb_status tb_agree(tb_group *group, tb_status status);
/* Has one rank call `save`. */
tb_status tb_save_on_ranks(const tb_loaded *model, const char *path,
                           tb_status (*save)(const tb_loaded *model, const char *path));
int32_t tb_rank_count(const tb_group *group);
/* The back end must be closed first, as its weights go. */
void tb_free_group(tb_group *group);

#endif
