#ifndef TB_COPY_H
#define TB_COPY_H

#include "tensorbridge.h"

/* Gathers, transposes and converts in one pass. The arrays have one shape and share no element; their types are
 * the same, or both real. Neither needs any alignment. */
void tb_copy_array(const tb_array *to, const tb_array *from);

#endif
