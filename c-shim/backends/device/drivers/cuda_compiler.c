#include "cuda_compiler.h"

#include "../cache.h"
#include "cuda_api.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

enum { OLDEST_MAJOR = 11, OPTION_COUNT = 3 };

typedef struct compiler {
    struct {
        TBD_NVRTC_CALLS(TBD_CALL_FIELD)
    };
    char version[32]; /* empty until one has been opened */
    int nearest;      /* the newest architecture that it knows and the device can run, or 0 */
} compiler;

static int nearest_architecture(const compiler *nvrtc, int architecture) {
    int count = 0, nearest = 0;
    int *known = nvrtc->nvrtcGetNumSupportedArchs(&count) ? NULL : calloc((size_t)count + 1, sizeof *known);
    if (known && nvrtc->nvrtcGetSupportedArchs(known) == 0)
        for (int i = 0; i < count; i++)
            if (known[i] <= architecture && known[i] > nearest) nearest = known[i];
    free(known);
    return nearest;
}

static bool try_folder(const char *folder, int newest_major, int architecture, compiler *nvrtc) {
    static const char *const names[] = {TBD_NVRTC_CALLS(TBD_CALL_NAME) NULL};
    for (int major = newest_major; major >= OLDEST_MAJOR; major--) {
        char path[PATH_MAX + 32];
        snprintf(path, sizeof path, "%slibnvrtc.so.%d%s", folder, major, major == 11 ? ".2" : "");
        void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
        int found[2];
        if (!library || tbd_find_calls(library, names, nvrtc) || nvrtc->nvrtcVersion(found, found + 1)) continue;
        snprintf(nvrtc->version, sizeof nvrtc->version, "NVRTC %d.%d", found[0], found[1]);
        if ((nvrtc->nearest = nearest_architecture(nvrtc, architecture))) return true;
    }
    return false;
}

static tb_status open_nvrtc(int newest_major, int architecture, compiler *nvrtc, tb_error *error) {
    /* `setup cuda` leaves a link named nvrtc beside the plug-in. */
    Dl_info self;
    const char *slash = dladdr(&tbd_cuda, &self) ? strrchr(self.dli_fname, '/') : NULL;
    char beside[PATH_MAX] = "";
    if (slash) snprintf(beside, sizeof beside, "%.*s/nvrtc/", (int)(slash - self.dli_fname), self.dli_fname);
    const char *const folders[] = {"", beside, "/usr/local/cuda/lib64/"};
    *nvrtc->version = 0;
    for (size_t i = 0; i < sizeof folders / sizeof *folders; i++)
        if (try_folder(folders[i], newest_major, architecture, nvrtc)) return TB_OK;
    if (*nvrtc->version)
        return tb_fail(error, TB_ERROR_NO_RUNTIME,
                       "%s cannot compile for this GPU (sm_%d). Run 'tensorbridge setup cuda', or put an older CUDA "
                       "toolkit on LD_LIBRARY_PATH.",
                       nvrtc->version, architecture);
    return tb_fail(error, TB_ERROR_NO_RUNTIME,
                   "CUDA's compiler NVRTC (libnvrtc.so.%d or older, to suit the driver) was not found. Run "
                   "'tensorbridge setup cuda', or put the CUDA toolkit's libraries on LD_LIBRARY_PATH.",
                   newest_major);
}

tb_status tbd_find_nvrtc(int newest_major, int architecture, tbd_facts *facts, tb_error *error) {
    compiler nvrtc;
    TB_TRY(open_nvrtc(newest_major, architecture, &nvrtc, error));
    strcpy(facts->compiler, nvrtc.version);
    return TB_OK;
}

/* One of a program's products, in memory that the caller frees; or null. */
static char *fetch(nvrtcProgram program, unsigned (*size_of)(nvrtcProgram, size_t *),
                   unsigned (*get)(nvrtcProgram, char *), size_t *size) {
    char *bytes = size_of(program, size) ? NULL : calloc(*size + 1, 1);
    if (bytes && get(program, bytes) == 0) return bytes;
    free(bytes);
    return NULL;
}

static tb_status compile(const compiler *nvrtc, const char *source, const char *const *options, bool is_exact,
                         tbd_cached *cached, tb_error *error) {
    nvrtcProgram program;
    unsigned code = nvrtc->nvrtcCreateProgram(&program, source, "plan.cu", 0, NULL, NULL);
    if (code) return tbd_refuse_source(nvrtc->nvrtcGetErrorString(code), error);
    tb_status status = TB_OK;
    if ((code = nvrtc->nvrtcCompileProgram(program, OPTION_COUNT, options))) {
        char *log = fetch(program, nvrtc->nvrtcGetProgramLogSize, nvrtc->nvrtcGetProgramLog, &(size_t){0});
        status = tbd_refuse_source(log && *log ? log : nvrtc->nvrtcGetErrorString(code), error);
        free(log);
    } else {
        cached->image = is_exact ? fetch(program, nvrtc->nvrtcGetCUBINSize, nvrtc->nvrtcGetCUBIN, &cached->bytes)
                                 : fetch(program, nvrtc->nvrtcGetPTXSize, nvrtc->nvrtcGetPTX, &cached->bytes);
        if (cached->image)
            tbd_keep(cached, cached->image, cached->bytes);
        else
            status = tb_out_of_memory(error);
    }
    nvrtc->nvrtcDestroyProgram(&program);
    return status;
}

tb_status tbd_compile_for_cuda(const char *source, int newest_major, int architecture, char **image, tb_error *error) {
    compiler nvrtc;
    TB_TRY(open_nvrtc(newest_major, architecture, &nvrtc, error));
    /* Machine code loads with any driver of its major version. For a GPU newer than NVRTC, the driver compiles PTX. */
    const bool is_exact = nvrtc.nearest == architecture;
    char target[64], maker[256];
    snprintf(target, sizeof target, "--gpu-architecture=%s_%d", is_exact ? "sm" : "compute", nvrtc.nearest);
    const char *const options[OPTION_COUNT] = {target, "--fmad=false", "--disable-warnings"};
    strcpy(maker, nvrtc.version);
    for (int i = 0; i < OPTION_COUNT; i++) strcat(maker, options[i]);
    tbd_cached cached = tbd_look_up(maker, source);
    const tb_status status = cached.image ? TB_OK : compile(&nvrtc, source, options, is_exact, &cached, error);
    *image = cached.image;
    cached.image = NULL;
    tbd_close_cached(&cached);
    return status;
}
