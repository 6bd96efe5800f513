/* Uses every C name of release 0.1. Arguments: the folder of the arrays, and a plan. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tensorbridge.h>

#define CHECK(condition) check(condition, #condition)

enum { ROWS = 10, NPY_HEADER = 128, MOST_BYTES = 4096 };

static void check(bool condition, const char *what) {
    if (condition) return;
    fprintf(stderr, "failed: %s (%s)\n", what, tb_error_message());
    exit(1);
}

static size_t read_from(const char *path, long offset, void *bytes) {
    FILE *file = fopen(path, "rb");
    CHECK(file && fseek(file, offset, SEEK_SET) == 0);
    const size_t size = fread(bytes, 1, MOST_BYTES, file);
    fclose(file);
    return size;
}

static float *stored(const char *folder, const char *name) {
    char path[4096];
    float *values = tb_alloc(MOST_BYTES);
    snprintf(path, sizeof path, "%s/%s.npy", folder, name);
    read_from(path, NPY_HEADER, values);
    return values;
}

static void check_constants(void) {
    const tb_status codes[] = {
        TB_OK,          TB_ERROR_ARGUMENT, TB_ERROR_HANDLE, TB_ERROR_FILE,  TB_ERROR_NO_RUNTIME, TB_ERROR_SIGNATURE,
        TB_ERROR_SHAPE, TB_ERROR_COPY,     TB_ERROR_RUN,    TB_ERROR_MEMORY};
    const tb_dtype types[] = {TB_UNKNOWN_DTYPE, TB_FLOAT32, TB_FLOAT64, TB_INT8,      TB_INT16,     TB_INT32,
                              TB_INT64,         TB_UINT8,   TB_BOOL,    TB_COMPLEX64, TB_COMPLEX128};
    for (size_t i = 0; i < sizeof codes / sizeof *codes; i++) CHECK(codes[i] == i);
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) CHECK(types[i] == i);
    CHECK(TB_MAX_RANK == 7 && TB_MAX_TENSORS >= 1024 && TB_ALIGNMENT == 64 && TB_ANY == -1);
}

static void pass_through_dlpack(tb_tensor *tensor) {
    struct DLManagedTensorVersioned *versioned;
    struct DLManagedTensor *legacy;
    CHECK(!tb_tensor_to_dlpack(tensor, &versioned) && !tb_tensor_from_dlpack(versioned, tensor));
    CHECK(!tb_tensor_to_legacy_dlpack(tensor, &legacy) && !tb_tensor_from_legacy_dlpack(legacy, tensor));
}

static tb_model load(const char *plan) {
    static char bytes[MOST_BYTES];
    const tb_spec inputs[] = {{"wind", TB_FLOAT32, 3, {TB_ANY, 3, 4}}, {"height", TB_UNKNOWN_DTYPE, TB_ANY, {0}}};
    const tb_spec heat = {.name = "heat", .dtype = TB_FLOAT32, .rank = 2, .shape = {TB_ANY, 2}};
    tb_options options = TB_DEFAULT_OPTIONS;
    CHECK(options.size == sizeof options && options.threads == 1 && !options.signature && !options.tags);
    CHECK(!options.independent_rows && !options.zero_copy && !options.reversed_axes);
    options.inputs = inputs;
    options.input_count = 2;
    options.outputs = &heat;
    options.output_count = 1;

    tb_model net = {.id = 0};
    const tb_spec *specs;
    size_t count;
    CHECK(!tb_model_load(plan, NULL, &net) && !tb_model_outputs(net, &specs, &count) && count == 2);
    CHECK(!tb_model_load_bytes(bytes, read_from(plan, 0, bytes), &options, &net));
    CHECK(!tb_model_inputs(net, &specs, &count) && count == 2 && strcmp(specs[1].name, "height") == 0);
    return net;
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    check_constants();
    float *wind = stored(argv[1], "wind"), *height = stored(argv[1], "height"), *right_heat = stored(argv[1], "heat");
    tb_model net = load(argv[2]);

    const tb_array heights = {.data = height, .dtype = TB_FLOAT32, .rank = 2, .shape = {ROWS, 2}, .strides = {8, 4}};
    tb_tensor owned_height = {.id = 0}, heat = {0};
    CHECK(!tb_tensor_from_array(&heights, &owned_height));
    const tb_argument inputs[] = {{.array = tb_dense_array(wind, TB_FLOAT32, 3, (int64_t[]){ROWS, 3, 4})},
                                  {.tensor = &owned_height}};
    CHECK(!tb_model_predict(net, inputs, 2, &(tb_argument){.tensor = &heat}, 1));

    tb_array view;
    pass_through_dlpack(&heat);
    CHECK(!tb_tensor_view(heat, false, &view) && view.shape[0] == ROWS);
    for (int i = 0; i < 2 * ROWS; i++) CHECK(fabsf(((float *)view.data)[i] - right_heat[i]) < 1e-5f);

    tb_stats stats = {.size = sizeof stats};
    CHECK(!tb_model_stats(net, &stats) && stats.calls == 1 && stats.bytes_borrowed == 4 * 14 * ROWS);
    CHECK(stats.bytes_copied_in == 0 && stats.bytes_copied_out == 0 && stats.arena_bytes >= 0);
    CHECK(!tb_tensor_release(&heat) && !tb_tensor_release(&owned_height) && !tb_model_close(&net));
    tb_free(wind);
    tb_free(height);
    tb_free(right_heat);
    return 0;
}
