#include "platform/plugins.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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

static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;

static bool find_in(const char *folder, size_t length, const char *name, char *path) {
    return snprintf(path, PATH_MAX, "%.*s/tensorbridge/%s", (int)length, folder, name) < PATH_MAX &&
           access(path, F_OK) == 0;
}

/* Looks in the folder "tensorbridge" beside the shared library or, after a static link, along the program's run path.
 */
static bool find_companion(const char *name, char *path) {
    Dl_info self;
    struct link_map *map = NULL;
    if (dladdr1(&opening, &self, (void **)&map, RTLD_DL_LINKMAP)) {
        const char *slash = strrchr(map->l_name, '/');
        if (slash) return find_in(map->l_name, (size_t)(slash - map->l_name), name, path);
    }
    void *program = dlopen(NULL, RTLD_LAZY);
    Dl_serinfo size, *search = NULL;
    bool found = false;
    if (program && dlinfo(program, RTLD_DI_SERINFOSIZE, &size) == 0 && (search = malloc(size.dls_size))) {
        *search = size;
        const Dl_serpath *folders = search->dls_serpath;
        if (dlinfo(program, RTLD_DI_SERINFO, search) == 0)
            for (unsigned i = 0; i < search->dls_cnt && !found; i++)
                found = find_in(folders[i].dls_name, strlen(folders[i].dls_name), name, path);
    }
    free(search);
    if (program) dlclose(program);
    return found;
}

/* A process gets one libstdc++, and the first back end must not settle on one that is too old for the next. */
static void load_newest_cxx_library(void) {
    char path[PATH_MAX];
    if (!dlopen(CXX_LIBRARY, RTLD_LAZY | RTLD_NOLOAD) && find_companion(CXX_LIBRARY, path)) dlopen(path, RTLD_LAZY);
}

static void explain_failure(const plugin *wanted) {
    const char *cause = tb_last_error()->message;
    const bool clash = strstr(cause, "CXXABI_") || strstr(cause, "GLIBCXX_");
    char path[PATH_MAX], real[PATH_MAX];
    if (clash && find_companion(CXX_LIBRARY, path) && realpath(path, real))
        tb_error_prepend("%s needs a newer libstdc++ than this program has loaded. Start the program with\n"
                         "  LD_PRELOAD='%s'\nin its environment. The loader said: ",
                         wanted->title, real);
    else
        tb_error_prepend("%s does not load; 'tensorbridge doctor' checks the installation. The cause: ", wanted->title);
}

static tb_status open_plugin(plugin *wanted) {
    char name[64], path[PATH_MAX];
    snprintf(name, sizeof name, "libtensorbridge_%s.so", wanted->name);
    if (!find_companion(name, path))
        return TB_FAIL(TB_ERROR_NO_RUNTIME, "it needs %s, which was not found when tensorbridge was built. %s",
                       wanted->title, wanted->remedy);
    load_newest_cxx_library();
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *symbol = library ? dlsym(library, "tb_backend_entry") : NULL;
    if (!symbol) {
        tb_fail(tb_last_error(), TB_ERROR_NO_RUNTIME, "%s", dlerror());
        explain_failure(wanted);
        return TB_ERROR_NO_RUNTIME;
    }
    const tb_backend *(*entry)(void);
    memcpy(&entry, &symbol, sizeof entry);
    const tb_backend *backend = entry();
    if (backend->abi != TB_BACKEND_ABI)
        return TB_FAIL(TB_ERROR_NO_RUNTIME, "%s is from another version of tensorbridge. Install both anew.", path);
    wanted->backend = backend;
    return TB_OK;
}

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
