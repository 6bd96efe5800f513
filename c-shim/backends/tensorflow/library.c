#include "library.h"

#include "../warm_heap.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

tb_tf_api tf;

static void set_default(const char *variable, const char *value) {
    setenv(variable, value, false);
}

/* TensorFlow offers these through the environment alone. A user's own values stay. */
static void choose_settings(tb_tf_workload workload) {
    set_default("TF_CPP_MIN_LOG_LEVEL", "3");
    /* Otherwise the first session's thread count holds for every later one. */
    set_default("TF_OVERRIDE_GLOBAL_THREADPOOL", "1");
    /* oneDNN's operators cost microseconds each to start, which only convolutions win back. */
    if (workload == TB_TF_DENSE) set_default("TF_ENABLE_ONEDNN_OPTS", "0");
}

static bool find_function(void *library, const char *name, void *function) {
    void *symbol = dlsym(library, name);
    memcpy(function, &symbol, sizeof symbol);
    return symbol != NULL;
}

/* Some of TensorFlow logs through Abseil, which no variable controls and which has no C interface. */
static void quieten_abseil(void *library) {
    enum { ABSEIL_FATAL = 3 };
    char symbol[128];
    snprintf(symbol, sizeof symbol, "_ZN4absl%zu%s14SetMinLogLevelENS0_18LogSeverityAtLeastE",
             strlen(TB_ABSEIL_NAMESPACE), TB_ABSEIL_NAMESPACE);
    void (*set_least_level)(int);
    if (find_function(library, symbol, &set_least_level)) set_least_level(ABSEIL_FATAL);
}

static tb_status load(tb_error *error) {
    void *library = dlopen(TB_TENSORFLOW_LIBRARY, RTLD_NOW | RTLD_LOCAL);
#define FOUND(name) &&find_function(library, "TF_" #name, &tf.name)
    if (!(library TB_TF_FUNCTIONS(FOUND))) return tb_fail(error, TB_ERROR_NO_RUNTIME, "%s", dlerror());
    const char *log_level = getenv("TF_CPP_MIN_LOG_LEVEL");
    if (log_level && strcmp(log_level, "3") == 0) quieten_abseil(library);
    size_t (*alignment)(void);
    /* Older versions cannot be asked. Whether a buffer was borrowed is checked at each call anyway. */
    tf.alignment = find_function(library, "TF_TensorDefaultAlignment", &alignment) ? alignment() : TB_ALIGNMENT;
    return TB_OK;
}

tb_status tb_tf_open_library(tb_tf_workload workload, tb_error *error) {
    static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
    tb_status status = TB_OK;
    pthread_mutex_lock(&opening);
    if (!tf.alignment) {
        choose_settings(workload);
        tb_keep_heap_warm();
        status = load(error);
    }
    pthread_mutex_unlock(&opening);
    return status;
}
