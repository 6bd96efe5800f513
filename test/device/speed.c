/* `main PLAN INPUTS OUTPUTS ROWS SECONDS` times calls on CUDA, and prints them as JSON with the GPU's float32 peak. */
#define _DEFAULT_SOURCE
#include "cuda_arrays.h"

#include <math.h>
#include <time.h>

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int attribute(CUdevice_attribute name) {
    int value;
    CHECK(!cuDeviceGetAttribute(&value, name, 0));
    return value;
}

static double peak_flops(void) {
    const int architecture = 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                             attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
    const int lanes = architecture == 60 || (architecture >= 70 && architecture <= 80) ? 64 : 128;
    return 2e3 * lanes * attribute(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT) *
           attribute(CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
}

/* The mean, after one call that is not timed. */
static double time_calls(tb_model model, tb_argument input, void *x, tb_argument output, void *y, double seconds) {
    input.array.data = x;
    output.array.data = y;
    OK(tb_model_predict(model, &input, 1, &output, 1));
    const double start = now();
    long calls = 0;
    do OK(tb_model_predict(model, &input, 1, &output, 1));
    while (++calls, now() - start < seconds);
    return (now() - start) / (double)calls;
}

int main(int count, char **words) {
    CHECK(count == 6);
    const int64_t rows = atol(words[4]), in = rows * atol(words[2]), out = rows * atol(words[3]);
    const double seconds = atof(words[5]);
    float *x = malloc((size_t)in * 4), *y = calloc((size_t)out, 4), *expected = malloc((size_t)out * 4);
    for (int64_t i = 0; i < in; i++) x[i] = sinf((float)i);
    const tb_argument input = {tb_dense_array(x, TB_FLOAT32, 2, (int64_t[]){rows, in / rows}), NULL};
    const tb_argument output = {tb_dense_array(y, TB_FLOAT32, 2, (int64_t[]){rows, out / rows}), NULL};
    enter_gpu(0);
    void *gpu_x = on_gpu(x, in * 4), *gpu_y = on_gpu(y, out * 4);
    tb_options options = TB_DEFAULT_OPTIONS;
    tb_model model = {0};
    OK(tb_model_load(words[1], &options, &model));
    const double cpu = time_calls(model, input, x, output, expected, seconds);
    options.device = "cuda";
    OK(tb_model_load(words[1], &options, &model));
    const double copied = time_calls(model, input, x, output, y, seconds);
    const double borrowed = time_calls(model, input, gpu_x, output, gpu_y, seconds);
    fetched(y, gpu_y, out * 4);
    for (int64_t i = 0; i < out; i++) CHECK(fabsf(y[i] - expected[i]) < 1e-4f * (1 + fabsf(expected[i])));
    char name[256];
    CHECK(!cuDeviceGetName(name, sizeof name, 0));
    printf("{\"gpu\": \"%s\", \"peak\": %g, \"cpu\": %g, \"copied\": %g, \"borrowed\": %g}\n", name, peak_flops(), cpu,
           copied, borrowed);
    OK(tb_model_close(&model));
    free_on_gpu(gpu_x), free_on_gpu(gpu_y);
    leave_gpu(0);
    return 0;
}
