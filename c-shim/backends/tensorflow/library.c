#include "library.h"

#include "../operator_libraries.h"
#include "../warm_heap.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

tb_tf_api tf;

/* TensorFlow offers these through the environment alone. A user's own values stay. `setenv` may free the list under a
 * thread that is in `getenv`, so this publishes a whole new list, and leaves the old one as it is. */
static tb_status choose_settings(tb_tf_workload workload, tb_error *error) {
    static char **list; /* never freed */
    size_t count = 0;
    while (environ && environ[count]) count++;
    if (!(list = calloc(count + 4, sizeof *list))) return tb_out_of_memory(error);
    if (count) memcpy(list, environ, count * sizeof *list);
    if (!getenv("TF_CPP_MIN_LOG_LEVEL")) list[count++] = "TF_CPP_MIN_LOG_LEVEL=3";
    /* Otherwise the first session's thread count holds for every later one. */
    if (!getenv("TF_OVERRIDE_GLOBAL_THREADPOOL")) list[count++] = "TF_OVERRIDE_GLOBAL_THREADPOOL=1";
    /* oneDNN's operators cost microseconds each to start, which only convolutions win back. */
    if (workload == TB_TF_DENSE && !getenv("TF_ENABLE_ONEDNN_OPTS")) list[count++] = "TF_ENABLE_ONEDNN_OPTS=0";
    __atomic_store_n(&environ, list, __ATOMIC_RELEASE);
    return TB_OK;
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
        tb_keep_heap_warm();
        status = choose_settings(workload, error);
        if (!status) status = load(error);
    }
    pthread_mutex_unlock(&opening);
    return status;
}

tb_status tb_tf_add_operators(const tb_options *options, TF_Status *status, tb_error *error) {
    for (size_t i = 0; i < options->operator_count; i++) {
        char path[PATH_MAX];
        TB_TRY(tb_find_operator_library(options->operators[i], path, error));
        tf.DeleteLibraryHandle(tf.LoadLibrary(path, status));
        if (tf.GetCode(status) != TF_OK)
            return tb_fail(error, TB_ERROR_FILE,
                           "the library of operators '%.600s' does not load (%.600s). Build it for TensorFlow %s.",
                           options->operators[i], tf.Message(status), tf.Version());
    }
    return TB_OK;
}
