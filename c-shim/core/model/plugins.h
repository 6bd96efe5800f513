/* Opens each runtime's back end on first use. */
#ifndef TB_PLUGINS_H
#define TB_PLUGINS_H

#include "files/identify.h"

/* `device` is null for the CPU. */
tb_status tb_backend_for(tb_format format, const char *device, const tb_backend **backend);
/* Adds the remedy if a back end says that its runtime does not load, and returns `status`. */
tb_status tb_explain_runtime_status(tb_format format, tb_status status);
/* A function that the plug-in of this back end has beside its table, or null. */
void (*tb_plugin_function(const tb_backend *backend, const char *name))(void);

#endif
