/* guards MODEL [DEVICE], for a model that takes and gives rows of 6. A plain call, harmless bounds, all-true masks and
 * split fields give the same bits. */
#include "../core/harness.h"

enum { FEATURES = 6, MOST_ROWS = 25000 };
enum { PLAIN, BOUNDS = 1, WHERE = 2, VALID = 4, FIELDS = 8, DOUBLES = 16, WAYS = 32 };

static float x[MOST_ROWS][FEATURES], expected[MOST_ROWS][FEATURES], y[MOST_ROWS][FEATURES];
static double wide[MOST_ROWS][FEATURES];
static bool where[MOST_ROWS], valid[MOST_ROWS];

/* With FIELDS, each tensor is split after `cut` features. */
typedef struct variant {
    int way;
    int64_t cut;
    tb_model model;
} variant;

/* The arguments for so many rows of a tensor, or for one row with no axis for it. Returns their count. */
static size_t split(const variant *v, void *data, tb_dtype dtype, int64_t rows, tb_argument *parts) {
    const int32_t rank = rows == TB_ANY ? 1 : 2;
    parts[0] = (tb_argument){.array = tb_dense_array(data, dtype, rank, (int64_t[]){rows, FEATURES} + 2 - rank)};
    if (!(v->way & FIELDS)) return 1;
    parts[1] = parts[0];
    parts[1].array.data = (char *)data + v->cut * parts->array.strides[rank - 1];
    parts[1].array.shape[rank - 1] -= parts[0].array.shape[rank - 1] = v->cut;
    return 2;
}

static variant load_variant(int way, bool independent_rows, const char *path, const char *device) {
    variant v = {way, 1 + rand() % (FEATURES - 1), {0}};
    const tb_spec specs[] = {{"x", TB_FLOAT32, 2, {TB_ANY, FEATURES}}, {"y", TB_FLOAT32, 2, {TB_ANY, FEATURES}}};
    const tb_field fields[] = {{"a", "x", v.cut, 1, false},
                               {"b", "x", FEATURES - v.cut, 1, false},
                               {"c", "y", v.cut, 1, false},
                               {"d", "y", FEATURES - v.cut, 1, false}};
    tb_options options = TB_DEFAULT_OPTIONS;
    options.device = device;
    options.independent_rows = independent_rows;
    options.inputs = specs;
    options.outputs = specs + 1;
    options.input_count = options.output_count = 1;
    options.input_fields = way & FIELDS ? fields : NULL;
    options.output_fields = way & FIELDS ? fields + 2 : NULL;
    options.input_field_count = options.output_field_count = 2;
    OK(tb_model_load(path, &options, &v.model));
    float high[] = {1e9f, 1e9f, 1e9f, 1e9f, 1e9f, 1e9f};
    tb_argument bounds[4];
    const size_t count = split(&v, high, TB_FLOAT32, TB_ANY, bounds);
    split(&v, high, TB_FLOAT32, TB_ANY, bounds + count);
    if (way & BOUNDS) OK(tb_model_set_bounds(v.model, NULL, bounds, 2 * count));
    return v;
}

static void run(const variant *v, int64_t rows, void *result) {
    tb_argument inputs[2], outputs[2];
    const bool doubles = v->way & DOUBLES;
    const size_t count = split(v, doubles ? (void *)wide : x, doubles ? TB_FLOAT64 : TB_FLOAT32, rows, inputs);
    split(v, memset(result, 0xff, sizeof y), TB_FLOAT32, rows, outputs);
    const tb_array masks[] = {tb_dense_array(memset(where, 1, sizeof where), TB_BOOL, 1, &rows),
                              tb_dense_array(memset(valid, 0, sizeof valid), TB_BOOL, 1, &rows)};
    const tb_call call = {sizeof call,
                          count,
                          count,
                          inputs,
                          outputs,
                          .where = v->way & WHERE ? masks : NULL,
                          .valid = v->way & VALID ? masks + 1 : NULL};
    OK(v->way == PLAIN ? tb_model_predict(v->model, inputs, 1, outputs, 1)
                       : tb_model_call(v->model, TB_PREDICT, &call));
    CHECK(!call.valid || memcmp(valid, where, (size_t)rows) == 0);
}

/* One row stands for more than any memory holds, and the model then goes on working. */
static void run_out_of_memory(const variant *v) {
    const tb_argument in = {.array = {wide, TB_FLOAT64, 2, {INT64_C(1) << 46, FEATURES}, {0, sizeof(double)}}};
    tb_tensor result = {0};
    REFUSED(tb_model_predict(v->model, &in, 1, &(tb_argument){.tensor = &result}, 1), TB_ERROR_MEMORY, "out of memory");
    CHECK(!result.id);
}

int main(int count, char **words) {
    CHECK(count >= 2);
    srand(20);
    for (int row = 0; row < MOST_ROWS; row++)
        for (int i = 0; i < FEATURES; i++) wide[row][i] = x[row][i] = (float)(rand() % 4001 - 2000) / 777;
    for (int independent_rows = 0; independent_rows < 2; independent_rows++) {
        variant plain = load_variant(PLAIN, independent_rows, words[1], words[2]);
        if (!independent_rows) run_out_of_memory(&plain);
        const int ways[] = {BOUNDS, WHERE, FIELDS, WAYS - 1, rand() % WAYS, rand() % WAYS};
        for (size_t i = 0; i < sizeof ways / sizeof *ways; i++) {
            variant other = load_variant(ways[i], independent_rows, words[1], words[2]);
            for (int most = 4; most < 20 * MOST_ROWS; most *= 20) {
                const int64_t rows = most < MOST_ROWS ? 1 + rand() % most : MOST_ROWS - rand() % 100;
                run(&plain, rows, expected);
                run(&other, rows, y);
                CHECK(expected[rows - 1][0] == expected[rows - 1][0] && memcmp(y, expected, sizeof y) == 0);
            }
            OK(tb_model_close(&other.model));
        }
        OK(tb_model_close(&plain.model));
    }
    return 0;
}
