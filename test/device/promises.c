/* `main DEVICE FOLDER TEST` runs a test on the plans of promises.test.ts. `main DEVICE PLAN` only loads one.
 * Built with WITH_CUDA, it also has the tests of arrays that lie on a GPU. */
#define _DEFAULT_SOURCE
#include "../core/harness.h"

#include <pthread.h>
#include <stdint.h>

enum { ENTRIES = 5, MANY = 100000, UNTOUCHED = -7 };
static const int64_t ROW_BYTES = WIDTH * sizeof(float);
static const char *device, *folder;

static tb_status open_with(const char *name, tb_options options, tb_model *model) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%s.tbm", folder, name);
    if (!options.device) options.device = device;
    return tb_model_load(path, &options, model);
}

static tb_model open_plan(const char *name) {
    tb_model model = {0};
    OK(open_with(name, (tb_options)TB_DEFAULT_OPTIONS, &model));
    return model;
}

static tb_stats totals(tb_model model) {
    tb_stats stats = {.size = sizeof stats};
    OK(tb_model_stats(model, &stats));
    return stats;
}

static tb_array table(void *data, int64_t rows) {
    return tb_dense_array(data, TB_FLOAT32, 2, (int64_t[]){rows, WIDTH});
}

static tb_array indices(void *data, int64_t rows) {
    return tb_dense_array(data, TB_INT64, 1, &rows);
}

static tb_status call(tb_model model, tb_array x, tb_array y) {
    return tb_model_predict(model, &(tb_argument){x, NULL}, 1, &(tb_argument){y, NULL}, 1);
}

/* Small whole numbers, so that every sum is exact. */
static float *some_rows(int64_t rows, int seed) {
    float *x = malloc((size_t)(rows * ROW_BYTES));
    for (int64_t i = 0; i < rows * WIDTH; i++) x[i] = (float)((i * 7 + seed) % 23 - 11);
    return x;
}

static float *untouched_rows(int64_t rows) {
    float *y = some_rows(rows, 0);
    for (int64_t i = 0; i < rows * WIDTH; i++) y[i] = UNTOUCHED;
    return y;
}

static bool is_untouched(const float *y, int64_t rows) {
    for (int64_t i = 0; i < rows * WIDTH; i++)
        if (y[i] != UNTOUCHED) return false;
    return true;
}

/* "dense" is relu(x W) W, where W(i, j) = i - 2 j. */
static bool is_dense_of(const float *y, const float *x, int64_t rows) {
    for (int64_t at = 0; at < rows * WIDTH; at++) {
        float sum = 0;
        for (int k = 0; k < WIDTH; k++) {
            float hidden = 0;
            for (int i = 0; i < WIDTH; i++) hidden += x[at - at % WIDTH + i] * (float)(i - 2 * k);
            sum += (hidden > 0 ? hidden : 0) * (float)(k - 2 * (at % WIDTH));
        }
        if (y[at] != sum) return false;
    }
    return true;
}

/* "lookup" gives a row of a table that holds 0, 1, 2 and so on. */
static bool is_lookup_of(const float *y, const int64_t *index, int64_t rows) {
    for (int64_t at = 0; at < rows * WIDTH; at++)
        if (y[at] != (float)(index[at / WIDTH] * WIDTH + at % WIDTH)) return false;
    return true;
}

static int64_t *some_indices(int64_t rows) {
    int64_t *index = malloc((size_t)rows * sizeof *index);
    for (int64_t i = 0; i < rows; i++) index[i] = i * 3 % ENTRIES;
    return index;
}

static void counts(void) {
    tb_model model = open_plan("dense");
    float *x = some_rows(300, 1), *y = untouched_rows(300);
    OK(call(model, table(x, 300), table(y, 300)));
    CHECK(is_dense_of(y, x, 300));
    const int64_t arena = totals(model).arena_bytes;
    CHECK(arena >= 2 * 300 * ROW_BYTES && arena <= 4 * 300 * ROW_BYTES);
    OK(call(model, table(x, 0), table(y, 0)));
    OK(call(model, table(x + WIDTH, 7), table(y, 7)));
    CHECK(is_dense_of(y, x + WIDTH, 7));
    REFUSED(call(model, table(x, 7), table(y, 8)), TB_ERROR_SHAPE, "'y'");

    tb_tensor owned = {0};
    tb_array view;
    OK(tb_model_predict(model, &(tb_argument){table(x, 300), NULL}, 1, &(tb_argument){.tensor = &owned}, 1));
    OK(tb_tensor_view(owned, false, &view));
    CHECK(view.shape[0] == 300 && is_dense_of(view.data, x, 300));
    const tb_stats stats = totals(model);
    CHECK(stats.bytes_copied_in == 607 * ROW_BYTES && stats.bytes_copied_out == 607 * ROW_BYTES);
    CHECK(stats.bytes_borrowed == 0 && stats.arena_bytes < arena + 1024); /* the core has notes of its own */
    OK(tb_model_close(&model));
}

static void blocks(void) {
    setenv("TENSORBRIDGE_DEVICE_ARENA_MIB", "1", 1);
    tb_model model = open_plan("dense"), whole = open_plan("whole");
    unsetenv("TENSORBRIDGE_DEVICE_ARENA_MIB");
    float *x = some_rows(MANY + 1, 2), *y = untouched_rows(MANY + 1);
    REFUSED(call(whole, table(x, MANY), table(y, MANY)), TB_ERROR_MEMORY, "the call needs 3.1 MiB");
    CHECK(strstr(tb_error_message(), "TENSORBRIDGE_DEVICE_ARENA_MIB is 1.0 MiB") && is_untouched(y, MANY));
    /* "whole" takes away each column's greatest value. */
    OK(call(whole, table(x, 100), table(y, 100)));
    for (int i = 0; i < 100 * WIDTH; i++) CHECK(y[i] == x[i] - 11);
    OK(call(model, table(x, MANY + 1), table(y, MANY + 1)));
    CHECK(is_dense_of(y, x, MANY + 1) && totals(model).arena_bytes <= 1 << 20);
    CHECK(totals(model).bytes_copied_in == (MANY + 1) * ROW_BYTES);
    OK(tb_model_close(&model));
    OK(tb_model_close(&whole));
}

static void bad_index(void) {
    setenv("TENSORBRIDGE_DEVICE_ARENA_MIB", "1", 1);
    tb_model model = open_plan("lookup");
    unsetenv("TENSORBRIDGE_DEVICE_ARENA_MIB");
    for (int64_t rows = 10; rows <= MANY; rows *= MANY / 10) {
        int64_t *index = some_indices(rows);
        float *y = untouched_rows(rows);
        index[rows - 1] = 12;
        REFUSED(call(model, indices(index, rows), table(y, rows)), TB_ERROR_RUN, "index 12 among 5 entries");
        CHECK(is_untouched(y, rows));
        index[rows - 1] = 4;
        OK(call(model, indices(index, rows), table(y, rows)));
        CHECK(is_lookup_of(y, index, rows));
    }
    OK(tb_model_close(&model));
}

static void *call_often(void *model) {
    static _Atomic int started;
    const int number = ++started;
    for (int64_t rows = number; rows < 400; rows += 17) {
        float *x = some_rows(rows, number), *y = untouched_rows(rows);
        OK(call(*(tb_model *)model, table(x, rows), table(y, rows)));
        CHECK(is_dense_of(y, x, rows));
        free(x), free(y);
    }
    return NULL;
}

static void threads(void) {
    tb_model models[] = {open_plan("dense"), open_plan("dense")};
    pthread_t callers[6];
    for (int i = 0; i < 6; i++) pthread_create(&callers[i], NULL, call_often, &models[i % 2]);
    for (int i = 0; i < 6; i++) pthread_join(callers[i], NULL);
    for (int i = 0; i < 2; i++) {
        CHECK(totals(models[i]).arena_bytes <= 4 * 400 * ROW_BYTES);
        OK(tb_model_close(&models[i]));
    }
}

static void refused_loads(void) {
    tb_model model = open_plan("dense");
    tb_options options = TB_DEFAULT_OPTIONS;
    const char *const misnamed[] = {"gpu", "cuda:", "cuda:-1", "opencl:1x", "opencl1", "opencl:99999999999"};
    for (size_t i = 0; i < sizeof misnamed / sizeof *misnamed; i++) {
        options.device = misnamed[i];
        REFUSED(open_with("dense", options, &model), TB_ERROR_ARGUMENT, "is not the name of a device");
    }
    char absent[32];
    snprintf(absent, sizeof absent, "%.*s:99", (int)strcspn(device, ":"), device);
    options.device = absent;
    REFUSED(open_with("dense", options, &model), TB_ERROR_ARGUMENT, "there is no device");
    options.device = device;
    options.threads = 2;
    REFUSED(open_with("dense", options, &model), TB_ERROR_ARGUMENT, "'threads'");
    options.threads = 1;
    setenv("TENSORBRIDGE_DEVICE_ARENA_MIB", "2G", 1);
    REFUSED(open_with("dense", options, &model), TB_ERROR_ARGUMENT, "whole number of MiB");
    unsetenv("TENSORBRIDGE_DEVICE_ARENA_MIB");
    float *x = some_rows(3, 3), *y = untouched_rows(3);
    OK(call(model, table(x, 3), table(y, 3)));
    CHECK(is_dense_of(y, x, 3));

    options.zero_copy = true;
    OK(open_with("dense", options, &model));
    y = untouched_rows(3);
    REFUSED(call(model, table(x, 3), table(y, 3)), TB_ERROR_COPY, "from the host");
    CHECK(is_untouched(y, 3));
    OK(tb_model_close(&model));
}

static tb_status call_adjoint(tb_model model, void *x, void *y_adjoint, void *x_adjoint, int64_t rows) {
    const tb_call arguments = {.size = sizeof arguments,
                               .input_count = 1,
                               .output_count = 1,
                               .inputs = &(tb_argument){table(x, rows), NULL},
                               .output_adjoints = &(tb_argument){table(y_adjoint, rows), NULL},
                               .input_adjoints = &(tb_argument){table(x_adjoint, rows), NULL}};
    return tb_model_call(model, TB_ADJOINT, &arguments);
}

/* The adjoint of x W is w times the transpose of W. */
static bool is_adjoint_of(const float *g, const float *w, int64_t rows) {
    for (int64_t at = 0; at < rows * WIDTH; at++) {
        float sum = 0;
        for (int j = 0; j < WIDTH; j++) sum += w[at - at % WIDTH + j] * (float)(at % WIDTH - 2 * j);
        if (g[at] != sum) return false;
    }
    return true;
}

static void derives_but_does_not_train(void) {
    tb_model model = open_plan("linear");
    float *x = some_rows(5, 1), *w = some_rows(5, 9), *g = untouched_rows(5);
    OK(call_adjoint(model, x, w, g, 5));
    CHECK(is_adjoint_of(g, w, 5));
    const tb_argument rows = {table(x, 5), NULL};
    const tb_call step = {.size = sizeof step, .input_count = 1, .output_count = 1, .inputs = &rows, .targets = &rows};
    CHECK(tb_model_call(model, TB_TRAIN, &step) && strstr(tb_error_message(), "device"));
    CHECK(tb_model_set_optimizer(model, &(tb_optimizer)TB_DEFAULT_OPTIMIZER) && strstr(tb_error_message(), "device"));
    OK(tb_model_close(&model));
}

#ifdef WITH_CUDA
#include "cuda_promises.h"
#else
#define CUDA_TESTS(X)
#endif

#define ALL_TESTS(X)                                                                                                   \
    X(counts) X(blocks) X(bad_index) X(threads) X(refused_loads) X(derives_but_does_not_train) CUDA_TESTS(X)
#define AS_ROW(name) {#name, name},

int main(int count, char **words) {
    device = words[1];
    folder = words[2];
    if (count == 3) {
        tb_options options = TB_DEFAULT_OPTIONS;
        tb_model model = {0};
        options.device = device;
        if (tb_model_load(words[2], &options, &model)) puts(tb_error_message());
        return tb_model_close(&model);
    }
    static const struct {
        const char *name;
        void (*run)(void);
    } tests[] = {ALL_TESTS(AS_ROW)};
    for (size_t i = 0; i < sizeof tests / sizeof *tests; i++) {
        if (strcmp(words[3], tests[i].name) != 0) continue;
        tests[i].run();
        return 0;
    }
    return 2;
}
