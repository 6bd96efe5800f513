#ifndef TB_COPY_H
#define TB_COPY_H

#include "tensorbridge.h"

/* Gathers, transposes and converts in one pass. The arrays have one shape and share no element; their types are
 * the same, or both real. Neither needs any alignment. Any byte but 0 is true, and arrives as 1. */
void tb_copy_array(const tb_array *to, const tb_array *from);
/* The same for one block of a target that is `whole_bytes` long, and so may be too large for the cache. */
void tb_copy_block(const tb_array *to, const tb_array *from, int64_t whole_bytes);

#endif
