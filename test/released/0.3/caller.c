/* Uses the C names that release 0.3 added. Arguments: the folder of the plans, and one of them. */
#include "tensorbridge.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#define CHECK(condition)                                                                                               \
    do {                                                                                                               \
        if (!(condition)) return fprintf(stderr, "%s: %s\n", #condition, tb_error_message()), 1;                       \
    } while (0)

static tb_argument row(float *data, int64_t width) {
    return (tb_argument){tb_dense_array(data, TB_FLOAT32, 2, (int64_t[]){1, width}), NULL};
}

int main(int count, char **arguments) {
    const tb_spec spec = {"x", TB_FLOAT32, 2, {TB_BATCH, 3}};
    tb_options options = TB_DEFAULT_OPTIONS;
    options.inputs = &spec, options.input_count = 1, options.input_units = (const char *[]){"km/h"};
    tb_model model = {0};
    CHECK(count == 3 && tb_model_load(arguments[2], &options, &model) != TB_OK && strstr(tb_error_message(), "m/s"));
    options.input_units = (const char *[]){"m/s"};
    CHECK(tb_model_load(arguments[2], &options, &model) == TB_OK);

    /* The plan's bounds are -4 and 4. */
    float x[] = {0.5f, -1, 6}, y[3], again[3], weight = 3;
    const tb_argument input = row(x, 3), output = row(y, 2);
    char *facts, *rejections;
    CHECK(tb_model_predict(model, &input, 1, &output, 1) != TB_OK);
    CHECK(tb_model_describe(model, &facts) == TB_OK && strstr(facts, "checkpoint"));
    CHECK(tb_model_rejections(model, &rejections) == TB_OK && strchr(rejections, '6'));
    tb_free(facts), tb_free(rejections);

    tb_optimizer optimizer = TB_DEFAULT_OPTIMIZER;
    optimizer.clip = 1;
    x[2] = 2;
    CHECK(tb_model_set_optimizer(model, &optimizer) == TB_OK &&
          tb_model_predict(model, &input, 1, &output, 1) == TB_OK);
    y[0] += 1, y[1] += 1;
    double loss;
    const tb_argument weights = {tb_dense_array(&weight, TB_FLOAT32, 0, NULL), NULL};
    const tb_call plain = {.size = sizeof plain, .input_count = 1, .output_count = 1, .inputs = &input};
    tb_call call = plain;
    call.targets = &output, call.loss_weights = &weights, call.loss = &loss;
    CHECK(tb_model_call(model, TB_TRAIN, &call) == TB_OK && fabs(loss - 3) < 1e-5);

    char path[4096];
    int32_t id = 10;
    const tb_array ids = tb_dense_array(&id, TB_INT32, 1, (int64_t[]){1});
    const tb_argument draws[] = {row(y, 3), row(again, 3)};
    snprintf(path, sizeof path, "%s/noisy.tbm", arguments[1]);
    CHECK(tb_model_load(path, NULL, &model) == TB_OK);
    call = plain, call.row_ids = &ids, call.step = 7;
    for (call.outputs = draws; call.outputs < draws + 2; call.outputs++)
        CHECK(tb_model_call(model, TB_PREDICT, &call) == TB_OK);
    CHECK(memcmp(y, again, sizeof y) == 0 && y[0] != x[0]);
    return tb_model_close(&model);
}
