/* CUDA's driver API. Only arrays of a session's own context can be borrowed, and GCC's OpenACC and OpenMP make a
 * context of their own. So a session works in the caller's, if that is on its device, and otherwise in the primary one.
 */
#include "cuda_api.h"
#include "cuda_compiler.h"

#include <dlfcn.h>
#include <stdlib.h>

enum { TBD_CUDA_CONSTANTS(TBD_CONSTANT) };

static struct {
    TBD_CUDA_CALLS(TBD_CALL_FIELD)
} cuda;

static int device_count, driver_version;

typedef struct session {
    int index;
    bool is_primary;
    CUdevice device;
    CUcontext context;
    CUstream stream;
    CUmodule module;
    CUfunction *kernels;
} session;

static tb_status check(unsigned code, const char *action, tb_error *error) {
    if (code == 0) return TB_OK;
    if (code == TBD_CUDA_ERROR_OUT_OF_MEMORY)
        return tb_fail(error, TB_ERROR_MEMORY, "CUDA has no memory left to %s. Free some on the GPU.", action);
    const char *cause;
    if (cuda.cuGetErrorString(code, &cause)) cause = "an unknown error";
    return tb_fail(error, TB_ERROR_RUN, "CUDA failed to %s: %s (%u). 'nvidia-smi' shows the state of the GPU.", action,
                   cause, code);
}

static int start(tb_error *absence) {
    static const char *const names[] = {TBD_CUDA_CALLS(TBD_CALL_NAME) NULL};
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library || tbd_find_calls(library, names, &cuda)) {
        tb_fail(absence, TB_ERROR_NO_RUNTIME,
                "NVIDIA's driver does not load (%s). Run on a node that has an NVIDIA GPU and its driver.", dlerror());
        return 0;
    }
    unsigned code = cuda.cuInit(0);
    if (!code) code = cuda.cuDriverGetVersion(&driver_version);
    if (!code) code = cuda.cuDeviceGetCount(&device_count);
    if (code && code != TBD_CUDA_ERROR_NO_DEVICE)
        check(code, "start", absence);
    else
        tb_fail(absence, TB_ERROR_NO_RUNTIME,
                "CUDA finds no GPU. Ask the scheduler for one, and check CUDA_VISIBLE_DEVICES.");
    return device_count;
}

/* 90 for sm_90, or 0. */
static int architecture_of(CUdevice device) {
    int major = 0, minor = 0;
    cuda.cuDeviceGetAttribute(&major, TBD_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
    cuda.cuDeviceGetAttribute(&minor, TBD_CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    return 10 * major + minor;
}

static tb_status describe(int index, tbd_facts *facts, tb_error *error) {
    CUdevice device;
    size_t bytes = 0;
    int units = 0;
    unsigned code = cuda.cuDeviceGet(&device, index);
    if (!code) code = cuda.cuDeviceGetName(facts->name, sizeof facts->name, device);
    if (!code) code = cuda.cuDeviceTotalMem_v2(&bytes, device);
    if (!code) code = cuda.cuDeviceGetAttribute(&units, TBD_CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device);
    facts->memory_bytes = facts->largest_buffer = (int64_t)bytes;
    facts->units = units;
    facts->has_float64 = true;
    TB_TRY(check(code, "describe a GPU", error));
    return tbd_find_nvrtc(driver_version / 1000, architecture_of(device), facts, error);
}

static int current_device(void) {
    CUdevice current, device;
    for (int index = 0; index < device_count && cuda.cuCtxGetDevice(&current) == 0; index++)
        if (cuda.cuDeviceGet(&device, index) == 0 && device == current) return index;
    return -1;
}

static tb_status enter(void *opaque, tb_error *error) {
    return check(cuda.cuCtxPushCurrent_v2(((session *)opaque)->context), "enter the GPU's context", error);
}

static tb_status wait_for_stream(void *opaque, tb_error *error) {
    return check(cuda.cuStreamSynchronize(((session *)opaque)->stream), "finish its work", error);
}

static void pop_context(void) {
    CUcontext popped;
    cuda.cuCtxPopCurrent_v2(&popped);
}

static tb_status leave(void *opaque, tb_error *error) {
    const tb_status status = wait_for_stream(opaque, error);
    pop_context();
    return status;
}

static void close_session(void *opaque) {
    session *self = opaque;
    if (self->stream && cuda.cuCtxPushCurrent_v2(self->context) == 0) {
        if (self->module) cuda.cuModuleUnload(self->module);
        cuda.cuStreamDestroy_v2(self->stream);
        pop_context();
    }
    if (self->context && self->is_primary) cuda.cuDevicePrimaryCtxRelease_v2(self->device);
    free(self->kernels);
    free(self);
}

static tb_status open_session(int index, void **opaque, tb_error *error) {
    session *self = calloc(1, sizeof *self);
    if (!self) return tb_out_of_memory(error);
    self->index = index;
    unsigned code = cuda.cuDeviceGet(&self->device, index);
    self->is_primary = current_device() != index;
    if (!code)
        code = self->is_primary ? cuda.cuDevicePrimaryCtxRetain(&self->context, self->device)
                                : cuda.cuCtxGetCurrent(&self->context);
    if (!code && !(code = cuda.cuCtxPushCurrent_v2(self->context))) {
        /* Such a stream waits for what the caller has queued on the legacy default stream. */
        code = cuda.cuStreamCreate(&self->stream, TBD_CU_STREAM_DEFAULT);
        pop_context();
    }
    if (code)
        close_session(self);
    else
        *opaque = self;
    return check(code, "open the GPU", error);
}

static tb_status build(void *opaque, const char *source, uint32_t kernel_count, tb_error *error) {
    session *self = opaque;
    if (!(self->kernels = calloc(kernel_count + 1, sizeof *self->kernels))) return tb_out_of_memory(error);
    char *image;
    TB_TRY(tbd_compile_for_cuda(source, driver_version / 1000, architecture_of(self->device), &image, error));
    unsigned code = cuda.cuModuleLoadData(&self->module, image);
    free(image);
    for (uint32_t i = 0; i < kernel_count && !code; i++) {
        char name[32];
        snprintf(name, sizeof name, "step%u", i);
        code = cuda.cuModuleGetFunction(&self->kernels[i], self->module, name);
    }
    return check(code, "load the kernels", error);
}

static tb_status allocate(void *opaque, int64_t bytes, tbd_buffer *buffer, tb_error *error) {
    (void)opaque;
    CUdeviceptr address;
    const unsigned code = cuda.cuMemAlloc_v2(&address, (size_t)bytes);
    if (!code) *buffer = address;
    return check(code, "make a buffer", error);
}

static void release(void *opaque, tbd_buffer buffer) {
    (void)opaque;
    cuda.cuMemFree_v2(buffer);
}

/* With unified addressing, which every 64-bit process has, the driver tells where each end of a copy lies. */
static tb_status write_buffer(void *opaque, tbd_buffer to, int64_t offset, const void *from, int64_t bytes,
                              tb_error *error) {
    return check(cuda.cuMemcpyAsync(to + (uint64_t)offset, (uintptr_t)from, (size_t)bytes, ((session *)opaque)->stream),
                 "copy to the GPU", error);
}

static tb_status read_buffer(void *opaque, tbd_buffer from, int64_t offset, void *to, int64_t bytes, tb_error *error) {
    return check(cuda.cuMemcpyAsync((uintptr_t)to, from + (uint64_t)offset, (size_t)bytes, ((session *)opaque)->stream),
                 "copy from the GPU", error);
}

/* Every argument is made of 8-byte words, so they lie in `words` just as the kernel wants them. */
static tb_status launch(void *opaque, uint32_t kernel, int64_t groups, const int64_t *words, size_t buffer_count,
                        size_t word_count, tb_error *error) {
    (void)buffer_count;
    const session *self = opaque;
    size_t bytes = word_count * sizeof *words;
    void *arguments[] = {(void *)(uintptr_t)TBD_CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, (void *)words,
                         (void *)(uintptr_t)TBD_CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, &bytes, NULL};
    return check(cuda.cuLaunchKernel(self->kernels[kernel], (unsigned)groups, 1, 1, TBD_GROUP, 1, 1, 0, self->stream,
                                     NULL, arguments),
                 "start a kernel", error);
}

static void wait_for_legacy_stream(CUcontext context) {
    if (!context || cuda.cuCtxPushCurrent_v2(context)) return;
    cuda.cuStreamSynchronize(NULL);
    pop_context();
}

/* For memory that CUDA does not know, the call succeeds and gives zeros. */
static tbd_residence residence_of(void *opaque, const void *address) {
    const session *self = opaque;
    unsigned names[] = {TBD_CU_POINTER_ATTRIBUTE_MEMORY_TYPE, TBD_CU_POINTER_ATTRIBUTE_IS_MANAGED,
                        TBD_CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, TBD_CU_POINTER_ATTRIBUTE_CONTEXT};
    unsigned type = 0, is_managed = 0;
    int ordinal = 0;
    CUcontext owner = NULL;
    void *values[] = {&type, &is_managed, &ordinal, &owner};
    /* If the driver cannot say, the host must still keep away; `enter` will then report the failure. */
    if (cuda.cuCtxPushCurrent_v2(self->context)) return TBD_ON_DEVICE;
    const unsigned code = cuda.cuPointerGetAttributes(4, names, values, (uintptr_t)address);
    pop_context();
    if (code || (!type && !is_managed)) return TBD_ON_HOST;
    /* A pool's memory has no context. The host may be about to touch managed or pinned memory. */
    const bool is_foreign = owner && owner != self->context,
               is_on_gpu = !is_managed && type == TBD_CU_MEMORYTYPE_DEVICE;
    if (is_foreign) wait_for_legacy_stream(owner);
    if (!is_on_gpu) {
        wait_for_legacy_stream(self->context);
        return is_managed ? TBD_MANAGED : TBD_ON_HOST;
    }
    return ordinal != self->index ? TBD_ON_OTHER_DEVICE : is_foreign ? TBD_IN_OTHER_CONTEXT : TBD_ON_DEVICE;
}

const tbd_driver tbd_cuda = {
    .name = "cuda",
    .start = start,
    .describe = describe,
    .current = current_device,
    .open = open_session,
    .close = close_session,
    .enter = enter,
    .leave = leave,
    .build = build,
    .allocate = allocate,
    .release = release,
    .write = write_buffer,
    .read = read_buffer,
    .launch = launch,
    .wait = wait_for_stream,
    .residence_of = residence_of,
};
