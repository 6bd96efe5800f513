#include "model/plugins.h"

#include <string.h>

#define CXX_LIBRARY "libstdc++.so.6"

typedef struct plugin {
    const char *name, *title, *remedy;
    const tb_backend *backend; /* never closed: tensors keep its deleters */
} plugin;

#define SETUP(name, variable)                                                                                          \
    "Run 'tensorbridge setup " name "', or set " variable " to the folder of one that you have. Then build again "     \
    "with 'tensorbridge flags', 'tensorbridge install' or CMake."

static plugin tensorflow = {"tensorflow", "TensorFlow", SETUP("tensorflow", "TENSORBRIDGE_TENSORFLOW"), NULL};
static plugin torch = {"torch", "LibTorch", SETUP("torch", "TENSORBRIDGE_TORCH"), NULL};
static plugin onnxruntime = {"onnxruntime", "ONNX Runtime", SETUP("onnxruntime", "TENSORBRIDGE_ONNXRUNTIME"), NULL};
static plugin armnn = {"armnn", "Arm NN",
                       "On Debian, run 'apt-get install libarmnn-dev libarmnntfliteparser-dev "
                       "libarmnn-cpuref-backend22' as root; or set TENSORBRIDGE_ARMNN to the folder of one that you "
                       "have. Then build again with 'tensorbridge flags', 'tensorbridge install' or CMake.",
                       NULL};

static plugin device = {
    "device", "the back end for devices",
    "Build again with 'tensorbridge flags', 'tensorbridge install' or CMake, or load with no device.", NULL};

static plugin *const plugins[] = {[TB_FORMAT_SAVED_MODEL] = &tensorflow, [TB_FORMAT_FROZEN_GRAPH] = &tensorflow,
                                  [TB_FORMAT_TORCHSCRIPT] = &torch,      [TB_FORMAT_ONNX] = &onnxruntime,
                                  [TB_FORMAT_TFLITE] = &armnn,           [TB_FORMAT_PLAN] = &device,
                                  [TB_FORMAT_AOT_INDUCTOR] = &torch};

#ifdef TB_HAS_PLUGINS

/* A process gets one libstdc++, and the first back end must not settle on one that is too old for the next. */
static void load_newest_cxx_library(void) {
    char path[TB_PATH_MAX];
    if (!tb_os_has_loaded(CXX_LIBRARY) && tb_os_find_companion(CXX_LIBRARY, path)) tb_os_open_library(path);
}

static void explain_failure(const plugin *wanted) {
    const char *cause = tb_last_error()->message;
    const bool clash = strstr(cause, "CXXABI_") || strstr(cause, "GLIBCXX_");
    char path[TB_PATH_MAX], real[TB_PATH_MAX];
    if (clash && tb_os_find_companion(CXX_LIBRARY, path) && tb_os_real_path(path, real) == 0)
        tb_error_prepend("%s needs a newer libstdc++ than this program has loaded. Start the program with\n"
                         "  LD_PRELOAD='%s'\nin its environment. The loader said: ",
                         wanted->title, real);
    else
        tb_error_prepend("%s does not load; 'tensorbridge doctor' checks the installation. The cause: ", wanted->title);
}

static tb_status open_plugin(plugin *wanted) {
    char name[64], path[TB_PATH_MAX];
    snprintf(name, sizeof name, "libtensorbridge_%s.so", wanted->name);
    if (!tb_os_find_companion(name, path))
        return TB_FAIL(TB_ERROR_NO_RUNTIME, "it needs %s, which was not found when tensorbridge was built. %s",
                       wanted->title, wanted->remedy);
    load_newest_cxx_library();
    const tb_os_function entry = tb_os_find_function(tb_os_open_library(path), "tb_backend_entry");
    if (!entry) {
        tb_fail(tb_last_error(), TB_ERROR_NO_RUNTIME, "%s", tb_os_library_error());
        explain_failure(wanted);
        return TB_ERROR_NO_RUNTIME;
    }
    const tb_backend *backend = ((const tb_backend *(*)(void))entry)();
    if (backend->abi != TB_BACKEND_ABI)
        return TB_FAIL(TB_ERROR_NO_RUNTIME, "%s is from another version of tensorbridge. Install both anew.", path);
    wanted->backend = backend;
    return TB_OK;
}

void (*tb_plugin_function(const tb_backend *backend, const char *name))(void) {
    return tb_os_find_function(tb_os_library_at(backend), name);
}

#else

static void explain_failure(const plugin *wanted) {
    (void)wanted;
}

static tb_status open_plugin(plugin *wanted) {
    return TB_FAIL(TB_ERROR_NO_RUNTIME, "it needs %s, which tensorbridge has only on Linux. %s", wanted->title,
                   wanted == &device ? "Load it with no device."
                                     : "Load the plan that this writes:\n  tensorbridge compile FILE -o net.tbm");
}

void (*tb_plugin_function(const tb_backend *backend, const char *name))(void) {
    (void)backend, (void)name;
    return NULL;
}

#endif

static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;

tb_status tb_backend_for(tb_format format, const char *device_name, const tb_backend **backend) {
    TB_TRY(tb_check_loadable(format));
    if (format == TB_FORMAT_PLAN && !device_name) {
        *backend = tb_native_backend();
        return TB_OK;
    }
    pthread_mutex_lock(&opening);
    const tb_status status = plugins[format]->backend ? TB_OK : open_plugin(plugins[format]);
    *backend = plugins[format]->backend;
    pthread_mutex_unlock(&opening);
    return status;
}

tb_status tb_explain_runtime_status(tb_format format, tb_status status) {
    if (status == TB_ERROR_NO_RUNTIME && format != TB_FORMAT_PLAN) explain_failure(plugins[format]);
    return status;
}
