/* The part of promises.c that needs CUDA. */
#include "cuda_arrays.h"

#define CUDA_TESTS(X)                                                                                                  \
    X(borrowing)                                                                                                       \
    X(borrowed_adjoint)                                                                                                \
    X(borrowed_bad_index) X(sure_lookup) X(never_on_the_host) X(legacy_stream) X(own_context) X(other_gpu) X(no_memory)

static void borrowing(void) {
    enter_gpu(0);
    tb_options options = TB_DEFAULT_OPTIONS;
    tb_model model = {0};
    options.zero_copy = options.independent_rows = true;
    setenv("TENSORBRIDGE_DEVICE_ARENA_MIB", "1", 1);
    OK(open_with("dense", options, &model));
    float *x = some_rows(MANY, 4), *y = untouched_rows(MANY);
    float *gpu_x = on_gpu(x, MANY * ROW_BYTES), *gpu_y = on_gpu(y, MANY * ROW_BYTES);
    CUcontext before, after;
    CHECK(!cuCtxGetCurrent(&before));
    for (int i = 0; i < 2; i++) OK(call(model, table(gpu_x + WIDTH, MANY - 2), table(gpu_y, MANY - 2)));
    CHECK(!cuCtxGetCurrent(&after) && after == before);
    CHECK(is_dense_of(fetched(y, gpu_y, MANY * ROW_BYTES), x + WIDTH, MANY - 2));
    CHECK(is_untouched(y + (MANY - 2) * WIDTH, 2));
    tb_stats stats = totals(model);
    CHECK(stats.bytes_borrowed == 2 * (MANY - 2) * ROW_BYTES && !stats.bytes_copied_in && !stats.bytes_copied_out);
    OK(call(model, table(gpu_x, MANY - 2), table(y, MANY - 2)));
    CHECK(is_dense_of(y, x, MANY - 2) && totals(model).bytes_copied_out == (MANY - 2) * ROW_BYTES);

    CUdeviceptr address;
    CHECK(!cuMemAllocManaged(&address, (size_t)(6 * ROW_BYTES), CU_MEM_ATTACH_GLOBAL));
    float *managed = memcpy((void *)address, x, (size_t)(3 * ROW_BYTES));
    OK(call(model, table(managed, 3), table(managed + 3 * WIDTH, 3)));
    CHECK(is_dense_of(managed + 3 * WIDTH, x, 3) && !totals(model).bytes_copied_in);
    OK(tb_model_close(&model));
    free_on_gpu(gpu_x), free_on_gpu(gpu_y), free_on_gpu(managed);
    leave_gpu(0);
}

static void borrowed_adjoint(void) {
    enter_gpu(0);
    tb_model model = open_plan("linear");
    float *w = some_rows(5, 9), *g = untouched_rows(5);
    void *gpu_w = on_gpu(w, 5 * ROW_BYTES), *gpu_g = on_gpu(g, 5 * ROW_BYTES);
    OK(call_adjoint(model, gpu_w, gpu_w, gpu_g, 5));
    CHECK(is_adjoint_of(fetched(g, gpu_g, 5 * ROW_BYTES), w, 5) && !totals(model).bytes_copied_in);
    OK(tb_model_close(&model));
    free_on_gpu(gpu_w), free_on_gpu(gpu_g);
    leave_gpu(0);
}

static void borrowed_bad_index(void) {
    enter_gpu(0);
    tb_model model = open_plan("lookup");
    int64_t *index = some_indices(10);
    index[9] = -6;
    float *y = untouched_rows(10), *gpu_y = on_gpu(y, 10 * ROW_BYTES);
    void *gpu_index = on_gpu(index, 10 * sizeof *index);
    REFUSED(call(model, indices(gpu_index, 10), table(gpu_y, 10)), TB_ERROR_RUN, "index -6 among 5 entries");
    CHECK(is_untouched(fetched(y, gpu_y, 10 * ROW_BYTES), 10));
    OK(call(model, indices(gpu_index, 9), table(gpu_y, 9)));
    CHECK(is_lookup_of(fetched(y, gpu_y, 10 * ROW_BYTES), index, 9));
    OK(tb_model_close(&model));
    free_on_gpu(gpu_index), free_on_gpu(gpu_y);
    leave_gpu(0);
}

/* Its indices are constants, so nothing can fail, and the result need not wait in the arena. */
static void sure_lookup(void) {
    enter_gpu(0);
    tb_model model = open_plan("shuffled");
    float *x = some_rows(10, 7), *y = untouched_rows(10);
    float *gpu_x = on_gpu(x, 10 * ROW_BYTES), *gpu_y = on_gpu(y, 10 * ROW_BYTES);
    OK(call(model, table(gpu_x, 10), table(gpu_y, 10)));
    fetched(y, gpu_y, 10 * ROW_BYTES);
    const int order[] = {2, 0, 3, 1};
    for (int i = 0; i < 40; i++) CHECK(y[i] == x[i / 4 * 4 + order[i % 4]]);
    CHECK(totals(model).bytes_copied_out == 0);
    OK(tb_model_close(&model));
    free_on_gpu(gpu_x), free_on_gpu(gpu_y);
    leave_gpu(0);
}

/* Each of these would have the host copy or inspect the array, and so crash. */
static void never_on_the_host(void) {
    enter_gpu(0);
    tb_model model = {0};
    tb_options options = TB_DEFAULT_OPTIONS;
    options.independent_rows = true;
    OK(open_with("dense", options, &model));
    float *x = some_rows(8, 5), *y = untouched_rows(8), *gpu = on_gpu(x, 8 * ROW_BYTES);
    tb_array strided = table(gpu, 4), doubles = tb_dense_array(gpu, TB_FLOAT64, 2, (int64_t[]){4, WIDTH});
    strided.strides[0] *= 2;
    const tb_array pairs[][2] = {{strided, table(y, 4)},
                                 {table(x, 4), strided},
                                 {doubles, table(y, 4)},
                                 {table(x, 4), doubles},
                                 {table(gpu, 4), table(gpu, 4)}};
    for (size_t i = 0; i < sizeof pairs / sizeof *pairs; i++)
        CHECK(call(model, pairs[i][0], pairs[i][1]) && strstr(tb_error_message(), "device"));

    const tb_array host_mask = tb_dense_array((int32_t[]){1, 0, 1, 1}, TB_INT32, 1, (int64_t[]){4});
    const tb_array gpu_mask = tb_dense_array(gpu, TB_INT32, 1, (int64_t[]){4});
    const tb_argument host_x = {table(x, 4), NULL}, host_y = {table(y, 4), NULL}, lent = {table(gpu, 4), NULL};
    const tb_call masked[] = {{.inputs = &lent, .outputs = &host_y, .where = &host_mask},
                              {.inputs = &host_x, .outputs = &lent, .valid = &host_mask},
                              {.inputs = &host_x, .outputs = &host_y, .where = &gpu_mask},
                              {.inputs = &host_x, .outputs = &host_y, .valid = &gpu_mask}};
    for (size_t i = 0; i < sizeof masked / sizeof *masked; i++) {
        tb_call arguments = masked[i];
        arguments.size = sizeof arguments;
        arguments.input_count = arguments.output_count = 1;
        CHECK(tb_model_call(model, TB_PREDICT, &arguments) && strstr(tb_error_message(), "device"));
    }
    CHECK(is_untouched(y, 8));
    OK(tb_model_close(&model));
    free_on_gpu(gpu);
    leave_gpu(0);
}

/* The array has gaps, so the host must read it, and the caller's copy into it is still queued. */
static void legacy_stream(void) {
    enter_gpu(0);
    tb_model model = open_plan("dense");
    float *x = some_rows(2, 3), *y = untouched_rows(2);
    void *gpu_x = on_gpu(x, 2 * ROW_BYTES);
    CUdeviceptr address;
    CHECK(!cuMemAllocManaged(&address, (size_t)(4 * ROW_BYTES), CU_MEM_ATTACH_GLOBAL));
    tb_array strided = table((void *)address, 2);
    strided.strides[0] *= 2;
    for (int repeat = 0; repeat < 2; repeat++) {
        memset((void *)address, 0, (size_t)(4 * ROW_BYTES));
        for (CUdeviceptr row = 0; row < 2; row++)
            CHECK(!cuMemcpyAsync(address + 2 * row * ROW_BYTES, (CUdeviceptr)gpu_x + row * ROW_BYTES, ROW_BYTES, NULL));
        OK(call(model, strided, table(y, 2)));
        CHECK(is_dense_of(y, x, 2));
    }
    OK(tb_model_close(&model));
    free_on_gpu(gpu_x), free_on_gpu((void *)address);
    leave_gpu(0);
}

/* As GCC's OpenACC and OpenMP make one. A model that was loaded before it existed copies, and a later one borrows. */
static void own_context(void) {
    tb_model models[2] = {open_plan("dense")};
    CUcontext context;
    CHECK(!cuCtxCreate(&context, 0, 0));
    models[1] = open_plan("dense");
    float *x = some_rows(3, 6), *y = untouched_rows(3);
    void *source = on_gpu(x, 3 * ROW_BYTES);
    for (int i = 0; i < 2; i++) {
        void *gpu_x = on_gpu(y, 3 * ROW_BYTES), *gpu_y = on_gpu(x, 3 * ROW_BYTES);
        CHECK(!cuMemcpyAsync((CUdeviceptr)gpu_x, (CUdeviceptr)source, 3 * ROW_BYTES, NULL));
        OK(call(models[i], table(gpu_x, 3), table(gpu_y, 3)));
        CHECK(is_dense_of(fetched(y, gpu_y, 3 * ROW_BYTES), x, 3));
        CHECK(totals(models[i]).bytes_copied_in == (i ? 0 : 3 * ROW_BYTES));
        OK(tb_model_close(&models[i]));
        free_on_gpu(gpu_x), free_on_gpu(gpu_y);
    }
    free_on_gpu(source);
    CHECK(!cuCtxDestroy(context));
}

/* These two need the mock: for a second GPU, and to take its memory away. */
extern __attribute__((weak)) long mock_allocation_count;
extern __attribute__((weak)) size_t mock_free_bytes;

static void other_gpu(void) {
    enter_gpu(1);
    float *x = some_rows(3, 6), *y = untouched_rows(3), *gpu_x = on_gpu(x, 3 * ROW_BYTES);
    tb_model model = {0};
    tb_options options = TB_DEFAULT_OPTIONS;
    options.device = "cuda:0";
    OK(open_with("dense", options, &model));
    REFUSED(call(model, table(gpu_x, 3), table(y, 3)), TB_ERROR_ARGUMENT, "input 'x' lies on another GPU");
    options.device = "cuda";
    OK(open_with("dense", options, &model));
    OK(call(model, table(gpu_x, 3), table(y, 3)));
    CHECK(is_dense_of(y, x, 3));
    OK(tb_model_close(&model));
    free_on_gpu(gpu_x);
    leave_gpu(1);
}

static void no_memory(void) {
    tb_model model = open_plan("dense"), whole = open_plan("whole");
    float *x = some_rows(1000, 7), *y = untouched_rows(1000);
    mock_free_bytes = 0;
    REFUSED(open_with("dense", (tb_options)TB_DEFAULT_OPTIONS, &model), TB_ERROR_MEMORY, "the weights need");
    mock_free_bytes = 10000;
    REFUSED(call(whole, table(x, 1000), table(y, 1000)), TB_ERROR_MEMORY, "cannot run in blocks");
    CHECK(is_untouched(y, 1000));
    OK(call(model, table(x, 1000), table(y, 1000)));
    CHECK(is_dense_of(y, x, 1000) && totals(model).arena_bytes <= 10000);
    const long allocations = mock_allocation_count;
    OK(call(model, table(x, 1000), table(y, 1000)));
    OK(call(model, table(x, 3), table(y, 3)));
    CHECK(mock_allocation_count == allocations);
    mock_free_bytes = 1 << 20;
    OK(call(whole, table(x, 1000), table(y, 1000)));
    OK(tb_model_close(&model));
    OK(tb_model_close(&whole));
}
