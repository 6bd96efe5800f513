/* Stands in for NVIDIA's driver, and for NVRTC, where there is no GPU. It is compiled against their real headers.
 *
 * It has two devices. Their addresses cannot be touched by the host, it ends the program at a call that is out of
 * order or out of bounds, and it runs kernels through OpenCL. So it checks our side of the interface, and proves
 * nothing about a GPU. Given machine code from the real NVRTC, it only checks that the kernels are there. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <cuda.h>
#include <elf.h>
#include <nvrtc.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define REQUIRE(condition)                                                                                             \
    do {                                                                                                               \
        if (!(condition)) fprintf(stderr, "mock CUDA: %s needs %s\n", __func__, #condition), _Exit(9);                 \
    } while (0)
#define IN_CONTEXT REQUIRE(depth > 0)

struct CUctx_st {
    _Atomic int users;
    int device;
    /* A copy that waits on the legacy stream until something waits for that. */
    CUdeviceptr to, from;
    size_t bytes;
};
struct CUstream_st {
    bool has_work;
};
struct CUmod_st {
    cl_program program; /* null for machine code */
    char *symbols;
    size_t symbol_bytes;
};

typedef struct allocation {
    char *address, *contents; /* the same if it is managed */
    size_t bytes;
    CUcontext context;
} allocation;

static struct CUctx_st contexts[2] = {{.device = 0}, {.device = 1}};
static _Thread_local CUcontext stack[8];
static _Thread_local int depth;
static _Thread_local CUstream last_stream;
static allocation allocations[64];
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic long open_things;
static cl_device_id processor;
static cl_context opencl;
static cl_command_queue queue;

/* For the tests to read and set. */
long mock_allocation_count;
size_t mock_free_bytes = (size_t)1 << 32;

static __attribute__((destructor)) void check_all_is_freed(void) {
    REQUIRE(open_things == 0 && depth == 0);
}

static long setting(const char *name, long usual) {
    return getenv(name) ? atol(getenv(name)) : usual;
}

/* Tells the tests of each compilation and launch. */
static void trace(const char *event, unsigned count) {
    FILE *file = getenv("MOCK_CUDA_TRACE") ? fopen(getenv("MOCK_CUDA_TRACE"), "a") : NULL;
    if (file) fprintf(file, "%s %u\n", event, count), fclose(file);
}

CUresult cuInit(unsigned flags) {
    REQUIRE(flags == 0);
    return (CUresult)setting("MOCK_CUDA_INIT", CUDA_SUCCESS);
}

CUresult cuDriverGetVersion(int *version) {
    *version = (int)setting("MOCK_CUDA_VERSION", 12040);
    return CUDA_SUCCESS;
}

CUresult cuGetErrorString(CUresult code, const char **text) {
    *text = code ? "a mock failure" : "no error";
    return CUDA_SUCCESS;
}

/* The real NVRTC asks for the driver's cache. */
CUresult cuGetExportTable(const void **table, const CUuuid *) {
    *table = NULL;
    return CUDA_ERROR_NOT_SUPPORTED;
}

CUresult cuDeviceGetCount(int *count) {
    *count = 2;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int index) {
    REQUIRE(index == 0 || index == 1);
    *device = index;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int length, CUdevice device) {
    snprintf(name, (size_t)length, "Mock GPU %d", device);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice) {
    *bytes = (size_t)1 << 32;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int *value, CUdevice_attribute name, CUdevice) {
    const int architecture = (int)setting("MOCK_CUDA_ARCHITECTURE", 90);
    switch (name) {
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: return *value = 8, CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_CLOCK_RATE: return *value = 1000000, CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: return *value = architecture / 10, CUDA_SUCCESS;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: return *value = architecture % 10, CUDA_SUCCESS;
    default: return CUDA_ERROR_INVALID_VALUE;
    }
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    contexts[device].users++;
    open_things++;
    *context = &contexts[device];
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice device) {
    REQUIRE(contexts[device].users-- > 0);
    open_things--;
    return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext context) {
    REQUIRE(context->users > 0 && depth < 8);
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *context) {
    IN_CONTEXT;
    REQUIRE(!last_stream);
    *context = stack[--depth];
    return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *context) {
    *context = depth ? stack[depth - 1] : NULL;
    return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice *device) {
    if (!depth) return CUDA_ERROR_INVALID_CONTEXT;
    *device = stack[depth - 1]->device;
    return CUDA_SUCCESS;
}

CUresult cuCtxCreate(CUcontext *context, unsigned, CUdevice device) {
    *context = calloc(1, sizeof **context);
    (*context)->users = 1;
    (*context)->device = device;
    return cuCtxPushCurrent(*context);
}

CUresult cuCtxDestroy(CUcontext context) {
    REQUIRE(depth > 0 && stack[--depth] == context);
    free(context);
    return CUDA_SUCCESS;
}

static void finish_legacy_stream(void) {
    IN_CONTEXT;
    const CUcontext context = stack[depth - 1];
    if (context->bytes) cuMemcpy(context->to, context->from, context->bytes);
    context->bytes = 0;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    REQUIRE(depth > 0 && flags == CU_STREAM_DEFAULT);
    open_things++;
    *stream = calloc(1, sizeof **stream);
    return CUDA_SUCCESS;
}

static void add_work(CUstream stream) {
    REQUIRE(depth > 0 && stream && (!stream->has_work || stream == last_stream));
    finish_legacy_stream();
    stream->has_work = true;
    last_stream = stream;
}

CUresult cuStreamSynchronize(CUstream stream) {
    if (!stream) return finish_legacy_stream(), CUDA_SUCCESS;
    add_work(stream);
    stream->has_work = false;
    last_stream = NULL;
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
    REQUIRE(depth > 0 && !stream->has_work);
    open_things--;
    free(stream);
    return CUDA_SUCCESS;
}

/* ---- Memory ---- */

static allocation find(CUdeviceptr address) {
    allocation found = {0};
    pthread_mutex_lock(&lock);
    for (size_t i = 0; i < sizeof allocations / sizeof *allocations; i++)
        if (address - (CUdeviceptr)allocations[i].address < allocations[i].bytes) found = allocations[i];
    pthread_mutex_unlock(&lock);
    return found;
}

/* Where the bytes at an address really lie. */
static char *contents_at(CUdeviceptr address, size_t bytes) {
    const allocation found = find(address);
    if (!found.address) return (char *)address;
    const size_t offset = address - (CUdeviceptr)found.address;
    REQUIRE(offset + bytes <= found.bytes);
    return found.contents + offset;
}

static CUresult allocate(CUdeviceptr *address, size_t bytes, bool is_managed) {
    REQUIRE(depth > 0 && bytes > 0);
    pthread_mutex_lock(&lock);
    mock_allocation_count++;
    const bool fits = bytes <= mock_free_bytes;
    if (fits) {
        allocation *slot = allocations;
        while (slot->address) slot++;
        char *contents = memset(malloc(bytes), 0x7f, bytes);
        char *seen = is_managed ? contents : mmap(NULL, bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        *slot = (allocation){seen, contents, bytes, stack[depth - 1]};
        mock_free_bytes -= bytes;
        open_things++;
        *address = (CUdeviceptr)seen;
    }
    pthread_mutex_unlock(&lock);
    return fits ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemAlloc(CUdeviceptr *address, size_t bytes) {
    return allocate(address, bytes, false);
}

CUresult cuMemAllocManaged(CUdeviceptr *address, size_t bytes, unsigned) {
    return allocate(address, bytes, true);
}

CUresult cuMemFree(CUdeviceptr address) {
    REQUIRE(depth > 0 && !last_stream && address && (CUdeviceptr)find(address).address == address);
    pthread_mutex_lock(&lock);
    allocation *slot = allocations;
    while ((CUdeviceptr)slot->address != address) slot++;
    if (slot->address != slot->contents) munmap(slot->address, slot->bytes);
    free(slot->contents);
    mock_free_bytes += slot->bytes;
    *slot = (allocation){0};
    pthread_mutex_unlock(&lock);
    open_things--;
    return CUDA_SUCCESS;
}

CUresult cuMemcpy(CUdeviceptr to, CUdeviceptr from, size_t bytes) {
    REQUIRE(depth > 0 && (find(to).address || find(from).address));
    memcpy(contents_at(to, bytes), contents_at(from, bytes), bytes);
    return CUDA_SUCCESS;
}

CUresult cuMemcpyAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    if (!stream) {
        finish_legacy_stream();
        const CUcontext context = stack[depth - 1];
        context->to = to, context->from = from, context->bytes = bytes;
        return CUDA_SUCCESS;
    }
    add_work(stream);
    return cuMemcpy(to, from, bytes);
}

CUresult cuPointerGetAttributes(unsigned count, CUpointer_attribute *names, void **values, CUdeviceptr address) {
    const allocation found = find(address);
    for (unsigned i = 0; i < count; i++) {
        int *value = values[i];
        switch (names[i]) {
        case CU_POINTER_ATTRIBUTE_MEMORY_TYPE: *value = found.address ? CU_MEMORYTYPE_DEVICE : 0; break;
        case CU_POINTER_ATTRIBUTE_IS_MANAGED: *value = found.address && found.address == found.contents; break;
        case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
            *value = found.address ? found.context->device : CU_DEVICE_INVALID;
            break;
        case CU_POINTER_ATTRIBUTE_CONTEXT: *(CUcontext *)values[i] = found.context; break;
        default: return CUDA_ERROR_INVALID_VALUE;
        }
    }
    return CUDA_SUCCESS;
}

/* ---- Kernels ---- */

static void start_opencl(void) {
    cl_platform_id platform;
    REQUIRE(!clGetPlatformIDs(1, &platform, NULL) &&
            !clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &processor, NULL));
    opencl = clCreateContext(NULL, 1, &processor, NULL, NULL, NULL);
    queue = clCreateCommandQueue(opencl, processor, 0, NULL);
}

static void keep_symbols(CUmodule module, const char *image) {
    const Elf64_Ehdr *header = (const void *)image;
    const Elf64_Shdr *names = (const Elf64_Shdr *)(const void *)(image + header->e_shoff) + header->e_shstrndx;
    REQUIRE(header->e_machine == EM_CUDA);
    module->symbol_bytes = names->sh_size;
    module->symbols = memcpy(malloc(names->sh_size), image + names->sh_offset, names->sh_size);
}

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    IN_CONTEXT;
    const char *text = image;
    *module = calloc(1, sizeof **module);
    if (memcmp(text, ELFMAG, SELFMAG) == 0) {
        keep_symbols(*module, text);
    } else if (strstr(text, ".target sm_")) {
        (*module)->symbol_bytes = strlen((*module)->symbols = strdup(text));
    } else {
        pthread_once(&once, start_opencl);
        (*module)->program = clCreateProgramWithSource(opencl, 1, &text, NULL, NULL);
        /* CUDA rounds so too. These are also the OpenCL driver's options, so PoCL's cache serves both. */
        const char *options = "-w -cl-fp32-correctly-rounded-divide-sqrt";
        REQUIRE(!clBuildProgram((*module)->program, 1, &processor, options, NULL, NULL));
    }
    open_things++;
    return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    IN_CONTEXT;
    *function = module->program ? (CUfunction)clCreateKernel(module->program, name, NULL) : NULL;
    const bool is_found =
        module->program ? !!*function : !!memmem(module->symbols, module->symbol_bytes, name, strlen(name));
    return is_found ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuModuleUnload(CUmodule module) {
    IN_CONTEXT;
    open_things--;
    free(module->symbols);
    free(module);
    return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned groups, unsigned down, unsigned deep, unsigned width,
                        unsigned height, unsigned layers, unsigned shared, CUstream stream, void **list, void **extra) {
    if (!function) return CUDA_ERROR_NOT_SUPPORTED;
    add_work(stream);
    trace("launch", groups);
    REQUIRE(groups > 0 && down * deep * height * layers == 1 && shared == 0 && !list);
    REQUIRE(extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER && extra[2] == CU_LAUNCH_PARAM_BUFFER_SIZE &&
            extra[4] == CU_LAUNCH_PARAM_END);
    const cl_kernel kernel = (cl_kernel)function;
    const CUdeviceptr *words = extra[1];
    cl_uint count;
    cl_mem buffers[32];
    REQUIRE(!clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof count, &count, NULL));
    for (cl_uint i = 0; i < count - 1; i++) {
        const allocation found = find(words[i]);
        REQUIRE(found.address && (found.context == stack[depth - 1] || found.address == found.contents));
        const size_t rest = (CUdeviceptr)found.address + found.bytes - words[i];
        buffers[i] = clCreateBuffer(opencl, CL_MEM_USE_HOST_PTR, rest, contents_at(words[i], rest), NULL);
        REQUIRE(!clSetKernelArg(kernel, i, sizeof *buffers, &buffers[i]));
    }
    REQUIRE(!clSetKernelArg(kernel, count - 1, *(size_t *)extra[3] - (count - 1) * sizeof *words, words + count - 1));
    const size_t group = width, threads = group * groups;
    REQUIRE(!clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &threads, &group, 0, NULL, NULL) && !clFinish(queue));
    for (cl_uint i = 0; i < count - 1; i++) clReleaseMemObject(buffers[i]);
    return CUDA_SUCCESS;
}

/* ---- NVRTC, whose machine code is the source itself ---- */

#ifndef OLDEST_ARCHITECTURE
#define OLDEST_ARCHITECTURE 90
#endif

static const char LOG[] = "plan.cu(1): error: a mock complaint";

nvrtcResult nvrtcVersion(int *major, int *minor) {
    *major = 12;
    *minor = (int)setting("MOCK_NVRTC_MINOR", 0);
    return NVRTC_SUCCESS;
}

const char *nvrtcGetErrorString(nvrtcResult) {
    return "a mock failure";
}

nvrtcResult nvrtcGetNumSupportedArchs(int *count) {
    *count = 1;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetSupportedArchs(int *architectures) {
    *architectures = OLDEST_ARCHITECTURE;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCreateProgram(nvrtcProgram *program, const char *source, const char *, int, const char *const *,
                               const char *const *) {
    open_things++;
    *program = (nvrtcProgram)strdup(source);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcCompileProgram(nvrtcProgram, int, const char *const *) {
    trace("compile", 1);
    usleep(1000 * (unsigned)setting("MOCK_NVRTC_MILLISECONDS", 0));
    return setting("MOCK_NVRTC_FAILS", 0) ? NVRTC_ERROR_COMPILATION : NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLogSize(nvrtcProgram, size_t *size) {
    *size = sizeof LOG;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetProgramLog(nvrtcProgram, char *log) {
    strcpy(log, LOG);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBINSize(nvrtcProgram program, size_t *size) {
    *size = strlen((char *)program) + 1;
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetCUBIN(nvrtcProgram program, char *image) {
    strcpy(image, (char *)program);
    return NVRTC_SUCCESS;
}

nvrtcResult nvrtcGetPTXSize(nvrtcProgram, size_t *) {
    return NVRTC_ERROR_INVALID_PROGRAM;
}

nvrtcResult nvrtcGetPTX(nvrtcProgram, char *) {
    return NVRTC_ERROR_INVALID_PROGRAM;
}

nvrtcResult nvrtcDestroyProgram(nvrtcProgram *program) {
    open_things--;
    free(*program);
    return NVRTC_SUCCESS;
}
