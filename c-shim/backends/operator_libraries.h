/* What the back ends say of custom operators. */
#ifndef TENSORBRIDGE_OPERATOR_LIBRARIES_H
#define TENSORBRIDGE_OPERATOR_LIBRARIES_H

#include "tensorbridge_backend.h"

#include <limits.h>
#include <stdlib.h>

#define TB_NAME_THE_LIBRARY "For a custom operator, name its library with 'operators' in load, or with --operators."

/* The loader would look for a bare name along its own search path, and not in the working folder. */
static inline tb_status tb_find_operator_library(const char *given, char found[PATH_MAX], tb_error *error) {
    if (realpath(given, found)) return TB_OK;
    return tb_fail(error, TB_ERROR_FILE, "there is no library of operators at '%.800s'. Check the path.", given);
}

#endif
