#include "error.h"

#include <string.h>

static _Thread_local tb_error last_error;

tb_error *tb_last_error(void) {
    return &last_error;
}

const char *tb_error_message(void) {
    /* Messages quote names from models, which must not be able to steer a terminal. */
    for (char *c = last_error.message; *c; c++)
        if (((unsigned char)*c < ' ' && *c != '\n') || *c == 127) *c = '?';
    return last_error.message;
}

void tb_error_append(const char *format, ...) {
    const size_t used = strlen(last_error.message);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_error.message + used, sizeof last_error.message - used, format, arguments);
    va_end(arguments);
}

void tb_error_prepend(const char *format, ...) {
    const tb_error rest = last_error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last_error.message, sizeof last_error.message, format, arguments);
    va_end(arguments);
    tb_error_append("%s", rest.message);
}
