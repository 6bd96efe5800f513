/* Compiles, and then succeeds, only if our declarations of the drivers agree with their makers' headers. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <cuda.h>
#include <nvrtc.h>

#include "../../c-shim/backends/device/drivers/cuda_api.h"
#include "../../c-shim/backends/device/drivers/opencl_api.h"

#include <stdio.h>
#include <string.h>

#define SAME_VALUE(name, value) _Static_assert((name) == (value), #name);
#define SAME_TYPE(result, name, parameters)                                                                            \
    _Static_assert(__builtin_types_compatible_p(__typeof__(&name), result(*) parameters), #name);
#define TEXT_OF(name) #name
/* cuda.h renames a call that has a later version. */
#define SAME_SYMBOL(result, name, parameters)                                                                          \
    if (strcmp(#name, TEXT_OF(name))) return puts(#name), 1;

TBD_CUDA_CONSTANTS(SAME_VALUE)
TBD_OPENCL_CONSTANTS(SAME_VALUE)
TBD_CUDA_CALLS(SAME_TYPE)
TBD_NVRTC_CALLS(SAME_TYPE)
TBD_OPENCL_CALLS(SAME_TYPE)

int main(void) {
    TBD_CUDA_CALLS(SAME_SYMBOL)
    TBD_NVRTC_CALLS(SAME_SYMBOL)
    return 0;
}
