/* The little that is used of cuda.h and nvrtc.h, so that building needs no toolkit. A test compares it with them. */
#ifndef TBD_CUDA_API_H
#define TBD_CUDA_API_H

#include <stddef.h>

typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUstream_st *CUstream;
typedef struct _nvrtcProgram *nvrtcProgram;

#define TBD_CUDA_CONSTANTS(X)                                                                                          \
    X(CUDA_ERROR_OUT_OF_MEMORY, 2)                                                                                     \
    X(CUDA_ERROR_NO_DEVICE, 100)                                                                                       \
    X(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 16)                                                                    \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 75)                                                                \
    X(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 76)                                                                \
    X(CU_POINTER_ATTRIBUTE_CONTEXT, 1)                                                                                 \
    X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)                                                                             \
    X(CU_POINTER_ATTRIBUTE_IS_MANAGED, 8)                                                                              \
    X(CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 9)                                                                          \
    X(CU_MEMORYTYPE_DEVICE, 2)                                                                                         \
    X(CU_STREAM_DEFAULT, 0)                                                                                            \
    X(CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT, 1)                                                                        \
    X(CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT, 2)

/* Enumerations are written as `unsigned`. */
#define TBD_CUDA_CALLS(X)                                                                                              \
    X(unsigned, cuInit, (unsigned))                                                                                    \
    X(unsigned, cuDriverGetVersion, (int *))                                                                           \
    X(unsigned, cuGetErrorString, (unsigned, const char **))                                                           \
    X(unsigned, cuDeviceGetCount, (int *))                                                                             \
    X(unsigned, cuDeviceGet, (CUdevice *, int))                                                                        \
    X(unsigned, cuDeviceGetName, (char *, int, CUdevice))                                                              \
    X(unsigned, cuDeviceGetAttribute, (int *, unsigned, CUdevice))                                                     \
    X(unsigned, cuDeviceTotalMem_v2, (size_t *, CUdevice))                                                             \
    X(unsigned, cuDevicePrimaryCtxRetain, (CUcontext *, CUdevice))                                                     \
    X(unsigned, cuDevicePrimaryCtxRelease_v2, (CUdevice))                                                              \
    X(unsigned, cuCtxGetCurrent, (CUcontext *))                                                                        \
    X(unsigned, cuCtxGetDevice, (CUdevice *))                                                                          \
    X(unsigned, cuCtxPushCurrent_v2, (CUcontext))                                                                      \
    X(unsigned, cuCtxPopCurrent_v2, (CUcontext *))                                                                     \
    X(unsigned, cuStreamCreate, (CUstream *, unsigned))                                                                \
    X(unsigned, cuStreamSynchronize, (CUstream))                                                                       \
    X(unsigned, cuStreamDestroy_v2, (CUstream))                                                                        \
    X(unsigned, cuModuleLoadData, (CUmodule *, const void *))                                                          \
    X(unsigned, cuModuleGetFunction, (CUfunction *, CUmodule, const char *))                                           \
    X(unsigned, cuModuleUnload, (CUmodule))                                                                            \
    X(unsigned, cuMemAlloc_v2, (CUdeviceptr *, size_t))                                                                \
    X(unsigned, cuMemFree_v2, (CUdeviceptr))                                                                           \
    X(unsigned, cuMemcpyAsync, (CUdeviceptr, CUdeviceptr, size_t, CUstream))                                           \
    X(unsigned, cuPointerGetAttributes, (unsigned, unsigned *, void **, CUdeviceptr))                                  \
    X(unsigned, cuLaunchKernel,                                                                                        \
      (CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, CUstream, void **, void **))

#define TBD_NVRTC_CALLS(X)                                                                                             \
    X(unsigned, nvrtcVersion, (int *, int *))                                                                          \
    X(const char *, nvrtcGetErrorString, (unsigned))                                                                   \
    X(unsigned, nvrtcGetNumSupportedArchs, (int *))                                                                    \
    X(unsigned, nvrtcGetSupportedArchs, (int *))                                                                       \
    X(unsigned, nvrtcCreateProgram,                                                                                    \
      (nvrtcProgram *, const char *, const char *, int, const char *const *, const char *const *))                     \
    X(unsigned, nvrtcCompileProgram, (nvrtcProgram, int, const char *const *))                                         \
    X(unsigned, nvrtcGetProgramLogSize, (nvrtcProgram, size_t *))                                                      \
    X(unsigned, nvrtcGetProgramLog, (nvrtcProgram, char *))                                                            \
    X(unsigned, nvrtcGetCUBINSize, (nvrtcProgram, size_t *))                                                           \
    X(unsigned, nvrtcGetCUBIN, (nvrtcProgram, char *))                                                                 \
    X(unsigned, nvrtcGetPTXSize, (nvrtcProgram, size_t *))                                                             \
    X(unsigned, nvrtcGetPTX, (nvrtcProgram, char *))                                                                   \
    X(unsigned, nvrtcDestroyProgram, (nvrtcProgram *))

#endif
