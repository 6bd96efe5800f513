#include "../cache.h"
#include "../driver.h"
#include "opencl_api.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

enum { TBD_OPENCL_CONSTANTS(TBD_CONSTANT) MOST_PLATFORMS = 16, MOST_DEVICES = 64 };

static struct {
    TBD_OPENCL_CALLS(TBD_CALL_FIELD)
} cl;

static cl_device_id devices[MOST_DEVICES];
static uint32_t device_count;

typedef struct session {
    cl_device_id device;
    cl_context context;
    cl_command_queue queue;
    cl_program program;
    cl_kernel *kernels;
    uint32_t kernel_count;
} session;

static tb_status check(int32_t code, const char *action, tb_error *error) {
    if (code == 0) return TB_OK;
    if (code == TBD_CL_MEM_OBJECT_ALLOCATION_FAILURE || code == TBD_CL_OUT_OF_HOST_MEMORY ||
        code == TBD_CL_INVALID_BUFFER_SIZE)
        return tb_fail(error, TB_ERROR_MEMORY, "OpenCL has no memory left to %s. Free some on the device.", action);
    return tb_fail(error, TB_ERROR_RUN, "OpenCL failed to %s, with error %d. Check its driver, or use another device.",
                   action, (int)code);
}

/* GPUs come first, so that plain 'opencl' is one if there is any. */
static int start(tb_error *absence) {
    static const char *const names[] = {TBD_OPENCL_CALLS(TBD_CALL_NAME) NULL};
    static const uint64_t types[] = {TBD_CL_DEVICE_TYPE_GPU, TBD_CL_DEVICE_TYPE_ACCELERATOR, TBD_CL_DEVICE_TYPE_CPU};
    void *library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library || tbd_find_calls(library, names, &cl)) {
        tb_fail(absence, TB_ERROR_NO_RUNTIME,
                "OpenCL does not load (%s). Install its loader (ocl-icd) and the device's OpenCL driver.", dlerror());
        return 0;
    }
    cl_platform_id platforms[MOST_PLATFORMS];
    uint32_t platform_count;
    if (cl.clGetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count)) platform_count = 0;
    for (size_t type = 0; type < sizeof types / sizeof *types; type++) {
        for (uint32_t i = 0; i < platform_count && i < MOST_PLATFORMS && device_count < MOST_DEVICES; i++) {
            const uint32_t room = MOST_DEVICES - device_count;
            uint32_t found;
            if (cl.clGetDeviceIDs(platforms[i], types[type], room, devices + device_count, &found) == 0)
                device_count += found < room ? found : room;
        }
    }
    tb_fail(absence, TB_ERROR_NO_RUNTIME,
            "OpenCL finds no device. Install the device's OpenCL driver, or PoCL to run on the CPU.");
    return (int)device_count;
}

/* 0 if the device does not answer. */
static uint64_t wide_fact(cl_device_id device, uint32_t name) {
    uint64_t value;
    return cl.clGetDeviceInfo(device, name, sizeof value, &value, NULL) ? 0 : value;
}

static tb_status describe(int index, tbd_facts *facts, tb_error *error) {
    const cl_device_id device = devices[index];
    uint32_t units;
    int32_t code = cl.clGetDeviceInfo(device, TBD_CL_DEVICE_NAME, sizeof facts->name, facts->name, NULL);
    if (!code) code = cl.clGetDeviceInfo(device, TBD_CL_DEVICE_MAX_COMPUTE_UNITS, sizeof units, &units, NULL);
    if (code) return check(code, "describe a device", error);
    facts->units = units;
    facts->memory_bytes = (int64_t)wide_fact(device, TBD_CL_DEVICE_GLOBAL_MEM_SIZE);
    facts->largest_buffer = (int64_t)wide_fact(device, TBD_CL_DEVICE_MAX_MEM_ALLOC_SIZE);
    facts->has_float64 = wide_fact(device, TBD_CL_DEVICE_DOUBLE_FP_CONFIG) != 0;
    if (wide_fact(device, TBD_CL_DEVICE_MAX_WORK_GROUP_SIZE) >= TBD_GROUP) return TB_OK;
    return tb_fail(error, TB_ERROR_NO_RUNTIME, "%s cannot run groups of %d threads. Use another device.", facts->name,
                   TBD_GROUP);
}

static void close_session(void *opaque) {
    session *self = opaque;
    for (uint32_t i = 0; i < self->kernel_count; i++) cl.clReleaseKernel(self->kernels[i]);
    if (self->program) cl.clReleaseProgram(self->program);
    if (self->queue) cl.clReleaseCommandQueue(self->queue);
    if (self->context) cl.clReleaseContext(self->context);
    free(self->kernels);
    free(self);
}

static tb_status open_session(int index, void **opaque, tb_error *error) {
    session *self = calloc(1, sizeof *self);
    if (!self) return tb_out_of_memory(error);
    self->device = devices[index];
    const intptr_t properties[] = {TBD_CL_CONTEXT_PLATFORM, (intptr_t)wide_fact(self->device, TBD_CL_DEVICE_PLATFORM),
                                   0};
    int32_t code;
    self->context = cl.clCreateContext(properties, 1, &self->device, NULL, NULL, &code);
    if (!code) self->queue = cl.clCreateCommandQueue(self->context, self->device, 0, &code);
    if (code)
        close_session(self);
    else
        *opaque = self;
    return check(code, "open the device", error);
}

static tb_status enter(void *opaque, tb_error *error) {
    (void)opaque, (void)error;
    return TB_OK;
}

static tb_status wait_for_queue(void *opaque, tb_error *error) {
    return check(cl.clFinish(((session *)opaque)->queue), "finish its work", error);
}

static tb_status refuse_program(const session *self, tb_error *error) {
    size_t bytes = 0;
    cl.clGetProgramBuildInfo(self->program, self->device, TBD_CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
    char *log = calloc(bytes + 1, 1);
    if (!log) return tb_out_of_memory(error);
    cl.clGetProgramBuildInfo(self->program, self->device, TBD_CL_PROGRAM_BUILD_LOG, bytes, log, NULL);
    const tb_status status = tbd_refuse_source(log, error);
    free(log);
    return status;
}

static tbd_cached look_up(const session *self, const char *source, const char *options) {
    static const uint32_t facts[] = {TBD_CL_DEVICE_NAME, TBD_CL_DRIVER_VERSION, TBD_CL_DEVICE_VERSION};
    char maker[2048];
    bool is_known = true;
    strcpy(maker, options);
    for (size_t i = 0; i < sizeof facts / sizeof *facts && is_known; i++) {
        const size_t length = strlen(strcat(maker, "\n"));
        is_known = !cl.clGetDeviceInfo(self->device, facts[i], sizeof maker - length - 1, maker + length, NULL);
    }
    /* PoCL has a cache of its own, and compiles every kernel a second time to give an image. */
    return tbd_look_up(is_known && (!strcasestr(maker, "pocl") || tbd_cache_is_named()) ? maker : NULL, source);
}

static bool take_image(session *self, const tbd_cached *cached, const char *options) {
    const unsigned char *image = (unsigned char *)cached->image;
    self->program = cl.clCreateProgramWithBinary(self->context, 1, &self->device, &cached->bytes, &image, NULL, NULL);
    if (self->program && !cl.clBuildProgram(self->program, 1, &self->device, options, NULL, NULL)) return true;
    if (self->program) cl.clReleaseProgram(self->program);
    return false;
}

static tb_status compile(session *self, const char *source, const char *options, const tbd_cached *cached,
                         tb_error *error) {
    int32_t code;
    self->program = cl.clCreateProgramWithSource(self->context, 1, &source, NULL, &code);
    TB_TRY(check(code, "take the kernels", error));
    if (cl.clBuildProgram(self->program, 1, &self->device, options, NULL, NULL)) return refuse_program(self, error);
    size_t bytes = 0;
    if (cached->file >= 0) cl.clGetProgramInfo(self->program, TBD_CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL);
    char *image = bytes ? malloc(bytes) : NULL;
    if (image && !cl.clGetProgramInfo(self->program, TBD_CL_PROGRAM_BINARIES, sizeof image, &image, NULL))
        tbd_keep(cached, image, bytes);
    free(image);
    return TB_OK;
}

static tb_status build(void *opaque, const char *source, uint32_t kernel_count, tb_error *error) {
    session *self = opaque;
    if (!(self->kernels = calloc(kernel_count + 1, sizeof *self->kernels))) return tb_out_of_memory(error);
    const bool rounds =
        wide_fact(self->device, TBD_CL_DEVICE_SINGLE_FP_CONFIG) & TBD_CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    const char *options = rounds ? "-w -cl-fp32-correctly-rounded-divide-sqrt" : "-w";
    tbd_cached cached = look_up(self, source, options);
    const tb_status status =
        cached.image && take_image(self, &cached, options) ? TB_OK : compile(self, source, options, &cached, error);
    tbd_close_cached(&cached);
    TB_TRY(status);
    int32_t code;
    for (; self->kernel_count < kernel_count; self->kernel_count++) {
        char name[32];
        snprintf(name, sizeof name, "step%u", self->kernel_count);
        self->kernels[self->kernel_count] = cl.clCreateKernel(self->program, name, &code);
        TB_TRY(check(code, "find a kernel", error));
    }
    return TB_OK;
}

static tb_status allocate(void *opaque, int64_t bytes, tbd_buffer *buffer, tb_error *error) {
    const session *self = opaque;
    int32_t code;
    const cl_mem memory = cl.clCreateBuffer(self->context, TBD_CL_MEM_READ_WRITE, (size_t)bytes, NULL, &code);
    /* Drivers find the memory at a buffer's first use, so only that shows whether there is any. */
    if (!code) code = cl.clEnqueueWriteBuffer(self->queue, memory, true, 0, 1, "", 0, NULL, NULL);
    if (!code)
        *buffer = (uintptr_t)memory;
    else if (memory)
        cl.clReleaseMemObject(memory);
    return check(code == TBD_CL_OUT_OF_RESOURCES ? TBD_CL_MEM_OBJECT_ALLOCATION_FAILURE : code, "make a buffer", error);
}

static void release(void *opaque, tbd_buffer buffer) {
    (void)opaque;
    cl.clReleaseMemObject((cl_mem)(uintptr_t)buffer);
}

static tb_status write_buffer(void *opaque, tbd_buffer to, int64_t offset, const void *from, int64_t bytes,
                              tb_error *error) {
    return check(cl.clEnqueueWriteBuffer(((session *)opaque)->queue, (cl_mem)(uintptr_t)to, false, (size_t)offset,
                                         (size_t)bytes, from, 0, NULL, NULL),
                 "copy to the device", error);
}

static tb_status read_buffer(void *opaque, tbd_buffer from, int64_t offset, void *to, int64_t bytes, tb_error *error) {
    return check(cl.clEnqueueReadBuffer(((session *)opaque)->queue, (cl_mem)(uintptr_t)from, false, (size_t)offset,
                                        (size_t)bytes, to, 0, NULL, NULL),
                 "copy from the device", error);
}

static tb_status launch(void *opaque, uint32_t index, int64_t groups, const int64_t *words, size_t buffer_count,
                        size_t word_count, tb_error *error) {
    const session *self = opaque;
    const cl_kernel kernel = self->kernels[index];
    const size_t group = TBD_GROUP, threads = (size_t)groups * group;
    int32_t code = 0;
    for (uint32_t i = 0; i <= buffer_count && !code; i++)
        code = cl.clSetKernelArg(kernel, i, (i < buffer_count ? 1 : word_count - i) * sizeof *words, words + i);
    if (!code) code = cl.clEnqueueNDRangeKernel(self->queue, kernel, 1, NULL, &threads, &group, 0, NULL, NULL);
    return check(code, "start a kernel", error);
}

static tbd_residence residence_of(void *opaque, const void *address) {
    (void)opaque, (void)address;
    return TBD_ON_HOST;
}

const tbd_driver tbd_opencl = {
    .name = "opencl",
    .start = start,
    .describe = describe,
    .open = open_session,
    .close = close_session,
    .enter = enter,
    .leave = wait_for_queue,
    .build = build,
    .allocate = allocate,
    .release = release,
    .write = write_buffer,
    .read = read_buffer,
    .launch = launch,
    .wait = wait_for_queue,
    .residence_of = residence_of,
};
