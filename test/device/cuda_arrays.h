/* Arrays on a GPU, made as a simulation's own CUDA, OpenACC or OpenMP code would make them. */
#include "../core/harness.h"

#include <cuda.h>

static inline void enter_gpu(int index) {
    CUcontext context;
    CHECK(!cuInit(0) && !cuDevicePrimaryCtxRetain(&context, index) && !cuCtxPushCurrent(context));
}

static inline void leave_gpu(int index) {
    CUcontext context;
    CHECK(!cuCtxPopCurrent(&context) && !cuDevicePrimaryCtxRelease(index));
}

static inline void *on_gpu(const void *host, int64_t bytes) {
    CUdeviceptr address;
    CHECK(!cuMemAlloc(&address, (size_t)bytes) && !cuMemcpy(address, (CUdeviceptr)host, (size_t)bytes));
    return (void *)address;
}

static inline void *fetched(void *host, const void *address, int64_t bytes) {
    CHECK(!cuMemcpy((CUdeviceptr)host, (CUdeviceptr)address, (size_t)bytes));
    return host;
}

static inline void free_on_gpu(void *address) {
    CHECK(!cuMemFree((CUdeviceptr)address));
}
