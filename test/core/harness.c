#include "harness.h"

#include <stdatomic.h>

static const char *folder, *ending;
static atomic_long allocations;

#define COUNTED(result, name, parameters, arguments)                                                                   \
    result __real_##name parameters;                                                                                   \
    result __wrap_##name parameters {                                                                                  \
        allocations++;                                                                                                 \
        return __real_##name arguments;                                                                                \
    }
COUNTED(void *, malloc, (size_t bytes), (bytes))
COUNTED(void *, calloc, (size_t count, size_t size), (count, size))
COUNTED(void *, realloc, (void *memory, size_t bytes), (memory, bytes))
#ifdef _WIN32
COUNTED(void *, _aligned_malloc, (size_t bytes, size_t alignment), (bytes, alignment))
#else
COUNTED(void *, aligned_alloc, (size_t alignment, size_t bytes), (alignment, bytes))
COUNTED(int, posix_memalign, (void **memory, size_t alignment, size_t bytes), (memory, alignment, bytes))
#endif

long allocation_count(void) {
    return allocations;
}

const char *model_path(const char *name) {
    static char path[4096];
    snprintf(path, sizeof path, "%s/%s%s", folder, name, ending);
    return path;
}

bool is_plan(void) {
    return strcmp(ending, ".tbm") == 0;
}

tb_model load(const char *name, bool independent_rows, bool zero_copy) {
    tb_options options = TB_DEFAULT_OPTIONS;
    options.independent_rows = independent_rows;
    options.zero_copy = zero_copy;
    tb_model model = {0};
    OK(tb_model_load(model_path(name), &options, &model));
    return model;
}

tb_stats stats_of(tb_model model) {
    tb_stats stats = {.size = sizeof stats};
    OK(tb_model_stats(model, &stats));
    return stats;
}

tb_array rows_of(float *data, int64_t rows) {
    return tb_dense_array(data, TB_FLOAT32, 2, (int64_t[]){rows, WIDTH});
}

float *counting(int64_t count) {
    float *values = tb_alloc((size_t)count * sizeof *values);
    CHECK(values);
    for (int64_t i = 0; i < count; i++) values[i] = (float)(i + 1);
    return values;
}

bool is_multiple_of_counting(const float *values, int64_t count, float factor) {
    for (int64_t i = 0; i < count; i++)
        if (values[i] != factor * (float)(i + 1)) return false;
    return true;
}

tb_status predict(tb_model model, tb_array x, tb_array y) {
    return tb_model_predict(model, &(tb_argument){.array = x}, 1, &(tb_argument){.array = y}, 1);
}

tb_status predict_masked(tb_model model, tb_array x, tb_array y, bool *where, bool *valid) {
    const tb_array masks[] = {tb_dense_array(where, TB_BOOL, 1, x.shape), tb_dense_array(valid, TB_BOOL, 1, x.shape)};
    return tb_model_call(model, TB_PREDICT,
                         &(tb_call){sizeof(tb_call), 1, 1, &(tb_argument){.array = x}, &(tb_argument){.array = y},
                                    .where = where ? masks : NULL, .valid = valid ? masks + 1 : NULL});
}

tb_status predict_owned(tb_model model, tb_array x, tb_tensor *y) {
    return tb_model_predict(model, &(tb_argument){.array = x}, 1, &(tb_argument){.tensor = y}, 1);
}

int64_t random_below(int64_t limit) {
    static uint64_t state = 2026;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return (int64_t)(state >> 33) % limit;
}

int main(int count, char **arguments) {
    CHECK(count >= 3);
    folder = arguments[2];
    ending = count > 3 ? arguments[3] : "";
#define RUN(name)                                                                                                      \
    if (strcmp(arguments[1], #name) == 0) {                                                                            \
        test_##name();                                                                                                 \
        puts("passed");                                                                                                \
    }
    TESTS(RUN)
    return 0;
}
