/* The calling thread's last failure. */
#ifndef TB_ERROR_H
#define TB_ERROR_H

#include "tensorbridge_backend.h"

tb_error *tb_last_error(void);

/* Records the message, and is `status`. */
#define TB_FAIL(status, ...) (tb_fail(tb_last_error(), (status), __VA_ARGS__), (status))

#define TB_OUT_OF_MEMORY() tb_out_of_memory(tb_last_error())

/* Adds to the end of the last message. */
__attribute__((format(printf, 1, 2))) void tb_error_append(const char *format, ...);
/* Adds to the start of the last message. */
__attribute__((format(printf, 1, 2))) void tb_error_prepend(const char *format, ...);

#endif
