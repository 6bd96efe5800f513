/* An OpenCL layer that hides every device's float64. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <string.h>

static const struct _cl_icd_dispatch *below;

static cl_int device_info(cl_device_id device, cl_device_info name, size_t size, void *value, size_t *written) {
    const cl_int code = below->clGetDeviceInfo(device, name, size, value, written);
    if (name == CL_DEVICE_DOUBLE_FP_CONFIG && value) memset(value, 0, size);
    return code;
}

cl_int clGetLayerInfo(cl_layer_info name, size_t size, void *value, size_t *written) {
    if (name != CL_LAYER_API_VERSION || size < sizeof(cl_layer_api_version)) return CL_INVALID_VALUE;
    *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
    if (written) *written = sizeof(cl_layer_api_version);
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint count, const struct _cl_icd_dispatch *target, cl_uint *own_count,
                   const struct _cl_icd_dispatch **own) {
    static const struct _cl_icd_dispatch table = {.clGetDeviceInfo = device_info};
    below = target;
    *own = &table;
    *own_count = count < sizeof table / sizeof(void *) ? count : sizeof table / sizeof(void *);
    return CL_SUCCESS;
}
