/* Takes commands on standard input, one a line, so that paths come as the test's own bytes:
 *   load PATH, on-gpu PATH, save PATH, record FOLDER, hold PATH, predict.
 * Each answer ends in a semicolon and a new line. A plan must take and give rows of 4. */
#include <stdio.h>
#include <string.h>
#include <tensorbridge.h>

static tb_model net;

static tb_status predict(void) {
    float x[] = {1, 2, 3, 4}, y[4];
    const int64_t shape[] = {1, 4};
    const tb_argument input = {.array = tb_dense_array(x, TB_FLOAT32, 2, shape)};
    const tb_argument output = {.array = tb_dense_array(y, TB_FLOAT32, 2, shape)};
    const tb_status status = tb_model_predict(net, &input, 1, &output, 1);
    if (status == TB_OK) printf("%g ", y[3]);
    return status;
}

static tb_status obey(const char *command, const char *path) {
    tb_options on_gpu = TB_DEFAULT_OPTIONS;
    on_gpu.device = "cuda";
    if (strcmp(command, "load") == 0) return tb_model_load(path, NULL, &net);
    if (strcmp(command, "on-gpu") == 0) return tb_model_load(path, &on_gpu, &net);
    if (strcmp(command, "save") == 0) return tb_model_save(net, path);
    if (strcmp(command, "record") == 0) return tb_model_record(net, path, 1, TB_ANY);
    if (strcmp(command, "hold") == 0) return fopen(path, "rb") ? TB_OK : TB_ERROR_FILE;
    return predict();
}

int main(void) {
    for (char line[4096]; fgets(line, sizeof line, stdin);) {
        const char *command = strtok(line, " \n");
        printf("%s;\n", obey(command, strtok(NULL, "\n")) == TB_OK ? "ok" : tb_error_message());
    }
    return tb_model_close(&net);
}
