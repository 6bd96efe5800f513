#include "cuda_compiler.h"

#include "cuda_api.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum { OLDEST_MAJOR = 11 };

static struct {
    TBD_NVRTC_CALLS(TBD_CALL_FIELD)
} nvrtc;

static char version_text[32];

static bool try_folder(const char *folder, int newest_major) {
    static const char *const names[] = {TBD_NVRTC_CALLS(TBD_CALL_NAME) NULL};
    for (int major = newest_major; major >= OLDEST_MAJOR; major--) {
        char path[PATH_MAX + 32];
        snprintf(path, sizeof path, "%slibnvrtc.so.%d%s", folder, major, major == 11 ? ".2" : "");
        void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        int found[2];
        if (!library || tbd_find_calls(library, names, &nvrtc) || nvrtc.nvrtcVersion(found, found + 1)) continue;
        snprintf(version_text, sizeof version_text, "NVRTC %d.%d", found[0], found[1]);
        return true;
    }
    return false;
}

/* `setup cuda` leaves a link named nvrtc beside the plug-in. */
static bool try_beside_plugin(int newest_major) {
    Dl_info self;
    const char *slash = dladdr(&nvrtc, &self) ? strrchr(self.dli_fname, '/') : NULL;
    if (!slash) return false;
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s/nvrtc/", (int)(slash - self.dli_fname), self.dli_fname);
    return try_folder(folder, newest_major);
}

tb_status tbd_open_nvrtc(int newest_major, const char **version, tb_error *error) {
    static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;
    pthread_mutex_lock(&opening);
    const bool found = *version_text || try_folder("", newest_major) || try_beside_plugin(newest_major) ||
                       try_folder("/usr/local/cuda/lib64/", newest_major);
    pthread_mutex_unlock(&opening);
    *version = version_text;
    if (found) return TB_OK;
    return tb_fail(error, TB_ERROR_NO_RUNTIME,
                   "CUDA's compiler NVRTC (libnvrtc.so.%d or older, to suit the driver) was not found. Run "
                   "'tensorbridge setup cuda', or put the CUDA toolkit's libraries on LD_LIBRARY_PATH.",
                   newest_major);
}

/* The newest that NVRTC knows and the device can run, or 0. */
static int nearest_architecture(int architecture) {
    int count = 0, nearest = 0;
    int *known = nvrtc.nvrtcGetNumSupportedArchs(&count) ? NULL : calloc((size_t)count + 1, sizeof *known);
    if (known && nvrtc.nvrtcGetSupportedArchs(known) == 0)
        for (int i = 0; i < count; i++)
            if (known[i] <= architecture && known[i] > nearest) nearest = known[i];
    free(known);
    return nearest;
}

/* One of a program's products, in memory that the caller frees; or null. */
static char *fetch(nvrtcProgram program, unsigned (*size_of)(nvrtcProgram, size_t *),
                   unsigned (*get)(nvrtcProgram, char *)) {
    size_t size;
    char *bytes = size_of(program, &size) ? NULL : calloc(size + 1, 1);
    if (bytes && get(program, bytes) == 0) return bytes;
    free(bytes);
    return NULL;
}

tb_status tbd_compile_for_cuda(const char *source, int architecture, char **image, tb_error *error) {
    const int nearest = nearest_architecture(architecture);
    if (!nearest)
        return tb_fail(error, TB_ERROR_NO_RUNTIME,
                       "%s cannot compile for this GPU (sm_%d). Put an older CUDA toolkit on LD_LIBRARY_PATH.",
                       version_text, architecture);
    /* Machine code loads with any driver of its major version. For a GPU newer than NVRTC, the driver compiles PTX. */
    const bool is_exact = nearest == architecture;
    char target[64];
    snprintf(target, sizeof target, "--gpu-architecture=%s_%d", is_exact ? "sm" : "compute", nearest);
    const char *const options[] = {target, "--fmad=false", "--disable-warnings"};
    nvrtcProgram program;
    unsigned code = nvrtc.nvrtcCreateProgram(&program, source, "plan.cu", 0, NULL, NULL);
    if (code) return tbd_refuse_source(nvrtc.nvrtcGetErrorString(code), error);
    tb_status status = TB_OK;
    if ((code = nvrtc.nvrtcCompileProgram(program, sizeof options / sizeof *options, options))) {
        char *log = fetch(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog);
        status = tbd_refuse_source(log && *log ? log : nvrtc.nvrtcGetErrorString(code), error);
        free(log);
    } else {
        *image = is_exact ? fetch(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN)
                          : fetch(program, nvrtc.nvrtcGetPTXSize, nvrtc.nvrtcGetPTX);
        if (!*image) status = tb_out_of_memory(error);
    }
    nvrtc.nvrtcDestroyProgram(&program);
    return status;
}
