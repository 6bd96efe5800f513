#ifndef TB_REPLACE_H
#define TB_REPLACE_H

#include "error.h"

/* Writes a whole plan in one step: after a failure or a kill, the path holds what it held. Refuses to replace anything
 * but a plan. */
tb_status tb_replace_plan(const char *path, const void *bytes, size_t size);

#endif
